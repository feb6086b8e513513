"""Score tests of whether the data disagree with a prior so narrow that it fixes its parameter.

Each gives a signed distance in standard errors. U is the score, the log-likelihood's slope in the
parameter, and I is minus its second derivative. Both are taken at the posterior's draws.
"""

import numpy as np
from scipy import sparse, special, stats

from formulasurv.helpers.arrays import Floats, Ints
from formulasurv.inference import Posterior
from formulasurv.likelihood import Likelihood
from formulasurv.likelihood.curvature import row_derivatives
from formulasurv.predict.pointwise import map_records, thin_draws
from formulasurv.spec import Draws, Linear, Name, Specification

LEAST_SHARE = 0.15
"""Of a variance or of the information. A smaller remainder is lost in Monte Carlo error."""
_DRAWS = 200


@np.errstate(all="ignore")
def distances_from_priors(posterior: Posterior) -> dict[Name, float]:
    """For the coefficients, the family's own parameters, and the group scales."""
    spec, draws = posterior.spec, thin_draws(posterior.draws, _DRAWS)
    scales = {name for group in spec.groups for name in group.scales}
    distances = {
        name: _variance_test(*derivatives) if name in scales else _louis_test(*derivatives)
        for name, derivatives in _derivatives(spec, draws).items()
    }
    for name, distance in _absorbed_distances(spec, draws):
        distances[name] = max(distances[name], distance, key=abs)
    return distances


def _louis_test(slope: Floats, curvature: Floats) -> float:
    """mean(U) / sqrt(mean(I) - var(U)).

    Taking away var(U) allows for the other parameters being unknown (Louis, 1982).
    """
    variance, complete = slope.var(), curvature.item()
    information = max(complete - variance, LEAST_SHARE * max(complete, variance))
    return float(slope.mean() / np.sqrt(information))


def _variance_test(slope: Floats, curvature: Floats) -> float:
    """Whether the levels differ more than their scale allows. If not, U^2 averages I at most.

    Over the levels, sum(U^2) / sum(I) is then about chi-square(d) / d, with Satterthwaite's
    d = sum(I)^2 / sum(I^2). The distance is the normal deviate with the same upper tail, or 0.
    """
    freedom = curvature.sum() ** 2 / np.sum(curvature**2)
    ratio = np.mean(slope**2, axis=0).sum() / curvature.sum()
    return float(np.maximum(-special.ndtri(stats.chi2.sf(freedom * ratio, freedom)), 0))


def _absorbed_distances(spec: Specification, draws: Draws) -> list[tuple[Name, float]]:
    """Finds wrong coefficients that U misses, because the group effects have absorbed the error.

    They can if the coefficient's column is constant within levels. So each draw of the effects is
    regressed on such columns, and each slope's t statistic is turned into a normal deviate.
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
                z = -np.sign(t) * special.ndtri_exp(stats.t.logsf(np.abs(t), freedom))
                names = [predictor.population.coefficients[column] for column in columns]
                found += zip(names, np.median(z, axis=0), strict=True)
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


def _derivatives(spec: Specification, draws: Draws) -> dict[Name, tuple[Floats, Floats]]:
    """U as (draws, columns), and the mean of I, for each of `_design_columns`.

    By the chain rule, a column x has U = the sum of x l' and I = the sum of -x^2 l'', where l is a
    record's log-likelihood as a function of the linear predictor.
    """
    linear, columns = Linear.fitted(spec, draws), _design_columns(spec)
    slope = {name: np.zeros((linear.count, x.shape[1])) for name, (_, x) in columns.items()}
    curvature = {name: np.zeros(x.shape[1]) for name, (_, x) in columns.items()}

    def add(records: Ints, likelihood: Likelihood, values: list[Floats]) -> None:
        rows = spec.outcome.rows[records]
        first, second, _ = row_derivatives(likelihood, values, spec.priors.plausible_changes)
        for name, (index, x) in columns.items():
            slope[name] += first[index] @ x[rows]
            curvature[name] += second[index, index] @ x[rows] ** 2

    map_records(add, linear, np.flatnonzero(spec.records.weight > 0), threaded=False)
    return {name: (slope[name], curvature[name]) for name in columns}


def _design_columns(spec: Specification) -> dict[Name, tuple[int, Floats]]:
    """The position of each parameter's linear predictor, and its columns in that one's design.

    A coefficient has one, centred as its prior sees it. A group scale has one for each level.
    """
    columns: dict[Name, tuple[int, Floats]] = {}
    for index, (parameter, predictor) in enumerate(spec.predictors.items()):
        centred, names = spec.centred_columns(parameter), predictor.population.coefficients
        columns |= {name: (index, centred[:, [j]]) for j, name in enumerate(names)}
        for group in predictor.groups:
            cells = np.arange(len(spec.frame)), spec.design.codes[group.factor.name]
            for name, slope in zip(group.scales, spec.design.columns[group].T, strict=True):
                columns[name] = index, sparse.csr_array((slope, cells))
    return columns
