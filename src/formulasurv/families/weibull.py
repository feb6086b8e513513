"""A hazard that is a power of time. The formula predicts the mean, not the scale."""

import numpy as np
from scipy import special

from formulasurv.families.standard import MINIMUM_GUMBEL, time_family
from formulasurv.likelihood import Parameter, Point
from formulasurv.native.dual import Dual, exp
from formulasurv.native.jit import inline
from formulasurv.native.special import log_factorial


@inline
def _constants(log_shape: Dual, unused: Dual) -> tuple[Dual, Dual, Dual]:
    shape = exp(log_shape)
    return shape, log_shape, log_factorial(1.0 / shape)


@inline
def _standardise(log_mean: Dual, point: Point, constants: tuple[Dual, ...]) -> tuple[Dual, Dual]:
    shape, log_shape, log_mean_over_scale = constants
    return shape * (point.log_term - log_mean + log_mean_over_scale), log_shape - point.log_term


WEIBULL = time_family(
    "weibull",
    MINIMUM_GUMBEL,
    constants=_constants,
    standardise=_standardise,
    time_at=lambda z, mean, shape: mean * np.exp(z / shape - special.gammaln(1 + 1 / shape)),
    location="mean time",
    links=("log", "identity", "inverse"),
    parameters=(Parameter("shape", "lognormal(0.25, 1)"),),
    mean=lambda mean, shape: mean,
    ratio="time",
    hazard_power=lambda shape: -shape,
    steepness=lambda shape: shape,
    derived={"scale": lambda mean, shape: mean / special.gamma(1 + 1 / shape)},
)
