"""The data alone, as tables to draw."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from formulasurv.arrays import Floats, Ints
from formulasurv.description import MAX_PLOTTED_LEVELS, By, Description, Split
from formulasurv.evaluate.estimators import observed_cdf, with_tied_times
from formulasurv.families.family import Support
from formulasurv.families.records import Records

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


def records_by_level(description: Description, split: Split) -> dict[object, Ints]:
    """The records of each level that has any weight."""
    weight, codes = description.response.records.weight, split.codes[description.response.rows]
    chosen = {level: np.flatnonzero(codes == code) for code, level in enumerate(split.levels)}
    return {level: records for level, records in chosen.items() if weight[records].any()}


def as_estimated(description: Description) -> Records:
    """A time's truncation hides part of its distribution, but a count's is part of it."""
    records = description.response.records
    if description.distribution.family.support is Support.TIME:
        return with_tied_times(records)
    return Records.of(records.lower, records.upper, trials=records.trials, weight=records.weight)


def observed_curves(description: Description, split: Split) -> dict[object, tuple[Floats, Floats]]:
    records = as_estimated(description)
    return {
        level: observed_cdf(records[own])
        for level, own in records_by_level(description, split).items()
    }


def truncation_note(description: Description, split: Split, with_observed: bool) -> str:
    """Whom the curves describe, where a level's rows could not be seen at every time."""
    records, notes = description.response.records, []
    levels = [records[own] for own in records_by_level(description, split).values()]
    if any((own.window_lower[own.weight > 0] > 0).all() for own in levels):
        notes.append("among those still free of the event at a curve's first entry")
    if with_observed and any(np.isfinite(own.window_upper[own.weight > 0]).all() for own in levels):
        notes.append("observed among those with the event by the last trunc() bound")
    return "; ".join(notes)


def value_label(description: Description) -> str:
    response, bound = description.response, description.left.bound
    if bound is not None:
        is_time = description.distribution.family.support is Support.TIME
        return f"{'time' if is_time else 'value'} ({response.name} to {bound})"
    return response.name if response.totals is None else response.totals.time_name


def observed_data(description: Description, by: By, hue: By) -> Observed:
    if by is None:
        by = next(
            (
                name
                for name, f in description.factors.items()
                if len(f.levels) <= MAX_PLOTTED_LEVELS
            ),
            hue,
        )
    response = description.response
    counted = response.records.weight > 0
    records, rows = response.records[counted], response.rows[counted]
    strips, hues = description.split(by), description.split(by if hue is None else hue)
    points = pd.DataFrame(
        {
            "value": records.shown,
            "strip": strips.codes[rows],
            "hue": np.array(hues.levels, dtype=object)[hues.codes[rows]],
            "censored": ~records.exact,
        }
    )
    curves, label = observed_curves(description, hues), value_label(description)
    return Observed(points, strips.levels, curves, label, strips.title, hues.title)


def default_split(description: Description) -> str | None:
    """The first predictor with few enough values to give each a curve."""
    columns = description.predictor_columns(factors=False)
    return next(
        (name for name in columns if description.frame[name].nunique() <= _FEW_VALUES), None
    )
