"""Simulation-based calibration: right fits pass it, and a bias of half a posterior sd does not."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import formulasurv as fs
from formulasurv.api.calibration import Calibration
from formulasurv.checks.uniformity import ecdf_differences
from formulasurv.families.registry import FAMILIES

# The band widens with the number of quantities. Among 8, a bias of half a posterior sd in one is
# caught in 26% of runs of 40 replicates, 84% of 100, 92% of 120 and 98% of 150.
REPLICATES, MOST_QUANTITIES = 150, 8


def calibrate(model):
    """Each truth is ranked among 99 draws, so one short chain is enough."""
    result = model.calibrate(REPLICATES, draws=400, chains=1, seed=1)
    assert len(result.ranks) == REPLICATES
    assert len(result.ranks.columns) <= MOST_QUANTITIES
    return result


def simulated_ranks(bias, runs, rng):
    """Ranks of the truth among 99 draws from a normal posterior, shifted by `bias` sds."""
    return rng.binomial(99, stats.norm.cdf(rng.normal(size=(runs, REPLICATES)) - bias))


def leave_the_band(ranks):
    """Whether each row of ranks would fail, as one of the most quantities."""
    samples = dict.fromkeys(range(MOST_QUANTITIES), np.linspace(0, 1, REPLICATES))
    band = ecdf_differences(samples, 0.99)[0]
    value, lower, upper = band[["value", "lower", "upper"]].to_numpy().T
    curves = ((ranks[..., None] + 0.5) / 100 < value).mean(axis=1) - value
    return ((curves < lower - 1e-12) | (curves > upper + 1e-12)).any(axis=1)


@pytest.mark.parametrize("bias", [-0.5, 0.5])
def test_the_replicates_catch_a_bias_of_half_an_sd_19_times_in_20(bias):
    assert leave_the_band(simulated_ranks(bias, 4000, np.random.default_rng(0))).mean() > 0.95


def test_a_right_fit_fails_once_in_a_hundred_runs_at_most():
    rng, runs = np.random.default_rng(0), 4000
    failed = [leave_the_band(simulated_ranks(0, runs, rng)) for _ in range(MOST_QUANTITIES)]
    assert np.any(failed, axis=0).sum() <= stats.binom(runs, 0.01).isf(0.001)


def test_the_simulated_verdicts_are_those_of_a_calibration():
    # At this bias about half fail, so many lie near the band's edge.
    ranks = simulated_ranks(0.3, 5 * MOST_QUANTITIES, np.random.default_rng(0))
    verdicts = []
    for run in np.split(ranks, 5):
        result = Calibration(pd.DataFrame(run.T), ())
        verdicts += [quantity in result.failures for quantity in range(MOST_QUANTITIES)]
    assert verdicts == list(leave_the_band(ranks))
    assert 0 < sum(verdicts) < len(verdicts)


@pytest.mark.parametrize("fit", ["disc_fit", "kidney_fit"])
def test_calibration_passes(request, fit):
    result = calibrate(request.getfixturevalue(fit).model)
    assert result.ok, result
    assert "passed" in str(result)
    assert len(result.plot().axes) == result.ranks.shape[1]


def test_calibration_passes_for_running_totals_with_cure(discs):
    formulas = ["count | trials(10) + cumulative(time, beaker) ~ 1 + (1|beaker)", "cure ~ 1"]
    result = calibrate(fs.Model(formulas, discs))
    assert result.ok, result


@pytest.mark.parametrize(("bias", "is_caught"), [(0, False), (0.5, True)])
def test_calibration_catches_a_bias_of_half_a_posterior_sd(bias, is_caught, monkeypatch):
    # With sigma 1, the posterior precision of the mean is 25 + 1, and its posterior mean is 25/26
    # of the data's. So this shift in the simulated data moves every posterior by `bias` sds.
    shift = bias * 26**-0.5 * 26 / 25
    shifted = replace(
        FAMILIES["gaussian"], draw=lambda rng, trials, mean, sigma: rng.normal(mean + shift, sigma)
    )
    monkeypatch.setitem(FAMILIES, "gaussian", shifted)
    data = {"y": np.linspace(-2, 2, 25), "x": np.linspace(-1, 1, 25)}
    priors = {"Intercept": "normal(0, 1)", "x": "normal(0, 1)", "sigma": 1}
    result = calibrate(fs.Model("y ~ x", data, "gaussian", priors=priors))
    assert ("Intercept" in result.failures) == is_caught
    assert "x" not in result.failures
    assert result.ok != is_caught
    # A draw lies below the truth with probability Φ(-bias / √2).
    share_below = stats.norm.cdf(-bias / np.sqrt(2))
    assert result.ranks["Intercept"].mean() / 99 == pytest.approx(share_below, abs=0.08)


def test_calibration_fails_on_a_wrong_likelihood(beetles, monkeypatch):
    wrong = replace(FAMILIES["gamma"], draw=lambda rng, trials, mean, shape: rng.gamma(shape, mean))
    monkeypatch.setitem(FAMILIES, "gamma", wrong)
    result = calibrate(fs.Model("t ~ 1", beetles, "gamma"))
    assert "Intercept" in result.failures
    assert "Calibration failed" in str(result)


def test_late_entry_passes_although_some_prior_draws_have_extreme_hazards():
    rng = np.random.default_rng(0)
    entry = rng.uniform(0, 5, 40)
    data = {"entry": entry, "t": entry + 3 * rng.weibull(1.5, 40), "e": rng.random(40) < 0.7}
    assert calibrate(fs.Model("Surv(entry, t, e) ~ 1", data)).ok
