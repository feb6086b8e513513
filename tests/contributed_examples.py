"""What `test_contributing.py` runs, on a copy of the package with CONTRIBUTING.md's additions."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats
from support import assert_gradient_matches, log_likelihood

import formulasurv as fs

RNG = np.random.default_rng(0)
DAYS = pd.DataFrame({"day": RNG.uniform(0, 700, 120), "g": RNG.integers(6, size=120)})
DAYS["y"] = np.sin(2 * np.pi * DAYS.day / 365) + RNG.normal(0, 0.5, 120)
DAYS["count"] = RNG.poisson(np.exp(1 + DAYS.y / 2)) ** (RNG.random(120) < 0.7)


def assert_everything_works(fit, folder):
    assert fit.engine == "compiled"
    assert fit.diagnose().ok
    assert np.isfinite(fit.loo(refit=False).elpd)
    assert np.isfinite(fit.loo(by="g", refit=False).elpd)
    assert len(fit.model.prior_predictive(seed=1).ppc_ecdf_data(seed=1)) > 0
    fit.save(folder / "fit.nc")
    assert (
        fs.load(folder / "fit.nc").predict(groups="average").equals(fit.predict(groups="average"))
    )


def test_the_family(tmp_path):
    data = DAYS.assign(t=stats.lomax(3, scale=5).rvs(120, 1), event=DAYS.y < 0.5)
    reference = stats.lomax(2.5, scale=np.e)
    assert_allclose(
        log_likelihood("Surv(t, event) ~ 1", data, "lomax", {"Intercept": 1, "shape": 2.5}),
        np.where(data.event, reference.logpdf(data.t), reference.logsf(data.t)),
    )
    assert_everything_works(fs.fit("Surv(t, event) ~ (1|g)", data, "lomax", seed=1), tmp_path)


@pytest.mark.parametrize("engine", ["compiled", "bambi"])
def test_the_term_gives_the_exact_posterior(engine):
    priors = {"sigma": 0.5, "season(day, 365)_sigma": 0.3}
    fit = fs.fit("y ~ 0 + season(day, 365)", DAYS, "gaussian", priors=priors, engine=engine, seed=1)
    waves = [(np.sin, np.cos)[k // 4](2 * np.pi * DAYS.day / 365 * (k % 4 + 1)) for k in range(8)]
    basis = np.column_stack(waves) / np.tile([1, 2, 3, 4], 2)
    covariance = np.linalg.inv(basis.T @ basis / 0.5**2 + np.eye(8) / 0.3**2)
    mean, sd = (
        basis @ covariance @ basis.T @ DAYS.y / 0.5**2,
        (basis @ covariance * basis).sum(1) ** 0.5,
    )
    draws = fit.predict_draws().stack(sample=["chain", "draw"])
    assert np.abs((draws.mean("sample") - mean) / sd).max() < 0.1
    assert_allclose(draws.std("sample"), sd, rtol=0.1)


def test_the_term_with_a_learnt_scale_and_groups(tmp_path):
    formulas = ["y ~ season(day, 365) + (1|g)", "sigma ~ season(day, 100)"]
    assert_everything_works(fs.fit(formulas, DAYS, "gaussian", seed=1), tmp_path)


def test_the_modifier(tmp_path):
    data = DAYS.assign(kind=RNG.choice(["none", "left", "right"], 120))
    formulas, y, share = ["count | cens(kind) ~ 1", "ones ~ 1"], data["count"], special.expit(-1)
    inner = stats.poisson(np.e)
    expected = {
        "none": share * (y == 1) + (1 - share) * inner.pmf(y),
        "left": share * (y >= 1) + (1 - share) * inner.cdf(y),
        "right": share * (y <= 1) + (1 - share) * inner.sf(y - 1),
    }
    assert_allclose(
        np.exp(log_likelihood(formulas, data, "poisson", {"Intercept": 1, "ones_Intercept": -1})),
        np.select([data.kind == kind for kind in expected], list(expected.values())),
    )
    likelihood = fs.Model(formulas, data, "poisson")._spec.outcome.likelihood()
    assert_gradient_matches(likelihood, [np.array([[1.0]]), np.array([[-1.0]])])

    fit = fs.fit(["count ~ y + (1|g)", "ones ~ 1"], DAYS, "poisson", seed=1)
    ones = fit.predict("ones").iloc[0]
    assert ones.lower < 0.3 < ones.upper
    assert_allclose(
        fit.predict_draws("response", seed=1).mean(), fit.predict_draws().mean(), rtol=0.01
    )
    assert_everything_works(fit, tmp_path)
