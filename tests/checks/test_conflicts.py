"""A fit says when the data contradict a prior, and only then."""

import warnings

import bambi as bmb
import numpy as np
import pandas as pd
import pytest
from scipy import special

import formulasurv as fs

DOSES = {"dose": [0, 0.3, 1, 3, 10, 100, 1000], "dead": [7, 9, 16, 44, 60, 60, 60]}
"""The slope is 1.03, with a standard error of 0.14."""
FRAILTY = "Surv(time, status) ~ age + sex + (1|id)"


def dose_fit(prior, **options):
    return fs.fit("dead | trials(60) ~ dose", DOSES, priors={"dose": prior}, seed=1, **options)


@pytest.mark.parametrize(
    ("prior", "side"),
    [
        ("normal(0, 0.1)", "higher"),
        ("normal(0, 0.0001)", "higher"),
        ("normal(3, 0.3)", "lower"),
        ("uniform(0, 0.5)", "higher"),
        ("uniform(2, 5)", "lower"),
        (bmb.Prior("Laplace", mu=0, b=0.003), "higher"),
    ],
)
def test_a_conflict_is_named_and_warned_of(prior, side):
    with pytest.warns(fs.FormulasurvWarning, match=f"prior for 'dose'.* put it far {side}"):
        fit = dose_fit(prior)
    assert fit.diagnose().conflicts == ("dose",)
    assert fit.diagnose().ok
    assert "conflicts with the data" in str(fit)


@pytest.mark.parametrize(
    "prior",
    ["normal(0, 1)", "normal(1.2, 0.001)", "uniform(0, 1e6)", "uniform(0, 1)", "cauchy(0, 0.05)"],
)
def test_priors_that_the_data_allow_are_let_be(prior):
    assert dose_fit(prior).diagnose().conflicts == ()


@pytest.mark.parametrize("prior_sd", [0.002, 0.1, 1])
@pytest.mark.parametrize(("distance", "expected"), [(2.5, ()), (3.5, ("Intercept",))])
def test_the_limit_is_three_sd_of_what_the_prior_predicts(prior_sd, distance, expected):
    """For a normal mean with a standard error of 0.1, that prediction is known exactly."""
    y = special.ndtri((np.arange(100) + 0.5) / 100) + distance * np.hypot(prior_sd, 0.1)
    priors = {"Intercept": f"normal(0, {prior_sd})", "sigma": 1}
    with warnings.catch_warnings(action="ignore", category=fs.FormulasurvWarning):
        fit = fs.fit("y ~ 1", {"y": y}, "gaussian", priors=priors, seed=1)
    assert fit.diagnose().conflicts == expected


@pytest.mark.parametrize(
    ("name", "prior", "printed"),
    [
        ("Intercept", "normal(100, 30)", "Intercept"),
        ("sex", "normal(3, 0.001)", "sex[male]"),
        ("shape", "uniform(2, 5)", "shape"),
        ("1|id_sigma", "uniform(3, 100)", "1|id_sigma"),
    ],
)
def test_every_kind_of_parameter_is_checked(kidney, tmp_path, name, prior, printed):
    with pytest.warns(fs.FormulasurvWarning, match="conflicts with the data"):
        fit = fs.fit(FRAILTY, kidney, priors={name: prior}, seed=1)
    fit.save(tmp_path / "fit.nc")
    assert fit.diagnose().conflicts == (printed,)
    assert fs.load(tmp_path / "fit.nc").diagnose().messages == fit.diagnose().messages


def test_vague_priors_on_scales_are_no_conflict(kidney):
    priors = {"shape": "gamma(0.01, 0.01)", "1|id_sigma": "normal(0, 10000)"}
    assert fs.fit(FRAILTY, kidney, priors=priors, seed=1).diagnose().conflicts == ()


def test_an_approximation_is_checked_too():
    with pytest.warns(fs.FormulasurvWarning, match="conflicts with the data"):
        dose_fit("normal(0, 0.1)", method="variational")


def clinics(spread, effect, seed=0):
    """Twelve clinics of 20 patients. `arm` is given to whole clinics, and `x` within them."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"clinic": np.repeat(range(12), 20), "x": np.tile([0, 1], 120)})
    data["arm"] = data.clinic % 2
    own = rng.normal(0, spread, (2, 12))[:, data.clinic]
    log_scale = np.log(365) + effect * (data.x + data.arm) + own[0] + own[1] * data.x
    return data.assign(t=np.exp(log_scale) * rng.weibull(1.5, len(data)))


@pytest.mark.parametrize(
    ("spread", "name", "prior"),
    [
        (0.2, "Intercept", "between(8, 18)"),
        (0.2, "arm", "normal(0, 0.05)"),
        (0.2, "x", "normal(0, 0.01)"),
        (1.0, "1|clinic_sigma", "normal(0, 0.01)"),
        (1.0, "1|clinic_sigma", "uniform(0, 0.01)"),
    ],
)
def test_group_effects_hide_no_conflict(spread, name, prior):
    formula = "t ~ x + arm + (x|clinic)" if name == "x" else "t ~ x + arm + (1|clinic)"
    with pytest.warns(fs.FormulasurvWarning, match="put it far higher"):
        fit = fs.fit(formula, clinics(spread, 2), "weibull", priors={name: prior}, seed=1)
    assert name in fit.diagnose().conflicts


@pytest.mark.parametrize("seed", range(5))
def test_tight_priors_at_the_truth_are_no_conflict(seed):
    priors = {"x": "normal(1, 0.01)", "arm": "normal(1, 0.01)", "shape": "normal(1.5, 0.01)"}
    priors |= dict.fromkeys(["1|clinic_sigma", "x|clinic_sigma"], "normal(0.3, 0.01)")
    data = clinics(0.3, 1, seed)
    fit = fs.fit("t ~ x + arm + (x|clinic)", data, "weibull", priors=priors, seed=1)
    assert fit.diagnose().conflicts == ()


def test_a_default_that_pulls_among_pairs_is_reported():
    """Levels this small are left out of the fit that widens the defaults."""
    rng = np.random.default_rng(7)
    data = pd.DataFrame({"pair": np.repeat(range(100), 2), "x": np.tile([0, 1], 100)})
    data["y"] = rng.binomial(2, special.expit(rng.normal(-4, 4, 100)[data.pair] + 8 * data.x))
    with pytest.warns(fs.FormulasurvWarning, match="default prior for 'x'.* State a wider one"):
        fs.fit("y | trials(2) ~ x + (1|pair)", data, seed=1)
