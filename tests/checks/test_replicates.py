"""Predictive checks: whether the bands are as wide as their real noise."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats
from support import censored_study, fixed

import formulasurv as fs

TRUTH = {"Intercept": np.log(10 * special.gamma(1 + 1 / 1.5)), "shape": 1.5}


def held(table):
    return table["observed"].between(table["lower"] - 1e-9, table["upper"] + 1e-9).mean()


def test_replicates_of_late_entries_seen_at_visits_centre_on_the_model():
    rng = np.random.default_rng(0)
    times, entry = 10 * rng.weibull(1.5, 3000), rng.uniform(0, 8, 3000)
    width = rng.uniform(1, 5, 3000)
    lower = entry + (times - entry) // width * width
    data = pd.DataFrame({"s": entry, "a": lower, "b": lower + width})[times > entry]
    fit = fixed("Surv(a, b, type='interval2') | trunc(lb=s) ~ 1", data, "weibull", TRUTH, draws=100)
    table = fit.ppc_ecdf_data(seed=1).query("5 < value < 12")
    truth = stats.weibull_min(1.5, scale=10).cdf(table["value"])
    assert (table["median"] - truth).mean() == pytest.approx(0, abs=0.01)


def test_uncensored_and_discrete_tables_hold_the_plain_ecdf(beetles, beetle_fit, discs, disc_fit):
    for fit, values in [(beetle_fit, beetles.t), (disc_fit, discs["count"])]:
        table = fit.ppc_ecdf_data(seed=1)
        assert table["value"].is_monotonic_increasing
        assert set(values) <= set(table["value"])
        assert_allclose(table["observed"], stats.ecdf(values).cdf.evaluate(table["value"]))
    assert (table["value"] % 1 == 0).all()
    assert list(beetle_fit.ppc_ecdf_data(by="defence")["defence"].unique()) == ["arm", "disarm"]


def test_the_band_holds_data_from_the_model_and_not_from_another():
    shares = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        data = censored_study(rng, 10 * rng.weibull(1.5, 200))
        shares.append(held(fs.fit("Surv(t, event) ~ 1", data, seed=seed).ppc_ecdf_data(seed=seed)))
    assert np.mean(shares) >= 0.95
    data = censored_study(rng, rng.lognormal(2, 0.5, 300))
    assert (
        held(fs.fit("Surv(t, event) ~ 1", data, "exponential", seed=1).ppc_ecdf_data(seed=1)) < 0.5
    )


def right_censored(rng, times):
    ends = rng.uniform(0, 20, len(times))
    return "Surv(t, e)", {"t": np.minimum(times, ends), "e": times <= ends}


def late_entry(rng, times):
    entry = rng.uniform(0, 8, len(times)) * (rng.random(len(times)) < 0.7)
    ends, kept = entry + rng.uniform(0, 15, len(times)), times > entry
    return "Surv(s, t, e)", pd.DataFrame(
        {"s": entry, "t": np.minimum(times, ends), "e": times <= ends}
    )[kept]


def irregular_visits(rng, times):
    width = rng.choice([2, 3, 5], len(times))
    lower = np.floor(times / width) * width
    return "Surv(a, b, type='interval2')", {"a": lower, "b": lower + width}


def weighted_visits(rng, times):
    counts = np.histogram(times, [0, 3, 6, 9, 12, np.inf])[0]
    return "Surv(a, b, type='interval2') | weights(w)", {
        "a": [0, 3, 6, 9, 12],
        "b": [3, 6, 9, 12, np.inf],
        "w": counts,
    }


def current_status(rng, times):
    visit = rng.choice([3, 6, 9, 12], len(times))
    return "t | cens(c)", {"t": visit, "c": np.where(times <= visit, "left", "right")}


def running_totals(rng, times):
    days = {"a": [3, 6, 9, 12], "b": [2, 6, 10]}
    rows = [(s, d, (times[i::2] <= d).sum()) for i, s in enumerate(days) for d in days[s]]
    return "y | trials(100) + cumulative(day, s)", pd.DataFrame(rows, columns=["s", "day", "y"])


@pytest.mark.parametrize(
    "observe",
    [right_censored, late_entry, irregular_visits, weighted_visits, current_status, running_totals],
)
def test_the_band_is_as_wide_as_the_estimators_real_noise(observe):
    def table(seed, draws):
        rng = np.random.default_rng(seed)
        left, data = observe(rng, 10 * rng.weibull(1.5, 200))
        whole = fixed(f"{left} ~ 1", data, "weibull", TRUTH, draws=draws).ppc_ecdf_data(
            prob=0.683, seed=seed
        )
        return whole[whole["value"] <= 6].iloc[-1]

    real = np.std([table(seed, 1)["observed"] for seed in range(150)])
    bands = pd.DataFrame([table(seed, 400) for seed in range(4)]).mean()
    assert (bands["upper"] - bands["lower"]) / 2 == pytest.approx(real, rel=0.25)
    assert bands["median"] == pytest.approx(stats.weibull_min(1.5, scale=10).cdf(6), abs=0.02)
