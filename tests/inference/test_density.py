"""The compiled log density: its gradient, and its agreement with PyMC's."""

import bambi as bmb
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pymc.model.transform.conditioning import remove_value_transforms

import formulasurv as fs
from formulasurv.errors import DataError
from formulasurv.families.registry import FAMILIES
from formulasurv.inference.bambi import Translation
from formulasurv.inference.compiled.engine import name_draws
from formulasurv.inference.compiled.layout import Layout
from formulasurv.inference.compiled.pilot import pilot_fit
from formulasurv.likelihood import Support
from formulasurv.predict.pointwise import unit_log_likelihood
from formulasurv.spec import Name


def study(rows=60, levels=(4, 3, 2)):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(
        {name: rng.integers(count, size=rows) for name, count in zip("abc", levels, strict=True)}
    )
    t = rng.gamma(3, 2, rows)
    return data.assign(
        x=rng.normal(3, 1, rows),
        z=rng.normal(size=rows),
        arm=rng.choice(["p", "q", "r"], rows),
        t=t,
        end=t + 1,
        entry=t * rng.choice([0, 0.5], rows),
        kind=rng.choice(["none", "right", "left", "interval"], rows),
        w=rng.choice([0, 1, 2.5], rows),
        count=rng.binomial(10, 0.4, rows),
        flag=rng.integers(2, size=rows),
    )


RESPONSES = {
    Support.SUCCESSES: "count | trials(10)",
    Support.BINARY: "flag",
    Support.COUNT: "count",
}
EVERYTHING = "t | cens(kind, end) + trunc(lb=entry) + weights(w) ~ x + (1|a)"
MODELS = {
    name: (f"{RESPONSES.get(family.support, 't')} ~ x + (1|a)", name, {})
    for name, family in FAMILIES.items()
    if family.kernel
} | {
    "spline with everything": ([EVERYTHING + " + tve(z)", "cure ~ 1"], fs.Spline(2), {}),
    "no groups": ("t ~ x * arm + offset(z)", "weibull", {}),
    "no coefficients": ("count ~ 0 + (1|a)", "poisson", {}),
    "three correlated": ("t ~ x + (x + z|a)", "lognormal", {"priors": {"a_corr": "lkj(1.5)"}}),
    "independent": ("t ~ x + (x||a) + (0 + arm|c)", "gamma", {}),
    "crossed": ("count ~ x + (1|a) + (z|b)", "poisson", {}),
    "nested": ("t ~ 0 + arm + (1|c/b)", "exponential", {}),
    "identity": ("t ~ z + (1|a)", "gamma", {"link": "identity"}),
    "identity, no groups": ("count ~ 0 + arm + x + offset(z / 9)", "poisson", {"link": "identity"}),
    "inverse, correlated": ("t ~ z + (z + x|a) + (1|c)", "exponential", {"link": "inverse"}),
    "identity, bounded": (
        ["t ~ z + (1|a)", "shape ~ (1|a)"],
        "weibull",
        {"link": "identity", "priors": {"Intercept": "gamma(3, 1)", "z": "uniform(-1, 1)"}},
    ),
    "identity, bounded slope": (
        "flag ~ z + (1|a)",
        "poisson",
        {"link": "identity", "priors": {"z": "exponential(5)"}},
    ),
    "a wild value": ("flag ~ I(z + 9999 * flag * (x > 4.5)) + (1|a)", "bernoulli", {}),
    "probit": ("flag ~ x + (1|a)", "bernoulli", {"link": "probit"}),
    "further formulas": (["t ~ x + (1|a)", "shape ~ z + (1|a)"], "weibull", {}),
    "every kind of row": ([EVERYTHING, "cure ~ z + (1|b)"], "weibull", {}),
    "every prior": (
        "t ~ x + z + arm + (x||a) + (1|b)",
        "weibull",
        {
            "priors": {
                "Intercept": "student_t(3, 1, 2)",
                "x": "cauchy(0, 1)",
                "z": "uniform(-2, 3)",
                "arm[q]": "beta(2, 3)",
                "arm[r]": bmb.Prior("TruncatedNormal", mu=0, sigma=1, upper=0.5),
                "1|a_sigma": "normal(0.3, 1)",
                "x|a_sigma": "lognormal(-2, 0.5)",
                "1|b_sigma": "gamma(2, 3)",
                "shape": "uniform(0, 9)",
            }
        },
    ),
}


def whitened(model):
    layout = Layout(model._spec)
    density, theta = pilot_fit(layout)
    rng = np.random.default_rng(1)
    centre = np.append(np.zeros(layout.unknowns), theta)
    return layout, density, centre + rng.normal(0, 0.4, (3, layout.dimension))


