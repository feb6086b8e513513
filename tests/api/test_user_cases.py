"""Small inputs that trip packages of this kind, with values from closed forms and SciPy."""

import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special
from support import best_draw, fixed, log_likelihood, names

import formulasurv as fs

TIMES = [2, 3, 5, 7, 11, 12]
MEAN_10 = {"Intercept": np.log(10)}
WIDE = "normal(0, 100)"
pytestmark = pytest.mark.filterwarnings("ignore:(There are too few|The chains disagree)")


def maximum(formula, data, family, priors):
    return best_draw(fs.fit(formula, data, family, priors=dict.fromkeys(priors, WIDE), seed=1))


def test_status_coded_1_and_2():
    data = pd.DataFrame({"t": TIMES, "status": [2, 1, 2, 2, 1, 2]})
    formula = "Surv(t, status) ~ 1"
    assert "4 events, 2 censored" in str(fs.Model(formula, data, "exponential"))
    assert maximum(formula, data, "exponential", ["Intercept"])["Intercept"] == pytest.approx(
        2.30259, abs=0.005
    )
    assert "6 events, 0 censored" in str(fs.Model(formula, data.assign(status=1)))
    with pytest.raises(ValueError, match="'0', '1', '2'"):
        fs.Model(formula, data.assign(status=[0, 1, 2] * 2))
    with pytest.raises(ValueError, match=r"Surv\(t, status\)"):
        fs.Model("t | cens(status) ~ 1", data)


@pytest.mark.parametrize(
    "left",
    [
        "Surv(t, event)",
        "t | cens(c)",
        "t | cens(1 - event)",
        "t | event(event == 1)",
        "t | cens(flag)",
        "censored(t, text)",
    ],
)
def test_event_flags_and_censoring_flags(left):
    data = pd.DataFrame({"t": TIMES, "event": [1, 0, 1, 1, 0, 1]}).eval("c = 1 - event")
    data = data.assign(flag=data.c == 1, text=data.c.map({0: "none", 1: "right"}))
    assert log_likelihood(f"{left} ~ 1", data, "exponential", MEAN_10).sum() == pytest.approx(
        -13.21034, abs=1e-5
    )


def test_an_event_flag_used_as_a_censoring_flag_is_warned_of():
    data = pd.DataFrame({"t": TIMES, "event": [1, 0, 1, 1, 0, 1]})
    with pytest.warns(fs.FormulasurvWarning, match=r"write event\(event\)"):
        assert "2 events, 4 censored" in str(fs.Model("t | cens(event) ~ 1", data))


@pytest.mark.parametrize("family", ["weibull", "gamma", "lognormal"])
def test_zero_and_negative_times(family):
    data, formula = pd.DataFrame({"t": [0.0, 3, 5, 7], "c": [0, 1, 0, 0]}), "t | cens(c) ~ 1"
    for bad in (data, data.assign(c=[-1, 1, 0, 0])):
        with pytest.raises(ValueError, match=r"'t'.*row 0.*left-censor"):
            fs.Model(formula, bad, family)
    with pytest.raises(ValueError, match="negative"):
        fs.Model(formula, data.assign(t=[-1, 3, 5, 7], c=1), family)
    fit = fs.fit(formula, data.assign(c=[1, 1, 0, 0]), family, seed=1)
    assert (fit.log_likelihood().sel(row=0) == 0).all()
    assert np.isfinite(fit.loo().elpd)


INTERVALS = pd.DataFrame(
    {
        "lo": [0.0, 2, 6, 3],
        "hi": [2, 4, np.nan, np.nan],
        "c": ["interval", "interval", "right", "none"],
    }
)


def test_intervals_from_zero_and_unused_upper_bounds():
    formula, expected = "lo | cens(c, hi) ~ 1", [-1.70777, -1.90777, -0.6, -2.60259]
    same = [
        (formula, INTERVALS),
        (formula, INTERVALS.assign(lo=[2, 2, 6, 3], c=["left", "interval", "right", "none"])),
        (formula, INTERVALS.assign(hi=[2, 4, np.inf, 0], c=["interval"] * 3 + ["none"])),
        ("Surv(lo, hi, type='interval2') ~ 1", INTERVALS.assign(hi=[2, 4, np.nan, 3])),
        (
            "Surv(lo, hi, type='interval2') ~ 1",
            INTERVALS.assign(lo=[np.nan, 2, 6, 3], hi=[2, 4, np.inf, 3]),
        ),
    ]
    for own, data in same:
        assert_allclose(log_likelihood(own, data, "exponential", MEAN_10), expected, atol=1e-5)
    counts = "3 events (1 exact, 1 left-censored, 1 interval-censored), 1 right-censored"
    assert counts in str(fs.Model(formula, INTERVALS))
    for hi in (np.nan, 2):
        with pytest.raises(ValueError, match="row 1"):
            fs.Model(formula, INTERVALS.assign(hi=[2, hi, 9, 9]))


