"""The time to the last of `shape` exponential steps."""

import numpy as np

from formulasurv.families.log_gamma import LOG_GAMMA, Shape, shape_of, standardise
from formulasurv.families.standard import time_family
from formulasurv.likelihood import Parameter
from formulasurv.native.dual import Dual, exp
from formulasurv.native.jit import inline


@inline
def _constants(log_shape: Dual, unused: Dual) -> Shape:
    log_sigma = -0.5 * log_shape
    return shape_of(log_sigma, exp(log_sigma))


GAMMA = time_family(
    "gamma",
    LOG_GAMMA,
    constants=_constants,
    standardise=standardise,
    time_at=lambda w, mean, shape: mean * np.exp(w / np.sqrt(shape)),
    standard_shape=lambda mean, shape: (1 / np.sqrt(shape),),
    draw=lambda rng, trials, mean, shape: rng.gamma(shape, mean / shape),
    location="mean time",
    links=("log", "identity", "inverse"),
    parameters=(Parameter("shape", "inv_gamma(1, 0.5)"),),
    mean=lambda mean, shape: mean,
    ratio="time",
    steepness=np.sqrt,
)
