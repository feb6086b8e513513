"""The log-likelihood of each record and each row, a piece at a time."""

from collections.abc import Callable

import numpy as np

from formulasurv.helpers.arrays import Floats, Ints, chunks
from formulasurv.helpers.threads import map_pieces
from formulasurv.spec import Draws, Linear, Specification


def map_records[T](
    function: Callable[[Ints, list[Floats], Floats], T],
    spec: Specification,
    draws: Draws,
    records: Ints,
) -> list[T]:
    """Apply to some records at a time, with their linear predictors and their unweighted scores.

    Both are (draws, records).
    """
    linear = Linear.fitted(spec, draws)

    def apply(part: slice) -> T:
        own = records[part]
        values = linear[spec.outcome.rows[own]].values()
        return function(own, values, spec.outcome.likelihood(own).values(values))

    return map_pieces(apply, chunks(len(records), linear.count))


def total_log_likelihood(spec: Specification, draws: Draws) -> Floats:
    weight = spec.records.weight
    counted = np.flatnonzero(weight > 0)
    return np.sum(
        map_records(lambda own, _, scores: scores @ weight[own], spec, draws, counted),
        axis=0,
    )


def row_log_likelihood(spec: Specification, draws: Draws) -> Floats:
    """(draws, rows), with weights and constants."""
    rows, weight = spec.outcome.rows, spec.records.weight
    result = np.zeros((len(next(iter(draws.values()))), len(spec.frame)))

    def add(own: Ints, values: list[Floats], scores: Floats) -> None:
        result[:, rows[own]] += scores * weight[own]

    counted = np.flatnonzero(weight > 0)
    # The first records are the rows' own; any that follow are a second record for a row.
    for records in np.split(counted, [np.searchsorted(counted, len(spec.frame))]):
        map_records(add, spec, draws, records)
    return result
