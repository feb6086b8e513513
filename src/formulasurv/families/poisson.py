"""Counts whose variance is their mean."""

from typing import Any

import numpy as np

from formulasurv.families.counting import draw_poisson, log_inverse_factorial, summed_tails
from formulasurv.helpers.arrays import Floats
from formulasurv.likelihood import Family, Kernel, Point, Support
from formulasurv.likelihood.family import AboveZero
from formulasurv.native.dual import Dual, exp
from formulasurv.native.jit import inline


@inline
def _log_mass(log_mean: Dual, point: Point, constants: Any) -> Dual:
    return point.value * log_mean - exp(log_mean) + point.log_term


@inline
def _step(y: float, log_mean: Dual, point: Point, constants: Any) -> Dual:
    return exp(log_mean) * (1.0 / (y + 1.0))


def _draw_above_zero(rng: np.random.Generator, trials: Floats, mean: Floats) -> Floats:
    """Rejecting zeros would fail for a small mean. So the first event is placed within a unit of
    time, by inversion, and those that follow it are counted."""
    first = -np.log1p(rng.random(np.shape(mean)) * np.expm1(-mean))
    return 1.0 + draw_poisson(rng, np.maximum(mean - first, 0))


POISSON = Family(
    "poisson",
    Support.COUNT,
    location="mean count",
    links=("log", "identity"),
    mean=lambda mean: mean,
    draw=lambda rng, trials, mean: draw_poisson(rng, mean),
    kernel=Kernel("poisson", 1, log_inverse_factorial, _log_mass, summed_tails(_step)),
    ratio="rate",
    above_zero=AboveZero(lambda mean: -np.expm1(-mean), _draw_above_zero),
)
