"""Link functions, and their compiled conversion to the scale that a family's kernel works on."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from numba import types
from scipy import special

from formulasurv.helpers.arrays import Floats
from formulasurv.native import dual
from formulasurv.native.dual import Dual
from formulasurv.native.jit import entry_point, inline
from formulasurv.native.memory import Vector, native_type
from formulasurv.native.special import log_gumbel_tail, log_normal_cdf


@dataclass(frozen=True)
class Link:
    name: str
    apply: Callable[[Floats], Floats]
    inverse: Callable[[Floats], Floats]
    lower: float = -np.inf
    upper: float = np.inf
    """The range of `inverse`."""

    @property
    def has_units(self) -> bool:
        """Whether a linear predictor is in the response's unit, or in a power of it."""
        return self.name.startswith(("identity", "inverse"))


LINKS = {
    link.name: link
    for link in [
        Link("identity", np.positive, np.positive),
        Link("log", np.log, np.exp, 0.0),
        Link("inverse", np.reciprocal, np.reciprocal),
        Link("inverse_squared", lambda mean: mean**-2.0, lambda x: x**-0.5),
        Link("logit", special.logit, special.expit, 0.0, 1.0),
        Link("probit", special.ndtri, special.ndtr, 0.0, 1.0),
        Link("cloglog", lambda p: np.log(-np.log1p(-p)), lambda x: -np.expm1(-np.exp(x)), 0.0, 1.0),
    ]
}


@inline
def _probit_to_logit(x: Dual) -> Dual:
    return log_normal_cdf(x) - log_normal_cdf(-x)


@inline
def _cloglog_to_logit(x: Dual) -> Dual:
    x = dual.clip(x, -np.inf, 300.0)  # the logit is about exp(x), which must not overflow
    return log_gumbel_tail(x, False) - log_gumbel_tail(x, True)


@inline
def _inverse_to_log(x: Dual) -> Dual:
    return -dual.log(x)


_CONVERSIONS = {
    ("inverse", "log"): _inverse_to_log,
    ("identity", "log"): dual.log,
    ("log", "identity"): dual.exp,
    ("probit", "logit"): _probit_to_logit,
    ("cloglog", "logit"): _cloglog_to_logit,
}


def can_convert(source: str, target: str) -> bool:
    return (source == target and source in LINKS) or (source, target) in _CONVERSIONS


@cache
def conversion_address(source: str, target: str) -> int:
    """Where the loop is that converts `count` values in place and stores each slope; 0 if none."""
    if source == target:
        return 0
    convert = _CONVERSIONS[source, target]

    def loop(values: Vector, slopes: Vector, count: int) -> None:
        for i in range(count):
            result = convert(Dual(values[i], 1.0, 0.0, 0.0))
            values[i], slopes[i] = result.value, result.d0

    loop.__qualname__ = f"{source}_to_{target}"
    signature = types.void(native_type(Vector), native_type(Vector), types.int64)
    return entry_point(loop, signature, f"the {source} link").address
