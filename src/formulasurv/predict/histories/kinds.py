"""Each kind of prediction about a history, as an average that is taken and then finished.

Hazards and quantiles are those of the averaged curves, as they are for a single event.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy import special

from formulasurv.helpers.arrays import Bools, Floats
from formulasurv.likelihood import forward
from formulasurv.likelihood.scheme import Scheme
from formulasurv.predict.histories.cells import Cells, Source
from formulasurv.predict.quantities import OF_FIRST_EVENT, Quantity, parameter_values

CERTAIN = 300.0
"""A larger cumulative hazard is taken as this in a weight, which would otherwise underflow."""


@dataclass(frozen=True)
class Kind(ABC):
    quantity: Quantity
    grid: Floats
    """Rising times that include those of `at`."""
    takes_steps: ClassVar[bool] = False
    """Whether it needs the grid to be fine."""

    @abstractmethod
    def of_cells(self, source: Source) -> tuple[Floats, Floats | None]:
        """What is averaged, as (draws, entries, times, cells); and any logs of weights for that."""

    def directly(self, cells: Cells) -> Floats | None:
        """What `finish` would give for each subject, if there is a shorter way."""
        return None

    def finish(self, averages: Floats, given: Floats) -> Floats:
        """From their averages to (draws, entries, at, subjects)."""
        return averages

    @property
    def times(self) -> Floats:
        """Those of `at`, each once and in order."""
        return np.unique(self.quantity.points)

    @property
    def averaged_at(self) -> Floats:
        """The times of `of_cells`."""
        return self.times

    @property
    def is_of_first_event(self) -> bool:
        return self.quantity.kind in OF_FIRST_EVENT

    def ends_survival(self, scheme: Scheme) -> Bools:
        """The transitions that a subject is known not to have made by `given`."""
        return self.is_of_first_event | ~scheme.recurrent

    def in_order_asked(self, values: Floats) -> Floats:
        """From `finish`'s result to (draws, subjects, entries * at)."""
        values = values[:, :, np.searchsorted(self.times, self.quantity.points)]
        return values.reshape(len(values), -1, values.shape[-1]).transpose(0, 2, 1)

    def _solved(self, source: Source, result: str, ending: Bools | None = None) -> Floats:
        scheme = source.scheme if ending is None else source.scheme.until(ending)
        return forward.solve(scheme, source.state, *source.steps(self.grid, self.times), result)


def _of_any_event(source: Source, grid: Floats) -> Floats:
    """The cumulative hazard of the first event, as (draws, 1, grid, cells)."""
    applies = source.scheme.origins[:, None, None] == source.state
    totals = source.cumulative(grid)
    return np.sum(totals if applies.all() else totals * applies, axis=1, keepdims=True)


def _of_leaving(scheme: Scheme, hazards: Floats) -> Floats:
    """For each transition, the sum over those that end the risk of it. They run along axis 1."""
    ends = (scheme.origins[:, None] == scheme.origins) & ~scheme.recurrent
    return np.einsum("jk,dk...->dj...", ends.astype(float), hazards)


class Survival(Kind):
    def of_cells(self, source: Source) -> tuple[Floats, None]:
        return np.exp(-_of_any_event(source, self.times)), None


class Cdf(Kind):
    def of_cells(self, source: Source) -> tuple[Floats, None]:
        return -np.expm1(-_of_any_event(source, self.times)), None


class Quantile(Kind):
    """Read off a fine grid, on which the log of the cumulative hazard is nearly straight."""

    @property
    def averaged_at(self) -> Floats:
        return self.grid

    def of_cells(self, source: Source) -> tuple[Floats, None]:
        return -np.expm1(-_of_any_event(source, self.grid)), None

    def directly(self, cells: Cells) -> Floats | None:
        is_single = cells.nodes == len(cells.hazards) == 1 and not cells.paths.are_constant
        return cells.times_at(-np.log1p(-self.times)) if is_single else None

    def finish(self, averages: Floats, given: Floats) -> Floats:
        quantiles = []
        for share in self.times:
            is_reached = averages >= share
            nearby = is_reached.argmax(axis=2, keepdims=True) + np.arange(-2, 2)[:, None]
            nearby = np.clip(nearby, 0, len(self.grid) - 1)
            cdf = np.clip(np.take_along_axis(averages, nearby, axis=2), 0, 1 - 1e-16)
            since, gained = (
                np.maximum(self.grid[nearby] - given, 0),
                np.log1p(-cdf) / np.log1p(-share),
            )
            found = given + _time_of_one(np.moveaxis(since, 2, 0), np.moveaxis(gained, 2, 0))
            quantiles.append(np.where(is_reached.any(axis=2), found, np.inf))
        return np.stack(quantiles, axis=2)


