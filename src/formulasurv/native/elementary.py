"""exp, log and erfc without branches or library calls, so that loops over rows vectorise.

Relative errors are under 1e-15, or 1e-13 for the two fitted series. exp flushes results under
1e-307 to zero.
"""

import itertools
import math
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy.polynomial import Chebyshev, Polynomial
from scipy import special

from formulasurv.native.jit import inline

_LOG_2_HIGH = 0.6931471803691238  # its low bits are zero, so small multiples are exact
_LOG_2_LOW = 1.9082149292705877e-10
_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest integer in the low bits
_ROUNDER_BITS = 0x4338000000000000
_ROOT_HALF_BITS = 0x3FE6A09E667F3BCD
_EXP_SERIES = tuple(1 / math.factorial(k) for k in range(2, 14))
_LOG_SERIES = tuple(2 / k for k in range(3, 27, 2))
_ERFC_CENTRE = 3.75


def _shortened(series: Any, terms: int, low: float, high: float) -> tuple[float, ...]:
    """Chebyshev economisation: about the closest polynomial of so many terms, on this range."""
    short = series.convert(kind=Chebyshev, domain=[low, high]).truncate(terms)
    powers = short.convert(kind=Polynomial).coef
    return tuple(np.pad(powers, (0, terms - len(powers))))


def _mapped_erfc(t: Any) -> Any:
    """(x + c) exp(x**2) erfc(x), which is smooth in t = (x - c) / (x + c) from -1 to 1."""
    x = _ERFC_CENTRE * (1 + t) / (1 - t)
    return special.erfcx(x) * (x + _ERFC_CENTRE)


_ATANH_SERIES = _shortened(Polynomial(2 / np.arange(1, 61, 2)), 12, 0, 1 / 9)
_ERFC_LOW, _ERFC_HIGH = itertools.batched(
    _shortened(Chebyshev.interpolate(_mapped_erfc, 23), 24, -1, 1), 12, strict=True
)


@intrinsic
def _reinterpret(typing_context: Any, value: Any) -> Any:
    """A float's bits as an integer, or the reverse."""
    other = types.int64 if value == types.float64 else types.float64

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(values[0], context.get_value_type(other))

    return other(value), generate


@inline
def _series(x: float, c: tuple[float, ...]) -> float:
    """A polynomial of 12 coefficients, in Estrin's order: its terms do not wait for each other."""
    x2 = x * x
    x4 = x2 * x2
    low = c[0] + c[1] * x + (c[2] + c[3] * x) * x2
    middle = c[4] + c[5] * x + (c[6] + c[7] * x) * x2
    high = c[8] + c[9] * x + (c[10] + c[11] * x) * x2
    return low + (middle + high * x4) * x4


@inline
def exp_remainder(x: float) -> float:
    """(exp(x) - 1 - x) / x**2, for |x| up to log(2) / 2."""
    return _series(x, _EXP_SERIES)


@inline
def exp(x: float) -> float:
    """2**n exp(r), where x = n log(2) + r (Cody and Waite's reduction). 2**n is made from bits."""
    rounded = x * (1 / math.log(2.0)) + _ROUNDER
    twos = rounded - _ROUNDER
    rest = x - twos * _LOG_2_HIGH - twos * _LOG_2_LOW
    half_scale = _reinterpret((_reinterpret(rounded) + 1022) << 52)
    value = (2.0 + (rest + rest) * (1.0 + rest * exp_remainder(rest))) * half_scale
    value = 0.0 if x < -707.0 else value
    return math.inf if x > 709.78 else value


@inline
def expm1(x: float) -> float:
    """By its series within log(2) / 2 of zero, where the subtraction would lose digits."""
    near, far = x + x * x * exp_remainder(x), exp(x) - 1.0
    return near if abs(x) < 0.34 else far


@inline
def log(x: float) -> float:
    """n log(2) + 2 atanh(s), where x = 2**n m, m lies about 1, and s = (m - 1) / (m + 1)."""
    subnormal = x < 1e-300
    bits = _reinterpret(x * 2.0**64 if subnormal else x)
    exponent = (bits - _ROOT_HALF_BITS) >> 52
    mantissa = _reinterpret(bits - (exponent << 52))
    twos = _reinterpret(exponent + _ROUNDER_BITS) - _ROUNDER - (64.0 if subnormal else 0.0)
    s = (mantissa - 1.0) / (mantissa + 1.0)
    remainder = s * s * s * _series(s * s, _LOG_SERIES) + twos * _LOG_2_LOW
    value = twos * _LOG_2_HIGH + (2.0 * s + remainder)
    value = x if x == math.inf else value
    outside = -math.inf if x == 0.0 else math.nan
    return value if x > 0.0 else outside


@inline
def log1p(x: float) -> float:
    """log(1 + x), corrected to first order for the rounding of the sum."""
    rounded = 1.0 + x
    lost = (x - (rounded - 1.0)) / rounded
    return log(rounded) + (lost if abs(x) < 1.0 else 0.0)


@inline
def log1p_and_logistic(x: float) -> tuple[float, float]:
    """log(1 + x) and 1 / (1 + x), for x from 0 to 1, with one division."""
    shared = 1.0 / ((1.0 + x) * (2.0 + x))
    s = x * (1.0 + x) * shared
    return s * _series(s * s, _ATANH_SERIES), (2.0 + x) * shared


@inline
def scaled_erfc(x: float) -> float:
    """exp(x**2) erfc(x), for x of 0 or more."""
    inverse = 1.0 / (x + _ERFC_CENTRE)
    t = (x - _ERFC_CENTRE) * inverse
    t4 = (t * t) * (t * t)
    return (_series(t, _ERFC_LOW) + _series(t, _ERFC_HIGH) * (t4 * t4 * t4)) * inverse


@inline
def log1mexp_and_slope(x: float) -> tuple[float, float]:
    """log(1 - exp(x)) and its derivative, accurate on both sides of x = -log(2)."""
    share, gap = exp(x), -expm1(x)
    inverse = 1.0 / gap
    # Where the gap has rounded towards 1, put back what the rounding lost.
    return log(gap) + ((1.0 - gap - share) * inverse if x < -0.69 else 0.0), -share * inverse
