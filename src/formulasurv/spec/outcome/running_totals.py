"""Running totals of events, read as interval-censored times."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from formulasurv.data.categories import factorize
from formulasurv.data.frames import refuse_rows
from formulasurv.errors import counted
from formulasurv.helpers.arrays import Floats, Ints
from formulasurv.likelihood import Records, Support
from formulasurv.likelihood.estimators import tie_times
from formulasurv.spec.outcome.observation import Observation


@dataclass(frozen=True)
class RunningTotals(Observation):
    """Each row's series, inspection time, events so far, and the size of its series."""

    predictions = ("count",)

    measured: str
    """The name of the inspections' times."""
    series: Ints
    time: Floats
    count: Floats
    size: Floats

    @property
    def order(self) -> Ints:
        return np.lexsort([self.time, self.series])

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

    def check(self, name: str, frame: pd.DataFrame) -> None:
        time, count, clock = self.time, self.count, repr(self.measured)
        refuse_rows(~(time >= 0) | np.isinf(time), frame, f"{clock} must be zero or more", "", time)
        advice = "If these are different series, name the series: cumulative(time, treatment:dish)."
        repeated = self.previous(time, np.nan) == time
        refuse_rows(repeated, frame, f"A series is counted twice at one {clock}", advice, time)
        advice = (
            "Correct it. If the column holds new events, not totals, sum it within each series."
        )
        falls = count < self.previous(count, 0.0)
        refuse_rows(falls, frame, f"The running total {name!r} cannot fall", advice, count)
        advice = "Take those out of both the count and the trials, or start the clock earlier."
        is_too_soon = (time == 0) & (count > 0)
        refuse_rows(is_too_soon, frame, "No event can happen by time 0", advice, count)
        self.require_constant(self.size, "trials", frame, "Give the number that it started with.")

    def check_predictors(self, frame: pd.DataFrame, names: Iterable[str]) -> None:
        advice = "A series is one batch of individuals, and time is part of the response."
        for name in names:
            self.require_constant(factorize(frame[name])[0], name, frame, advice)

    def tally(self, records: Records, support: Support) -> str:
        events, censored = np.bincount(records.right_censored, records.weight, minlength=2)
        return (
            f" in {self.series.max() + 1:,} series: {counted(events, 'event')} between "
            f"inspections, {censored:,.10g} right-censored"
        )

    def _bounds(
        self, records: Records, rows: Ints, values: Floats, rng: np.random.Generator
    ) -> Iterable[tuple[Floats, Floats]]:
        """The inspections of each individual's series that come before and after its time."""
        before, after, times = np.empty_like(values), np.empty_like(values), tie_times(self.time)
        for code in np.unique(self.series[rows]):
            own = self.series[rows] == code
            cuts = np.unique(np.append(times[self.series == code], [0, np.inf]))
            later = np.clip(np.searchsorted(cuts, values[:, own]), 1, len(cuts) - 1)
            before[:, own], after[:, own] = cuts[later - 1], cuts[later]
        return zip(before, after, strict=True)

    def records(self, entry: Floats, end: Floats, weight: Floats) -> tuple[Records, Ints]:
        """A record for each row's new events and each series' survivors, and the row of each."""
        order = self.order
        last = order[np.append(np.diff(self.series[order]) != 0, True)]
        rows = np.concatenate([np.arange(len(order)), last])
        lower = np.concatenate([self.previous(self.time, 0.0), self.time[last]])
        upper = np.concatenate([self.time, np.full(len(last), np.inf)])
        events, survivors = self.count - self.previous(self.count, 0.0), self.size - self.count
        new = np.concatenate([events, survivors[last]])
        # An inspection at time 0 says nothing.
        lower, upper = np.where(upper > 0, lower, -np.inf), np.where(upper > 0, upper, np.inf)
        trials = np.full(len(rows), np.inf)
        records = Records(lower, upper, entry[rows], end[rows], trials, new * weight[rows])
        return records, rows
