"""Standard distributions, and the time families that are built on them.

A time family is a standard distribution W and a rising transform of time: F(t) = F_W(z(t)).
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from formulasurv.helpers.arrays import Floats
from formulasurv.likelihood import Family, Kernel, Parameter, Point, Support
from formulasurv.likelihood.kernel import Tails
from formulasurv.native.dual import Dual, exp, softplus
from formulasurv.native.jit import inline
from formulasurv.native.special import log_gumbel_tail, log_normal_cdf, log_normal_density

# The tanh-sinh rule on (0, 1), which is at ease with singularities at either end.
_STEPS = np.arange(-14, 15) * 0.2
NODES = 1 / (1 + np.exp(-np.pi * np.sinh(_STEPS)))
WEIGHTS = 0.2 * np.pi * np.cosh(_STEPS) * NODES * NODES[::-1]


@dataclass(frozen=True)
class Standard:
    log_density: Callable[[Dual, Point, Any], Dual]
    tails: Tails
    inverse_survival: Callable[..., Floats]
    """The z at which the log survival probability has a given value."""


def time_family(
    name: str,
    standard: Standard,
    *,
    standardise: Callable[[Dual, Point, Any], tuple[Dual, Dual]],
    time_at: Callable[..., Floats],
    constants: Callable[[Dual, Dual], Any] = Kernel.constants,
    parameters: tuple[Parameter, ...] = (),
    standard_shape: Callable[..., tuple[Floats, ...]] = lambda *values: (),
    draw: Callable[..., Floats] | None = None,
    **fields: Any,
) -> Family:
    """Derive a family's record from its standard distribution and its transform of time.

    `time_at` undoes `standardise`, in NumPy. `standard_shape` gives W's own parameters, if any.
    """

    def inverse_survival(log_survival: Floats, *values: Floats) -> Floats:
        return time_at(standard.inverse_survival(log_survival, *standard_shape(*values)), *values)

    def invert_uniform(rng: np.random.Generator, trials: Floats, *values: Floats) -> Floats:
        return inverse_survival(-rng.standard_exponential(values[0].shape), *values)

    kernel = Kernel(
        name,
        width=1 + len(parameters),
        log_term=lambda time, trials: np.log(time),
        log_density=standard.log_density,
        tails=standard.tails,
        constants=constants,
        standardise=standardise,
    )
    return Family(
        name,
        Support.TIME,
        parameters=parameters,
        kernel=kernel,
        draw=draw or invert_uniform,
        inverse_survival=inverse_survival,
        **fields,
    )


@inline
def _gumbel_density(z: Dual, point: Point, constants: Any) -> Dual:
    return z - exp(z)


@inline
def _gumbel_tail(z: Dual, point: Point, constants: Any, upper: bool) -> Dual:
    return log_gumbel_tail(z, upper)


@inline
def _normal_density(z: Dual, point: Point, constants: Any) -> Dual:
    return log_normal_density(z)


@inline
def _normal_tail(z: Dual, point: Point, constants: Any, upper: bool) -> Dual:
    return log_normal_cdf(-z if upper else z)


@inline
def _logistic_density(z: Dual, point: Point, constants: Any) -> Dual:
    return z - 2.0 * softplus(z)


@inline
def _logistic_tail(z: Dual, point: Point, constants: Any, upper: bool) -> Dual:
    return -softplus(z if upper else -z)


MINIMUM_GUMBEL = Standard(_gumbel_density, _gumbel_tail, lambda log_s: np.log(-log_s))
NORMAL = Standard(_normal_density, _normal_tail, lambda log_s: -special.ndtri_exp(log_s))
LOGISTIC = Standard(
    _logistic_density, _logistic_tail, lambda log_s: np.log(-np.expm1(log_s)) - log_s
)
