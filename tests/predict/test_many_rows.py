"""Predictions for many rows take shortcuts and threads, which must not change the answers."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import formulasurv as fs
from formulasurv.helpers import threads
from formulasurv.predict.quantities import Quantity
from formulasurv.spec import Linear

ROWS = 600


def study():
    rng = np.random.default_rng(0)
    g, x = rng.integers(30, size=ROWS), rng.normal(size=ROWS)
    t = np.exp(1.5 + 0.5 * x + rng.normal(0, 0.5, 30)[g]) * rng.weibull(2, ROWS)
    return pd.DataFrame({"t": np.minimum(t, 12), "seen": t < 12, "x": x, "g": g})


@pytest.fixture(scope="module")
def fit():
    return fs.fit("t | event(seen) ~ x + (1|g)", study(), "weibull", seed=1)


def weibull_cells(fit, averaged, draws=slice(None, None, 100)):
    """Scales as (draws, nodes, rows), the shapes, and the weights of the nodes."""
    values = {k: v.to_numpy().reshape(4000, -1)[draws] for k, v in fit.idata.posterior.items()}
    data, shape = study(), values["shape"][:, None]
    nodes = np.linspace(-12, 12, 301) if averaged else np.zeros(1)
    weight = stats.norm.pdf(nodes)
    effects = (
        values["1|g_sigma"][:, None] * nodes[:, None]
        if averaged
        else values["1|g"][:, None, data.g]
    )
    mean = np.exp((values["Intercept"] + values["x"] * data.x.to_numpy())[:, None] + effects)
    return mean / special.gamma(1 + 1 / shape), shape, weight[:, None] / weight.sum()


def exact(kind, time, scale, shape, average):
    cumhaz = (time / scale) ** shape
    if kind == "rmst":
        return average(scale * special.gamma(1 + 1 / shape) * special.gammainc(1 / shape, cumhaz))
    survival = average(np.exp(-cumhaz))
    if kind == "survival":
        return survival
    return average(np.exp(-cumhaz) * cumhaz * shape / time) / survival


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize(
    ("kind", "groups"),
    [("rmst", "fitted"), ("rmst", "average"), ("survival", "average"), ("hazard", "average")],
)
def test_shortcuts_match_the_closed_form(fit, kind, groups, standardize):
    times = [0.5, 10]
    ours = fit.predict_draws(kind, at=times, groups=groups, standardize=standardize)
    ours = ours.to_numpy().reshape(4000, -1, len(times))[::100]
    scale, shape, weight = weibull_cells(fit, groups == "average")

    def average(values):
        by_row = (values * weight).sum(axis=1)
        return by_row.mean(axis=1, keepdims=True) if standardize else by_row

    for position, time in enumerate(times):
        assert_allclose(
            ours[..., position],
            exact(kind, time, scale, shape, average),
            rtol=2e-4 if kind == "hazard" else 2e-5,
        )


def test_a_grid_is_used_only_where_the_prediction_is_smooth(fit):
    def grid(fit, kind, at):
        spec, draws = fit._posterior.spec, fit._posterior.draws
        linear = Linear.of(spec, draws, spec.frame, "average", None)
        return Quantity.of(spec, kind, at).grid(linear)

    assert grid(fit, "survival", 5) is not None
    # The late quantiles of a cure model are infinite.
    cure = fs.fit(["t | event(seen) ~ x + (1|g)", "cure ~ 1"], study(), draws=500, seed=1)
    assert grid(cure, "quantile", 0.9999) is None


def test_the_number_of_threads_changes_no_result(fit, monkeypatch):
    def results():
        return [
            fit.predict_draws("response", seed=1),
            fit.predict("rmst", at=5, standardize=True),
            fit.loo(refit=False).elpd_i,
            fit.loo(by="g", refit=False).elpd_i,
            fit.plot_pit(seed=1).lines[1].get_ydata(),
        ]

    monkeypatch.setattr(threads, "MOST_THREADS", 1)
    alone = results()
    monkeypatch.undo()
    for one, many in zip(alone, results(), strict=True):
        assert_array_equal(one, many)
