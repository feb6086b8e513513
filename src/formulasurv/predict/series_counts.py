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
        is_cumulative = self.quantity.spec.outcome.left.is_cumulative
        result = np.empty((linear.count, len(self.series)))
        for code, rows in _rows_of_each(self.series).items():
            times = self.times[code]
            counts = self._totals(linear[rows[:1]], times, np.random.default_rng([self.seed, code]))
            counts = counts if is_cumulative else np.diff(counts, prepend=0)
            result[:, rows] = counts[:, np.searchsorted(times, self.time[rows])]
        return result

    def _totals(self, linear: Linear, times: Floats, rng: np.random.Generator) -> Floats:
        """One row's running totals at all these times, as (draws, times)."""
        if is_mean := self.quantity.kind == "mean":
            batch = Batch.of(linear)
        else:  # the whole series is in one group
            batch = Batch(linear.spec.distribution, linear.sampled_values(rng), {})
        copies = np.repeat(batch.values[0], len(times), axis=1)
        # A copy of the row for each time lets them all be one point of `at`, which is far quicker.
        count = Quantity(linear.spec, "count", times[None], 0.0)
        rows = count.records(linear.frame)
        expected = count.of_batch(batch.at(copies), rows)[..., 0]
        return expected if is_mean else running_totals(expected, rows.trials[0], rng)


def _rows_of_each(series: Ints) -> dict[int, Ints]:
    return {int(code): rows for code, rows in pd.Series(series).groupby(series).indices.items()}
