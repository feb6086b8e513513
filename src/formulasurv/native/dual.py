"""Dual numbers: forward-mode differentiation, so that a family needs no gradient of its own."""

import math
import operator
from collections import namedtuple
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from numba.extending import overload

from formulasurv.native import elementary
from formulasurv.native.jit import INLINE, inline

if TYPE_CHECKING:

    @dataclass
    class Dual:
        """A value, and its derivatives by a family's three parameters. For compiled code only."""

        value: float
        d0: float
        d1: float
        d2: float

        def __add__(self, other: Dual | float) -> Dual: ...
        def __neg__(self) -> Dual: ...

        __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = __rtruediv__ = __add__

else:
    Dual = namedtuple("Dual", ["value", "d0", "d1", "d2"])


@inline
def constant(value: float) -> Dual:
    return Dual(value, 0.0, 0.0, 0.0)


@inline
def chain(x: Dual, value: float, slope: float) -> Dual:
    """The chain rule: a function of `x`, from its value and its derivative there."""
    return Dual(value, slope * x.d0, slope * x.d1, slope * x.d2)


@inline
def _chain2(x: Dual, y: Dual, value: float, by_x: float, by_y: float) -> Dual:
    return Dual(
        value, by_x * x.d0 + by_y * y.d0, by_x * x.d1 + by_y * y.d1, by_x * x.d2 + by_y * y.d2
    )


@inline
def _reciprocal(x: Dual) -> Dual:
    value = 1.0 / x.value
    return Dual(value, -value * x.d0 * value, -value * x.d1 * value, -value * x.d2 * value)


def _is_dual(kind: Any) -> bool:
    return getattr(kind, "instance_class", None) is Dual


def _define(
    operation: Callable[..., Any],
    both: Callable[[Dual, Dual], Dual],
    left: Callable[[Dual, float], Dual],
    right: Callable[[float, Dual], Dual],
) -> None:
    """Overload an operator for a dual on both sides, on the left alone, or on the right alone."""
    versions = {(True, True): both, (True, False): left, (False, True): right}
    overload(operation, jit_options=INLINE)(lambda x, y: versions.get((_is_dual(x), _is_dual(y))))


_define(
    operator.add,
    lambda x, y: _chain2(x, y, x.value + y.value, 1.0, 1.0),
    lambda x, y: chain(x, x.value + y, 1.0),
    lambda x, y: chain(y, x + y.value, 1.0),
)
_define(
    operator.sub,
    lambda x, y: _chain2(x, y, x.value - y.value, 1.0, -1.0),
    lambda x, y: chain(x, x.value - y, 1.0),
    lambda x, y: chain(y, x - y.value, -1.0),
)
_define(
    operator.mul,
    lambda x, y: _chain2(x, y, x.value * y.value, y.value, x.value),
    lambda x, y: chain(x, x.value * y, y),
    lambda x, y: chain(y, x * y.value, x),
)
_define(
    operator.truediv,
    lambda x, y: x * _reciprocal(y),
    lambda x, y: x * (1.0 / y),
    lambda x, y: x * _reciprocal(y),
)
overload(operator.neg, jit_options=INLINE)(
    lambda x: (lambda x: chain(x, -x.value, -1.0)) if _is_dual(x) else None
)


@inline
def exp(x: Dual) -> Dual:
    value = elementary.exp(x.value)
    return chain(x, value, value)


@inline
def expm1(x: Dual) -> Dual:
    return chain(x, elementary.expm1(x.value), elementary.exp(x.value))


@inline
def log(x: Dual) -> Dual:
    return chain(x, elementary.log(x.value), 1.0 / x.value)


@inline
def log1p(x: Dual) -> Dual:
    return chain(x, elementary.log1p(x.value), 1.0 / (1.0 + x.value))


@inline
def sqrt(x: Dual) -> Dual:
    value = math.sqrt(x.value)
    return chain(x, value, 0.5 / value)


@inline
def clip(x: Dual, lower: float, upper: float) -> Dual:
    return chain(x, min(max(x.value, lower), upper), 1.0 if lower < x.value < upper else 0.0)


@inline
def softplus(x: Dual) -> Dual:
    """log(1 + exp(x)), as max(x, 0) + log(1 + exp(-|x|))."""
    odds = elementary.exp(-abs(x.value))
    remainder, logistic = elementary.log1p_and_logistic(odds)
    is_positive = x.value > 0.0
    value = (x.value if is_positive else 0.0) + remainder
    return chain(x, value, logistic * (1.0 if is_positive else odds))
