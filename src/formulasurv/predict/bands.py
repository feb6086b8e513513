"""The table behind `plot_bands`: the expected value and a new observation, along one predictor."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from formulasurv.arrays import Bools, Floats
from formulasurv.description import Description, Draws
from formulasurv.errors import unknown
from formulasurv.families.family import Support
from formulasurv.formula.levels import factorize
from formulasurv.predict.intervals import interval
from formulasurv.predict.linear import Linear, check_groups
from formulasurv.predict.prediction import beside
from formulasurv.predict.quantities import Quantity
from formulasurv.predict.simulate import running_totals, simulate
from formulasurv.predict.typical import is_categorical, typical_row

_POINTS = 80


@dataclass(frozen=True)
class Bands:
    grid: Any
    curves: dict[Any, pd.DataFrame]
    """By level: `estimate, lower, upper` and `predicted_lower, predicted_upper`, along the grid."""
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
        labels = {self.by: [level for level in self.curves for _ in self.grid]} if self.by else {}
        labels[self.x_label] = list(self.grid) * len(self.curves)
        return beside(pd.DataFrame(labels), values)


def bands(
    description: Description,
    draws: Draws,
    x: str,
    by: str | None,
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

    new_label = f"new {by}" if by in description.factors else None
    cases: list[tuple[Any, Bools]] = [(None, np.ones(len(frame), dtype=bool))]
    if by is not None:
        codes, levels = description.split(by)
        observed["level"] = np.array(levels, dtype=object)[codes]
        everything = cases[0][1]
        cases = [(level, codes == i) for i, level in enumerate(levels)]
        cases += [(new_label, everything)] * bool(new_label)
    curves = {}
    for level, chosen in cases:
        row = typical_row(
            description, chosen if new_label or totals else np.ones_like(chosen), by, level
        )
        modes = {
            name: "fitted" if _is_fixed(description, name, chosen, x) else groups or "average"
            for name in description.factors
        }
        if by in modes and level == new_label:
            modes[by] = "new"
        values = _curve(description, draws, row, x, grid, modes, rng, is_share)
        lower, estimate, upper = interval(values[0], prob)
        predicted = interval(values[1], prob, attained=True)
        columns = {"estimate": estimate, "lower": lower, "upper": upper}
        columns |= {"predicted_lower": predicted[0], "predicted_upper": predicted[2]}
        curves[level] = pd.DataFrame(columns)
    y_label = description.response.name + " / trials" * is_share
    return Bands(grid, curves, observed, x, y_label, by, new_label is not None, categorical)


def _is_fixed(description: Description, factor: str, chosen: Bools, x: str) -> bool:
    """Whether the chosen rows, or the points along x, each have one level of this factor."""
    return (
        description.factors[factor].columns == [x] or np.ptp(description.codes[factor][chosen]) == 0
    )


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
        return pd.DataFrame(
            {"level": None, "x": totals.time, "y": totals.count, "censored": False}
        ), totals.size
    table = pd.DataFrame(
        {
            "level": None,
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
