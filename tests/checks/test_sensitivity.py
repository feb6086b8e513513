"""Sensitivity to the priors and to the likelihood, by power-scaling."""

import formulasurv as fs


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