@pytest.mark.parametrize(
    "family", ["weibull", "gamma", "lognormal", "loglogistic", "gompertz", "gengamma"]
)
def test_intervals_from_zero_can_be_sampled(family):
    assert np.isfinite(
        fs.fit("lo | cens(c, hi) ~ 1", INTERVALS, family, seed=1).log_likelihood()
    ).all()


@pytest.mark.parametrize(
    "formula", ["t | cens(c) + trunc(lb = entry) ~ 1", "Surv(entry, t, 1 - c) ~ 1"]
)
def test_late_entry_with_censoring(formula):
    data = pd.DataFrame({"entry": [0.0, 4, 6], "t": [5.0, 9, 12], "c": [0, 0, 1]})
    assert_allclose(
        log_likelihood(formula, data, "exponential", MEAN_10), [-2.80259, -2.80259, -0.6], atol=1e-5
    )
    weibull = {"Intercept": np.log(8.86227), "shape": 2}
    assert_allclose(
        log_likelihood(formula, data, "weibull", weibull), [-2.55259, -2.36480, -1.08], atol=1e-5
    )
    fit = fs.fit(formula, data, "exponential", priors={"Intercept": WIDE}, seed=1)
    assert np.exp(best_draw(fit)["Intercept"]) == pytest.approx(8, rel=0.005)
    assert (fit.to_arviz(seed=1).posterior_predictive["t"] > data.entry.to_numpy()).all()
    for late in ([0, 10, 6], [0, 4, 13]):
        with pytest.raises(ValueError, match="before its entry"):
            fs.Model(formula, data.assign(entry=late))


def test_a_truncated_count_includes_its_bound():
    fit = fixed(
        "y | trunc(lb = 1) ~ 1", {"y": [1, 2, 4]}, "poisson", {"Intercept": np.log(2)}, draws=500
    )
    assert_allclose(fit.log_likelihood()[0, 0], [-1.16144, -1.16144, -2.26005], atol=1e-5)
    assert_allclose(fit.predict()["estimate"], 2.31304, atol=1e-5)
    assert fit.predict_draws("response", seed=1).min() == 1


@pytest.mark.parametrize(
    ("family", "values", "times", "expected"),
    [
        ("exponential", {"Intercept": 0}, [50, 800], [-50, -800]),
        ("weibull", {"Intercept": special.gammaln(1.5), "shape": 2}, [50, 800], [-2500, -640000]),
        ("gamma", {"Intercept": np.log(2), "shape": 2}, [50, 800], [-46.06817, -793.31414]),
        ("lognormal", {"Intercept": 0, "sigma": 0.1}, [np.exp(4)] * 2, [-804.60844] * 2),
    ],
)
def test_censored_far_into_the_tail(family, values, times, expected):
    fit = fixed("t | cens(c) ~ 1", {"t": [1.0, *times], "c": [0, 1, 1]}, family, values)
    assert_allclose(fit.log_likelihood()[0, 0, 1:], expected, rtol=1e-7)
    linear = [
        np.array([[v if name == "Intercept" else np.log(v)]], dtype=float)
        for name, v in values.items()
    ]
    assert np.isfinite(fit.model._spec.outcome.likelihood().values_and_gradients(linear)).all()


def test_weibull_mean_against_scale():
    data = {"t": 10 * (-np.log(1 - (np.arange(200) + 0.5) / 200)) ** 2}
    fit = fs.fit("t ~ 1", data, "weibull", seed=1)
    assert "log(mean time)" in str(fit)
    assert np.exp(best_draw(fit)["Intercept"]) == pytest.approx(19.858, rel=0.01)
    assert fit.predict("scale", {})["estimate"].item() == pytest.approx(9.996, rel=0.02)
    assert fit.predict("quantile", {}, at=0.5)["estimate"].item() == pytest.approx(
        4.80453, rel=0.02
    )


