"""How far the data would move each parameter from a prior that holds it fast, in standard errors.

U and I are the log-likelihood's slope and curvature at the posterior's draws.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse, special, stats

from formulasurv.helpers.arrays import Floats, Ints, chunks, thin
from formulasurv.inference import Posterior
from formulasurv.likelihood.curvature import row_derivatives
from formulasurv.spec import Draws, Linear, Name, Specification

LEAST_SHARE = 0.15
"""Of a variance or of the information. A smaller remainder is lost in Monte Carlo error."""
_DRAWS = 200


class _Derivatives(NamedTuple):
    """By some coefficients, or by each level's effect."""

    slope: Floats
    """As (draws, entries)."""
    curvature: Floats
    """Its mean over the draws."""


def distances_from_priors(posterior: Posterior) -> dict[Name, float]:
    """For the coefficients, the family's own parameters, and the group scales."""
    spec, kept = posterior.spec, thin(posterior.count, _DRAWS)
    draws = {name: values[kept] for name, values in posterior.draws.items()}
    with np.errstate(all="ignore"):
        by_coefficient, by_effects = _derivatives(spec, draws)
        distances = {name: _louis_test(own) for name, own in by_coefficient.items()}
        distances |= {name: _variance_test(own) for name, own in by_effects.items()}
        for name, distance in _absorbed_distances(spec, draws):
            distances[name] = max(distances[name], distance, key=abs)
    return distances


def _louis_test(own: _Derivatives) -> float:
    """mean(U) / sqrt(mean(I) - var(U)), whose information is that of Louis (1982)."""
    variance, curvature = own.slope.var(), own.curvature.item()
    information = max(curvature - variance, LEAST_SHARE * max(curvature, variance))
    return float(own.slope.mean() / np.sqrt(information))


def _variance_test(own: _Derivatives) -> float:
    """Whether the levels differ more than their scale allows. If not, U^2 averages I at most.

    The sum of U^2 is taken for a multiple of a chi-square variable, as Satterthwaite did.
    """
    freedom = own.curvature.sum() ** 2 / np.sum(own.curvature**2)
    ratio = np.mean(own.slope**2, axis=0).sum() / own.curvature.sum()
    return float(np.maximum(-special.ndtri(stats.chi2.sf(freedom * ratio, freedom)), 0))


def _absorbed_distances(spec: Specification, draws: Draws) -> list[tuple[Name, float]]:
    """Group effects make up for a coefficient that is held wrong, if it is constant within levels.

    So they are regressed on the levels' values of such columns, and each slope gets a t test.
    """
    found: list[tuple[Name, float]] = []
    for predictor in spec.predictors.values():
        matrix = spec.design.columns[predictor.population]
        for group in predictor.groups:
            codes = spec.design.codes[group.factor.name]
            for effect, slope in zip(group.effects, spec.design.columns[group].T, strict=True):
                levels, columns, values = _by_level(matrix, slope, codes)
                freedom = len(levels) - len(columns)
                if freedom < 1 or not len(columns):
                    continue
                effects, inverse = draws[effect][:, levels], np.linalg.pinv(values)
                estimates = effects @ inverse.T
                variance = np.sum((effects - estimates @ values.T) ** 2, axis=1) / freedom
                t = estimates / np.sqrt(np.outer(variance, np.sum(inverse**2, axis=1)))
                scores = -np.sign(t) * special.ndtri_exp(stats.t.logsf(np.abs(t), freedom))
                names = [predictor.population.coefficients[column] for column in columns]
                found += zip(names, np.median(scores, axis=0), strict=True)
    return found


def _by_level(matrix: Floats, slope: Floats, codes: Ints) -> tuple[Ints, Ints, Floats]:
    """The levels that have this slope, and the columns that in each level are a multiple of it.

    Those multiples come third, as (levels, columns).
    """
    rows = np.flatnonzero(slope)
    levels, first = np.unique(codes[rows], return_index=True)
    multiples = np.zeros((codes.max() + 1, matrix.shape[1]))
    multiples[levels] = matrix[rows[first]] / slope[rows[first], None]
    is_multiple = np.isclose(multiples[codes] * slope[:, None], matrix, rtol=1e-9, atol=0)
    columns = np.flatnonzero(is_multiple.all(axis=0))
    return levels, columns, multiples[np.ix_(levels, columns)]


def _derivatives(
    spec: Specification, draws: Draws
) -> tuple[dict[Name, _Derivatives], dict[Name, _Derivatives]]:
    """By each coefficient as its prior sees it, and by the effects of each group scale."""
    size = len(spec.frame)
    # Each direction is a predictor's position, and a matrix with a row for each of the data's.
    coefficients: dict[Name, tuple[int, Floats]] = {}
    effects = {}
    for index, (own, predictor) in enumerate(spec.predictors.items()):
        centred, names = spec.centred_columns(own), predictor.population.coefficients
        coefficients |= {name: (index, centred[:, [j]]) for j, name in enumerate(names)}
        for group in predictor.groups:
            cells = np.arange(size), spec.design.codes[group.factor.name]
            for name, slope in zip(group.scales, spec.design.columns[group].T, strict=True):
                effects[name] = index, sparse.csr_array((slope, cells))
    directions = coefficients | effects
    totals = {
        name: _Derivatives(np.zeros((len(draws[name]), own.shape[1])), np.zeros(own.shape[1]))
        for name, (_, own) in directions.items()
    }
    linear, outcome = Linear.fitted(spec, draws), spec.outcome
    counted = np.flatnonzero(outcome.records.weight > 0)
    for part in chunks(len(counted), linear.count):
        records = counted[part]
        rows = outcome.rows[records]
        slopes, curvature, _ = row_derivatives(
            spec.outcome.likelihood(records), linear[rows].values(), spec.priors.plausible_changes
        )
        for name, (index, matrix) in directions.items():
            totals[name].slope[:] += slopes[index] @ matrix[rows]
            totals[name].curvature[:] += curvature[index, index] @ matrix[rows] ** 2
    return {n: totals[n] for n in coefficients}, {n: totals[n] for n in effects}
