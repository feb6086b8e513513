"""Coefficients, scales and correlations: their bounds, their priors, and their Cholesky factors.

These functions also run as plain Python, which is how the pilot fit uses them.
"""

import math
from typing import Any

import numpy as np

from formulasurv.inference.compiled.stretches import unstretch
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
"""Each prior's kind, and its first argument where it is a special case of that kind."""
LOGGED, LOWER, UPPER, _KIND, _A, _B, _C, REACH, WIDTH, PRIOR_FIELDS = range(10)
"""A row of the table of priors: whether the linear predictor takes the log of the value, its
bounds, the prior's kind and three arguments, and a stretch from `outlier_stretches` or zeros."""
_SIZE, _SCALES, _PARTIALS, _CHOLESKY, COVARIANCE_FIELDS = range(5)
"""A row of the table of covariances: the matrix's order, where its scales and its partial
correlations begin among the values, and where its Cholesky factor begins among the factors."""


def encode(prior: Prior | Constant, logged: bool) -> list[float]:
    """Its row in the table of priors."""
    if isinstance(prior, Constant):
        row = [logged, prior.value, prior.value, _CONSTANT]
    else:
        row = [logged, *prior.support, *_CODES[prior.kind], *prior.arguments]
    return row + [0.0] * (PRIOR_FIELDS - len(row))


def unconstrain(prior: Vector, value: float) -> float:
    """The inverse of `constrain`, but for any stretch."""
    lower, upper = prior[LOWER], prior[UPPER]
    if lower == upper:
        return 0.0
    if math.isinf(lower):
        return value if math.isinf(upper) else -math.log(upper - value)
    return math.log(value - lower) - (0.0 if math.isinf(upper) else math.log(upper - value))


@helper
def constrain(prior: Vector, x: Any) -> tuple[Any, Any, Any, Any]:
    """The value at unconstrained x, the log prior of x, and each one's derivative after it.

    One bound is met by exp and two by the logistic function, with the log Jacobian in the prior. A
    constant ignores x, which gets a standard normal prior.
    """
    lower, upper = prior[LOWER], prior[UPPER]
    if lower == upper:
        return lower, 0.0, -0.5 * x * x, -x
    if lower == -math.inf and upper == math.inf and prior[REACH] != 0.0:
        reach = prior[REACH]
        value, slope, log_slope_grad = unstretch(-x / reach, 0.0, abs(reach) / prior[WIDTH])
        value, log_jacobian, jacobian_slope = -reach * value, np.log(slope), -log_slope_grad / reach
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
    log_prior, prior_slope = _log_prior(prior[_KIND], prior[_A], prior[_B], prior[_C], value)
    return value, slope, log_prior + log_jacobian, prior_slope * slope + jacobian_slope


@helper
def _log_prior(kind: float, a: float, b: float, c: float, x: float) -> tuple[float, float]:
    """Up to a constant, and with its derivative."""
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
        slope = (a - 1.0) / x - (b - 1.0) / (1.0 - x)
        return (a - 1.0) * np.log(x) + (b - 1.0) * np.log1p(-x), slope
    return 0.0, 0.0


@helper
def fill_choleskys(covariances: Table, values: Vector, choleskys: Vector) -> None:
    """Each covariance's Cholesky factor: diag(scales) times that of its correlation matrix."""
    for c in range(len(covariances)):
        size, scales = covariances[c, _SIZE], covariances[c, _SCALES]
        cholesky = view(choleskys, covariances[c, _CHOLESKY], (size, size))
        fill_cholesky(values[covariances[c, _PARTIALS] :], cholesky)
        for row in range(size):
            for column in range(row + 1):
                cholesky[row, column] *= values[scales + row]


@helper
def fill_choleskys_adjoint(
    covariances: Table, values: Vector, choleskys: Vector, choleskys_grad: Vector, grad: Vector
) -> None:
    """Add to `grad` the gradient by each scale and each share, (1 + partial correlation) / 2."""
    for c in range(len(covariances)):
        size, scales = covariances[c, _SIZE], covariances[c, _SCALES]
        position = covariances[c, _PARTIALS]
        cholesky = view(choleskys, covariances[c, _CHOLESKY], (size, size))
        cholesky_grad = view(choleskys_grad, covariances[c, _CHOLESKY], (size, size))
        for row in range(size):
            # Every later entry of the row is proportional to sqrt(share (1 - share)).
            later, remaining = 0.0, values[scales + row]
            for column in range(row + 1):
                later += cholesky_grad[row, column] * cholesky[row, column]
            grad[scales + row] += later / remaining
            for column in range(row):
                share = values[position]
                later -= cholesky_grad[row, column] * cholesky[row, column]
                grad[position] += 2.0 * remaining * cholesky_grad[row, column]
                grad[position] += later * (0.5 - share) / (share * (1.0 - share))
                remaining *= 2.0 * math.sqrt(share * (1.0 - share))
                position += 1
