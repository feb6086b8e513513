"""Counts of events at inspections, held as running totals and read as interval-censored times."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from formulasurv.data.categories import factorize
from formulasurv.data.frames import refuse_rows
from formulasurv.errors import counted, warn
from formulasurv.formula.left_side import LeftSide
from formulasurv.helpers.arrays import Floats, Ints
from formulasurv.likelihood import Records, Support
from formulasurv.likelihood.estimators import tie_times
from formulasurv.spec.outcome.observation import Observation

_TELLING_STEPS = 20
"""Counts of new events that go through so many steps without one fall look like running totals."""


@dataclass(frozen=True)
class RunningTotals(Observation):
    """Each row's series, inspection time, events so far, and the size of its series.

    Those who are lost between two inspections are censored at the first, where they were last seen.
    """

    predictions = ("count", "effective_dose")

    measured: str
    """The name of the inspections' times."""
    series: Ints
    time: Floats
    count: Floats
    size: Floats
    lost: Floats
    """How many left since the inspection before."""
    is_cumulative: bool = True
    """Whether the data give `count` itself, or the events since the inspection before."""

    @property
    def order(self) -> Ints:
        return np.lexsort([self.time, self.series])

    @property
    def rows_by_series(self) -> list[Ints]:
        """Each in order of time."""
        order = self.order
        return np.split(order, np.flatnonzero(np.diff(self.series[order])) + 1)

    @property
    def events(self) -> Floats:
        """Since the inspection before."""
        return self.count - self.previous(self.count, 0.0)

    @property
    def remaining(self) -> Floats:
        """How many are still at risk after each inspection."""
        return self.size - self.count - self.so_far(self.lost)

    @property
    def retention(self) -> Floats:
        """The chance of not being lost by each inspection: the reverse Kaplan-Meier estimate."""
        at_risk = self.previous(self.remaining, self.size)
        return self._accumulate(1 - self.lost / np.maximum(at_risk, 1), "cumprod")

    @property
    def count_without_losses(self) -> Floats:
        """The size times 1 - Kaplan-Meier. It is NaN once the last at risk have been lost."""
        with np.errstate(invalid="ignore"):
            return self.so_far(self.events / self.retention)

    def so_far(self, values: Floats) -> Floats:
        """Each row's sum over its series, up to and including its own inspection."""
        return self._accumulate(values, "cumsum")

    def _accumulate(self, values: Floats, how: str) -> Floats:
        order, result = self.order, np.empty(len(values))
        result[order] = pd.Series(values[order]).groupby(self.series[order]).transform(how)
        return result

    def previous(self, values: Floats, first: Floats | float) -> Floats:
        """Each row's value at the inspection before, or `first` where there was none."""
        order = self.order
        earlier = np.broadcast_to(np.asarray(first, dtype=values.dtype), len(values)).copy()
        follows = np.diff(self.series[order]) == 0
        earlier[order[1:][follows]] = values[order[:-1][follows]]
        return earlier

    def require_constant(self, values: Floats, name: str, frame: pd.DataFrame, advice: str) -> None:
        changes = self.previous(values, values) != values
        refuse_rows(changes, frame, f"{name!r} must not change within a series", advice)

    def check(self, left: LeftSide, frame: pd.DataFrame) -> None:
        name, term = str(left.value), left.inspection_term
        time, count, clock = self.time, self.count, repr(self.measured)
        refuse_rows(~(time >= 0) | np.isinf(time), frame, f"{clock} must be zero or more", "", time)
        advice = f"If these are different series, name the series: {term}(time, treatment:dish)."
        repeated = self.previous(time, np.nan) == time
        refuse_rows(repeated, frame, f"A series is counted twice at one {clock}", advice, time)
        advice = "Correct it. If the column holds new events, write inspections() for cumulative()."
        falls = count < self.previous(count, 0.0)
        refuse_rows(falls, frame, f"The running total {name!r} cannot fall", advice, count)
        advice = "Take those out of both the count and the trials, or start the clock earlier."
        is_too_soon = (time == 0) & (count > 0)
        refuse_rows(is_too_soon, frame, "No event can happen by time 0", advice, count)
        self.require_constant(self.size, "trials", frame, "Give the number that it started with.")
        self._check_remaining(left, frame)
        steps = np.diff(self.events[self.order])[self.previous(count, 0.0)[self.order][1:] > 0]
        if not self.is_cumulative and len(steps) >= _TELLING_STEPS and (steps >= 0).all():
            warn(
                f"{name!r} never falls from one inspection to the next, but inspections() reads "
                "it as new events. If it holds running totals, write cumulative() instead."
            )

    def _check_remaining(self, left: LeftSide, frame: pd.DataFrame) -> None:
        remaining = self.remaining
        before = self.previous(remaining, self.size)
        is_first_excess = (remaining < 0) & (before >= 0)
        if not is_first_excess.any():
            return
        row, name = is_first_excess.argmax(), str(left.value)
        problem, found = f"The events in {name!r}", counted(self.events[row], "new event")
        advice = "Correct the counts, or the number in trials() that the series started with."
        if not self.is_cumulative:
            advice += f" If {name!r} is a running total, write cumulative() for inspections()."
        if left.lost is not None:
            problem += f" and the losses in {str(left.lost)!r}"
            found += f" and {self.lost[row]:,.0f} lost"
            advice += " lost= takes those who left since the inspection before, not a total."
        refuse_rows(
            is_first_excess,
            frame,
            f"{problem} cannot exceed the number left in a series",
            f"It has {found}, with {before[row]:,.0f} of {self.size[row]:,.0f} left. {advice}",
        )

    def check_predictors(self, frame: pd.DataFrame, names: Iterable[str]) -> None:
        advice = "A series is one batch of individuals, and time is part of the response."
        for name in names:
            self.require_constant(factorize(frame[name])[0], name, frame, advice)

    def tally(self, records: Records, support: Support) -> str:
        events, censored = np.bincount(records.right_censored, records.weight, minlength=2)
        # The records of losses come last.
        lost = records.weight[len(records) - np.count_nonzero(self.lost) :].sum()
        of_which = f" ({lost:,.10g} of them lost)" if lost else ""
        return (
            f" in {self.series.max() + 1:,} series: {counted(events, 'event')} between "
            f"inspections, {censored:,.10g} right-censored{of_which}"
        )

    def _bounds(
        self, records: Records, rows: Ints, values: Floats, rng: np.random.Generator
    ) -> Iterable[tuple[Floats, Floats]]:
        """The inspections of each individual's series that come before and after its time.

        It may be lost first, whatever its time, at the rates at which the real series lost others.
        """
        before, after, times = np.empty_like(values), np.empty_like(values), tie_times(self.time)
        starts, retention = self.previous(times, 0.0), self.retention
        inspections = {self.series[own[0]]: own for own in self.rows_by_series}
        for code, own in pd.Series(rows).groupby(self.series[rows]).indices.items():
            inspected = inspections[code]
            cuts = np.unique(np.append(times[inspected], [0, np.inf]))
            later = np.clip(np.searchsorted(cuts, values[:, own]), 1, len(cuts) - 1)
            before[:, own], after[:, own] = cuts[later - 1], cuts[later]
            if self.lost[inspected].any():
                missed = np.searchsorted(1 - retention[inspected], rng.random(later.shape), "right")
                last_seen = np.append(starts[inspected], np.inf)[missed]
                after[:, own] = np.where(after[:, own] > last_seen, np.inf, after[:, own])
                before[:, own] = np.minimum(before[:, own], last_seen)
        return zip(before, after, strict=True)

    def records(self, entry: Floats, end: Floats, weight: Floats) -> tuple[Records, Ints]:
        """The records and the row of each: for each row's new events, then for each series'
        survivors, then for the losses of those rows that have any."""
        order, start = self.order, self.previous(self.time, 0.0)
        last = order[np.append(np.diff(self.series[order]) != 0, True)]
        losing = np.flatnonzero(self.lost)
        rows = np.concatenate([np.arange(len(order)), last, losing])
        last_seen = np.where(entry < self.time, np.maximum(start, entry), start)
        lower = np.concatenate([start, self.time[last], last_seen[losing]])
        upper = np.concatenate([self.time, np.full(len(last) + len(losing), np.inf)])
        new = np.concatenate([self.events, self.remaining[last], self.lost[losing]])
        # An inspection at time 0 says nothing.
        lower, upper = np.where(upper > 0, lower, -np.inf), np.where(upper > 0, upper, np.inf)
        trials = np.full(len(rows), np.inf)
        records = Records(lower, upper, entry[rows], end[rows], trials, new * weight[rows])
        return records, rows
