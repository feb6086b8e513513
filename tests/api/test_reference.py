"""Agreement with brms, flexsurv and SciPy on real data, by the rules in ../shared/README.md."""

import numpy as np
import pytest
from support import best_draw, needs_shared, reference_cases, reference_model, shared_data

import formulasurv as fs

pytestmark = needs_shared
POSTERIORS = reference_cases("posteriors")
MAXIMA = reference_cases("maximum_likelihood")


def assert_posterior_agrees(fit, case):
    summary = fit.summary(prob=0.9)
    for name, reference in case["posterior"].items():
        ours = summary.loc[name]
        assert ours["median"] == pytest.approx(reference["q50"], abs=0.15 * reference["sd"]), name
        assert ours["lower"] == pytest.approx(reference["q05"], abs=0.3 * reference["sd"]), name
        assert ours["upper"] == pytest.approx(reference["q95"], abs=0.3 * reference["sd"]), name


@pytest.mark.parametrize("name", POSTERIORS)
def test_compiled_posterior_agrees_with_brms(name):
    fit = reference_model(POSTERIORS[name]).fit(draws=4000, seed=1)
    assert fit.engine == "compiled"
    assert_posterior_agrees(fit, POSTERIORS[name])


@pytest.mark.parametrize("name", ["beetles_gamma", "sleepstudy_gaussian", "kidney_weibull"])
def test_bambi_posterior_agrees_with_brms(name):
    fit = reference_model(POSTERIORS[name]).fit(
        draws=4000, seed=1, engine="bambi", target_accept=0.9
    )
    assert fit.engine == "bambi"
    assert_posterior_agrees(fit, POSTERIORS[name])


@pytest.mark.parametrize("name", MAXIMA)
def test_fit_agrees_with_flexsurv(name):
    case = MAXIMA[name]
    fit = reference_model(case).fit(seed=1)
    best = fit.log_likelihood().sum("row").max().item()
    # The reference is printed to five decimals.
    assert case["max_log_likelihood"] - 1 < best <= case["max_log_likelihood"] + 1e-4
    for kind in ("survival", "hazard", "rmst"):
        ours = fit.predict(kind, case["newdata"], at=case["at"])["estimate"]
        assert (np.abs(ours - case[kind]["estimate"]) < 0.5 * np.array(case[kind]["se"])).all(), (
            kind
        )


def test_chickweed_cure_agrees_with_scipy():
    formulas = ["Surv(start, end, type='interval2') | weights(count) ~ 1", "cure ~ 1"]
    fit = fs.fit(formulas, shared_data("chickweed"), "loglogistic", seed=1)
    assert -188.172 - 1 < fit.log_likelihood().sum("row").max() <= -188.172 + 1e-3
    best = best_draw(fit)
    assert np.exp(best["Intercept"]) == pytest.approx(196.05, rel=0.005)
    assert best["shape"] == pytest.approx(20.77, rel=0.05)
    assert fit.predict("cure", {})["estimate"].item() == pytest.approx(0.800, abs=0.005)
    assert fit.predict("mean", {})["estimate"].item() == np.inf
    assert fit.predict("quantile", {}, at=[0.1, 0.5])["estimate"].tolist() == [
        pytest.approx(196, rel=0.02),
        np.inf,
    ]
