"""The counts of running totals at each row's own time, as the response's column would hold them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from formulasurv.data.frames import refuse_rows
from formulasurv.helpers.arrays import Floats, Ints
from formulasurv.predict.batch import Batch
from formulasurv.predict.quantities import Quantity
from formulasurv.predict.simulate import running_totals
from formulasurv.spec import Linear
from formulasurv.spec.outcome.running_totals import RunningTotals


@dataclass(frozen=True)
class SeriesCounts:
    """Those of a series that loses no individuals. Indexing picks rows, which keep their series."""

    quantity: Quantity
    series: Ints
    time: Floats
    times: dict[int, Floats]
    """All the inspections of each series."""
    seed: int

    @classmethod
    def of(cls, quantity: Quantity, frame: pd.DataFrame, series: Ints, seed: int) -> Self:
        spec = quantity.spec
        assert spec.outcome.left.time is not None
        time = spec.evaluator.numbers(spec.outcome.left.time, frame)
        problem = f"{str(spec.outcome.left.time)!r} must be zero or more"
        refuse_rows(~(time >= 0) | np.isinf(time), frame, problem, "", time)
        times = {code: np.unique(time[rows]) for code, rows in _rows_of_each(series).items()}
        return cls(quantity, series, time, times, seed)

    def __getitem__(self, rows: Ints | slice) -> Self:
        return replace(self, series=self.series[rows], time=self.time[rows])

    def draws(self, linear: Linear) -> Floats:
        """As (draws, rows). A series has a seed of its own, so its rows agree however it is cut."""
        totals = self.quantity.spec.outcome.observation
        assert isinstance(totals, RunningTotals)
        result = np.empty((linear.count, len(self.series)))
        for code, rows in _rows_of_each(self.series).items():
            times = self.times[code]
            counts = self._totals(linear[rows[:1]], times, np.random.default_rng([self.seed, code]))
            counts = counts if totals.is_cumulative else np.diff(counts, prepend=0)
            result[:, rows] = counts[:, np.searchsorted(times, self.time[rows])]
        return result

    def _totals(self, linear: Linear, times: Floats, rng: np.random.Generator) -> Floats:
        count = Quantity.of(linear.spec, "count", times)
        if self.quantity.kind == "mean":
            return count.draws(linear, rng)[:, 0]
        rows = count.records(linear.frame)
        in_one_group = Batch(linear.spec.distribution, linear.sampled_values(rng), {})
        return running_totals(count.of_batch(in_one_group, rows)[:, 0], rows.trials[0], rng)


def _rows_of_each(series: Ints) -> dict[int, Ints]:
    return {int(code): rows for code, rows in pd.Series(series).groupby(series).indices.items()}
