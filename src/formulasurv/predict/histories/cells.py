"""Hazards along paths. A cell is one subject at one node of the averaged group effects."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from formulasurv.helpers.arrays import Floats, Ints
from formulasurv.likelihood.scheme import Scheme
from formulasurv.predict import elementwise
from formulasurv.predict.histories.hazard import Hazard
from formulasurv.predict.paths import Paths


class Steps(NamedTuple):
    """How the hazards accumulate, as `forward.solve` takes it."""

    increments: Floats
    risks: Floats
    widths: Floats
    reports: Ints


class Source(ABC):
    """All that the kinds of prediction need. Results may have one cell for many that are alike."""

    scheme: Scheme

    @property
    @abstractmethod
    def state(self) -> Ints:
        """In which each cell starts."""

    @property
    @abstractmethod
    def given_by_cell(self) -> Floats:
        """And at what time."""

    @abstractmethod
    def rates(self, times: Floats) -> Floats:
        """The hazards, as (draws, transitions, times, cells)."""

    @abstractmethod
    def cumulative(self, times: Floats) -> Floats:
        """Their integrals from each cell's start, likewise."""

    @abstractmethod
    def steps(self, grid: Floats, times: Floats) -> Steps:
        """Through the grid in half steps, with a report at each of `times`, which are in it."""


@dataclass(frozen=True)
class Cells(Source):
    """Some subjects under some draws. All the subjects at the first node come first."""

    scheme: Scheme
    paths: Paths
    given: Floats
    hazards: list[Hazard]
    node_weight: Floats

    @property
    def nodes(self) -> int:
        return len(self.node_weight)

    @property
    def state(self) -> Ints:
        return np.tile(self.paths.state, self.nodes)

    @property
    def given_by_cell(self) -> Floats:
        return np.tile(self.given, self.nodes)

    @property
    def shares_baselines(self) -> bool:
        """Whether one cell's increments, times a risk, give every other's."""
        is_alike = self.paths.are_constant and not np.ptp(self.given)
        return is_alike and all(hazard.as_multiples for hazard in self.hazards)

    def by_node(self, values: Floats) -> Floats:
        """With the last axis, of cells, split into (nodes, subjects)."""
        values = np.broadcast_to(values, (*values.shape[:-1], self.nodes * len(self.paths)))
        return values.reshape(*values.shape[:-1], self.nodes, -1)

    def rates(self, times: Floats) -> Floats:
        positive = np.maximum(times, np.finfo(float).tiny)[:, None]
        rates = _stacked(hazard.rate(positive, self._rows(positive)) for hazard in self.hazards)
        return np.where(times[:, None] >= self.given_by_cell, rates, 0)

    def cumulative(self, times: Floats) -> Floats:
        totals = self._since_zero(times[:, None])
        return np.maximum(totals - self.before_given, 0) if self.given.any() else totals

    @cached_property
    def before_given(self) -> Floats:
        """The cumulative hazards up to each cell's start: (draws, transitions, 1, cells)."""
        return self._since_zero(self._starts[None])

    def steps(self, grid: Floats, times: Floats) -> Steps:
        ends, reports = self._cut(grid, times)
        ends = np.insert(ends, np.arange(1, len(ends)), (ends[:-1] + ends[1:]) / 2, axis=0)
        rows, widths = self._rows(ends), np.diff(ends, axis=0)
        risks = np.ones((len(self.hazards[0].linear[0]), len(self.hazards), len(self.state)))
        if self.shares_baselines:
            pairs = [hazard.as_multiples for hazard in self.hazards if hazard.as_multiples]
            totals = _stacked(baseline.cumulative(ends, rows) for baseline, _ in pairs)
            for k, (hazard, (_, multiples)) in enumerate(zip(self.hazards, pairs, strict=True)):
                risks[:, k] = hazard.by_cell(multiples, rows)[:, 0]
        else:
            totals = self._since_zero(ends)
        widths = np.tile(widths, self.nodes) if widths.shape[1] > 1 else widths
        return Steps(np.maximum(np.diff(totals, axis=2), 0), risks, widths, 2 * reports)

    def times_at(self, cumulative: Floats) -> Floats:
        """When one hazard at one node has gained these amounts: (draws, 1, amounts, subjects)."""
        (hazard,), paths = self.hazards, self.paths
        targets = self.before_given[:, 0] + cumulative[:, None]
        each_row = np.arange(len(paths.start))[None]
        at_starts = self._offsets[0] + hazard.cumulative(paths.start[None], each_row)
        has_begun = at_starts <= targets.take(paths.subject, axis=2, mode="clip")
        rows = paths.edges[:-1] + np.add.reduceat(has_begun, paths.edges[:-1], axis=2) - 1
        offset, *linear = (
            np.take_along_axis(own, rows, axis=2) if own.shape[2] > 1 else own
            for own in (self._offsets[0], *hazard.linear)
        )
        return elementwise.inverse_survival(hazard.distribution, linear, offset - targets)[:, None]

    @property
    def _starts(self) -> Floats:
        return self.given if np.ptp(self.given) else self.given[:1]

    def _since_zero(self, times: Floats) -> Floats:
        """The cumulative hazards at (times, subjects)."""
        rows = self._rows(times)
        totals = [hazard.cumulative(times, rows) for hazard in self.hazards]
        if self.paths.are_constant:
            return _stacked(totals)
        parts = zip(totals, self.hazards, self._offsets, strict=True)
        return _stacked(own + hazard.by_cell(offset, rows) for own, hazard, offset in parts)

    @cached_property
    def _offsets(self) -> list[Floats]:
        """While a row holds, its path's cumulative hazard less its own: (draws, nodes, rows)."""
        paths, row = self.paths, np.arange(len(self.paths.start))
        rank, offsets = row - paths.edges[paths.subject], []
        for hazard in self.hazards:
            totals = hazard.cumulative(paths.start[None], np.array([np.maximum(row - 1, 0), row]))
            totals = np.broadcast_to(totals, (len(totals), 2, self.nodes * len(row)))
            offset = (totals[:, 0] - totals[:, 1]).reshape(len(totals), self.nodes, -1)
            for place in range(1, rank.max() + 1):
                offset[:, :, rank == place] += offset[:, :, row[rank == place] - 1]
            offsets.append(offset)
        return offsets

    def _cut(self, grid: Floats, times: Floats) -> tuple[Floats, Ints]:
        """The ends of the steps, as (steps + 1, subjects), and where `times` are among them.

        A path's changes end steps too. Subjects with fewer of them get steps of no width.
        """
        paths = self.paths
        changes = np.flatnonzero((paths.start > 0) & (paths.start < times[-1]))
        if not len(changes):
            ends = np.maximum(np.append(0, grid)[:, None], self._starts)
            return ends, 1 + np.searchsorted(grid, times)
        marks = np.setdiff1d(grid, times)
        subject = np.append(paths.subject[changes], np.arange(len(paths)).repeat(len(marks)))
        cuts = np.append(paths.start[changes], np.tile(marks, len(paths)))
        order = np.lexsort([cuts, subject])
        subject, cuts, interval = subject[order], cuts[order], np.searchsorted(times, cuts[order])
        key = subject * len(times) + interval
        rank = np.arange(len(key)) - np.searchsorted(key, key)
        lengths = np.ones(len(times), dtype=np.int64)
        np.maximum.at(lengths, interval, rank + 2)
        reports = np.cumsum(lengths)
        ends = np.tile(np.append(0, np.repeat(times, lengths))[:, None], len(paths))
        ends[(reports - lengths)[interval] + 1 + rank, subject] = cuts
        return np.maximum(ends, self._starts), reports

    def _rows(self, times: Floats) -> Ints:
        """The row of each path that holds up to each time, as (times, subjects)."""
        paths = self.paths
        if paths.are_constant:
            return paths.edges[None, :-1]
        # Complex numbers sort by their real parts first: by subject, and then by time.
        keys = paths.subject + 1j * paths.start
        found = np.searchsorted(keys, np.arange(len(paths)) + 1j * times)
        return np.maximum(found - 1, paths.edges[:-1])