def assert_gradient_matches(density, position, directions):
    gradient = density.evaluate(position[None])[1][0]
    up, down = (density.evaluate(position + sign * 1e-5 * directions)[0] for sign in (1, -1))
    assert_allclose(directions @ gradient, (up - down) / 2e-5, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("name", MODELS)
def test_gradient_matches_finite_differences(name):
    formula, family, options = MODELS[name]
    layout, density, positions = whitened(fs.Model(formula, study(), family, **options))
    assert_gradient_matches(density, positions[0], np.eye(layout.dimension))


LARGE = {
    "crossed": ("t ~ x + (z|a) + (1|b)", 2, 0),
    "nested": ("t ~ x + (1|b/a)", 2, 0),
    "three large": ("t ~ x + (1|a) + (z|b) + (1|b:arm)", 3, 0),
    "two large and a small": ("t ~ x + (1|a) + (1|b) + (z|c)", 2, 1),
    "many coefficients": ("t ~ C(b) + (1|a)", 1, 0),
}


@pytest.mark.parametrize("name", LARGE)
def test_large_factors_are_whitened_level_by_level(name):
    formula, sparse, dense = LARGE[name]
    layout, density, positions = whitened(fs.Model(formula, study(900, (80, 50, 2)), "gaussian"))
    assert (len(layout.sparse_factors), len(layout.dense_factors)) == (sparse, dense)
    assert not layout.updates_schur
    directions = np.random.default_rng(0).normal(size=(5, layout.dimension))
    assert_gradient_matches(
        density, positions[0], np.vstack([directions, np.eye(layout.dimension)[-5:]])
    )
    # Whitened well, the density is close to a standard normal's along most of its coordinates.
    gradient = density.evaluate(positions[:1])[1][0]
    assert np.corrcoef(-gradient[: layout.unknowns], positions[0, : layout.unknowns])[0, 1] > 0.8


def pymc_values(translation, layout, density, positions):
    """PyMC's free variables, on their natural scales, at each of our positions."""
    spec = translation.spec
    draws = spec.centre(name_draws(layout, density.evaluate(positions)[2]))
    names = [*spec.priors.scalars, *spec.shrunk_scalars]
    values = {translation.variables[name]: draws[name] for name in names}
    for scale, steps in spec.shrunk.items():
        for name in map(translation.variables.get, steps):
            values[f"{name}_offset"] = values.pop(name) / draws[scale]
    for group in spec.groups:
        for effect, scale in zip(group.effects, group.scales, strict=True):
            values[f"{translation.variables[effect]}_offset"] = (
                draws[effect] / draws[scale][:, None]
            )
        if group.correlations:
            matrix = np.tile(np.eye(len(group.effects)), (len(positions), 1, 1))
            for (i, j), name in group.correlations.items():
                matrix[:, j, i] = draws[name]
            values[translation.cholesky_factors[group]] = np.linalg.cholesky(matrix)
    return values


def assert_matches_pymc(model):
    layout, density, positions = whitened(model)
    translation = Translation(model._spec)
    theirs = remove_value_transforms(translation.model.backend.model)
    log_density = theirs.compile_logp(mode="FAST_COMPILE")

    def flattened(points):
        parts = pymc_values(translation, layout, density, points).values()
        free = [v[:, *np.tril_indices(v.shape[1], -1)] if v.ndim == 3 else v for v in parts]
        return np.column_stack(free)

    gaps, step = [], 1e-5 * np.eye(layout.dimension)
    for position in positions:
        jacobian = (flattened(position + step) - flattened(position - step)) / 2e-5
        point = {
            k: v[0] for k, v in pymc_values(translation, layout, density, position[None]).items()
        }
        ours = density.evaluate(position[None])[0][0] - np.linalg.slogdet(jacobian)[1]
        gaps.append(
            ours - log_density({theirs.rvs_to_values[theirs[k]].name: v for k, v in point.items()})
        )
    assert np.isfinite(gaps).all()
    assert np.ptp(gaps) < 1e-6


@pytest.mark.parametrize("name", MODELS)
def test_log_density_matches_pymc(name):
    formula, family, options = MODELS[name]
    assert_matches_pymc(fs.Model(formula, study(), family, **options))


def test_log_density_with_several_sparse_factors_matches_pymc():
    assert_matches_pymc(
        fs.Model("t ~ x + (z|a) + (1|b) + (1|c)", study(900, (80, 50, 2)), "lognormal")
    )


@pytest.mark.parametrize("family", ["weibull", "gengamma", "gompertz"])
def test_pointwise_log_likelihoods_sum_to_what_the_sampler_used(family):
    model = fs.Model([EVERYTHING, "cure ~ 1"], study(), family)
    layout, density, positions = whitened(model)
    spec = model._spec
    # With the weights all but zero, the same map gives the prior and its Jacobian alone.
    values, _, draws = density.evaluate(positions)
    layout.data.weight[:] *= 1e-300
    used = values - density.evaluate(positions)[0]
    named = name_draws(layout, draws)
    assert Name("cure_Intercept") in named
    assert_allclose(unit_log_likelihood(spec, named).sum(axis=1), used, rtol=1e-10)


def test_an_impossible_start_gives_way_to_the_priors_medians():
    """The likelihood of gengamma can rise for ever as Q grows and sigma shrinks.

    Far along that ridge the times have an upper limit, and a start there may leave rows above it.
    """
    model = fs.Model([EVERYTHING, "cure ~ z"], study(), "gengamma", priors={"Q": "normal(0, 1.5)"})
    _, usual, positions = whitened(model)
    model._spec.priors.start.update({Name("Q"): 1265.0, Name("sigma"): 0.0007})
    layout, density, _ = whitened(model)
    assert_gradient_matches(density, positions[0], np.eye(layout.dimension))
    # Both pilots end in about the same place, so a position means about the same to each.
    assert_allclose(density.evaluate(positions)[2], usual.evaluate(positions)[2], atol=0.1)


def test_data_that_no_start_allows_are_refused():
    model = fs.Model("count ~ 1 + offset(2000 * flag)", study(), "poisson")
    with pytest.raises(DataError, match="no probability at the starting values"):
        pilot_fit(Layout(model._spec))