def test_prior_predictive_with_a_rare_predictor():
    data = pd.DataFrame({"y": [0] * 199 + [1], "x": [1] + [0] * 199})
    with pytest.warns(fs.FormulasurvWarning, match="x '1' has only zeros"):
        prior = fs.prior_predictive("y ~ x", data, "poisson", seed=1)
    assert np.isfinite(prior.predict_draws("response", seed=1)).all()
    assert prior.summary().loc["x", "sd"] == pytest.approx(2.5, rel=0.1)
    with pytest.raises(ValueError, match="prior for 'x' is so wide"):
        fs.prior_predictive("y ~ x", data.assign(y=1), "poisson", priors={"x": "normal(0, 1000)"})


def test_new_groups():
    data, new = (
        pd.DataFrame({"t": TIMES, "g": list("aabbcc")}),
        pd.DataFrame({"g": ["u", "u", "v", "a"]}),
    )
    fit = fixed("t ~ 1 + (1 | g)", data, "exponential", MEAN_10 | {"1|g_sigma": 0.5}, draws=20_000)
    with pytest.raises(ValueError, match="'u', 'v'"):
        fit.predict(newdata=new)
    first, again = (
        fit.predict_draws(newdata=new, allow_new_levels=True, seed=1)[0].to_numpy()
        for _ in range(2)
    )
    assert_array_equal(first, again)
    assert_array_equal(first[:, 0], first[:, 1])
    assert abs(np.corrcoef(first[:, 0], first[:, 2])[0, 1]) < 0.03
    assert_array_equal(first[:, 3], fit.predict_draws()[0, :, 0])
    assert first[:, 0].mean() == pytest.approx(11.33148, rel=0.015)
    assert_allclose(fit.predict(groups="average")["estimate"], 11.33148, rtol=1e-6)
    assert_allclose(fit.predict(groups="typical")["estimate"], 10)


def test_factor_levels_at_prediction():
    data = pd.DataFrame(
        {"t": [1, 3, 4, 6, 9, 11], "arm": ["low", "low", "mid", "mid", "high", "high"]}
    )
    values = {"Intercept": np.log(10), "arm[low]": np.log(0.2), "arm[mid]": np.log(0.5)}
    fit = fixed("t ~ arm", data, "exponential", values)
    new = pd.DataFrame({"arm": pd.Categorical(["mid", "low"], categories=["mid", "spare", "low"])})
    assert_allclose(fit.predict(newdata=new)["estimate"], [5, 2])
    assert_allclose(fit.predict(newdata=new.iloc[1:])["estimate"], [2])
    with pytest.raises(ValueError, match="'spare'"):
        fit.predict(newdata={"arm": "spare"}, allow_new_levels=True)


@pytest.mark.parametrize("term", ["bs(x, df=4)", "poly(x, 2)", "scale(x)", "I(x - np.mean(x))"])
def test_data_dependent_terms_keep_their_basis(term):
    data = pd.DataFrame({"x": np.arange(12.0), "t": [9, 7, 6, 4, 4, 3, 3, 4, 5, 7, 8, 12]})
    fit = fs.prior_predictive(f"t ~ {term}", data, "weibull", draws=20)
    assert_allclose(fit.predict_draws(newdata=data.iloc[[1, 2, 3]]), fit.predict_draws()[:, :, 1:4])
    if term.startswith("bs"):
        with pytest.warns(fs.FormulasurvWarning, match="extrapolation"):
            fit.predict("linear", {"x": 30})


def test_one_bar_against_two():
    data = {
        "time": [0, 1, 2] * 4,
        "beaker": np.repeat(list("abcd"), 3),
        "count": [1, 3, 6, 0, 1, 2, 3, 7, 9, 2, 4, 8],
    }

    def prior(groups, **priors):
        return fs.prior_predictive(
            f"count | trials(10) ~ time + {groups}", data, priors=priors, draws=4000, seed=1
        )

    one, two = (
        prior("(time | beaker)", beaker_corr="lkj(1)").summary(),
        prior("(time || beaker)").summary(),
    )
    assert list(one.index) == [*two.index, "beaker_corr[Intercept, time]"]
    assert one["sd"].iloc[-1] ** 2 == pytest.approx(1 / 3, abs=0.02)
    assert list(two.index) == list(prior("(1 | beaker) + (0 + time | beaker)").summary().index)