@dataclass(frozen=True)
class MarginalCells(Cells):
    """Each transition averaged over its own group effects, at `inner`'s nodes.

    The effects are independent, so the chance of staying in a state is the product of those
    averages. That serves for all that ends with the first move.
    """

    inner: Cells
    restarts: bool
    """Whether the effects have their whole distribution at `given`, and not the survivors'."""

    @classmethod
    def of(cls, inner: Cells, restarts: bool) -> Self:
        scheme, paths, given = inner.scheme, inner.paths, inner.given
        return cls(scheme, paths, given, inner.hazards, np.ones(1), inner, restarts)

    @property
    def shares_baselines(self) -> bool:
        return False

    def rates(self, times: Floats) -> Floats:
        _, weights = self._survivors(times[:, None])
        rates = np.where(weights > 0, self.inner.by_node(self.inner.rates(times)) * weights, 0)
        return rates.sum(axis=-2) / weights.sum(axis=-2)

    def _since_zero(self, times: Floats) -> Floats:
        least, weights = self._survivors(times)
        return np.maximum(least - np.log(weights.sum(axis=-2)), 0)

    def _survivors(self, times: Floats) -> tuple[Floats, Floats]:
        """The nodes' least cumulative hazard; and their weights, times their survival over its."""
        totals = self.inner._since_zero(times)
        if self.restarts and self.given.any():
            totals = np.maximum(totals - self.inner.before_given, 0)
        totals = self.inner.by_node(totals)
        least = totals.min(axis=-2, keepdims=True)
        weights = np.exp(least - totals)
        weights *= self.inner.node_weight[:, None]
        return least[..., 0, :], weights


def _stacked(by_transition: Iterable[Floats]) -> Floats:
    return np.stack(np.broadcast_arrays(*by_transition), axis=1)
