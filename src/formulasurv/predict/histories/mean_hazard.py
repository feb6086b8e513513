"""The mean hazard of those at risk, which is what Nelson-Aalen's estimate follows.

Predictors that change are known only while a subject is at risk, so no subject has a whole curve to
average. The curves of this hazard take the place of that average.
"""

from dataclasses import dataclass

import numpy as np

from formulasurv.helpers.arrays import Floats, Ints
from formulasurv.likelihood.scheme import Scheme
from formulasurv.likelihood.spells import Spells
from formulasurv.predict.histories.cells import Source, Steps
from formulasurv.predict.histories.hazard import Hazard
from formulasurv.spec import Linear

_MOST_AT_RISK = 200
"""Of more, so many are sampled in proportion to their hazards under one draw."""


@dataclass(frozen=True)
class MeanHazard(Source):
    """It has a cell for each state to start in. `linears` have the rows of the model's frame."""

    scheme: Scheme
    spells: Spells
    linears: list[Linear]
    grid: Floats

    @property
    def state(self) -> Ints:
        return np.arange(len(self.scheme.states))

    @property
    def given_by_cell(self) -> Floats:
        return np.full(len(self.state), self.spells.start.min())

    def rates(self, times: Floats) -> Floats:
        width = 1e-6 * times
        return self._increments(times - width, times) / width[:, None]

    def cumulative(self, times: Floats) -> Floats:
        increments, _, _, reports = self.steps(self.grid, times)
        return np.cumsum(increments, axis=2)[:, :, reports - 1]

    def steps(self, grid: Floats, times: Floats) -> Steps:
        """Those at risk change from step to step, so a step's halves are taken to be alike."""
        ends = np.maximum(np.append(0, grid), self.spells.start.min())
        increments, widths = self._increments(ends[:-1], ends[1:]), np.diff(ends)[:, None]
        return Steps(
            np.repeat(increments / 2, 2, axis=2),
            np.ones((*increments.shape[:2], len(self.state))),
            np.repeat(widths / 2, 2, axis=0),
            2 * (1 + np.searchsorted(grid, times)),
        )

    def _increments(self, starts: Floats, ends: Floats) -> Floats:
        """Among those at risk in the middle of each step: (draws, transitions, steps, 1)."""
        spells = self.spells
        result = np.zeros((self.linears[0].count, len(self.linears), len(starts), 1))
        for k, linear in enumerate(self.linears):
            own = spells[(spells.state == self.scheme.origins[k]) & (spells.weight > 0)]
            if not len(own):
                continue
            linear = linear[own.row]
            first = linear.at_draws(slice(1)).values()
            order = np.argsort(first[0][0])
            own, pilot = own[order], _hazard(linear, first)
            for step, ends_of_step in enumerate(np.column_stack([starts, ends])):
                middle = ends_of_step.mean()
                is_at_risk = (own.start < middle) & (middle <= own.stop)
                is_at_risk |= not is_at_risk.any()  # while no one is, all who ever are stand in
                rows, weight = order[is_at_risk], own.weight[is_at_risk]
                weight = weight / weight.sum()
                if len(rows) > _MOST_AT_RISK:
                    sizes = _gained(pilot, ends_of_step, rows)[0] + 1e-300
                    rows, weight = _sampled(rows, weight, sizes)
                sample = linear[rows]
                gained = _gained(
                    _hazard(sample, sample.values()), ends_of_step, np.arange(len(rows))
                )
                result[:, k, step, 0] = gained @ weight
        return result


def _hazard(linear: Linear, values: list[Floats]) -> Hazard:
    return Hazard(linear.spec.distribution, [own[:, None] for own in values])


def _gained(hazard: Hazard, ends: Floats, rows: Ints) -> Floats:
    """The rows' cumulative hazards between two times, as (draws, rows)."""
    return np.diff(hazard.cumulative(ends[:, None], rows[None]), axis=1)[:, 0]


def _sampled(rows: Ints, weight: Floats, sizes: Floats) -> tuple[Ints, Floats]:
    """A systematic sample, with the Horvitz-Thompson weights that make its mean size exact."""
    totals = np.cumsum(weight * sizes)
    chosen = np.searchsorted(totals, (np.arange(_MOST_AT_RISK) + 0.5) / _MOST_AT_RISK * totals[-1])
    return rows[chosen], totals[-1] / _MOST_AT_RISK / sizes[chosen]
