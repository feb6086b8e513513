"""The table behind `plot_bands`: the expected value and a new observation, along one predictor."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from formulasurv.arrays import Floats
from formulasurv.description import By, Description, Draws, Split
from formulasurv.errors import unknown
from formulasurv.families.family import Support
from formulasurv.formula.levels import factorize
from formulasurv.predict.intervals import interval
from formulasurv.predict.linear import Linear, check_groups
from formulasurv.predict.prediction import beside
from formulasurv.predict.quantities import Quantity
from formulasurv.predict.rows import row_weights
from formulasurv.predict.simulate import running_totals, simulate
from formulasurv.predict.typical import held_note, is_categorical, named_factors, typical_row

_POINTS = 80


@dataclass(frozen=True)
class Bands:
    grid: Any
    curves: dict[Any, pd.DataFrame]
    """By level: `estimate, lower, upper` and `predicted_lower, predicted_upper`, along the grid."""
    by_values: pd.DataFrame
    held: pd.DataFrame
    """For each curve, its values of the columns in `by`, and of the other predictors."""
    observed: pd.DataFrame
    """Columns `level, x, y, censored`."""
    x_label: str
    y_label: str
    by: str | None
    has_new_level: bool
    categorical: bool

    @property
    def table(self) -> pd.DataFrame:
        values = pd.concat(self.curves.values(), ignore_index=True)
        rows = np.repeat(np.arange(len(self.curves)), len(self.grid))
        along = {self.x_label: list(self.grid) * len(self.curves)}
        labels = self.by_values.iloc[rows].assign(**along), self.held.iloc[rows]
        return beside(pd.concat([part.reset_index(drop=True) for part in labels], axis=1), values)

    @property
    def note(self) -> str:
        """What a reader of the plot could not tell from it."""
        notes = [held_note(self.held)]
        if any(np.isinf(curve["upper"]).any() for curve in self.curves.values()):
            notes.append("infinite values are not drawn")
        return "; ".join(filter(None, notes))


def bands(
    description: Description,
    draws: Draws,
    x: str,
    by: By,
    groups: str | None,
    prob: float,
    seed: int | None,
) -> Bands:
    check_groups(groups)
    totals, frame, rng = description.response.totals, description.frame, np.random.default_rng(seed)
    options = description.predictor_columns() if totals is None else [totals.time_name]
    if x not in options:
        raise ValueError(unknown("predictor to draw along", x, options))
    categorical = totals is None and (is_categorical(description, x) or frame[x].nunique() == 2)
    grid = _grid(description, x, categorical)
    observed, trials = _observed(description, x)
    is_share = trials is not None and bool(np.ptp(trials))
    if is_share:
        with np.errstate(invalid="ignore"):
            observed["y"] /= trials

    split, weight = description.split(by), row_weights(description, frame)
    observed["level"] = np.array(split.levels, dtype=object)[split.codes]
    modes = {
        name: "fitted" if factor.columns == [x] else groups or "average"
        for name, factor in description.factors.items()
    }
    cases = _cases(description, split, modes, weight)
    has_new_level = len(cases) > len(split.levels)
    by_values = pd.DataFrame({split.title: list(cases)}) if has_new_level else split.values
    curves = {
        level: _summary(*_curve(description, draws, row, x, grid, own_modes, rng, is_share), prob)
        for level, (row, own_modes) in cases.items()
    }
    rows = pd.concat([row for row, _ in cases.values()])
    held = [name for name in _held_columns(description, modes) if name not in (x, *split.names)]
    return Bands(
        grid,
        curves,
        by_values,
        rows[held],
        observed[weight > 0],
        x,
        description.response.name + " / trials" * is_share,
        split.title,
        has_new_level,
        categorical,
    )


def _cases(
    description: Description, split: Split, modes: dict[str, str], weight: Floats
) -> dict[Any, tuple[pd.DataFrame, dict[str, str]]]:
    """Each curve's row, and its treatment of each factor: `modes`, unless the split names it."""
    named, usual = named_factors(description, split.names), typical_row(description, weight)
    predictors = [name for name in split.names if name in description.predictor_columns()]
    cases = {}
    for code, level in enumerate(split.levels):
        if named or description.response.totals:
            # A group or a series has predictors of its own, even if it was given no weight.
            own = split.codes == code
            row = typical_row(description, own * (weight if weight[own].any() else 1.0))
        else:
            row = usual.assign(**{name: [split.values[name][code]] for name in predictors})
        cases[level] = row, modes | dict.fromkeys(named, "fitted")
    if len(split.names) == 1 and split.names[0] in named:
        cases[f"new {split.title}"] = usual, modes | {split.names[0]: "new"}
    return cases


