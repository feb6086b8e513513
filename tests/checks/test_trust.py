"""Calibration, sensitivity, LOO-PIT and variational fits."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from support import censored_study, needs_shared, reference_cases, reference_model

import formulasurv as fs
from formulasurv.checks.pit import loo_pit
from formulasurv.checks.uniformity import ecdf_differences, is_inside
from formulasurv.families.registry import FAMILIES


@pytest.mark.parametrize("fit", ["disc_fit", "kidney_fit"])
def test_calibration_passes(request, fit):
    result = request.getfixturevalue(fit).model.calibrate(40, draws=200, seed=1)
    assert result.ok, result
    assert result.ranks.shape[0] == 40
    assert "passed" in str(result)
    assert len(result.plot().axes) == result.ranks.shape[1]


def test_calibration_passes_for_running_totals_with_cure(discs):
    formulas = ["count | trials(10) + cumulative(time, beaker) ~ 1 + (1|beaker)", "cure ~ 1"]
    assert fs.Model(formulas, discs).calibrate(40, draws=200, seed=1).ok


def test_calibration_fails_on_a_wrong_likelihood(beetles, monkeypatch):
    wrong = replace(FAMILIES["gamma"], draw=lambda rng, trials, mean, shape: rng.gamma(shape, mean))
    monkeypatch.setitem(FAMILIES, "gamma", wrong)
    result = fs.Model("t ~ 1", beetles, "gamma").calibrate(60, draws=200, seed=1)
    assert "Intercept" in result.failures
    assert "failed" in str(result)


def test_the_simultaneous_band_has_its_stated_coverage():
    rng = np.random.default_rng(0)
    table = ecdf_differences({"": rng.random(80)}, 0.9)[""]
    curves = (rng.random((4000, 80, 1)) <= table["value"].to_numpy()).mean(axis=1) - table[
        "value"
    ].to_numpy()
    inside = (curves >= table["lower"].to_numpy() - 1e-12) & (
        curves <= table["upper"].to_numpy() + 1e-12
    )
    assert inside.all(axis=1).mean() == pytest.approx(0.9, abs=0.02)


def is_uniform(fit):
    return is_inside(ecdf_differences({"": loo_pit(fit._posterior, 1)}, 0.99)[""])


def test_pit_is_uniform_for_counts_only_under_the_right_model():
    counts = {"y": np.random.default_rng(0).negative_binomial(0.8, 0.4, 500)}
    assert is_uniform(fs.fit("y ~ 1", counts, "negativebinomial", seed=1))
    assert not is_uniform(fs.fit("y ~ 1", counts, "poisson", seed=1))


def test_pit_is_uniform_for_censored_late_entries_only_under_the_right_model():
    rng = np.random.default_rng(0)
    data = (
        censored_study(rng, rng.lognormal(2, 0.5, 900))
        .assign(entry=rng.uniform(0, 5, 900))
        .query("t > entry")
    )
    assert is_uniform(fit := fs.fit("Surv(entry, t, event) ~ 1", data, "lognormal", seed=1))
    assert not is_uniform(fs.fit("Surv(entry, t, event) ~ 1", data, "exponential", seed=1))
    assert fit.plot_pit(seed=1).get_xlabel() == "LOO-PIT"


def test_pit_of_a_gaussian_is_the_left_out_students_t():
    y = np.random.default_rng(0).normal(size=25)
    fit = fs.fit(
        "y ~ 1",
        {"y": y},
        "gaussian",
        priors={"Intercept": "normal(0, 100)", "sigma": "lognormal(0, 100)"},
        seed=1,
    )
    rests = [np.delete(y, i) for i in range(25)]
    expected = [
        stats.t(23, r.mean(), r.std(ddof=1) * np.sqrt(25 / 24)).cdf(v)
        for r, v in zip(rests, y, strict=True)
    ]
    assert_allclose(loo_pit(fit._posterior, 1), expected, atol=0.006)


def test_sensitivity_finds_a_prior_in_conflict_with_the_data(beetles):
    calm = fs.fit("t ~ 1", beetles, "exponential", seed=1).sensitivity()
    torn = fs.fit(
        "t ~ 1", beetles, "exponential", priors={"Intercept": "normal(7, 0.2)"}, seed=1
    ).sensitivity()
    assert list(calm) == ["prior", "likelihood", "diagnosis"]
    assert calm.loc["Intercept", "prior"] < 0.02 < 0.05 < calm.loc["Intercept", "likelihood"]
    assert "conflict" in torn.loc["Intercept", "diagnosis"]


def test_sensitivity_covers_correlations(disc_fit):
    assert (
        disc_fit.sensitivity().loc["beaker_corr[Intercept, time]", "diagnosis"]
        == "strong prior, weak data"
    )


@needs_shared
@pytest.mark.parametrize(
    "name",
    ["leaf_pooled", "leaf_independent", "leaf_correlated", "cbpp_binomial", "kidney_weibull"],
)
def test_variational_medians_agree_with_brms(name):
    case = reference_cases("posteriors")[name]
    medians = reference_model(case).fit(method="variational", seed=1).summary()["median"]
    for parameter, reference in case["posterior"].items():
        assert medians[parameter] == pytest.approx(reference["q50"], abs=0.3 * reference["sd"])


def test_a_variational_fit_reports_its_k_and_repeats(disc_fit):
    fit, again = (disc_fit.model.fit(method="variational", seed=1) for _ in range(2))
    assert fit.diagnose().ok
    assert f"Pareto k is {fit.diagnose().pareto_k:.2f}" in str(fit)
    assert fit.idata.posterior.equals(again.idata.posterior)
    assert_allclose(fit.summary()["sd"], disc_fit.summary()["sd"], rtol=0.15)
    assert fit.loo().elpd == pytest.approx(disc_fit.loo().elpd, abs=0.3)


def test_a_poor_approximation_is_never_ok():
    rng = np.random.default_rng(0)
    g = np.repeat(np.arange(600), 2)
    data = pd.DataFrame({"g": g, "y": rng.normal(0, 4, 600)[g] + rng.logistic(size=1200) > 0})
    with pytest.warns(fs.FormulasurvWarning, match="cannot be trusted"):
        fit = fs.fit("y ~ (1|g)", data, "bernoulli", method="variational", seed=1)
    assert fit.diagnose().pareto_k > 0.7
    assert not fit.diagnose().ok


def test_variational_fits_on_the_bambi_engine(beetles):
    model = fs.Model("t ~ defence", beetles, "gamma")
    fit, exact = (
        model.fit(method="variational", engine="bambi", draws=500, seed=1),
        model.fit(seed=1).summary(),
    )
    assert fit.engine == "bambi"
    assert (np.abs(fit.summary()["median"] - exact["median"]) < 0.2 * exact["sd"]).all()
