"""Logistic log times: a hazard that can rise and fall, and a heavy tail."""

import numpy as np

from formulasurv.families.standard import LOGISTIC, time_family
from formulasurv.likelihood import Parameter, Point
from formulasurv.native.dual import Dual, exp
from formulasurv.native.jit import inline


@inline
def _constants(log_shape: Dual, unused: Dual) -> tuple[Dual, Dual]:
    return exp(log_shape), log_shape


@inline
def _standardise(log_median: Dual, point: Point, constants: tuple[Dual, ...]) -> tuple[Dual, Dual]:
    shape, log_shape = constants
    return shape * (point.log_term - log_median), log_shape - point.log_term


LOGLOGISTIC = time_family(
    "loglogistic",
    LOGISTIC,
    constants=_constants,
    standardise=_standardise,
    time_at=lambda z, median, shape: median * np.exp(z / shape),
    location="median time",
    links=("log",),
    parameters=(Parameter("shape", "lognormal(0.75, 1)"),),
    mean=lambda median, shape: np.where(shape > 1, median / np.sinc(1 / shape), np.inf),
    ratio="time",
    steepness=lambda shape: shape,
)
