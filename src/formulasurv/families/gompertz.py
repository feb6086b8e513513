"""A hazard of rate * exp(shape * t). With a negative shape, some never have the event."""

import numpy as np
from scipy import special

from formulasurv.families.standard import MINIMUM_GUMBEL, time_family
from formulasurv.helpers.arrays import Floats
from formulasurv.likelihood import Parameter, Point
from formulasurv.native import elementary
from formulasurv.native.dual import Dual, chain
from formulasurv.native.jit import inline


@inline
def _log_exprel(x: Dual) -> Dual:
    """log((exp(x) - 1) / x), which is smooth through zero."""
    v, size = x.value, abs(x.value)
    gap = -elementary.expm1(-size)
    near = size < 1e-3
    value = v * v * (1 / 24) - size / 2 if near else elementary.log(gap / size)
    slope = size * (1 / 12) if near else 1.0 / gap - 1.0 / size - 0.5
    return chain(x, max(v, 0.0) + value, 0.5 + (slope if v > 0.0 else -slope))


@inline
def _standardise(log_rate: Dual, point: Point, shape: Dual) -> tuple[Dual, Dual]:
    growth = shape * point.value
    log_baseline = _log_exprel(growth) + point.log_term
    return log_rate + log_baseline, growth - log_baseline


def _time_at(z: Floats, rate: Floats, shape: Floats) -> Floats:
    flat_time = np.exp(z) / rate
    x = shape * flat_time
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(shape == 0, flat_time, np.log1p(np.maximum(x, -1)) / shape)


def _mean(rate: Floats, shape: Floats) -> Floats:
    x = np.abs(shape) / rate
    safe = np.maximum(x, 0.002)
    series = 1 - x * (1 - 2 * x * (1 - 3 * x * (1 - 4 * x)))
    ratio = np.where(x < 0.002, series, np.exp(1 / safe) * special.exp1(1 / safe) / safe)
    return np.where(shape >= 0, ratio / rate, np.inf)


GOMPERTZ = time_family(
    "gompertz",
    MINIMUM_GUMBEL,
    standardise=_standardise,
    time_at=_time_at,
    location="hazard at time 0",
    links=("log",),
    parameters=(Parameter("shape", "normal(0, 5)", "identity", unit_power=-1),),
    mean=_mean,
    ratio="hazard",
    hazard_power=lambda shape: np.array(1.0),
)
