"""Prentice's log-gamma distribution: the standard distribution of gamma and gengamma.

W is log(G / k) / q, where G is gamma with shape k = 1 / q**2. At q = 0 it is standard normal.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from formulasurv.families.standard import Standard
from formulasurv.helpers.arrays import Floats
from formulasurv.likelihood import Point
from formulasurv.likelihood.kernel import Series
from formulasurv.native.dual import Dual, chain, clip, constant, exp, log, log1p, sqrt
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
_FARTHEST = 200.0


class Shape(NamedTuple):
    """What the distribution of log time, location + sigma W, needs besides its location."""

    q: Dual
    k: Dual
    log_peak: Dual
    inverse_sigma: Dual
    log_sigma: Dual


@helper
def shape_of(log_sigma: Dual, q: Dual) -> Shape:
    k = 1.0 / (q * q)
    if q.value * q.value < 0.125:
        log_peak = -LOG_ROOT_2PI - stirling_series(q * q)
    else:
        log_peak = (k + 0.5) * log(k) - k - log_factorial(k)
    return Shape(q, k, log_peak, exp(-log_sigma), log_sigma)


@inline
def standardise(location: Dual, point: Point, shape: Shape) -> tuple[Dual, Dual]:
    w, q = (point.log_term - location) * shape.inverse_sigma, shape.q.value
    # Nothing lies this far out in the short tail, and further on exp(q w) would overflow.
    end = _FARTHEST / q
    w = clip(w, end if q < 0.0 else -math.inf, end if q > 0.0 else math.inf)
    return w, -point.log_term - shape.log_sigma


@inline
def _log_density(w: Dual, point: Point, shape: Shape) -> Dual:
    return shape.log_peak - w * w * exp_remainder(shape.q * w)


@inline
def _tail_ratio(w: Dual, point: Point, shape: Shape) -> Dual:
    q = shape.q
    if abs(q.value) < 0.1 and abs(q.value * w.value) < 0.3:
        side = 1.0 if w.value > 0.0 else -1.0
        return side * exp(_near_normal_tail(w, q, side) - _log_density(w, point, shape))
    k, g = shape.k, shape.k * exp(q * w)
    # The series is the quicker of the two, and its complement is accurate a little past the mean.
    above = g.value > k.value + 1.0 + 2.0 * math.sqrt(k.value + 1.0)
    if above:
        ratio, log_slope = _continued_fraction(k.value, g.value)
    else:
        ratio, log_slope = _power_series(k.value, g.value)
    # G's tail is this ratio times g**k exp(-g) / Gamma(k), which is also its slope in log g.
    by_g = (
        ((-1.0 if above else 1.0) + (g.value - k.value) * ratio) / g.value
        if g.value > 1e-8
        else ratio / (k.value + 1.0)
    )
    # W's density has a further factor of |q|, and a negative q swaps the tails.
    return (chain(k, ratio, ratio * log_slope) + chain(g, 0.0, by_g)) / (q if above else -q)


@helper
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


@helper
def _power_series(k: float, g: float) -> tuple[float, float]:
    """The lower incomplete gamma function over g**k exp(-g), and its log's slope in k."""
    term = total = harmonic = 1.0 / k
    slope = -term * harmonic
    for n in range(1, _MOST_TERMS, 2):
        shared = 1.0 / ((k + n) * (k + n + 1.0))  # one division serves two terms
        for inverse in (shared * (k + n + 1.0), shared * (k + n)):
            term, harmonic = term * (g * inverse), harmonic + inverse
            total, slope = total + term, slope - term * harmonic
        if not term > 1e-15 * total:
            break
    return total, slope / total


@helper
def _continued_fraction(k: float, g: float) -> tuple[float, float]:
    """The same for the upper function, by Wallis' recurrences on Legendre's fraction over g."""
    inverse = 1.0 / g
    top, bottom = (0.0, 0.0), (1.0, 0.0)  # each is a value and its slope in k
    next_top, next_bottom = (inverse, 0.0), (1.0 + (1.0 - k) * inverse, -inverse)
    ratio, log_slope = 0.0, 0.0
    for n in range(1, _MOST_TERMS):
        a, b = n * (k - n) * inverse * inverse, 1.0 + (2 * n + 1 - k) * inverse
        top, next_top = next_top, _advance(top, next_top, a, b, n * inverse * inverse, -inverse)
        bottom, next_bottom = (
            next_bottom,
            _advance(bottom, next_bottom, a, b, n * inverse * inverse, -inverse),
        )
        if n % 3 == 0:
            new_ratio = next_top[0] / next_bottom[0]
            new_slope = next_top[1] / next_top[0] - next_bottom[1] / next_bottom[0]
            # At a whole shape the value is exact after k terms, but its slope is not.
            change = abs(new_ratio - ratio) / new_ratio + abs(new_slope - log_slope)
            ratio, log_slope = new_ratio, new_slope
            if not change > 1e-13:
                break
    return ratio, log_slope


@inline
def _advance(
    older: tuple[float, float],
    old: tuple[float, float],
    a: float,
    b: float,
    a_slope: float,
    b_slope: float,
) -> tuple[float, float]:
    slope = b * old[1] + b_slope * old[0] + a * older[1] + a_slope * older[0]
    return b * old[0] + a * older[0], slope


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


LOG_GAMMA = Standard(_log_density, Series(_tail_ratio), _inverse_survival)
