"""The table behind `plot_ppc_ecdf`: replicates that were observed as the data were."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from formulasurv.arrays import Floats, Ints, chunks
from formulasurv.description import Description, Split
from formulasurv.evaluate import turnbull
from formulasurv.evaluate.estimators import needs_cells, product_limit, tie_times
from formulasurv.evaluate.observed import as_estimated, records_by_level
from formulasurv.families.records import Records
from formulasurv.posterior import Posterior
from formulasurv.predict.intervals import check_prob, interval
from formulasurv.predict.linear import Linear, thin
from formulasurv.predict.prediction import beside
from formulasurv.predict.simulate import simulate

_MOST_VALUES = 1000
_MOST_INDIVIDUALS = 200_000
_SIMULATED_CELLS = 10_000_000
_ESTIMATED_CELLS = 100_000
"""Turnbull's estimate is found by iteration, so with many bounds there are fewer replicates."""


@dataclass(frozen=True)
class Replicated:
    """The estimated distribution function of one level's data, and of each replicate of them."""

    level: object
    values: Floats
    observed: Floats
    replicates: Floats

    def table(self, prob: float) -> pd.DataFrame:
        lower, median, upper = interval(self.replicates, prob, attained=True)
        columns = {"value": self.values, "observed": self.observed}
        return pd.DataFrame(columns | {"lower": lower, "median": median, "upper": upper})


def ecdf_table(parts: list[Replicated], split: Split, prob: float) -> pd.DataFrame:
    check_prob(prob)
    tables = [part.table(prob) for part in parts]
    codes = [split.levels.index(part.level) for part in parts]
    labels = split.values.iloc[np.repeat(codes, [len(table) for table in tables])]
    return beside(labels.reset_index(drop=True), pd.concat(tables, ignore_index=True))


def replicate(
    posterior: Posterior, split: Split, draws: int | None, seed: int | None
) -> list[Replicated]:
    if draws is not None and draws < 1:
        raise ValueError(f"draws must be at least 1, not {draws!r}.")
    description, rng = posterior.description, np.random.default_rng(seed)
    individuals, weight = individuals_of(description.response.records)
    seen = as_estimated(description)
    count = draws or _replicate_count(seen, len(individuals))
    linear = Linear.fitted(description, posterior.draws).at_draws(thin(posterior.count, count))
    parts = []
    for level, chosen in records_by_level(description, split).items():
        own = np.isin(individuals, chosen)
        study = _Study(description, linear, seen, chosen, individuals[own], weight[own], rng)
        parts.append(Replicated(level, *study.compare()))
    return parts


