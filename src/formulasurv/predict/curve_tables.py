"""The tables behind `plot_survival` and `plot_hazard`."""

import numpy as np
import pandas as pd

from formulasurv.arrays import Floats, Ints
from formulasurv.description import Description
from formulasurv.posterior import Posterior
from formulasurv.predict.intervals import interval
from formulasurv.predict.linear import Linear, check_groups, thin
from formulasurv.predict.prediction import long_table
from formulasurv.predict.quantities import Quantity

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
    start = max(0.0, own.window_lower[own.weight > 0].min())
    bounds = np.append(own.lower, own.upper)
    # Hazards change fastest early on, and may be infinite at the very start.
    shares = np.linspace(0, 1, _POINTS + 1)[kind == "hazard" :] ** 1.5
    times = start + shares * (bounds[np.isfinite(bounds)].max() - start)
    quantity = Quantity.of(description, kind, times, start or None)

    weight = np.bincount(description.response.rows[records], own.weight, len(description.frame))
    rows, weight = _distinct_rows(description, weight, groups)
    rng = np.random.default_rng(0)
    thinned = (
        Linear.fitted(description, posterior.draws).at_draws(thin(posterior.count, _DRAWS)).draws
    )
    linear = Linear.of(description, thinned, description.frame.iloc[rows], groups, rng)
    bounds = interval(quantity.draws(linear, rng, weight), prob)
    return long_table(pd.DataFrame(index=[0]), times, bounds)


def _distinct_rows(
    description: Description, weight: Floats, groups: str | None
) -> tuple[Ints, Floats]:
    """One row for each distinct set of predictors, or an even sample of them if there are many."""
    rows = np.flatnonzero(weight > 0)
    columns = description.predictor_columns(factors=groups in (None, "fitted", "new"))
    if not columns:
        return rows[:1], np.ones(1)
    codes = description.frame.iloc[rows].groupby(columns, observed=True).ngroup().to_numpy()
    first, totals = np.unique(codes, return_index=True)[1], np.bincount(codes, weight[rows])
    if len(first) <= _MOST_ROWS:
        return rows[first], totals
    marks = (np.arange(_MOST_ROWS) + 0.5) / (_MOST_ROWS) * totals.sum()
    chosen, repeats = np.unique(np.searchsorted(np.cumsum(totals), marks), return_counts=True)
    return rows[first[chosen]], repeats.astype(float)
