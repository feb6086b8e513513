"""Coefficients, scales and correlations: their ranges, their priors, and the factors they make.

These functions also run as plain Python, which is how the pilot fit uses them.
"""

import math
from typing import Any

import numpy as np

from formulasurv.inference.compiled.knees import unbend
from formulasurv.native.jit import helper
from formulasurv.native.memory import Table, Vector, view
from formulasurv.priors.correlation import fill_cholesky
from formulasurv.priors.distributions import Constant, Prior

_NORMAL, _STUDENT_T, _GAMMA, _INV_GAMMA, _LOGNORMAL, _BETA, _FLAT, _CONSTANT = range(8)
_CODES = {
    "normal": (_NORMAL,),
    "student_t": (_STUDENT_T,),
    "cauchy": (_STUDENT_T, 1.0),
    "gamma": (_GAMMA,),
    "exponential": (_GAMMA, 1.0),
    "inv_gamma": (_INV_GAMMA,),
    "lognormal": (_LOGNORMAL,),
    "beta": (_BETA,),
    "uniform": (_FLAT,),
}
PRIOR_FIELDS = 9
LOGGED = 0
CLIFF_REACH, CLIFF_WIDTH = 7, 8


def encode(prior: Prior | Constant, logged: bool = False) -> list[float]:
    """Whether the predictor takes its log; its bounds; its kind; and up to three arguments.

    The last two fields are left at zero, for a `Cliff`.
    """
    if isinstance(prior, Constant):
        row = [logged, prior.value, prior.value, _CONSTANT]
    else:
        row = [logged, *prior.support, *_CODES[prior.kind], *prior.arguments]
    return row + [0.0] * (PRIOR_FIELDS - len(row))


def unconstrain(prior: Vector, value: float) -> float:
    """The inverse of `constrain`, except close to a cliff."""
    lower, upper = prior[1], prior[2]
    if lower == upper:
        return 0.0
    if math.isinf(lower) and math.isinf(upper):
        return value
    return sum(
        sign * math.log(gap)
        for sign, gap in [(1, value - lower), (-1, upper - value)]
        if gap < math.inf
    )


@helper
def constrain(prior: Vector, x: Any) -> tuple[Any, Any, Any, Any]:
    """The value at unconstrained x and its slope; then the log prior of x and its slope."""
    lower, upper = prior[1], prior[2]
    if lower == upper:
        return lower, 0.0, -0.5 * x * x, -x
    if lower == -math.inf and upper == math.inf and prior[CLIFF_REACH] != 0.0:
        reach = prior[CLIFF_REACH]
        value, slope, turn = unbend(-x / reach, 0.0, abs(reach) / prior[CLIFF_WIDTH])
        value, log_jacobian, jacobian_slope = -reach * value, np.log(slope), -turn / reach
    elif lower == -math.inf and upper == math.inf:
        value, slope, log_jacobian, jacobian_slope = x, 1.0, 0.0, 0.0
    elif upper == math.inf:
        slope = np.exp(x)
        value, log_jacobian, jacobian_slope = lower + slope, x, 1.0
    elif lower == -math.inf:
        slope = np.exp(-x)
        value, log_jacobian, jacobian_slope = upper - slope, -x, -1.0
    else:
        share, rest = 1.0 / (1.0 + np.exp(-x)), 1.0 / (1.0 + np.exp(x))
        value, slope = lower + (upper - lower) * share, (upper - lower) * share * rest
        log_jacobian, jacobian_slope = np.log(share * rest), rest - share
    log_prior, prior_slope = _log_prior(prior[3], prior[4], prior[5], prior[6], value)
    return value, slope, log_prior + log_jacobian, prior_slope * slope + jacobian_slope


@helper
def _log_prior(kind: float, a: float, b: float, c: float, x: float) -> tuple[float, float]:
    """Up to a constant, and with its slope."""
    if kind == _NORMAL:
        z = (x - a) / b
        return -0.5 * z * z, -z / b
    if kind == _STUDENT_T:
        z = (x - b) / c
        return -0.5 * (a + 1.0) * np.log1p(z * z / a), -(a + 1.0) * z / (a + z * z) / c
    if kind == _GAMMA:
        return (a - 1.0) * np.log(x) - b * x, (a - 1.0) / x - b
    if kind == _INV_GAMMA:
        return -(a + 1.0) * np.log(x) - b / x, (b / x - a - 1.0) / x
    if kind == _LOGNORMAL:
        z = (np.log(x) - a) / b
        return -0.5 * z * z - np.log(x), -(z / b + 1.0) / x
    if kind == _BETA:
        return (a - 1.0) * np.log(x) + (b - 1.0) * np.log1p(-x), (a - 1.0) / x - (b - 1.0) / (
            1.0 - x
        )
    return 0.0, 0.0


@helper
def build_factors(covariances: Table, values: Vector, factors: Vector) -> None:
    """Each covariance's Cholesky factor: its correlations' factor, with rows times the scales.

    A row of `covariances` holds its size, and where its scales, its partial correlations and its
    factor begin.
    """
    for c in range(len(covariances)):
        size, scales = covariances[c, 0], covariances[c, 1]
        factor = view(factors, covariances[c, 3], (size, size))
        fill_cholesky(values[covariances[c, 2] :], factor)
        for row in range(size):
            for column in range(row + 1):
                factor[row, column] *= values[scales + row]


@helper
def build_factors_back(
    covariances: Table, values: Vector, factors: Vector, factors_bar: Vector, values_bar: Vector
) -> None:
    for c in range(len(covariances)):
        size, scales, position = covariances[c, 0], covariances[c, 1], covariances[c, 2]
        factor = view(factors, covariances[c, 3], (size, size))
        factor_bar = view(factors_bar, covariances[c, 3], (size, size))
        for row in range(size):
            # Every later entry of the row is proportional to sqrt(share (1 - share)).
            later, remaining = 0.0, values[scales + row]
            for column in range(row + 1):
                later += factor_bar[row, column] * factor[row, column]
            values_bar[scales + row] += later / remaining
            for column in range(row):
                share = values[position]
                later -= factor_bar[row, column] * factor[row, column]
                values_bar[position] += 2.0 * remaining * factor_bar[row, column]
                values_bar[position] += later * (0.5 - share) / (share * (1.0 - share))
                remaining *= 2.0 * math.sqrt(share * (1.0 - share))
                position += 1
