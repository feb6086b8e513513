"""New responses, in the form that Bambi and ArviZ expect."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from formulasurv.arrays import Floats
from formulasurv.description import Description
from formulasurv.predict.quantities import Quantity
from formulasurv.predict.simulate import simulate

_LARGEST_COUNT = 2.0**62
"""A wide prior can give a count that no integer holds."""


def draw_responses(
    description: Description,
    linear: Sequence[Floats],
    read_columns: Callable[[list[str]], pd.DataFrame],
    rng: np.random.Generator,
) -> Floats:
    """As `predict` draws them. `read_columns` gives the columns that hold trials and truncation."""
    quantity = Quantity.of(description, "response")
    rows = quantity.records(read_columns(quantity.columns))
    return counts_as_integers(description, simulate(description.distribution, linear, rows, rng))


def counts_as_integers(description: Description, values: Floats) -> Floats:
    """ArviZ tells counts by their type. A mean below zero gives NaN, which only floats can hold."""
    are_counts = description.distribution.family.support.discrete or description.response.totals
    if not are_counts or np.isnan(values).any():
        return values
    counts = np.empty(values.shape, dtype=np.int64)
    return np.minimum(values, _LARGEST_COUNT, out=counts, casting="unsafe")
