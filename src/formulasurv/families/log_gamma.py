"""Prentice's log-gamma distribution: the standard distribution of gamma and gengamma.

W is log(G / k) / q, where G is gamma with shape k = 1 / q**2. At q = 0 it is standard normal.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from formulasurv.arrays import Floats
from formulasurv.families.kernel import Point
from formulasurv.families.standard import Standard
from formulasurv.native.dual import Dual, constant, exp, log, log1mexp, log1p, sqrt
from formulasurv.native.jit import helper, inline
from formulasurv.native.special import (
    LOG_ROOT_2PI,
    exp_remainder,
    log_factorial,
    log_normal_cdf,
    log_normal_density,
    stirling_series,
)

_MOST_TERMS = 2000


class Shape(NamedTuple):
    """What the distribution of log time, location + sigma W, needs besides its location."""

    q: Dual
    log_peak: Dual
    inverse_sigma: Dual
    log_sigma: Dual


@helper
def shape_of(log_sigma: Dual, q: Dual) -> Shape:
    if q.value * q.value < 0.125:
        log_peak = -LOG_ROOT_2PI - stirling_series(q * q)
    else:
        k = 1.0 / (q * q)
        log_peak = (k + 0.5) * log(k) - k - log_factorial(k)
    return Shape(q, log_peak, exp(-log_sigma), log_sigma)


@inline
def standardise(location: Dual, point: Point, shape: Shape) -> tuple[Dual, Dual]:
    return (point.log_term - location) * shape.inverse_sigma, -point.log_term - shape.log_sigma


@inline
def _log_density(w: Dual, point: Point, shape: Shape) -> Dual:
    return shape.log_peak - w * w * exp_remainder(shape.q * w)


@helper
def _log_tail(w: Dual, point: Point, shape: Shape, upper: bool) -> Dual:
    q = shape.q
    if abs(q.value) < 0.1 and abs(q.value * w.value) < 0.3:
        return _near_normal_tail(w, q, 1.0 if upper else -1.0)
    k = 1.0 / (q * q)
    g = k * exp(q * w)
    # Each expansion converges on its own side of the mean, where it is the smaller tail of G.
    above = g.value > k.value + 1.0
    ratio = _continued_fraction(k, g) if above else _power_series(k, g)
    log_smaller = _log_density(w, point, shape) + log(ratio * sqrt(k))
    return log_smaller if (above == (q.value > 0.0)) == upper else log1mexp(log_smaller)


@inline
def _near_normal_tail(w: Dual, q: Dual, side: float) -> Dual:
    """Temme's uniform expansion (DLMF 8.12), where the series would need thousands of terms."""
    root = w * sqrt(2.0 * exp_remainder(q * w))
    eta, s = q * root, q * q
    c0 = constant(0.0)
    for c in (1 / 25515, -139 / 777600, 1 / 2835, 1 / 864, -2 / 135, 1 / 12, -1 / 3):
        c0 = c0 * eta + c
    c1 = constant(0.0)
    for c in (1 / 4860, -77 / 77760, 1 / 378, -1 / 288, -1 / 540):
        c1 = c1 * eta + c
    correction = q * (c0 + s * (c1 + s * (eta * (-139 / 51840) + 25 / 6048)))
    normal = log_normal_cdf(-side * root)
    return normal + log1p(side * correction * exp(log_normal_density(root) - normal))


@inline
def _power_series(k: Dual, g: Dual) -> Dual:
    """The lower incomplete gamma function over g**k exp(-g)."""
    term = total = 1.0 / k
    for n in range(1, _MOST_TERMS):
        term = term * g / (k + float(n))
        total = total + term
        if not term.value > 1e-16 * total.value:
            break
    return total


@inline
def _continued_fraction(k: Dual, g: Dual) -> Dual:
    """The upper incomplete gamma function over g**k exp(-g), by Lentz's method."""
    b = g - k + 1.0
    total = d = 1.0 / b
    inverse_c = constant(0.0)
    for n in range(1, _MOST_TERMS):
        a = (k - float(n)) * float(n)
        b = b + 2.0
        d = 1.0 / (a * d + b)
        c = a * inverse_c + b
        inverse_c = 1.0 / c
        step = c * d
        total = total * step
        # At a whole shape the value is exact after k terms, but its derivatives are not.
        if not abs(step.value - 1.0) + abs(step.d1) + abs(step.d2) > 1e-13:
            break
    return total


def _inverse_survival(log_survival: Floats, q: Floats) -> Floats:
    near_normal = np.abs(q) < 1e-4
    k = 1 / np.where(near_normal, 1.0, q) ** 2
    survival, cdf = np.exp(log_survival), -np.expm1(log_survival)
    above, below = np.where(q > 0, survival, cdf), np.where(q > 0, cdf, survival)
    k, above, below = np.broadcast_arrays(k, above, below)
    g = np.empty(k.shape)
    high = above < below
    g[high] = special.gammainccinv(k[high], above[high])
    g[~high] = special.gammaincinv(k[~high], below[~high])
    z = -special.ndtri_exp(log_survival)
    with np.errstate(divide="ignore", invalid="ignore"):
        log_g = np.where(g > 1e-100, np.log(g), (np.log(below) + special.gammaln(k + 1)) / k)
        cornish_fisher = np.where(np.isfinite(z), z - q * (z**2 + 2) / 6, z)
        return np.where(near_normal, cornish_fisher, (log_g - np.log(k)) / q)


LOG_GAMMA = Standard(_log_density, _log_tail, _inverse_survival)
