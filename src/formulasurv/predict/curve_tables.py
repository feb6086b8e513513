"""The tables behind `plot_survival` and `plot_hazard`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from formulasurv.arrays import Floats, Ints
from formulasurv.formula.predictor import predictor_columns
from formulasurv.posterior import Posterior
from formulasurv.predict.contrast import check_variable, contrast
from formulasurv.predict.intervals import interval
from formulasurv.predict.linear import Linear, check_groups, thin
from formulasurv.predict.prediction import distinct_rows, long_table
from formulasurv.predict.quantities import Quantity
from formulasurv.predict.typical import typical_row

_POINTS = 60
_DRAWS = 400
_MOST_ROWS = 500


def curve_table(
    posterior: Posterior, kind: str, records: Ints, groups: str | None, prob: float
) -> pd.DataFrame:
    """The curve of these records' rows taken together, as Kaplan-Meier takes them.

    Under delayed entry it is conditional on survival to the first entry, as Kaplan-Meier is.
    """
    check_groups(groups)
    description = posterior.description
    own = description.response.records[records]
    start, bounds = (
        max(0.0, own.window_lower[own.weight > 0].min()),
        np.append(own.lower, own.upper),
    )
    # Hazards change fastest early on, and may be infinite at the very start.
    shares = np.linspace(0, 1, _POINTS + 1)[kind == "hazard" :] ** 1.5
    times = start + shares * (bounds[np.isfinite(bounds)].max() - start)
    quantity = Quantity.of(description, kind, times, start or None)

    rng, rows = np.random.default_rng(0), description.response.rows[records]
    thinned = {
        name: values[thin(posterior.count, _DRAWS)] for name, values in posterior.draws.items()
    }
    linear = Linear.of(description, thinned, description.frame.iloc[rows], groups, rng)
    first, copies = distinct_rows(linear, [])
    weight: Floats = np.bincount(copies, own.weight)
    if len(first) > _MOST_ROWS:
        marks = (np.arange(_MOST_ROWS) + 0.5) / _MOST_ROWS * weight.sum()
        chosen, weight = np.unique(np.searchsorted(np.cumsum(weight), marks), return_counts=True)
        first = first[chosen]
    return long_table(
        pd.DataFrame(index=[0]), times, interval(quantity.draws(linear[first], rng, weight), prob)
    )


def hazard_ratio_tables(
    posterior: Posterior, variable: str | None, levels: Sequence[Any] | None, prob: float
) -> dict[object, pd.DataFrame]:
    """Each level against the first, for a typical row of a typical group."""
    description = posterior.description
    varying = [
        name
        for i, p in description.predictors.items()
        if i
        for name in predictor_columns(p.side, False)
    ]
    variable = variable or next(iter(varying + description.predictor_columns(factors=False)), "")
    check_variable(description, variable, "typical")
    if levels is None:
        column = description.frame[variable]
        is_few = column.dtype.kind == "O" or column.nunique() <= 4
        levels = (
            description.split(variable)[1] if is_few else column.quantile([0.25, 0.75]).tolist()
        )
    # Outside the bulk of the events the ratio is mostly prior, and would set the plot's scale.
    records = description.response.records
    seen = records.shown[np.isfinite(records.upper) & (records.weight > 0)]
    first, last = np.quantile(seen if len(seen) else records.shown, [0.02, 1])
    times = np.linspace(first, last, _POINTS)
    quantity = Quantity.of(description, "hazard", times)
    row = typical_row(description, np.ones(len(description.frame), dtype=bool), None, None)
    return {
        f"{variable} {level} against {levels[0]}": contrast(
            quantity,
            posterior.draws,
            variable,
            [levels[0], level],
            "ratio",
            row,
            "typical",
            prob,
            0,
        )
        for level in levels[1:]
    }