def _time_of_one(times: Floats, heights: Floats) -> Floats:
    """When a rising curve reaches 1, from two points before that and two after, along axis 0.

    It is Lagrange's cubic in the logs; or a straight line, where that leaves the middle interval.
    """
    x, y = np.log(times), np.log(heights)
    cubic = np.exp(
        sum(x[i] * math.prod(y[j] / (y[j] - y[i]) for j in range(4) if j != i) for i in range(4))
    )
    line = times[1] + (times[2] - times[1]) * (1 - heights[1]) / (heights[2] - heights[1])
    return np.where((cubic >= times[1]) & (cubic <= times[2]), cubic, line)


class Rate(Kind):
    """The hazard of each transition, among those who have stayed in its origin."""

    def of_cells(self, source: Source) -> tuple[Floats, Floats]:
        return source.rates(self.times), -_of_leaving(source.scheme, source.cumulative(self.times))


class CumulativeRate(Kind):
    """Its integral, a step at a time.

    Those who begin a step in the origin have a mean chance of staying, and mean flows out. The step
    adds the constant hazards that would give the same.
    """

    takes_steps = True

    @property
    def averaged_at(self) -> Floats:
        return self.grid

    def of_cells(self, source: Source) -> tuple[Floats, Floats]:
        totals = source.cumulative(self.grid)
        gained = np.diff(totals, axis=2, prepend=0)
        leaving, before = (_of_leaving(source.scheme, own) for own in (gained, totals - gained))
        leaving = np.minimum(leaving, CERTAIN)
        values = np.hstack([gained * special.exprel(-leaving), np.exp(-leaving)])
        return values, -np.hstack([before, before])

    def directly(self, cells: Cells) -> Floats | None:
        if cells.nodes > 1:
            return None
        totals = cells.cumulative(self.times)
        return np.broadcast_to(totals, (*totals.shape[:-1], len(cells.paths)))

    def finish(self, averages: Floats, given: Floats) -> Floats:
        flows, staying = np.split(averages, 2, axis=1)
        gained = flows / special.exprel(np.log(staying))
        return np.cumsum(gained, axis=2)[:, :, np.searchsorted(self.grid, self.times)]


class Occupancy(Kind):
    takes_steps = True

    def of_cells(self, source: Source) -> tuple[Floats, None]:
        return self._solved(source, "occupancy"), None


class TimeInState(Kind):
    takes_steps = True

    def of_cells(self, source: Source) -> tuple[Floats, None]:
        return self._solved(source, "time"), None


class RestrictedMean(Kind):
    """As for a single event, it includes the time up to `given`."""

    takes_steps = True

    def of_cells(self, source: Source) -> tuple[Floats, None]:
        times = self._solved(source, "time", ending=np.ones(len(source.scheme.transitions), bool))
        survived = np.minimum(self.times[:, None], source.given_by_cell)
        return times[:, :-1].sum(axis=1, keepdims=True) + survived, None


class Count(Kind):
    takes_steps = True

    def of_cells(self, source: Source) -> tuple[Floats, None]:
        return _by_cause(source.scheme, self._solved(source, "flow")), None


class Incidence(Count):
    """The count of a cause that can happen only once. One that can recur is made to end there."""

    def of_cells(self, source: Source) -> tuple[Floats, None]:
        counts, scheme = super().of_cells(source)[0], source.scheme
        for position, chosen in enumerate(scheme.by_cause):
            if scheme.can_repeat(chosen):
                counts[:, position] = self._solved(source, "occupancy", ending=chosen)[:, -1]
        return counts, None


def _by_cause(scheme: Scheme, flows: Floats) -> Floats:
    if len(scheme.causes) == len(scheme.transitions):
        return flows
    return np.stack([flows[:, chosen].sum(axis=1) for chosen in scheme.by_cause], axis=1)


class Parameter(Kind):
    """Each transition's linear predictor, or one of its parameters."""

    def of_cells(self, source: Source) -> tuple[Floats, None]:
        assert isinstance(source, Cells)
        kind, shape = self.quantity.kind, (source.nodes, len(source.paths))
        values = [
            own.linear[0]
            if kind == "linear"
            else parameter_values(own.distribution, own.linear, kind)
            for own in source.hazards
        ]
        stacked = np.stack([np.broadcast_to(own, (len(own), *shape)) for own in values], axis=1)
        return stacked.reshape(*stacked.shape[:2], 1, -1), None


KINDS: dict[str, type[Kind]] = {
    "survival": Survival,
    "cdf": Cdf,
    "quantile": Quantile,
    "hazard": Rate,
    "cumhaz": CumulativeRate,
    "rmst": RestrictedMean,
    "occupancy": Occupancy,
    "time_in_state": TimeInState,
    "count": Count,
    "incidence": Incidence,
}
