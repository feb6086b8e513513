"""The linear predictors of some rows under some draws. The location is the main formula's."""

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
        """How fast probabilities change with the location, as (draws, 1): a Weibull's shape."""
        family, location = self.distribution.family, self.values[0][:, :1]
        natural = self.distribution.natural([location, *self.values[1:]])
        return family.steepness(*natural[1 : 1 + len(family.parameters)]) * np.ones_like(location)

    @property
    def differs_only_in_location(self) -> bool:
        """Whether, within a draw, all rows' predictions are one smooth function of the location.

        A location in the response's units, as under the identity link, has no natural step size.
        """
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


def equal_steps(span: Floats, steepness: Floats, widest: float) -> tuple[Floats, float]:
    """Cut each draw's span of locations into the same number of steps: their width, and how many.

    No step is wider than `widest` / max(steepness, 1). The margins keep a step from being empty,
    and the highest location inside the last one.
    """
    span = span + 1e-9
    count = np.ceil(np.max(span * np.maximum(steepness, 1)) / widest)
    return span * (1 + 1e-9) / count, count
