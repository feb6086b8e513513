"""The table behind `plot_bands`: the expected value and a new observation, along one predictor."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from formulasurv.helpers.arrays import Floats
from formulasurv.predict.band_axes import AlongPredictor, AlongTime
from formulasurv.predict.intervals import interval
from formulasurv.predict.prediction import beside
from formulasurv.predict.typical import held_note, named_factors, typical_row
from formulasurv.predict.weights import row_weights
from formulasurv.spec import By, Draws, Linear, Specification, Split
from formulasurv.spec.linear import check_groups
from formulasurv.spec.outcome.response import read_trials
from formulasurv.spec.outcome.running_totals import RunningTotals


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
    axis_note: str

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
        notes = [held_note(self.held), self.axis_note]
        if any(np.isinf(curve["upper"]).any() for curve in self.curves.values()):
            notes.append("infinite values are not drawn")
        return "; ".join(filter(None, notes))


def bands(
    spec: Specification,
    draws: Draws,
    x: str,
    by: By,
    groups: str | None,
    prob: float,
    seed: int | None,
) -> Bands:
    check_groups(groups)
    spec.outcome.require_individuals("A band plot")
    if spec.outcome.compound_histories:
        raise ValueError(
            "A band plot shows one time for each individual, so it cannot show cause(), or "
            "subject() with several spells. Use plot_curve(), or predict() for chosen rows."
        )
    frame, rng, observation = spec.frame, np.random.default_rng(seed), spec.outcome.observation
    axis = (
        AlongTime(spec, x, observation)
        if isinstance(observation, RunningTotals)
        else AlongPredictor(spec, x)
    )
    observed, trials = axis.observed()
    is_share = trials is not None and bool(np.ptp(trials))
    if is_share:
        with np.errstate(invalid="ignore"):
            observed["y"] /= trials

    split, weight = Split.of(spec, by), row_weights(spec, frame)
    observed["level"] = np.array(split.levels, dtype=object)[split.codes]
    modes = {
        name: "fitted" if factor.columns == [x] else groups or "average"
        for name, factor in spec.factors.items()
    }
    curve_rows = _curve_rows(spec, split, modes, weight, axis.has_series)
    has_new_level = len(curve_rows) > len(split.levels)
    by_values = pd.DataFrame({split.title: list(curve_rows)}) if has_new_level else split.values
    curves = {
        level: _curve(axis, draws, row, curve_modes, rng, is_share, prob)
        for level, (row, curve_modes) in curve_rows.items()
    }
    rows = pd.concat([row for row, _ in curve_rows.values()])
    fitted = [factor for name, factor in spec.factors.items() if modes[name] == "fitted"]
    read = spec.predictor_columns(factors=False) + [c for f in fitted for c in f.columns]
    held = [name for name in dict.fromkeys(read) if name not in (x, *split.names)]
    return Bands(
        axis.grid,
        curves,
        by_values,
        rows[held],
        observed[weight > 0],
        x,
        str(spec.outcome.left.proportion or f"{axis.label} / trials") if is_share else axis.label,
        split.title,
        has_new_level,
        axis.is_categorical,
        axis.note,
    )


def _curve_rows(
    spec: Specification, split: Split, modes: dict[str, str], weight: Floats, has_series: bool
) -> dict[Any, tuple[pd.DataFrame, dict[str, str]]]:
    """For each curve, a typical row and `modes`, with any factor that the split names as fitted."""
    named, usual = named_factors(spec, split.names), typical_row(spec, weight)
    predictors = [name for name in split.names if name in spec.predictor_columns()]
    curve_rows = {}
    for code, level in enumerate(split.levels):
        if named or has_series:
            # A group or a series has predictors of its own, even if it was given no weight.
            in_level = split.codes == code
            row = typical_row(spec, np.where(in_level, weight if weight[in_level].any() else 1, 0))
        else:
            row = usual.assign(**{name: [split.values[name][code]] for name in predictors})
        curve_rows[level] = row, modes | dict.fromkeys(named, "fitted")
    if len(split.names) == 1 and split.names[0] in named:
        curve_rows[f"new {split.title}"] = usual, modes | {split.names[0]: "new"}
    return curve_rows


def _curve(
    axis: AlongPredictor | AlongTime,
    draws: Draws,
    row: pd.DataFrame,
    modes: dict[str, str],
    rng: np.random.Generator,
    is_share: bool,
    prob: float,
) -> pd.DataFrame:
    """One entry of `Bands.curves`; with `is_share`, divided by the row's number of trials."""
    spec, rows = axis.spec, axis.rows_like(row)
    size = read_trials(spec.outcome.left, spec.distribution.family, spec.evaluator, row)[0]
    linear = Linear.of(spec, draws, rows, modes, rng)
    expected = axis.expected(linear, rng)
    if "average" in modes.values():  # a new observation is in one level, not in their average
        new_level = {name: "new" if mode == "average" else mode for name, mode in modes.items()}
        linear = Linear.of(spec, draws, rows, new_level, rng)
    scale = size if is_share else 1.0
    lower, estimate, upper = interval(expected / scale, prob)
    least, _, most = interval(axis.predicted(linear, size, rng) / scale, prob, attained=True)
    columns = {"estimate": estimate, "lower": lower, "upper": upper}
    return pd.DataFrame(columns | {"predicted_lower": least, "predicted_upper": most})
