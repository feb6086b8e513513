"""The log-likelihood of each record and each row, a piece at a time."""

from collections.abc import Callable

import numpy as np

from formulasurv.arrays import Floats, Ints, chunks
from formulasurv.description import Description, Draws
from formulasurv.predict.linear import Linear
from formulasurv.threads import map_pieces


def map_records[T](
    function: Callable[[Ints, list[Floats], Floats], T],
    description: Description,
    draws: Draws,
    records: Ints,
) -> list[T]:
    """Apply to some records at a time, with their linear predictors and their unweighted scores.

    Both are (draws, records).
    """
    linear = Linear.fitted(description, draws)

    def apply(part: slice) -> T:
        own = records[part]
        values = linear[description.response.rows[own]].values()
        return function(own, values, description.likelihood(own).score(values))

    return map_pieces(apply, chunks(len(records), linear.count))


def total_log_likelihood(description: Description, draws: Draws) -> Floats:
    weight = description.response.records.weight
    counted = np.flatnonzero(weight > 0)
    return np.sum(
        map_records(lambda own, _, scores: scores @ weight[own], description, draws, counted),
        axis=0,
    )


def row_log_likelihood(description: Description, draws: Draws) -> Floats:
    """(draws, rows), with weights and constants."""
    rows, weight = description.response.rows, description.response.records.weight
    result = np.zeros((len(next(iter(draws.values()))), len(description.frame)))

    def add(own: Ints, values: list[Floats], scores: Floats) -> None:
        result[:, rows[own]] += scores * weight[own]

    counted = np.flatnonzero(weight > 0)
    # The first records are the rows' own; any that follow are a second record for a row.
    for records in np.split(counted, [np.searchsorted(counted, len(description.frame))]):
        map_records(add, description, draws, records)
    return result
