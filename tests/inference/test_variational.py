"""Variational fits, and their correction by importance sampling."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import needs_shared, reference_cases, reference_model

import formulasurv as fs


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
