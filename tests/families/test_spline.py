import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, optimize, special
from support import assert_gradient_matches, fixed, needs_shared, shared_data

import formulasurv as fs
from formulasurv.families.spline import SPLINE
from formulasurv.likelihood import Distribution, Likelihood, Records
from formulasurv.predict.elementwise import inverse_survival, mean

BENT = [np.array([[value]]) for value in (-1.0, 0.3, 1.2, -2.0, 0.7)]
DISTRIBUTION = Distribution(SPLINE, "log")


def score(lower, upper, linear=BENT):
    return Likelihood(DISTRIBUTION, Records.of(lower, upper), False).values(linear)[0]


def test_a_bent_baseline_is_a_distribution_with_weibull_tails():
    times = np.geomspace(0.01, 200, 40)
    edges = np.append(0, times)
    pieces = [
        integrate.quad(lambda t: np.exp(score(t, t))[0], a, b)[0]
        for a, b in zip(edges, times, strict=False)
    ]
    assert_allclose(np.cumsum(pieces), np.exp(score(-np.inf, times)), rtol=1e-6)
    slopes = np.diff(np.log(-score(times, np.inf))) / np.diff(np.log(times))
    assert (slopes > 0).all()
    assert np.ptp(slopes[times[1:] < 0.5]) < 1e-9 < np.ptp(slopes)
    assert np.ptp(slopes[times[:-1] > 8]) < 1e-9
    assert_allclose(inverse_survival(DISTRIBUTION, BENT, score(times, np.inf))[0], times, rtol=1e-8)


@pytest.mark.parametrize("varying", [False, True])
def test_a_bent_baselines_gradients(varying):
    times = np.geomspace(0.1, 20, 9)
    records = Records.of(
        np.concatenate([times, times, times, -np.inf * times]),
        np.concatenate([times, np.inf * times, 2 * times, times]),
    )
    linear = [value + varying * np.linspace(0, 0.5, len(records)) for value in BENT]
    assert_gradient_matches(Likelihood(DISTRIBUTION, records, varying), linear)


def test_a_bent_baselines_mean():
    rates = np.linspace(-4, 1, 30)[None]
    ours = mean(DISTRIBUTION, [rates, *BENT[1:]], Records.of(0.0, 0.0))[0]
    for i in (0, 13, 29):
        linear = [rates[:, [i]], *BENT[1:]]
        area = integrate.quad(
            lambda x, linear=linear: np.exp(x + score(np.exp(x), np.inf, linear))[0],
            -20,
            15,
            limit=200,
        )
        assert ours[i] == pytest.approx(area[0], rel=2e-3)


@needs_shared
def test_breast_cancer_agrees_with_cox_flexsurv_and_kaplan_meier():
    data, formula = shared_data("bc"), "Surv(recyrs, censrec) ~ group"
    fit = fs.fit(formula, data, "spline", seed=1)
    assert fit.diagnose().ok
    ratios = fit.summary().loc[["group[Medium]", "group[Poor]"], "median"]
    assert (np.abs(ratios - [0.840, 1.618]) < 0.3 * np.array([0.171, 0.165])).all()
    assert "'spline' leads 'weibull'" in str(
        table := fs.compare({"spline": fit, "weibull": fs.fit(formula, data, seed=1)})
    )
    assert "more than noise" in str(table)
    lines = [line.get_xydata() for line in fit.plot_survival().lines]
    for curve, steps in zip(lines[::2], lines[1::2], strict=True):
        early = steps[steps[:, 0] < 5]
        assert np.abs(np.interp(early[:, 0], *curve.T) - early[:, 1]).max() < 0.06
    for right, knots, best in [("group", 3, -790.0), ("tve(group)", 1, -787.0)]:
        other = fs.fit(f"Surv(recyrs, censrec) ~ {right}", data, fs.Spline(knots), seed=1)
        assert other.log_likelihood().sum("row").max() == pytest.approx(best, abs=1)