def test_nested_groups():
    data = {"t": [*TIMES, 4, 6], "site": list("AAAABBBB"), "tank": [1, 1, 2, 2, 1, 1, 3, 3]}
    fit = fs.prior_predictive("t ~ 1 + (1 | site/tank)", data, "weibull", draws=10, seed=1)
    same = fs.prior_predictive(
        "t ~ 1 + (1 | site) + (1 | site:tank)", data, "weibull", draws=10, seed=1
    )
    assert fit.idata.equals(same.idata)
    assert list(fit.idata.prior["site:tank__factor_dim"]) == ["A:1", "A:2", "B:1", "B:3"]
    with pytest.raises(ValueError, match="'A:3'"):
        fit.predict(newdata={"site": "A", "tank": 3})
    odd = {"t": [2, 3, 5, 7], "site": ["p:q", "p:q", "p", "p"], "tank": ["r", "r", "q:r", "q:r"]}
    levels = fs.prior_predictive("t ~ 1 + (1 | site/tank)", odd, "weibull").idata.prior[
        "site:tank__factor_dim"
    ]
    assert len(set(levels.to_numpy())) == 2


AWKWARD = [
    "C",
    "I",
    "mu",
    "alpha",
    "shape",
    "Intercept",
    "lambda",
    "class",
    "chain",
    "dose (mg, oral)",
    "a|b",
    "x~y",
]


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_column_names(name):
    data = pd.DataFrame({"time (days)": TIMES, "c": [0, 1, 0, 0, 1, 0], "g": list("aabbcc")})

    def model(column):
        return fs.Model(
            f"`time (days)` | cens(c) ~ `{column}` + C(g)",
            data.assign(**{column: [0.0, 1, 2, 0, 1, 3]}),
        )

    if name in ("shape", "Intercept", "chain"):
        with pytest.raises(ValueError, match="Rename"):
            model(name)
        return
    assert names(model(name)) == ["Intercept", name, "C(g)[b]", "C(g)[c]", "shape"]
    ours, plain = (
        model(column).prior_predictive(draws=5, seed=1).log_likelihood() for column in (name, "x")
    )
    assert_array_equal(ours, plain)
    assert len(model(name).bambi.backend.model.free_RVs) == 5


def test_a_group_with_no_events():
    data = pd.DataFrame(
        {"t": [2, 4, 6, 8, 10, 10, 10, 10], "c": [0] * 4 + [1] * 4, "arm": list("aaaabbbb")}
    )
    with pytest.warns(fs.FormulasurvWarning, match="arm 'b' has no events"):
        fit = fs.fit(
            "t | cens(c) ~ 0 + arm",
            data,
            "exponential",
            priors={"arm": "normal(2, 1)"},
            draws=4000,
            seed=1,
        )
    assert_allclose(fit.summary().loc["arm[b]", ["mean", "sd"]], [3.4895, 0.6541], atol=0.025)
    with pytest.warns(fs.FormulasurvWarning, match="The data have no events"):
        assert np.isfinite(
            fs.fit("t | cens(c) ~ arm", data.assign(c=1), seed=1).summary()["median"]
        ).all()
    with pytest.warns(fs.FormulasurvWarning, match="arm 'a' has only zeros"):
        fs.Model("c | trials(3) ~ arm", data)


def test_many_groups_take_little_memory():
    code = """
import numpy as np, pandas as pd, formulasurv as fs
n = 200_000
data = pd.DataFrame({"t": 1.0 + np.arange(n) % 17, "g": np.arange(n) % 40_000})
fs.Model("t ~ 1 + (1 | g)", data, "exponential")
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""
    kilobytes = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout
    assert int(kilobytes) < 1_000_000


def test_polars_input():
    arm = pl.Series(["low", "high"] * 3 + ["low"], dtype=pl.Enum(["low", "high"]))
    data = pl.DataFrame(
        {
            "t": [*map(float, TIMES), None],
            "event": [True, False, True, True, False, True, True],
            "arm": arm,
        }
    )
    before = data.clone()
    for frame in (data, data.fill_null(float("nan"))):
        with pytest.warns(fs.FormulasurvWarning, match="Dropped 1 row"):
            fit = fs.fit(
                "Surv(t, event) ~ arm",
                frame,
                "exponential",
                priors={"Intercept": WIDE, "arm": WIDE},
                seed=1,
            )
        assert "6 rows: 4 events" in str(fit)
        assert best_draw(fit)["arm"].sel(arm_dim="high") == pytest.approx(0.20067, abs=0.05)
    assert data.equals(before)
