"""Normal measurements."""

import numpy as np

from formulasurv.families.standard import NORMAL
from formulasurv.likelihood import Family, Kernel, Parameter, Point, Support
from formulasurv.native.dual import Dual, exp
from formulasurv.native.jit import inline


@inline
def _constants(log_sigma: Dual, unused: Dual) -> tuple[Dual, Dual]:
    return exp(-log_sigma), -log_sigma


@inline
def _standardise(mean: Dual, point: Point, constants: tuple[Dual, ...]) -> tuple[Dual, Dual]:
    inverse_sigma, log_slope = constants
    return (point.value - mean) * inverse_sigma, log_slope


GAUSSIAN = Family(
    "gaussian",
    Support.REAL,
    location="mean",
    links=("identity", "log"),
    parameters=(Parameter("sigma", "exponential(1)", unit_power=1),),
    mean=lambda mean, sigma: mean,
    draw=lambda rng, trials, mean, sigma: rng.normal(mean, sigma),
    inverse_survival=lambda log_s, mean, sigma: mean + sigma * NORMAL.inverse_survival(log_s),
    kernel=Kernel(
        "gaussian",
        width=2,
        log_term=lambda value, trials: np.zeros_like(value),
        log_density=NORMAL.log_density,
        tails=NORMAL.tails,
        constants=_constants,
        standardise=_standardise,
    ),
)