def bathtub(t, arm):
    return 0.4 * t**0.5 + (t / 4) ** 4


def crossing(t, arm):
    return (t / 3) ** np.where(arm, 2.0, 0.7)


@pytest.mark.parametrize(("cumulative", "right"), [(bathtub, "arm"), (crossing, "tve(arm)")])
def test_hazards_are_recovered_at_about_the_nominal_rate(cumulative, right):
    times, held = np.linspace(0.2, 4.2, 11), []
    for seed in range(12):
        rng, arm = np.random.default_rng(seed), np.arange(400) % 2
        events = [
            optimize.brentq(lambda t, a=a, e=e: cumulative(t, a) - e, 0, 1e3)
            for a, e in zip(arm, rng.exponential(size=400), strict=True)
        ]
        ends = rng.uniform(3, 8, 400)
        data = {"t": np.minimum(events, ends), "event": events <= ends, "arm": arm}
        fit = fs.fit(f"Surv(t, event) ~ {right}", data, "spline", draws=500, seed=seed)
        assert fit.diagnose().divergences == 0
        table = fit.predict("hazard", {"arm": [0, 1]}, at=times)
        truth = (
            cumulative(table["at"] + 1e-6, table["arm"]) - cumulative(table["at"], table["arm"])
        ) / 1e-6
        held.append(truth.between(table["lower"], table["upper"]).mean())
    assert 0.88 < np.mean(held) < 0.995
    if cumulative is crossing:
        ratio = fit.plot_hazard_ratio().lines[0].get_ydata()
        assert ratio[0] < 0.5 < 2 < ratio[-1]
        assert fit.summary(ratios=True).loc["arm", "ratio"].startswith("cumulative hazard at")


def test_the_unit_of_time_changes_no_survival_probability(kidney):
    def survival(unit):
        fit = fs.fit(
            "Surv(time, status) ~ sex + (1|id)",
            kidney.assign(time=kidney.time * unit),
            "spline",
            draws=2000,
            seed=1,
        )
        return fit.predict(
            "survival", {"sex": ["female", "male"]}, at=np.array([10, 100, 900]) * unit
        )

    assert_allclose(survival(86_400).iloc[:, -3:], survival(1).iloc[:, -3:], atol=0.015)


def test_every_kind_of_model_works_with_the_spline(discs):
    formulas = ["count | trials(12) + cumulative(time, beaker) ~ (1|beaker)", "cure ~ 1"]
    fit = fs.fit(formulas, discs, fs.Spline([10, 14]), seed=1)
    assert "5.5, 10, 14, 17.5" in str(fit)
    assert fit.predict("cure", {})["estimate"].item() == pytest.approx(1 / 6, abs=0.04)
    assert {"spline_1", "spline_2"} <= set(fit.summary(groups=True).index)
    assert np.isfinite([fit.loo().elpd, fit.loo(by="beaker").elpd]).all()
    assert fit.plot_bands("time").get_ylabel() == "count"


@pytest.mark.parametrize(
    ("formula", "family", "says"),
    [
        ("time ~ tve(age)", "weibull", "family='spline'"),
        ("time ~ age", fs.Spline([1000]), "between the first and last events"),
        ("Surv(time, time > 540) ~ 1", "spline", "two or more times"),
        ("time ~ tve(age):sex", "spline", "of its own"),
    ],
)
def test_impossible_splines_are_refused(kidney, formula, family, says):
    with pytest.raises(ValueError, match=says):
        fs.Model(formula, kidney, family)


def test_no_knots_is_weibull(kidney):
    knotless = fixed("time ~ 1", kidney, fs.Spline(0), {"Intercept": -4, "shape": 1})
    assert_allclose(
        knotless.log_likelihood(),
        fixed("time ~ 1", kidney, "exponential", {"Intercept": 4}).log_likelihood(),
    )


