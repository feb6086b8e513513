"""Special functions of dual numbers, on the log scale and accurate far into the tails."""

import math

from formulasurv.native import elementary
from formulasurv.native.dual import Dual, chain, constant, exp, expm1, log, log1p
from formulasurv.native.jit import helper, inline

LOG_ROOT_2PI = 0.5 * math.log(2 * math.pi)


@inline
def stirling_series(inverse: Dual) -> Dual:
    """log Gamma(x) less Stirling's approximation, from 1 / x, for x of 8 or more.

    Term k is B(2k) / (2k (2k - 1) x**(2k - 1)), with Bernoulli numbers B. The sixth is rounded.
    """
    x, s = inverse.value, inverse.value * inverse.value
    value = 1 / 12 - s * (1 / 360 - s * (1 / 1260 - s * (1 / 1680 - s * (1 / 1188 - s * 0.001917))))
    slope = 1 / 12 - s * (1 / 120 - s * (1 / 252 - s * (1 / 240 - s * (1 / 132 - s * 0.02109))))
    return chain(inverse, x * value, slope)


@inline
def _eight_rising(x: Dual) -> Dual:
    """x (x + 1) ... (x + 7), with the factors paired from the ends."""
    p = x.value * (x.value + 7.0)
    left, right = p * (p + 6.0), (p + 10.0) * (p + 12.0)
    slope = ((2.0 * p + 6.0) * right + (2.0 * p + 22.0) * left) * (2.0 * x.value + 7.0)
    return chain(x, left * right, slope)


@inline
def log_rising(x: Dual, steps: Dual) -> Dual:
    """log Gamma(x + steps) - log Gamma(x), without cancellation when x is huge.

    Both arguments are first raised by 8, to where Stirling's series is accurate.
    """
    start = x + 8.0
    stop = start + steps
    first, last = _eight_rising(x), _eight_rising(x + steps)
    return (
        (start - 0.5) * log1p(steps / start)
        + steps * (log(stop) - 1.0)
        + (stirling_series(1.0 / stop) - stirling_series(1.0 / start))
        + log(first / last)
    )


@helper
def log_factorial(x: Dual) -> Dual:
    """log Gamma(1 + x). Unlike the C library's, it writes no global that threads fight over."""
    return log_rising(constant(1.0), x)


@inline
def log_normal_density(z: Dual) -> Dual:
    return chain(z, -0.5 * z.value * z.value - LOG_ROOT_2PI, -z.value)


@inline
def log_normal_cdf(z: Dual) -> Dual:
    x, half_square = z.value, 0.5 * z.value * z.value
    bell = elementary.exp(-half_square)
    tail_over_bell = 0.5 * elementary.scaled_erfc(abs(x) * math.sqrt(0.5))
    # One logarithm serves both sides: of that ratio below zero, and of 1 - tail above.
    is_below = x < 0.0
    tail = tail_over_bell * bell
    inner = tail_over_bell if is_below else 1.0 - tail
    inverse = 1.0 / inner
    value = elementary.log(inner) + (-half_square if is_below else (1.0 - inner - tail) * inverse)
    return chain(z, value, (1.0 if is_below else bell) * inverse * (2 * math.pi) ** -0.5)


@inline
def log_gumbel_tail(z: Dual, upper: bool) -> Dual:
    """log P(Z > z) if `upper`, and else log P(Z <= z), where P(Z > z) = exp(-exp(z))."""
    if upper:
        return -exp(z)
    # Below -40 the probability is exp(z) to full precision, and above 40 it is 1.
    hazard = elementary.exp(min(max(z.value, -40.0), 40.0))
    value, slope = elementary.log1mexp_and_slope(-hazard)
    return chain(z, z.value if z.value < -40.0 else value, -hazard * slope)


@inline
def exp_remainder(x: Dual) -> Dual:
    """(exp(x) - 1 - x) / x**2, which is smooth through zero."""
    v = x.value
    if abs(v) > 0.02:
        return (expm1(x) - x) / (x * x)
    slope = 1 / 6 + v * (1 / 12 + v * (1 / 40 + v * (1 / 180 + v * (1 / 1008))))
    return chain(x, elementary.exp_remainder(v), slope)
