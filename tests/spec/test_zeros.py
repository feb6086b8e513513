"""Extra zeros and hurdles, from the formula to what follows the fit."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special, stats
from support import fixed, log_likelihood

import formulasurv as fs
from formulasurv.families import Parameter
from formulasurv.families.registry import FAMILIES
from formulasurv.spec.zero_families import ZERO_FAMILIES

HALF = np.log(2)
PYMC = {
    "zero_inflated_poisson": ({}, lambda psi: pm.ZeroInflatedPoisson.dist(psi, 2)),
    "zero_inflated_negativebinomial": (
        {"shape": 3},
        lambda psi: pm.ZeroInflatedNegativeBinomial.dist(psi, 2, 3),
    ),
    "zero_inflated_binomial": ({}, lambda psi: pm.ZeroInflatedBinomial.dist(psi, 5, 2 / 3)),
    "hurdle_poisson": ({}, lambda psi: pm.HurdlePoisson.dist(psi, 2)),
    "hurdle_negativebinomial": (
        {"shape": 3},
        lambda psi: pm.HurdleNegativeBinomial.dist(psi, 2, 3),
    ),
    "hurdle_gamma": ({"shape": 3}, lambda psi: pm.HurdleGamma.dist(psi, 3, 1.5)),
    "hurdle_lognormal": ({"sigma": 0.5}, lambda psi: pm.HurdleLogNormal.dist(psi, HALF, 0.5)),
}
AMOUNTS = {"Intercept": HALF, "shape": 3, "hu_Intercept": special.logit(0.4)}
POSITIVE = stats.gamma(3, scale=2 / 3)


def response(family):
    return "y | trials(5)" if ZERO_FAMILIES[family][0] in ("binomial", "beta_binomial") else "y"


@pytest.mark.parametrize("family", PYMC)
def test_a_named_family_has_pymcs_density_with_one_minus_psi(family):
    (others, theirs), zeros = PYMC[family], ZERO_FAMILIES[family][1]
    values = {"Intercept": HALF, f"{zeros}_Intercept": special.logit(0.4), **others}
    y = np.array([0, 1, 4])
    ours = log_likelihood(f"{response(family)} ~ 1", {"y": y}, family, values)
    assert_allclose(ours, pm.logp(theirs(0.6), y).eval(mode="FAST_COMPILE"), rtol=1e-6)


@pytest.mark.parametrize("family", ZERO_FAMILIES)
@pytest.mark.parametrize("intercept", ["normal(0, 2.5)", "normal(0, 40)"])
def test_prior_draws_never_raise(family, intercept):
    data = {"y": [0, 1, 4, 0, 2, 3], "g": list("aabbcc")}
    formula, priors = f"{response(family)} ~ 1 + (1|g)", {"Intercept": intercept}
    prior = fs.prior_predictive(formula, data, family, priors=priors, seed=1)
    draws = prior.predict_draws("response", seed=1)
    assert (draws >= 0).all()
    assert (draws == 0).any()
    assert (prior.predict_draws("mean") >= 0).all()


@pytest.mark.parametrize("mean", [1e-9, 0.3])
@pytest.mark.parametrize("shape", [None, 0.4])
def test_hurdle_counts_are_drawn_exactly_at_a_small_mean(mean, shape):
    family = "hurdle_negativebinomial" if shape else "hurdle_poisson"
    values = {"Intercept": np.log(mean), "hu_Intercept": special.logit(0.4)}
    fit = fixed(
        "y ~ 1", {"y": [0, 3]}, family, values | ({"shape": shape} if shape else {}), draws=10_000
    )
    draws = fit.predict_draws("response", seed=1).to_numpy().ravel()
    counts = stats.nbinom(shape, shape / (shape + mean)) if shape else stats.poisson(mean)
    points = np.arange(30)
    above = (draws[:, None] > points).mean(axis=0)
    assert_allclose(above, 0.6 * counts.sf(points) / counts.sf(0), atol=0.015)


def test_bounds_on_an_amount_include_zero():
    data = {"lo": [0, 0, 0, 1, 1], "hi": [0, 0.5, np.inf, 2, np.inf]}
    ours = log_likelihood("Surv(lo, hi, type='interval2') ~ 1", data, "hurdle_gamma", AMOUNTS)
    cdf = 0.4 + 0.6 * POSITIVE.cdf([0.5, 1, 2])
    assert_allclose(np.exp(ours), [0.4, cdf[0], 1, cdf[2] - cdf[1], 1 - cdf[1]])


def test_an_amount_has_curves_that_start_with_its_zeros():
    fit = fixed(["y ~ 1", "hu ~ 1"], {"y": [0, 1.5]}, "gamma", AMOUNTS)

    def predicted(kind, at=None):
        return fit.predict(kind, {}, at=at)["estimate"]

    assert_allclose(predicted("cdf", [0, 2]), [0.4, 0.4 + 0.6 * POSITIVE.cdf(2)])
    assert_allclose(predicted("survival", [0, 2]), [0.6, 0.6 * POSITIVE.sf(2)])
    assert_allclose(predicted("quantile", [0.3, 0.7]), [0, POSITIVE.median()])
    assert_allclose(predicted("mean"), 0.6 * 2)
    assert_allclose(predicted("hu"), 0.4)


def test_group_effects_on_the_zeros_are_averaged_over():
    values = {"Intercept": 1, "1|g_sigma": 0.5, "zi_Intercept": -1, "zi_1|g_sigma": 1.5}
    data = {"y": [0, 3, 1, 0], "g": list("aabb")}
    fit = fixed(["y ~ 1 + (1|g)", "zi ~ 1 + (1|g)"], data, "poisson", values)
    zi = integrate.quad(lambda z: special.expit(-1 + 1.5 * z) * stats.norm.pdf(z), -9, 9)[0]
    assert fit.predict("zi", {})["estimate"].item() == pytest.approx(zi, rel=1e-4)
    mean = (1 - zi) * np.exp(1 + 0.5**2 / 2)
    assert fit.predict("mean", {})["estimate"].item() == pytest.approx(mean, rel=1e-4)


def test_a_hurdle_on_amounts_works_with_all_that_follows_a_fit(tmp_path):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=160), "g": np.arange(160) % 8})
    amount = rng.gamma(3, np.exp(0.5 * data.x) / 3) * (rng.random(160) > 0.3)
    data = data.assign(y=np.minimum(amount, 2), c=amount > 2)
    fit = fs.fit(["y | cens(c) ~ x + (1|g)", "hu ~ 1 + (1|g)"], data, "gamma", seed=1)
    assert (fit.engine, fit.diagnose().ok) == ("compiled", True)
    hu = fit.predict("hu", {"x": 0}).iloc[0]
    assert hu.lower < 0.3 < hu.upper
    assert fit.loo(by="g", refit=False).elpd == pytest.approx(fit.loo(refit=False).elpd, abs=4)
    band = fit.ppc_ecdf_data(seed=1)
    assert band["observed"].between(band["lower"], band["upper"]).mean() > 0.9
    fit.save(tmp_path / "fit.nc")
    for copy in (fs.load(tmp_path / "fit.nc"), pickle.loads(pickle.dumps(fit))):
        assert copy.predict("cdf", at=0).equals(fit.predict("cdf", at=0))


@pytest.mark.parametrize(
    ("formulas", "family", "priors", "message"),
    [
        (["y ~ 1", "psi ~ x"], "zero_inflated_poisson", None, "psi is 1 - zi"),
        (["y ~ 1", "psi ~ x"], "hurdle_poisson", None, "psi is 1 - hu"),
        ("y ~ 1", "hurdle_gamma", {"psi": "beta(2, 2)"}, "hu_Intercept, have the opposite sign"),
        (["y ~ 1", "zi ~ x"], "poisson", {"psi_x": "normal(0, 1)"}, "psi is 1 - zi"),
        ("y ~ 1", "hurdle_negativebinomial", {"alpha": 2}, "called shape"),
        ("y ~ 1", "zero_inflated_poisson", {"zi": "beta(1, 1)"}, "for zi_Intercept"),
        (["y ~ 1", "hu ~ x"], "zero_inflated_poisson", None, "choose one"),
        (["y | trials(5) ~ 1", "hu ~ 1"], "binomial", None, "'ceiling', 'floor', 'zi'"),
        ("y ~ 1", "gamma", None, "hurdle_gamma"),
    ],
)
def test_what_cannot_be_fitted_gets_its_replacement(formulas, family, priors, message):
    with pytest.raises(ValueError, match=message):
        fs.Model(formulas, {"y": [0, 1, 4, 0], "x": [1, 2, 3, 5]}, family, priors=priors)


def test_data_with_no_extra_zeros_fit_cleanly_and_quietly():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"g": np.arange(300) % 10, "y": rng.negative_binomial(3, 0.3, 300)})
    fit = fs.fit(["y ~ 1 + (1|g)", "zi ~ 1 + (1|g)"], data, "negativebinomial", seed=1)
    assert (fit.diagnose().ok, fit.diagnose().conflicts) == (True, ())
    assert fit.predict("zi", {})["estimate"].item() < (data["y"] == 0).mean()


def test_large_counts_with_extra_zeros_need_no_rerun(discs):
    rng = np.random.default_rng(0)
    counts = rng.poisson(np.exp(2 + discs["time"] / 3)) * (rng.random(63) < 0.5)
    formulas = ["count ~ time + (1|beaker)", "zi ~ 1 + (1|beaker)"]
    fit = fs.fit(formulas, discs.assign(count=counts), "poisson", seed=1, target_accept=0.8)
    assert fit.diagnose().ok


def test_a_family_of_ones_own_keeps_a_parameter_called_zi():
    parameters = (Parameter("zi", "gamma(2, 1)"),)
    family = replace(FAMILIES["negativebinomial"], name="mine", parameters=parameters)
    values = {"Intercept": HALF, "zi_Intercept": np.log(3)}
    ours = log_likelihood(["y ~ 1", "zi ~ 1"], {"y": [0, 4]}, family, values)
    assert_allclose(ours, stats.nbinom(3, 0.6).logpmf([0, 4]))
