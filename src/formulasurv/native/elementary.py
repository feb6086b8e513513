"""exp and log without branches or library calls, so that loops over rows vectorise.

Each is within two units in the last place, except that exp flushes results under 1e-307 to zero.
"""

import math
from typing import Any

from numba import types
from numba.extending import intrinsic

from formulasurv.native.jit import inline

_LOG_2_HIGH = 0.6931471803691238  # its low bits are zero, so small multiples are exact
_LOG_2_LOW = 1.9082149292705877e-10
_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest integer in the low bits
_ROUNDER_BITS = 0x4338000000000000
_ROOT_HALF_BITS = 0x3FE6A09E667F3BCD
_EXP_SERIES = tuple(1 / math.factorial(k) for k in range(2, 14))
_LOG_SERIES = tuple(2 / k for k in range(3, 27, 2))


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
    rounded = x * (1 / math.log(2.0)) + _ROUNDER
    twos = rounded - _ROUNDER
    rest = x - twos * _LOG_2_HIGH - twos * _LOG_2_LOW
    half_scale = _reinterpret((_reinterpret(rounded) + 1022) << 52)
    value = 2.0 * (1.0 + (rest + rest * rest * exp_remainder(rest))) * half_scale
    value = 0.0 if x < -707.0 else value
    return math.inf if x > 709.78 else value


@inline
def expm1(x: float) -> float:
    near, far = x + x * x * exp_remainder(x), exp(x) - 1.0
    return near if abs(x) < 0.34 else far


@inline
def log(x: float) -> float:
    subnormal = x < 1e-300
    bits = _reinterpret(x * 2.0**64 if subnormal else x)
    exponent = (bits - _ROOT_HALF_BITS) >> 52
    mantissa = _reinterpret(bits - (exponent << 52))
    twos = _reinterpret(exponent + _ROUNDER_BITS) - _ROUNDER - (64.0 if subnormal else 0.0)
    s = (mantissa - 1.0) / (mantissa + 1.0)
    value = twos * _LOG_2_HIGH + (
        2.0 * s + (s * s * s * _series(s * s, _LOG_SERIES) + twos * _LOG_2_LOW)
    )
    value = x if x == math.inf else value
    outside = -math.inf if x == 0.0 else math.nan
    return value if x > 0.0 else outside


@inline
def log1p(x: float) -> float:
    rounded = 1.0 + x
    lost = (x - (rounded - 1.0)) / rounded
    return log(rounded) + (lost if abs(x) < 1.0 else 0.0)


@inline
def log1mexp(x: float) -> float:
    """log(1 - exp(x)), accurate at both ends."""
    near, far = log(-expm1(x)), log1p(-exp(x))
    return near if x > -0.69 else far