@needs_shared
@pytest.mark.filterwarnings("ignore:Dropped")
def test_the_standardised_rmst_difference_agrees_with_standsurv():
    fit = fs.fit("Surv(time, status) ~ age + sex", shared_data("lung"), seed=1)
    table = fit.contrast("rmst", "sex", [1, 2], at=730)
    assert list(table) == ["level", "reference", "at", "estimate", "lower", "upper"]
    assert table["estimate"].item() == pytest.approx(99.8, abs=0.3 * 32.5)
    assert (table["upper"] - table["lower"]).item() / 3.92 == pytest.approx(32.5, rel=0.1)


@pytest.mark.parametrize(
    ("kind", "at"), [("survival", [30, 200]), ("hazard", 50), ("quantile", 0.5), ("mean", None)]
)
@pytest.mark.parametrize(("scale", "combine"), [("difference", np.subtract), ("ratio", np.divide)])
def test_a_contrast_is_taken_draw_by_draw_between_standardised_predictions(
    kidney, kidney_fit, kind, at, scale, combine
):
    rows = kidney.iloc[:6]
    female, male = (
        kidney_fit.predict_draws(
            kind, rows.assign(sex=sex), at=at, groups="average", standardize=True
        )
        for sex in ("female", "male")
    )
    expected = (
        combine(male, female)
        .quantile([0.5, 0.025, 0.975], ["chain", "draw"])
        .to_numpy()
        .reshape(3, -1)
    )
    table = kidney_fit.contrast(
        kind, "sex", ["female", "male"], at=at, scale=scale, newdata=rows.drop(columns="sex")
    )
    assert_allclose(table[["estimate", "lower", "upper"]].T, expected, rtol=1e-6)


def test_contrasts_of_counts_weigh_the_rows():
    data = pd.DataFrame(
        {
            "y": [1, 2, 3, 4],
            "n": [5, 5, 10, 10],
            "x": [0, 1, 0, 1],
            "z": [0, 0, 2, 2],
            "w": [1, 1, 1, 3],
        }
    )
    fit = fixed(
        "y | trials(n) + weights(w) ~ x + z", data, None, {"Intercept": -1, "x": 0.5, "z": 0.4}
    )
    gain = special.expit(-0.5 + 0.4 * data.z) - special.expit(-1 + 0.4 * data.z)
    assert fit.contrast("probability", "x", [0, 1])["estimate"].item() == pytest.approx(
        np.average(gain, weights=data.w * data.n)
    )
    assert fit.contrast("mean", "x", [0, 1])["estimate"].item() == pytest.approx(
        np.average(gain * data.n, weights=data.w)
    )


@pytest.mark.parametrize(
    ("variable", "levels", "says"),
    [
        ("disease", ["AN", "GN"], "Unknown predictor"),
        ("id", [1, 2], "groups='fitted'"),
        ("sex", ["male"], "two values"),
        ("sex", ["male", "x"], "'x'"),
    ],
)
def test_impossible_contrasts_are_refused(kidney_fit, variable, levels, says):
    with pytest.raises(ValueError, match=says):
        kidney_fit.contrast("mean", variable, levels)


@pytest.mark.parametrize(
    ("kind", "at"), [("survival", 8), ("hazard", 8), ("rmst", 20), ("mean", None)]
)
def test_standardising_many_rows_agrees_with_averaging_them_one_by_one(kind, at):
    data = pd.DataFrame(
        {"t": 1.0, "x": np.random.default_rng(0).gamma(2, size=3000), "g": [0, 1, 2] * 1000}
    )
    fit = fixed(
        "t ~ x + (1|g)", data, "weibull", {"Intercept": 1.5, "x": 0.3, "shape": 2, "1|g_sigma": 0.3}
    )
    each = fit.predict(kind, at=at, groups="average")["estimate"]
    weights = (
        fit.predict("survival", at=at, groups="average")["estimate"] if kind == "hazard" else None
    )
    pooled = fit.predict(kind, at=at, groups="average", standardize=True)["estimate"].item()
    assert pooled == pytest.approx(np.average(each, weights=weights), rel=1e-4)
