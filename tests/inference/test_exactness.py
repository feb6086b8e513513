"""Every way in which the package runs NUTS, on posteriors that quadrature gives exactly."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats
from scipy import stats

import formulasurv as fs
from formulasurv.inference import Effort, Settings, engines
from formulasurv.inference.compiled import engine as compiled
from formulasurv.inference.methods.nuts import longer_chains, smaller_steps
from formulasurv.spec import Name

pytestmark = pytest.mark.filterwarnings("ignore:.*only zeros")

COUNTS = np.array([0, 4, 1, 12, 2])
RERUNS = {
    "first run": [],
    "smaller steps": [smaller_steps],
    "longer chains": [lambda effort, _: longer_chains(effort)],
    "both": [smaller_steps, lambda effort, _: longer_chains(effort)],
}


def moments(grid, weights):
    mean = np.average(grid, weights=weights)
    return mean, np.average((grid - mean) ** 2, weights=weights)


def worst_error(values, mean, variance):
    """In Monte Carlo errors, for (copies, chains, draws) of parameters with the same posterior."""
    errors = [(values - mean).mean(axis=0), ((values - mean) ** 2 - variance).mean(axis=0)]
    return max(abs(error.mean()) / array_stats.mcse(error, method="mean") for error in errors)


def run(model, draws, reruns=(), effort=None, engine="compiled"):
    effort = effort or Effort()
    settings = Settings(draws, 4, seed=1, engine=engine, progress=False)
    if reruns:
        first = engines.prepare(model._spec, replace(settings, draws=200)).sample(effort)
        for rerun in reruns:
            effort = rerun(effort, first)
    settings = replace(settings, draws=draws // effort.thinning)
    return engines.prepare(model._spec, settings).sample(effort)


def arms(dimensions, link="log"):
    """A Poisson count twice in each arm, so that the posterior is a product of skewed factors."""
    data = pd.DataFrame({"y": np.resize(COUNTS, dimensions), "arm": np.arange(dimensions)})
    formula, name = ("y ~ 0 + C(arm)", "C(arm)") if dimensions > 1 else ("y ~ 1", "Intercept")
    twice = pd.concat([data, data])
    return fs.Model(formula, twice, "poisson", link=link, priors={name: "normal(0, 2)"})


def arms_error(posterior):
    values = np.array([posterior.by_chain(v) for v in posterior.columns().values()])
    is_log = posterior.spec.distribution.link == "log"
    grid = np.arange(-14 if is_log else 0, 14, 0.001) + 0.0005
    errors = []
    for i, count in enumerate(COUNTS[: len(values)]):
        weights = stats.poisson.pmf(count, np.exp(grid) if is_log else grid) ** 2
        exact = moments(grid, weights * stats.norm.pdf(grid, 0, 2))
        errors.append(worst_error(values[i :: len(COUNTS)], *exact))
    return max(errors)


@pytest.mark.parametrize("reruns", RERUNS)
@pytest.mark.parametrize("exact_normal_steps", [False, True])
@pytest.mark.parametrize(("dimensions", "draws"), [(1, 50_000), (3, 50_000), (25, 6_000)])
def test_each_kind_of_step_and_rerun(dimensions, draws, exact_normal_steps, reruns, monkeypatch):
    monkeypatch.setattr(compiled, "_EXACT_NORMAL_DIMENSION", 0 if exact_normal_steps else np.inf)
    assert arms_error(run(arms(dimensions), draws, RERUNS[reruns])) < 4


@pytest.mark.parametrize(
    ("dimensions", "doublings", "target"), [(1, 1, 0.99), (3, 1, 0.99), (3, 2, 0.9)]
)
def test_that_precision_catches_an_inexact_option(dimensions, doublings, target, monkeypatch):
    monkeypatch.setattr(compiled, "_EXACT_NORMAL_DIMENSION", 0)
    monkeypatch.setattr(compiled, "_EXACT_NORMAL_OPTIONS", {"extra_doublings": doublings})
    assert arms_error(run(arms(dimensions), 50_000, effort=Effort(target))) > 4


@pytest.mark.parametrize("dimensions", [1, 3, 25])
def test_the_bambi_engine(dimensions):
    settings = Settings(4000, 4, seed=1, engine="bambi", progress=False)
    sample = engines.prepare(arms(dimensions)._spec, settings).sample
    first = sample(Effort())
    careful = smaller_steps(Effort(), first)
    reruns = [sample(e) for e in (careful, longer_chains(Effort()), longer_chains(careful))]
    assert max(map(arms_error, [first, *reruns])) < 4


@pytest.mark.parametrize("reruns", RERUNS)
@pytest.mark.parametrize("dimensions", [1, 3, 25])
def test_means_that_press_against_zero(dimensions, reruns):
    assert arms_error(run(arms(dimensions, "identity"), 5000, RERUNS[reruns])) < 4


@pytest.mark.parametrize("reruns", RERUNS)
@pytest.mark.parametrize("link", ["log", "identity"])
@pytest.mark.parametrize("levels", [3, 23])
def test_group_effects(levels, link, reruns):
    counts = np.resize(COUNTS, levels)
    priors = {"Intercept": "normal(1, 1)", "1|g_sigma": "normal(0, 2)"}
    data = {"y": counts, "g": np.arange(levels)}
    posterior = run(
        fs.Model("y ~ 1 + (1|g)", data, "poisson", link=link, priors=priors), 4000, RERUNS[reruns]
    )

    # Given the intercept and the scale, each level's effect is integrated on its own, by the
    # midpoint rule over the quantiles of its prior that leave a positive mean.
    intercept, scale = np.meshgrid(np.arange(-5, 7, 0.1) + 0.05, np.arange(0, 10, 0.1) + 0.05)
    allowed = stats.norm.cdf(intercept / scale) if link == "identity" else np.ones_like(scale)
    z = stats.norm.isf(np.maximum(allowed[..., None] * (np.arange(300) + 0.5) / 300, 1e-300))
    linear = intercept[..., None] + scale[..., None] * z
    mean = np.maximum(linear, 0) if link == "identity" else np.exp(linear)
    weights = stats.norm.pdf(intercept, 1, 1) * stats.norm.pdf(scale, 0, 2)
    for count, repeats in zip(*np.unique(counts, return_counts=True), strict=True):
        weights *= (allowed * (mean**count * np.exp(-mean)).mean(axis=2)) ** repeats
    for name, grid in [("Intercept", intercept), ("1|g_sigma", scale)]:
        values = posterior.by_chain(posterior.draws[Name(name)])
        assert worst_error(values[None], *moments(grid, weights)) < 4


@pytest.mark.parametrize("reruns", ["first run", "smaller steps"])
def test_group_slopes_that_press_against_zero(reruns):
    """The values are from importance sampling, with the prior as the proposal."""
    x, counts = np.array([-1.5, 0.0, 1.5]), np.array([[0, 1, 3], [2, 0, 0]])
    data = {"y": counts.ravel(), "x": np.tile(x, 2), "g": np.repeat([0, 1], 3)}
    priors = {"Intercept": "normal(1, 1)", "g_corr": "lkj(2)"}
    priors |= {"1|g_sigma": "normal(0, 0.5)", "x|g_sigma": "normal(0, 1)"}
    model = fs.Model("y ~ 1 + (x|g)", data, "poisson", link="identity", priors=priors)
    posterior = run(model, 8000, RERUNS[reruns])

    rng, size = np.random.default_rng(0), 4_000_000
    intercept, correlation = rng.normal(1, 1, size), 2 * rng.beta(2, 2, size) - 1
    scale, slope_scale = np.abs(rng.normal(0, [[0.5], [1]], (2, size)))
    weights = np.ones(size)
    for level in counts:
        first, second = rng.normal(size=(2, size))
        slope = slope_scale * (correlation * first + np.sqrt(1 - correlation**2) * second)
        for value, count in zip(x, level, strict=True):
            mean = intercept + scale * first + slope * value
            weights *= (mean > 0) * mean**count * np.exp(-np.abs(mean))
    for name, grid in [("Intercept", intercept), ("1|g_sigma", scale), ("x|g_sigma", slope_scale)]:
        values = posterior.by_chain(posterior.draws[Name(name)])
        assert worst_error(values[None], *moments(grid, weights)) < 4


def test_the_beetles_under_an_identity_link(beetles):
    """The values are from importance sampling, with the prior as the proposal."""
    priors = {"Intercept": "normal(150, 50)", "1|trial_sigma": "normal(0, 10)"}
    disarmed = beetles.query("defence == 'disarm'")
    model = fs.Model("t ~ 1 + (1|trial)", disarmed, "exponential", link="identity", priors=priors)
    values = model.fit(draws=25_000, seed=1).idata.posterior["Intercept"].to_numpy()
    assert abs(values.mean() - 95.56) < 4 * array_stats.mcse(values, method="mean")
    upper_error = array_stats.mcse(values, method="quantile", prob=0.975)
    assert abs(np.quantile(values, 0.975) - 155.3) < 4 * upper_error
