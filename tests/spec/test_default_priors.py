"""Defaults leave alone the estimates that the data determine, and hold those that they do not."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import formulasurv as fs


def exponential_quantiles(count):
    return -np.log(1 - (np.arange(count) + 0.5) / count)


DOSES = pd.DataFrame({"dose": [0, 0.3, 1, 3, 10, 100, 1000], "dead": [7, 9, 16, 44, 60, 60, 60]})
STEEP = {"conc": [0.01, 0.1, 1, 3, 5, 7, 10, 100, 1000], "dead": [0, 0, 0, 2, 10, 17, 20, 20, 20]}
PEAK = pd.DataFrame({"x": range(34, 41), "y": [8, 30, 42, 44, 42, 30, 8]})
ARMS = {"t": np.outer([1, 100], exponential_quantiles(20)).ravel(), "arm": [0] * 20 + [1] * 20}
LATE = {"t": np.log1p(exponential_quantiles(50) / 1e-9)}
QUADRATIC = "y | trials(50) ~ x + I(x**2)"


def assert_near(fit, name, median, sd):
    assert abs(fit.summary().loc[name, "median"] - median) < 0.3 * sd
    assert fit.diagnose().ok
    assert fit.diagnose().conflicts == ()


@pytest.mark.filterwarnings("error::formulasurv.FormulasurvWarning")
@pytest.mark.parametrize(
    ("formula", "data", "family", "link", "name", "median", "sd"),
    [
        ("dead | trials(60) ~ dose", DOSES, None, None, "dose", 1.03, 0.14),
        ("dead | trials(20) ~ log(conc)", STEEP, None, None, "log(conc)", 5.4, 1.1),
        (QUADRATIC, PEAK, None, None, "I(x ** 2)", -0.417, 0.044),
        (QUADRATIC, PEAK.eval("x = x - 37"), None, None, "I(x ** 2)", -0.417, 0.044),
        (QUADRATIC, PEAK.eval("x = x + 1980"), None, None, "I(x ** 2)", -0.417, 0.044),
        ("t ~ arm", ARMS, "exponential", "identity", "arm", 104, 26),
        ("t ~ 1", LATE, "gompertz", None, "shape", 1.02, 0.11),
    ],
)
def test_defaults_agree_with_flat_priors(formula, data, family, link, name, median, sd):
    assert_near(fs.fit(formula, data, family, link=link, seed=1), name, median, sd)


def test_a_weibull_shape_of_a_tenth():
    times = exponential_quantiles(100) ** 10
    shape = stats.weibull_min.fit(times, 0.1, floc=0)[0]
    fit = fs.fit("t ~ 1", {"t": times}, "weibull", seed=1)
    assert_near(fit, "shape", shape, 0.78 * shape / np.sqrt(len(times)))


def test_one_wild_value_that_says_nothing_changes_nothing():
    rng = np.random.default_rng(0)
    x = rng.normal(size=100)
    data = pd.DataFrame({"x": x, "y": rng.binomial(1, special.expit(1.5 * x))})
    flat = {"Intercept": "normal(0, 1000)", "x": "normal(0, 1000)"}
    right = fs.fit("y ~ x", data, "bernoulli", priors=flat, seed=1).summary().loc["x"]
    data.loc[100] = 9999, 1
    fit = fs.fit("y ~ x", data, "bernoulli", seed=1)
    assert_near(fit, "x", right["median"], right["sd"])
    assert "without far-out rows" in str(fit.model)


def test_the_prior_can_be_drawn_from_beside_a_wild_value():
    x = np.append(np.linspace(-2, 2, 40), -9999)
    model = fs.Model("y ~ x", {"x": x, "y": np.round(np.exp(1 + x))}, "poisson")
    means = model.prior_predictive(seed=1).predict()
    assert means["upper"][:40].between(1, 1e8).all()
    with pytest.raises(ValueError, match="default prior for 'x' overflows"):
        model.calibrate()


def test_groups_that_differ_vastly_keep_their_spread():
    effects = 9 * special.ndtri((np.arange(12) + 0.5) / 12)
    data = {"t": np.outer(np.exp(effects), exponential_quantiles(10)).ravel()}
    data["g"] = np.repeat(range(12), 10)
    fit = fs.fit("t ~ 1 + (1|g)", data, "exponential", seed=1)
    assert "widened" in str(fit.model)
    # Beside their spread the effects are all but known, so this is a normal sample of 12.
    spread = effects.std(ddof=1)
    assert_near(fit, "Intercept", 0, spread / np.sqrt(12))
    assert_near(fit, "1|g_sigma", spread * np.sqrt(11 / stats.chi2(11).median()), spread / 4.5)


SEPARATED = {"x": np.linspace(-1, 1, 30), "y": [0] * 15 + [1] * 15}
NO_EVENTS = {
    "t": [*exponential_quantiles(20), *[3] * 20],
    "event": [1] * 20 + [0] * 20,
    "x": [0] * 20 + [1] * 20,
}


@pytest.mark.parametrize(
    ("formula", "data", "family"),
    [
        ("y ~ x", SEPARATED, "bernoulli"),
        ("y | trials(20) ~ x", {"x": [0, 1], "y": [8, 20]}, None),
        ("y ~ x", {"x": [1] * 5 + [2] * 5, "y": [0] * 5 + [3, 1, 4, 2, 5]}, "poisson"),
        ("Surv(t, event) ~ x", NO_EVENTS, "weibull"),
        ("Surv(t, event) ~ x", NO_EVENTS, "exponential"),
    ],
)
def test_an_estimate_that_the_data_do_not_determine_is_held(formula, data, family):
    fit = fs.fit(formula, data, family, seed=1)
    slope = fit.summary().loc["x"]
    assert 0 < slope["lower"] < slope["upper"] < 50
    assert fit.diagnose().ok
    assert fit.diagnose().conflicts == ()


@pytest.mark.parametrize(
    ("formula", "data", "family"),
    [
        ("count | trials(10) ~ time + (time|beaker)", "leaf_discs", None),
        ("t ~ defence + (1|trial)", "simulated_beetles", "gamma"),
        ("Surv(time, status) ~ age + sex + disease + (1|id)", "kidney", None),
    ],
)
def test_ordinary_models_keep_their_defaults(formula, data, family):
    printed = str(fs.Model(formula, fs.load_dataset(data), family))
    assert "widened" not in printed
    assert "far-out" not in printed


@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_adapted_defaults_do_not_depend_on_units(unit):
    def prior_slopes(data):
        prior = fs.prior_predictive("dead | trials(60) ~ dose", data, seed=1)
        return prior.idata.prior["dose"].to_numpy()

    assert_allclose(prior_slopes(DOSES.assign(dose=DOSES.dose * unit)) * unit, prior_slopes(DOSES))


def test_a_widened_default_is_printed_and_saved(tmp_path):
    fit = fs.fit("t ~ arm", ARMS, "exponential", link="identity", seed=1)
    fit.save(tmp_path / "fit.nc")
    assert "(default, widened to suit the data)" in str(fit.model)
    assert str(fs.load(tmp_path / "fit.nc").model) == str(fit.model)


def test_a_stated_prior_is_never_widened():
    model = fs.Model(
        "t ~ arm", ARMS, "exponential", link="identity", priors={"arm": "normal(0, 1)"}
    )
    assert str(model).endswith("~ normal(0, 1)")


def test_nothing_is_widened_where_the_likelihood_has_no_maximum():
    data = {"t": [1, 2, 3, 4, 5, 9, 9, 9, 9, 9], "event": [0] * 9 + [1]}
    fit = fs.fit("Surv(t, event) ~ 1", data, "gompertz", seed=1)
    assert "widened" not in str(fit.model)
    assert fit.diagnose().ok


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
@pytest.mark.parametrize("family", ["binomial", "beta_binomial"])
def test_a_dose_far_beyond_killing_all_sets_no_bound_on_the_slope(family, link):
    formula, flat = "dead | trials(60) ~ dose", {"Intercept": "normal(0, 1000)"}
    right = fs.fit(
        formula, DOSES[:-2], family, link=link, priors=flat | {"dose": "uniform(0, 9)"}, seed=1
    )
    fit = fs.fit(formula, DOSES, family, link=link, seed=1)
    assert_near(fit, "dose", *right.summary().loc["dose", ["median", "sd"]])


def test_a_dose_that_kills_before_the_first_inspection_sets_no_bound_on_the_slope():
    dose = np.repeat([0, 0.5, 1, 2, 1000], 20)
    start = np.floor(np.tile(exponential_quantiles(20), 5) * np.exp(3 - dose))
    data = pd.DataFrame({"dose": dose, "start": start, "end": start + 1})
    formula = "Surv(start, end, type='interval2') ~ dose"
    right = fs.fit(formula, data[:80], "gamma", seed=1).summary().loc["dose"]
    assert_near(fs.fit(formula, data, "gamma", seed=1), "dose", right["median"], right["sd"])


def test_a_generalised_gamma_whose_likelihood_rises_for_ever_keeps_its_default():
    rng = np.random.default_rng(6)
    data = {"t": rng.gamma(3, 2, 40), "kind": rng.choice(["none", "right", "left"], 40)}
    model = fs.Model(["t | cens(kind) ~ x", "cure ~ 1"], data | {"x": range(40)}, "gengamma")
    assert "normal(0, 1.5)  (default)" in str(model)