def _held_columns(description: Description, modes: dict[str, str]) -> list[str]:
    fitted = [factor for name, factor in description.factors.items() if modes[name] == "fitted"]
    labels = [name for factor in fitted for name in factor.columns]
    return list(dict.fromkeys(description.predictor_columns(factors=False) + labels))


def _summary(expected: Floats, predicted: Floats, prob: float) -> pd.DataFrame:
    lower, estimate, upper = interval(expected, prob)
    least, _, most = interval(predicted, prob, attained=True)
    columns = {"estimate": estimate, "lower": lower, "upper": upper}
    return pd.DataFrame(columns | {"predicted_lower": least, "predicted_upper": most})


def _grid(description: Description, x: str, categorical: bool) -> Any:
    if (totals := description.response.totals) is not None:
        return _steps(np.append(0, totals.time))
    column = description.frame[x]
    if categorical:
        return factorize(column)[1]
    if column.dtype.kind in "Mm":
        return (pd.date_range if column.dtype.kind == "M" else pd.timedelta_range)(
            column.min(), column.max(), _POINTS
        )
    return _steps(column.to_numpy(dtype=float))


def _steps(values: Floats) -> Floats:
    """The whole numbers, if the values are such and there are enough to make a curve."""
    low, high = values.min(), values.max()
    is_whole = (values % 1 == 0).all() and _POINTS // 4 <= high - low <= _POINTS
    return np.linspace(low, high, int(high - low) + 1 if is_whole else _POINTS)


def _observed(description: Description, x: str) -> tuple[pd.DataFrame, Floats | None]:
    records, totals = description.response.records, description.response.totals
    if totals is not None:
        return pd.DataFrame({"x": totals.time, "y": totals.count, "censored": False}), totals.size
    table = pd.DataFrame(
        {
            "x": description.frame[x].array,
            "y": records.shown,
            "censored": ~records.exact,
        }
    )
    return (
        table,
        records.trials if description.distribution.family.support is Support.SUCCESSES else None,
    )


def _curve(
    description: Description,
    draws: Draws,
    row: pd.DataFrame,
    x: str,
    grid: Any,
    modes: dict[str, str],
    rng: np.random.Generator,
    is_share: bool,
) -> tuple[Floats, Floats]:
    """Draws of the expected value and of a new observation: each (draws, points)."""
    left = description.left
    size = description.evaluator.numbers(left.trials, row)[0] if left.trials else 1.0
    if left.failures is not None:
        size = sum(
            description.evaluator.numbers(node, row)[0] for node in (left.value, left.failures)
        )
    scale = size if is_share else 1.0
    own_level = {name: "new" if mode == "average" else mode for name, mode in modes.items()}
    if description.response.totals is not None:
        count = Quantity.of(description, "count", grid)
        expected = count.draws(Linear.of(description, draws, row, modes, rng), rng)[:, 0]
        own = (
            expected
            if own_level == modes
            else count.draws(Linear.of(description, draws, row, own_level, rng), rng)[:, 0]
        )
        return expected / scale, running_totals(own / max(size, 1), int(size), rng) / scale
    rows = row.iloc[np.zeros(len(grid), dtype=int)].reset_index(drop=True).assign(**{x: grid})
    linear = Linear.of(description, draws, rows, modes, rng)
    expected = Quantity.of(description, "mean").draws(linear, rng)[..., 0]
    if own_level != modes:
        linear = Linear.of(description, draws, rows, own_level, rng)
    # The same random numbers at each point keep the band's edges smooth.
    records, seed = Quantity.of(description, "response").records(rows), rng.integers(2**63)
    values = np.broadcast_arrays(*linear.values())
    predicted = [
        simulate(
            description.distribution,
            [v[:, [i]] for v in values],
            records[i : i + 1],
            np.random.default_rng(seed),
        )
        for i in range(len(grid))
    ]
    return expected / scale, np.hstack(predicted) / scale
