"""What the count families share: tail probabilities by summation, and safe random draws."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from formulasurv.helpers.arrays import Floats
from formulasurv.likelihood import Point
from formulasurv.likelihood.kernel import Series
from formulasurv.native.dual import Dual, constant
from formulasurv.native.jit import inline

_NEGLIGIBLE = 1e-16
_HUGE = 1e100
_SMALL_TAIL = 1e-3
_MOST_TERMS = 1000
_LARGEST_POISSON_MEAN = 1e15


def summed_tails(step: Callable[[float, Dual, Point, Any], Dual]) -> Series:
    """From `step(y, ...)`, which is P(y + 1) / P(y)."""

    def tail_ratio(location: Dual, point: Point, constants: Any) -> Dual:
        y, term, below = point.value, constant(1.0), constant(1.0)
        while y > 0.0 and _NEGLIGIBLE * below.value < term.value < _HUGE:
            y -= 1.0
            term = term / step(y, location, point, constants)
            below = below + term
        is_whole = term.value < _HUGE
        term = above = step(point.value, location, point, constants)
        if is_whole and above.value > _SMALL_TAIL * below.value:
            return -below
        # The upper tail may be too small for a complement, so it is summed too, if that converges.
        y, last = point.value + 1.0, point.value + _MOST_TERMS + 20.0 * math.sqrt(point.value)
        while y < min(point.trials, last) and term.value > _NEGLIGIBLE * above.value:
            term = term * step(y, location, point, constants)
            above = above + term
            y += 1.0
        is_lower = is_whole and (y >= last or above.value > below.value)
        return -below if is_lower else above

    return Series(inline(tail_ratio))


def log_choose(successes: Floats, trials: Floats) -> Floats:
    return -np.log1p(trials) - special.betaln(successes + 1, trials - successes + 1)


def log_inverse_factorial(count: Floats, trials: Floats) -> Floats:
    return -special.gammaln(count + 1)


def draw_poisson(rng: np.random.Generator, mean: Floats) -> Floats:
    # NumPy refuses huge means, which wide priors reach; beside them the noise is nothing.
    usual = mean < _LARGEST_POISSON_MEAN
    return np.where(usual, rng.poisson(np.where(usual, mean, 0.0)), mean)
