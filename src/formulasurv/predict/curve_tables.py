"""The tables behind `plot_survival` and `plot_hazard`."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from formulasurv.helpers.arrays import Floats, Ints, thin
from formulasurv.inference import Posterior
from formulasurv.predict.intervals import interval
from formulasurv.predict.prediction import average_table, distinct_rows
from formulasurv.predict.quantities import Quantity
from formulasurv.predict.typical import named_factors
from formulasurv.spec import Linear, Specification
from formulasurv.spec.linear import check_groups

_POINTS = 60
_FEWEST_DRAWS, _MOST_DRAWS = 400, 4000
_MOST_AVERAGED_DRAWS = 1000
"""Fewer where groups are averaged, since each draw then takes an integral."""
_MOST_ROWS = 500


def group_modes(spec: Specification, by: Sequence[str], groups: str | None) -> dict[str, str]:
    """By default as in `predict`: fitted for a factor that `by` names, and otherwise averaged."""
    check_groups(groups)
    named = named_factors(spec, by)
    return {name: groups or ("fitted" if name in named else "average") for name in spec.factors}


def curve_table(
    posterior: Posterior, kind: str, records: Ints, modes: dict[str, str], prob: float
) -> pd.DataFrame:
    """The curve averaged over these records' rows, which is what Kaplan-Meier estimates.

    Under delayed entry it is conditional on survival to the first entry, as Kaplan-Meier is.
    """
    spec = posterior.spec
    chosen = spec.records[records]
    start = max(0.0, chosen.window_lower[chosen.weight > 0].min())
    bounds = np.append(chosen.lower, chosen.upper)
    shares = np.linspace(0, 1, _POINTS + 1) ** 1.5  # denser early on, where hazards change fastest
    if kind == "hazard":
        shares = shares[1:]  # it may be infinite at the very start
    times = start + shares * (bounds[np.isfinite(bounds)].max() - start)
    quantity = Quantity.of(spec, kind, times, start or None)

    rng = np.random.default_rng(0)
    frame = spec.frame.iloc[spec.outcome.rows[records]]
    linear = Linear.of(spec, posterior.draws, frame, modes, rng, one_new_level=True)
    first, copies = distinct_rows(linear, [])
    most = _MOST_AVERAGED_DRAWS if "average" in modes.values() else _MOST_DRAWS
    count = max(_FEWEST_DRAWS, most // len(first))
    linear, weight = _representatives(linear[first], np.bincount(copies, chosen.weight))
    draws = quantity.draws(linear.at_draws(thin(posterior.count, count)), rng, weight)
    return average_table(quantity, interval(draws, prob))


def _representatives(linear: Linear, weight: Floats) -> tuple[Linear, Floats]:
    """Of many rows, those at evenly spaced quantiles of the location, and their weights."""
    if len(linear) <= _MOST_ROWS:
        return linear, weight
    order = np.argsort(linear.at_draws(thin(linear.count, 10)).values()[0].mean(axis=0))
    marks = (np.arange(_MOST_ROWS) + 0.5) / _MOST_ROWS * weight.sum()
    chosen, counts = np.unique(np.searchsorted(np.cumsum(weight[order]), marks), return_counts=True)
    return linear[order[chosen]], counts
