"""What `plot_bands` can draw along: a predictor, or the time of running totals."""

from typing import Any

import numpy as np
import pandas as pd

from formulasurv.data.categories import factorize
from formulasurv.errors import unknown
from formulasurv.helpers.arrays import Floats
from formulasurv.likelihood import Support
from formulasurv.predict.quantities import Quantity
from formulasurv.predict.simulate import running_totals, simulate
from formulasurv.predict.typical import is_categorical
from formulasurv.spec import Linear, Specification
from formulasurv.spec.outcome.running_totals import RunningTotals

_POINTS = 80
_ABOUT_LOSSES = "as if none were lost: hollow points are Kaplan-Meier estimates"


class AlongPredictor:
    """A curve is one row, copied for each value of the predictor `x` in `grid`."""

    has_series, note = False, ""

    def __init__(self, spec: Specification, x: str) -> None:
        _check_axis(x, spec.predictor_columns())
        self.spec, self.x, column = spec, x, spec.frame[x]
        self.label = spec.outcome.name
        self.is_categorical = is_categorical(spec, x) or column.nunique() == 2
        if self.is_categorical:
            self.grid: Any = factorize(column)[1]
        elif column.dtype.kind in "Mm":
            spaced = pd.date_range if column.dtype.kind == "M" else pd.timedelta_range
            self.grid = spaced(column.min(), column.max(), _POINTS)
        else:
            self.grid = _steps(column.to_numpy(dtype=float))

    def observed(self) -> tuple[pd.DataFrame, Floats | None]:
        """The data's points, and their trials if they have any."""
        spec, records = self.spec, self.spec.records
        points = {
            "x": spec.frame[self.x].array,
            "y": records.as_typed(spec.distribution.family.support.discrete),
            "censored": ~records.exact,
        }
        has_trials = spec.distribution.family.support is Support.SUCCESSES
        return pd.DataFrame(points), records.trials if has_trials else None

    def rows_like(self, row: pd.DataFrame) -> pd.DataFrame:
        copies = row.iloc[np.zeros(len(self.grid), dtype=int)].reset_index(drop=True)
        return copies.assign(**{self.x: self.grid})

    def expected(self, linear: Linear, rng: np.random.Generator) -> Floats:
        return Quantity.of(self.spec, "mean").draws(linear, rng)[..., 0]

    def predicted(self, linear: Linear, size: float, rng: np.random.Generator) -> Floats:
        """New observations. The same random numbers at each point keep the band's edges smooth."""
        records = Quantity.of(self.spec, "response").records(linear.frame)
        seed, values = rng.integers(2**63), np.broadcast_arrays(*linear.values())
        points = []
        for i in range(len(self.grid)):
            at_point, same_rng = [v[:, [i]] for v in values], np.random.default_rng(seed)
            points.append(simulate(self.spec.distribution, at_point, records[i : i + 1], same_rng))
        return np.hstack(points)


class AlongTime:
    """A curve is one series of running totals, inspected at each time in `grid`."""

    has_series, is_categorical = True, False

    def __init__(self, spec: Specification, x: str, totals: RunningTotals) -> None:
        _check_axis(x, [totals.measured])
        self.spec, self.totals, self.grid = spec, totals, _steps(np.append(0, totals.time))
        self.label = (
            spec.outcome.name if totals.is_cumulative else f"cumulative {spec.outcome.name}"
        )
        self.note = _ABOUT_LOSSES if totals.lost.any() else ""

    def observed(self) -> tuple[pd.DataFrame, Floats | None]:
        totals = self.totals
        points = {
            "x": totals.time,
            "y": totals.count_without_losses,
            "censored": totals.retention < 1,
        }
        return pd.DataFrame(points), totals.size

    def rows_like(self, row: pd.DataFrame) -> pd.DataFrame:
        return row

    def expected(self, linear: Linear, rng: np.random.Generator) -> Floats:
        return Quantity.of(self.spec, "count", self.grid).draws(linear, rng)[:, 0]

    def predicted(self, linear: Linear, size: float, rng: np.random.Generator) -> Floats:
        return running_totals(self.expected(linear, rng), size, rng)


def _check_axis(x: str, options: list[str]) -> None:
    if x not in options:
        raise ValueError(unknown("predictor to draw along", x, options))


def _steps(values: Floats) -> Floats:
    """Even steps over the values' range: of 1, if they are whole and that gives a smooth curve."""
    low, high = values.min(), values.max()
    is_whole = (values % 1 == 0).all() and _POINTS // 4 <= high - low <= _POINTS
    return np.linspace(low, high, int(high - low) + 1 if is_whole else _POINTS)
