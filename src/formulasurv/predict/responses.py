"""New responses, in the form that Bambi and ArviZ expect."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from formulasurv.helpers.arrays import Floats
from formulasurv.predict.quantities import Quantity
from formulasurv.predict.simulate import simulate
from formulasurv.spec import Specification

_LARGEST_COUNT = 2.0**62
"""A wide prior can give a count that no integer holds."""


def draw_responses(
    spec: Specification,
    linear: Sequence[Floats],
    read_columns: Callable[[list[str]], pd.DataFrame],
    rng: np.random.Generator,
) -> Floats:
    """As `predict` draws them. `read_columns` gives the columns that hold trials and truncation."""
    quantity = replace(Quantity.of(spec, "response"), of_series=False)  # Bambi's rows are records
    rows = quantity.records(read_columns(quantity.columns))
    values = simulate(spec.distribution, linear, rows, rng)
    return as_integers(values) if quantity.is_count else values


def as_integers(values: Floats) -> Floats:
    """ArviZ tells counts by their type. A mean below zero gives NaN, which only floats can hold."""
    if np.isnan(values).any():
        return values
    counts = np.empty(values.shape, dtype=np.int64)
    return np.minimum(values, _LARGEST_COUNT, out=counts, casting="unsafe")
