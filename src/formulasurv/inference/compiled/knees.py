"""A bend in the axis along which the sampler moves the log of each group scale.

Below its knee the data cannot tell a scale from zero, so its log has a long, even tail there, and a
much narrower peak above. Stretching the axis above the knee lets one step length suit both. An
infinite knee leaves an axis straight.
"""

from typing import Any

import numpy as np

from formulasurv.helpers.arrays import Floats
from formulasurv.native.jit import helper

STRETCH = 3.0


def knee(information: Floats) -> float:
    """Where the variance is half of its own standard error, from each effect's information."""
    return float(-np.log(2 * np.sum(information**2)) / 4)


@helper
def unbend(x: Any, knee: Any, stretch: float) -> tuple[Any, Any, Any]:
    """The value at x on an axis stretched above the knee, its slope, and its log slope's slope."""
    excess = np.logaddexp(0.0, x - knee)
    above, loss = np.exp(x - knee - excess), 1.0 - 1.0 / stretch
    slope = 1.0 - loss * above
    return x - loss * excess, slope, -loss * above * (1.0 - above) / slope


def bend(theta: Floats, knees: Floats) -> Floats:
    """Where these log scales are on the bent axes: exactly far from a knee, and roughly near it."""
    return theta + (STRETCH - 1.0) * np.logaddexp(0.0, theta - knees)