def _replicate_count(seen: Records, individuals: int) -> int:
    affordable = _SIMULATED_CELLS // individuals
    if needs_cells(seen):
        affordable = min(affordable, _ESTIMATED_CELLS // turnbull.Cells(seen, _MOST_VALUES).count)
    return int(np.clip(affordable, 100, 1000))


def individuals_of(records: Records) -> tuple[Ints, Floats]:
    """The record that each simulated individual stands in for, and its weight."""
    weight, copies = records.weight, records.repeats
    copies = np.ceil(copies * min(1, _MOST_INDIVIDUALS / copies.sum())).astype(np.int64)
    individuals = np.repeat(np.arange(len(weight)), copies)
    return individuals, weight[individuals] / copies[individuals]


class _Study:
    """One level's individuals, and how they were observed."""

    def __init__(
        self,
        description: Description,
        linear: Linear,
        seen: Records,
        records: Ints,
        individuals: Ints,
        weight: Floats,
        rng: np.random.Generator,
    ) -> None:
        response = description.response
        self.description, self.rng = description, rng
        self.all_records = seen[records]
        self.records = replace(response.records[individuals], weight=weight)
        self.rows, self.linear = response.rows[individuals], linear[response.rows[individuals]]
        self.seen = replace(seen[individuals], weight=weight)

    def compare(self) -> tuple[Floats, Floats, Floats]:
        pieces = [
            simulate(
                self.description.distribution,
                self.linear.at_draws(part).values(),
                self.records,
                self.rng,
            )
            for part in chunks(self.linear.count, len(self.records))
        ]
        truth = np.concatenate(pieces)
        return self._in_cells(truth) if needs_cells(self.seen) else self._by_product_limit(truth)

    def _by_product_limit(self, truth: Floats) -> tuple[Floats, Floats, Floats]:
        seen = self.seen
        values = np.unique(seen.lower[np.isfinite(seen.lower)])
        if len(values) > _MOST_VALUES:
            values = np.unique(np.quantile(values, np.linspace(0, 1, 300), method="nearest"))
        if seen.exact.all():
            # Between and beyond the data, the band needs points of its own.
            sample = truth[:, thin(truth.shape[1], 100)]
            extra = np.quantile(
                sample[np.isfinite(sample)], np.linspace(0.005, 0.995, 50), method="nearest"
            )
            values = np.union1d(values, extra)
        observed = product_limit(seen.lower, seen.exact, seen.window_lower, seen.weight, values)
        replicates = [
            product_limit(
                np.minimum(times, ends), times <= ends, seen.window_lower, seen.weight, values
            )
            for times, ends in zip(truth, self._censoring_times(len(truth)), strict=True)
        ]
        return values, observed, np.array(replicates)

    def _censoring_times(self, count: int) -> Iterator[Floats]:
        """A censored row keeps its time. For an event, one is drawn from those that came later."""
        seen = self.seen
        ends = np.append(np.unique(seen.lower[~seen.exact]), np.inf)
        # An event leaves the risk of censoring just before any censoring at the same time.
        leaves = np.where(seen.exact, np.nextafter(seen.lower, -np.inf), seen.lower)
        cdf = product_limit(leaves, ~seen.exact, seen.window_lower, seen.weight, ends[:-1])
        first = np.searchsorted(ends, seen.lower)
        passed = np.append(0.0, cdf)[first]
        for _ in range(count):
            drawn = np.searchsorted(cdf, passed + (1 - passed) * self.rng.random(len(seen)))
            yield np.where(seen.exact, ends[np.maximum(drawn, first)], seen.lower)

    def _in_cells(self, truth: Floats) -> tuple[Floats, Floats, Floats]:
        seen, cells = self.seen, turnbull.Cells(self.all_records, _MOST_VALUES)
        intervals, windows = turnbull.tallies(cells, seen)
        survival = turnbull.estimate(intervals, windows, cells)
        if (totals := self.description.response.totals) is None:
            spans = self._borrow_intervals(cells, truth, intervals, windows, survival)
        else:
            totals = replace(totals, time=tie_times(totals.time))
            spans = cells.spans(*totals.inspections_around(self.rows, truth))
        # Each interval is narrowed to its row's window, as the data's were.
        limits = np.divmod(cells.spans(seen.window_lower, seen.window_upper), cells.count)
        first, last = np.divmod(spans, cells.count)
        spans = np.clip(limits[0], first, last) * cells.count + np.clip(limits[1], first, last)
        replicates = turnbull.replicate_estimates(spans, seen.weight, windows, cells)
        return cells.edges, turnbull.cdf_at_edges(survival)[0], turnbull.cdf_at_edges(replicates)

    def _borrow_intervals(
        self,
        cells: turnbull.Cells,
        truth: Floats,
        intervals: turnbull.Tally,
        windows: turnbull.Tally,
        survival: Floats,
    ) -> Ints:
        """Report each time as one of the data's intervals around it, as often as the data did.

        An interval turns up when its inspections are made and the time falls inside it, so its
        share of the data, over its probability, is the chance of those inspections.
        """
        exposed = windows.slopes_by_cell(survival)[0]
        # That chance must be the same wherever in the interval the time falls, or the interval
        # would tell more than its bounds, and bias the estimate.
        most_exposed = np.maximum(exposed[intervals.first], exposed[intervals.last])
        chances = intervals.per_probability(survival)[0] / most_exposed
        own = cells.containing(truth).ravel()
        result = np.empty_like(own)
        for cell, here in pd.Series(own).groupby(own).indices.items():
            around = (intervals.first <= cell) & (cell <= intervals.last)
            bounds = np.cumsum(chances[around])
            total = max(1.0, chances[around].sum())
            # What chance is left over is that of being seen in the cell itself.
            options = np.append(intervals.spans[around], cell * cells.count + cell)
            drawn = total * self.rng.random(len(here))
            result[here] = options[np.searchsorted(bounds, drawn, side="right")]
        return result.reshape(truth.shape)
