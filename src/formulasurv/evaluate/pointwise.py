"""The log-likelihood of each record and each row, a piece at a time."""

from collections.abc import Iterator

import numpy as np

from formulasurv.arrays import Floats, Ints, chunks
from formulasurv.description import Description, Draws
from formulasurv.predict.linear import Linear


def record_scores(
    description: Description, draws: Draws, records: Ints
) -> Iterator[tuple[Ints, Floats]]:
    """Some of the records, and their unweighted scores as (draws, records)."""
    linear = Linear.fitted(description, draws)
    for part in chunks(len(records), linear.count):
        own = records[part]
        yield (
            own,
            description.likelihood(own).score(linear[description.response.rows[own]].values()),
        )


def total_log_likelihood(description: Description, draws: Draws) -> Floats:
    weight = description.response.records.weight
    parts = record_scores(description, draws, np.flatnonzero(weight > 0))
    return np.sum([scores @ weight[own] for own, scores in parts], axis=0)


def row_log_likelihood(description: Description, draws: Draws) -> Floats:
    """(draws, rows), with weights and constants."""
    rows, weight = description.response.rows, description.response.records.weight
    result = np.zeros((len(next(iter(draws.values()))), len(description.frame)))
    counted = np.flatnonzero(weight > 0)
    # The first records are the rows' own; any that follow are a second record for a row.
    for records in np.split(counted, [np.searchsorted(counted, len(description.frame))]):
        for own, scores in record_scores(description, draws, records):
            result[:, rows[own]] += scores * weight[own]
    return result
