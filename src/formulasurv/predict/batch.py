"""The linear predictors of some rows under some draws."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from formulasurv.helpers.arrays import Floats
from formulasurv.likelihood import LINKS, Distribution
from formulasurv.spec import Linear


@dataclass(frozen=True)
class Batch:
    """Arrays are (draws, rows), or (draws, 1) where all rows are alike."""

    distribution: Distribution
    values: list[Floats]
    spreads: dict[int, Floats]
    """The standard deviation that the averaged factors add to each predictor that has any."""

    @classmethod
    def of(cls, linear: Linear) -> Self:
        return cls(linear.spec.distribution, linear.values(), linear.spreads())

    @cached_property
    def steepness(self) -> Floats:
        """How fast probabilities change with the location."""
        family, corner = self.distribution.family, self.values[0][:, :1]
        natural = self.distribution.natural([corner, *self.values[1:]])
        return family.steepness(*natural[1 : 1 + len(family.parameters)]) * np.ones_like(corner)

    @property
    def differs_only_in_location(self) -> bool:
        """Whether predictions are, within a draw, one smooth function of a unitless location."""
        if LINKS[self.distribution.link].has_units:
            return False
        others = [*self.values[1:], *self.spreads.values()]
        return all((values == values[:, :1]).all() for values in others)

    def at(self, location: Floats) -> Self:
        """Other rows, which are like the first but for their locations."""
        return replace(
            self,
            values=[location, *(values[:, :1] for values in self.values[1:])],
            spreads={index: spread[:, :1] for index, spread in self.spreads.items()},
        )


def divide(low: Floats, high: Floats, steepness: Floats, most: float) -> tuple[Floats, float]:
    """Cut each draw's range of locations into equally many steps: their width, and that number."""
    span = high - low + 1e-9
    count = np.ceil(np.max(span * np.maximum(steepness, 1)) / most)
    return span * (1 + 1e-9) / count, count
