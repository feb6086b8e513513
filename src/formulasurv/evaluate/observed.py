"""The data alone, as tables to draw."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from formulasurv.arrays import Floats, Ints
from formulasurv.description import MAX_PLOTTED_LEVELS, Description
from formulasurv.evaluate.estimators import observed_cdf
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


def records_by_level(description: Description, by: str | None) -> dict[object, Ints]:
    """The records of each level that has any weight."""
    weight, rows = description.response.records.weight, description.response.rows
    codes, levels = description.split(by)
    chosen = {level: np.flatnonzero(codes[rows] == code) for code, level in enumerate(levels)}
    return {level: records for level, records in chosen.items() if weight[records].any()}


def as_estimated(description: Description, records: Records) -> Records:
    """A time's truncation hides part of its distribution, but a count's is part of it."""
    if description.distribution.family.support is Support.TIME:
        return records
    return Records.of(records.lower, records.upper, trials=records.trials, weight=records.weight)


def observed_curves(
    description: Description, by: str | None
) -> dict[object, tuple[Floats, Floats]]:
    records = as_estimated(description, description.response.records)
    return {
        level: observed_cdf(records[own])
        for level, own in records_by_level(description, by).items()
    }


def value_label(description: Description) -> str:
    totals = description.response.totals
    return description.response.name if totals is None else totals.time_name


def observed_data(description: Description, by: str | None, hue: str | None) -> Observed:
    if by is None:
        by = next(
            (
                name
                for name, f in description.factors.items()
                if len(f.levels) <= MAX_PLOTTED_LEVELS
            ),
            hue,
        )
    hue = hue or by
    response = description.response
    counted = response.records.weight > 0
    records, rows = response.records[counted], response.rows[counted]
    (strip, strips), (colour, hues) = description.split(by), description.split(hue)
    points = pd.DataFrame(
        {
            "value": records.shown,
            "strip": strip[rows],
            "hue": np.array(hues, dtype=object)[colour[rows]],
            "censored": ~records.exact,
        }
    )
    return Observed(
        points, strips, observed_curves(description, hue), value_label(description), by, hue
    )


def default_split(description: Description) -> str | None:
    """The first predictor with few enough values to give each a curve."""
    columns = description.predictor_columns(factors=False)
    return next(
        (name for name in columns if description.frame[name].nunique() <= _FEW_VALUES), None
    )
