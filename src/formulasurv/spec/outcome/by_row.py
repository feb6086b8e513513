"""The usual way of observing: each row has its own value, or its own bounds on one."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from formulasurv.errors import counted
from formulasurv.helpers.arrays import Floats, Ints
from formulasurv.likelihood import Records, Support, turnbull
from formulasurv.likelihood.estimators import needs_turnbull, product_limit
from formulasurv.spec.outcome.observation import Observation


@dataclass(frozen=True)
class ByRow(Observation):
    measured: str
    success: str | None = None

    def check_predictors(self, frame: pd.DataFrame, names: Iterable[str]) -> None:
        """Any will do."""

    def tally(self, records: Records, support: Support) -> str:
        if support is Support.TIME or not records.exact.all():
            return f": {_tally_censoring(records, support is Support.TIME)}"
        if support.has_trials:
            successes, trials = records.weight @ records.lower, records.weight @ records.trials
            return f": {successes:,.10g} successes in {counted(float(trials), 'trial')}"
        return ""

    def _bounds(
        self, records: Records, rows: Ints, values: Floats, rng: np.random.Generator
    ) -> Iterable[tuple[Floats, Floats]]:
        if needs_turnbull(records) and not records.exact.all():
            return zip(*_borrow_intervals(records, values, rng), strict=True)
        return _censor_on_the_right(records, values, rng)


def _censor_on_the_right(
    records: Records, values: Floats, rng: np.random.Generator
) -> Iterable[tuple[Floats, Floats]]:
    for study, end in zip(values, censoring_times(records, rng), strict=False):
        yield np.minimum(study, end), np.where(study <= end, study, np.inf)


def censoring_times(records: Records, rng: np.random.Generator) -> Iterator[Floats]:
    """For study after study. A censored row keeps its time, and an event gets a later one.

    That is drawn from the reverse Kaplan-Meier estimate, and may be infinite.
    """
    times, is_event = records.lower, records.exact
    ends = np.append(np.unique(times[~is_event]), np.inf)
    # An event leaves the risk of censoring just before any censoring at the same time.
    leaves = np.where(is_event, np.nextafter(times, -np.inf), times)
    cdf = product_limit(leaves, ~is_event, records.window_lower, records.weight, ends[:-1])
    first = np.searchsorted(ends, times)
    passed = np.append(0.0, cdf)[first]
    while True:
        drawn = np.searchsorted(cdf, passed + (1 - passed) * rng.random(len(times)))
        yield np.where(is_event, ends[np.maximum(drawn, first)], times)


def _borrow_intervals(
    records: Records, values: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Report each value as one of the data's intervals around it, as often as the data did.

    An interval turns up when its inspections are made and the value falls inside it. So its share
    of the data, over its probability under Turnbull's estimate, is the chance of those inspections.
    """
    cells = turnbull.Cells(records, turnbull.MOST_EDGES)
    intervals, windows = turnbull.tallies(cells, records)
    survival = turnbull.estimate(intervals, windows, cells)
    # Under truncation fewer rows can show some cells. An interval's chance is set by its best seen
    # cell, so that it can be the same in all of them.
    exposed = np.append(windows.slopes_by_cell(survival)[0], 0.0)
    ranges = np.column_stack([intervals.first, intervals.last + 1]).ravel()
    chances = intervals.per_probability(survival)[0] / np.maximum.reduceat(exposed, ranges)[::2]
    own = cells.containing(values).ravel()
    spans = np.empty_like(own)
    for cell, here in pd.Series(own).groupby(own).indices.items():
        around = (intervals.first <= cell) & (cell <= intervals.last)
        # What chance is left over is that of being seen in the cell itself.
        options = np.append(intervals.spans[around], cell * cells.count + cell)
        drawn = max(1.0, chances[around].sum()) * rng.random(len(here))
        spans[here] = options[np.searchsorted(np.cumsum(chances[around]), drawn, side="right")]
    first, last = np.divmod(spans.reshape(values.shape), cells.count)
    edges = np.concatenate([[-np.inf], cells.edges, [np.inf]])
    is_exact = (first == last) & (rng.random(values.shape) < _exact_shares(records, cells)[first])
    return np.where(is_exact, values, edges[first]), np.where(is_exact, values, edges[last + 1])


def _exact_shares(records: Records, cells: turnbull.Cells) -> Floats:
    """Of the data known to lie in each cell. One below a detection limit has no exact values."""
    first, last = np.divmod(cells.spans(records.lower, records.upper), cells.count)
    total = np.bincount(last, records.weight * (first == last), cells.count)
    exact = np.bincount(last, records.weight * records.exact, cells.count)
    return np.divide(exact, total, out=np.full(cells.count, 1.0 * exact.any()), where=total > 0)


def _tally_censoring(records: Records, is_time: bool) -> str:
    bounded = ~records.exact & ~records.right_censored
    least = np.maximum(records.window_lower, 0.0 if is_time else -np.inf)
    left = bounded & (records.lower <= least)
    masks = records.exact, records.right_censored, left, bounded & ~left
    exact, right, before, between = (records.weight[mask].sum() for mask in masks)

    def detail(totals: dict[str, float]) -> str:
        parts = [f"{total:,.10g} {kind}" for kind, total in totals.items() if total]
        return f" ({', '.join(parts)})" if parts else ""

    # An event is no less an event for being known only to lie before a time, or between two.
    if is_time and before + between:
        kinds = detail({"exact": exact, "left-censored": before, "interval-censored": between})
        return f"{counted(exact + before + between, 'event')}{kinds}, {right:,.10g} right-censored"
    kinds = detail({"right": right, "left": before, "interval": between})
    seen = counted(exact, "event" if is_time else "exact value")
    return f"{seen}, {right + before + between:,.10g} censored{kinds}"
