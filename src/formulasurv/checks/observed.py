"""The data alone, as tables to draw."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from formulasurv.helpers.arrays import Floats, Ints
from formulasurv.likelihood import Records, Support
from formulasurv.likelihood.aalen_johansen import ESTIMATED, estimate, with_tied_spells
from formulasurv.likelihood.estimators import needs_turnbull, observed_cdf, with_tied_times
from formulasurv.likelihood.scheme import Scheme
from formulasurv.likelihood.spells import Spells
from formulasurv.spec import By, Specification, Split
from formulasurv.spec.splits import MAX_PLOTTED_LEVELS

_FEW_VALUES = 6


@dataclass(frozen=True)
class Observed:
    points: pd.DataFrame
    """Columns `value, strip, hue, censored`."""
    strips: list[object]
    curves: dict[object, tuple[Floats, Floats]]
    """Each hue's estimated distribution function: where it steps, and to what."""
    label: str
    by: str | None
    hue: str | None


def records_by_level(spec: Specification, split: Split) -> dict[object, Ints]:
    """The records of each level that has any weight."""
    weight, codes = spec.records.weight, split.codes[spec.outcome.rows]
    chosen = {level: np.flatnonzero(codes == code) for code, level in enumerate(split.levels)}
    return {level: records for level, records in chosen.items() if weight[records].any()}


def records_to_estimate(spec: Specification) -> Records:
    """The records as Kaplan-Meier's or Turnbull's estimate should see them.

    Those correct for truncation. That suits times, but a truncated count is shown as it is.
    """
    records = spec.records
    if spec.distribution.family.support is Support.TIME:
        return with_tied_times(records)
    return Records.of(records.lower, records.upper, trials=records.trials, weight=records.weight)


def estimated_curves(
    spec: Specification, kind: str, records: Ints, start: float
) -> tuple[Floats, Floats] | None:
    """The times at which they step, and a row of heights for each entry; None if there are none."""
    histories = spec.outcome.histories
    if kind not in ESTIMATED or spec.distribution.family.support is not Support.TIME:
        return None
    if histories:
        scheme, spells = histories.scheme, with_tied_spells(histories.spells)[records]
    else:
        seen = records_to_estimate(spec)[records]
        if kind == "count":  # of running totals, whose series may differ in size
            return None
        if needs_turnbull(seen):
            times, cdf = (
                np.append(first, own)
                for first, own in zip((start, 0), observed_cdf(seen), strict=True)
            )
            with np.errstate(divide="ignore"):
                heights = {"survival": 1 - cdf, "cdf": cdf, "cumhaz": -np.log1p(-cdf)}[kind]
            return times, heights[None]
        scheme, spells = Scheme.of_causes([None], [False]), Spells.of(seen)
    spells = spells[spells.weight > 0]
    times = np.union1d(start, spells.stop)
    return times, estimate(kind, scheme, spells, times)


def truncation_note(spec: Specification, split: Split, with_observed: bool) -> str:
    """Whom the curves describe, where a level's rows could not be seen at every time."""
    levels = [spec.records[chosen] for chosen in records_by_level(spec, split).values()]
    levels, notes = [records[records.weight > 0] for records in levels], []
    if any((records.window_lower > 0).all() for records in levels):
        notes.append("among those still free of the event at a curve's first entry")
    if with_observed and any(np.isfinite(records.window_upper).all() for records in levels):
        notes.append("observed among those with the event by the last trunc() bound")
    return "; ".join(notes)


def value_label(spec: Specification) -> str:
    measured, bound = spec.outcome.observation.measured, spec.outcome.left.bound
    if bound is not None:
        is_time = spec.distribution.family.support is Support.TIME
        return f"{'time' if is_time else 'value'} ({measured} to {bound})"
    return measured


def observed_data(spec: Specification, by: By, hue: By) -> Observed:
    if by is None:
        plottable = (n for n, f in spec.factors.items() if len(f.levels) <= MAX_PLOTTED_LEVELS)
        by = next(plottable, hue)
    strips, hues = Split.of(spec, by), Split.of(spec, by if hue is None else hue)
    records, rows, label = records_to_estimate(spec), spec.outcome.rows, value_label(spec)
    is_shown = records.weight > 0
    if histories := spec.outcome.compound_histories:
        spells = with_tied_spells(histories.spells).until()
        records, rows, label = spells.records(), spells.row, f"{label}, to the first event"
        is_shown = spells.is_last & (spells.weight > 0)
    levels = np.array(hues.levels, dtype=object)[hues.codes[rows]]
    values = records.as_typed(spec.distribution.family.support.discrete)
    columns = {"value": values, "strip": strips.codes[rows], "hue": levels}
    points = pd.DataFrame(columns | {"censored": ~records.exact})[is_shown]
    by_hue = {level: records[hues.codes[rows] == code] for code, level in enumerate(hues.levels)}
    curves = {level: observed_cdf(own) for level, own in by_hue.items() if own.weight.any()}
    return Observed(points, strips.levels, curves, label, strips.title, hues.title)


def default_split(spec: Specification) -> str | None:
    """The first constant predictor with few enough values to give each a curve."""
    histories = spec.outcome.histories
    changing = histories.changing if histories else ()
    columns = [name for name in spec.predictor_columns(factors=False) if name not in changing]
    return next((name for name in columns if spec.frame[name].nunique() <= _FEW_VALUES), None)
