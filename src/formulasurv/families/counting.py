"""What the count families share: tail probabilities by summation, and safe random draws."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from formulasurv.arrays import Floats
from formulasurv.families.kernel import Point
from formulasurv.native.dual import Dual, constant, log, log1mexp
from formulasurv.native.jit import helper

_NEGLIGIBLE = 1e-17
_MOST_TERMS = 1000
_LARGEST_POISSON_MEAN = 1e15


@helper
def log_count_tail(
    log_mass: Dual,
    step: Callable[[float, Dual, Point, Any], Dual],
    location: Dual,
    point: Point,
    constants: Any,
    upper: bool,
) -> Dual:
    """A tail probability, from the mass at the point and `step(y)` = P(y + 1) / P(y)."""
    y, log_unit = point.value, log_mass
    term = total = constant(1.0)
    while y > 0.0 and term.value > _NEGLIGIBLE * total.value:
        y -= 1.0
        term = term * (1.0 / step(y, location, point, constants))
        total = total + term
        if total.value > 1e100:
            log_unit, term, total = log_unit + log(total), term / total, constant(1.0)
    below = log_unit + log(total)
    if below.value > -1e-3:
        # The upper tail is small, so a sum is more accurate than the complement, if it converges.
        y, last = point.value + 1.0, point.value + _MOST_TERMS + 20.0 * math.sqrt(point.value)
        term = total = step(point.value, location, point, constants)
        while y < min(point.trials, last) and term.value > _NEGLIGIBLE * total.value:
            term = term * step(y, location, point, constants)
            total = total + term
            y += 1.0
        if y < last:
            above = log_mass + log(total)
            return above if upper else log1mexp(above)
    return log1mexp(below) if upper else below


def log_choose(successes: Floats, trials: Floats) -> Floats:
    return -np.log1p(trials) - special.betaln(successes + 1, trials - successes + 1)


def log_inverse_factorial(count: Floats, trials: Floats) -> Floats:
    return -special.gammaln(count + 1)


def draw_poisson(rng: np.random.Generator, mean: Floats) -> Floats:
    # NumPy refuses huge means, which wide priors reach; beside them the noise is nothing.
    usual = mean < _LARGEST_POISSON_MEAN
    return np.where(usual, rng.poisson(np.where(usual, mean, 0.0)), mean)
