import bambi as bmb
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from support import fixed

import formulasurv as fs
from formulasurv.families.bambi.records import BAMBI_FAMILIES


def assert_same_posterior(first, second):
    ours, theirs = first.summary(groups=True), second.summary(groups=True)
    assert list(ours.index) == list(theirs.index)
    assert (np.abs(ours["median"] - theirs["median"]) < 0.15 * ours["sd"]).all()
    assert_allclose(ours["upper"] - ours["lower"], theirs["upper"] - theirs["lower"], rtol=0.15)


def test_engines_agree_on_a_censored_truncated_weighted_model(kidney):
    data = kidney.assign(entry=kidney.time * (kidney.id % 2) / 3, w=1 + kidney.id % 3 / 2)
    model = fs.Model(
        "time | event(status) + trunc(lb=entry) + weights(w) ~ age * sex + (1|disease)", data
    )
    compiled = model.fit(draws=3000, seed=1)
    general = model.fit(draws=3000, seed=1, engine="bambi", target_accept=0.97)
    assert (compiled.engine, general.engine) == ("compiled", "bambi")
    assert_same_posterior(compiled, general)
    assert set(compiled.idata.posterior.data_vars) == set(general.idata.posterior.data_vars)


def test_the_bambi_model_is_built_and_takes_the_users_own_frame(beetles, beetle_fit):
    model = fs.Model("t ~ 1 + (1|trial)", beetles, "gamma").bambi
    assert isinstance(model, bmb.Model)
    assert model.built
    assert {"Intercept", "1|trial", "1|trial_sigma", "alpha"} <= set(model.backend.model.named_vars)
    assert list(model.data) == ["t", "trial"]


def test_auto_falls_to_bambi_for_its_priors(beetles):
    priors = {
        "defence": bmb.Prior("Laplace", mu=0, b=0.01),
        "shape": bmb.Prior("Laplace", mu=0, b=3),
    }
    model = fs.Model("t ~ defence", beetles, "gamma", priors=priors)
    fit = model.fit(seed=1)
    assert fit.engine == "bambi"
    assert abs(fit.summary().loc["defence[disarm]", "median"]) < 0.01
    shapes = model.prior_predictive(seed=1).idata.prior["shape"].to_numpy()[0]
    assert stats.kstest(shapes, stats.expon(scale=3).cdf).pvalue > 0.001
    with pytest.raises(ValueError, match="Laplace"):
        model.fit(engine="compiled")


def test_auto_falls_to_bambi_for_its_families():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"dose, mg/l": rng.normal(size=400)})
    data["y"] = 1 + 0.5 * data["dose, mg/l"] + rng.laplace(0, 0.7, 400)
    fit = fs.fit("y ~ `dose, mg/l`", data, "laplace", seed=1)
    assert fit.engine == "bambi"
    assert_allclose(
        fit.summary().loc[["Intercept", "dose, mg/l", "b"], "median"], [1, 0.5, 0.7], atol=0.1
    )
    normal = fs.fit("y ~ `dose, mg/l`", data, "gaussian", seed=1)
    assert fs.compare({"normal": normal, "laplace": fit}).index[0] == "laplace"
    assert fit.predict_draws("response", seed=1).equals(fit.predict_draws("response", seed=1))


def test_auto_falls_to_bambi_for_a_gaussian_process():
    rng = np.random.default_rng(0)
    x = np.linspace(0, 600, 150)
    data = pd.DataFrame({"x": x, "y": np.sin(x / 100) + rng.normal(0, 0.3, 150)})
    model = fs.Model("y ~ hsgp(x, m=10, c=1.5)", data, "gaussian")
    fit = model.fit(seed=1, draws=500, target_accept=0.95)
    assert fit.engine == "bambi"
    assert_allclose(
        fit.predict(newdata={"x": [150, 470]})["estimate"], np.sin([1.5, 4.7]), atol=0.15
    )
    assert np.isfinite(model.prior_predictive(draws=50).predict_draws("response")).all()


LOCATION = np.log(2)
OTHERS = {
    "t": ({"Intercept": 2, "sigma": 1.5, "nu": 6}, stats.t(6, 2, 1.5)),
    "laplace": ({"Intercept": 2, "b": 1.5}, stats.laplace(2, 1.5)),
    "asymmetriclaplace": (
        {"Intercept": 2, "b": 2, "kappa": 0.5},
        stats.laplace_asymmetric(0.5, 2, 0.5),
    ),
    "exgaussian": ({"Intercept": 2, "sigma": 0.5, "nu": 1.5}, stats.exponnorm(3, 2, 0.5)),
    "vonmises": ({"Intercept": 0.2, "kappa": 9}, stats.vonmises(9, 0.2)),
    "beta": ({"Intercept": LOCATION, "kappa": 6}, stats.beta(4, 2)),
    "wald": ({"Intercept": 0.25, "lam": 5}, stats.invgauss(0.4, scale=5)),
}


@pytest.mark.parametrize("family", [family.name for family in BAMBI_FAMILIES])
def test_means_of_bambis_families_match_their_draws(family):
    values, reference = OTHERS[family]
    data = {"y": [0.2, 0.7]}
    fit = fixed("y ~ 1", data, family, values, draws=5000)
    draws = fit.predict_draws("response", seed=1).to_numpy()
    assert fit.predict()["estimate"][0] == pytest.approx(draws.mean(), abs=4 * draws.std() / 100)
    assert_allclose(fit.log_likelihood()[0, 0], reference.logpdf(data["y"]))


def test_students_t_can_be_drawn_with_very_few_degrees_of_freedom():
    priors = {"Intercept": 1, "sigma": 2, "nu": 0.01}
    prior = fs.prior_predictive("y ~ 1", {"y": [0.0, 1.0]}, "t", priors=priors, draws=5000, seed=1)
    values = prior.predict_draws("response", seed=1).to_numpy()
    assert np.mean(values < 1e20) == pytest.approx(stats.t(0.01, 1, 2).cdf(1e20), abs=0.02)
