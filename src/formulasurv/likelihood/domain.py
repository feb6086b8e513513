"""The values that the main linear predictor may take.

Under an identity or inverse link, the mean of a time or a count is positive only where the linear
predictor is. The model is then the part of the prior that keeps it so in every row.
"""

import numpy as np

from formulasurv.helpers.arrays import Bools, Floats


class Domain:
    """Any number, as under a log or logit link."""

    is_bounded = False
    most_redraws = 0
    """How often to draw a new group's effects again, if they take a predictor outside."""
    least_weight = 0.0
    """What a row that a refit leaves out must keep, so that the bound still holds in it."""
    cause_of_divergences = ""

    def excludes(self, location: Floats) -> Bools:
        return np.zeros(location.shape, dtype=bool)

    def log_barrier(self, location: Floats) -> Floats:
        """A penalty that keeps a search inside, above its slope and minus its curvature."""
        return np.zeros((3, *location.shape))

    def restrict(self, location: Floats, weight: Floats) -> tuple[Floats, Floats]:
        """Quadrature nodes along axis 1 and their weights, given that the predictor is inside."""
        return location, weight


class Positive(Domain):
    is_bounded = True
    most_redraws = 50
    least_weight = 1e-30
    cause_of_divergences = (
        "The mean must stay above zero under this link; the log link has no such limit."
    )

    def excludes(self, location: Floats) -> Bools:
        return ~(location > 0)

    def log_barrier(self, location: Floats) -> Floats:
        return np.array([np.log(location), 1 / location, 1 / location**2])

    def restrict(self, location: Floats, weight: Floats) -> tuple[Floats, Floats]:
        inside = location > 0
        weight = weight * inside
        with np.errstate(invalid="ignore"):
            return np.where(inside, location, 1.0), weight / weight.sum(axis=1, keepdims=True)
