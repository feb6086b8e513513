"""Normal log times."""

import numpy as np

from formulasurv.families.standard import NORMAL, time_family
from formulasurv.likelihood import Parameter, Point
from formulasurv.native.dual import Dual, exp
from formulasurv.native.jit import inline


@inline
def _constants(log_sigma: Dual, unused: Dual) -> tuple[Dual, Dual]:
    return exp(-log_sigma), log_sigma


@inline
def _standardise(log_median: Dual, point: Point, constants: tuple[Dual, ...]) -> tuple[Dual, Dual]:
    inverse_sigma, log_sigma = constants
    return (point.log_term - log_median) * inverse_sigma, -point.log_term - log_sigma


LOGNORMAL = time_family(
    "lognormal",
    NORMAL,
    constants=_constants,
    standardise=_standardise,
    time_at=lambda z, median, sigma: median * np.exp(sigma * z),
    location="median time",
    links=("log",),
    parameters=(Parameter("sigma", "exponential(1)"),),
    mean=lambda median, sigma: median * np.exp(sigma**2 / 2),
    ratio="time",
    steepness=np.reciprocal,
)
