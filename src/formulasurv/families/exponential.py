"""A constant hazard."""

from typing import Any

import numpy as np

from formulasurv.families.standard import MINIMUM_GUMBEL, time_family
from formulasurv.likelihood import Point
from formulasurv.native.dual import Dual, constant
from formulasurv.native.jit import inline


@inline
def _standardise(log_mean: Dual, point: Point, constants: Any) -> tuple[Dual, Dual]:
    return point.log_term - log_mean, constant(-point.log_term)


EXPONENTIAL = time_family(
    "exponential",
    MINIMUM_GUMBEL,
    standardise=_standardise,
    time_at=lambda z, mean: mean * np.exp(z),
    location="mean time",
    links=("log", "identity", "inverse"),
    mean=lambda mean: mean,
    ratio="time",
    hazard_power=lambda: np.array(-1.0),
)
