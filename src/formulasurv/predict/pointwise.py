"""The log-likelihood of each record and each row, a piece at a time."""

from collections.abc import Callable

import numpy as np

from formulasurv.helpers.arrays import Floats, Ints, chunks, thin
from formulasurv.helpers.threads import map_pieces
from formulasurv.likelihood import Likelihood
from formulasurv.spec import Draws, Linear, Specification

type OfRecords[T] = Callable[[Ints, Likelihood, list[Floats]], T]
"""Takes some records' numbers, their likelihood, and their linear predictors: (draws, records)."""


def thin_draws(draws: Draws, most: int) -> Draws:
    return {name: values[thin(len(values), most)] for name, values in draws.items()}


def map_records[T](
    function: OfRecords[T], linear: Linear, records: Ints, threaded: bool = True
) -> list[T]:
    """Apply to some records at a time. A function that adds to one total cannot be `threaded`."""
    outcome = linear.spec.outcome

    def apply(piece: Ints) -> T:
        return function(piece, outcome.likelihood(piece), linear[outcome.rows[piece]].values())

    pieces = [records[part] for part in chunks(len(records), linear.count)]
    return map_pieces(apply, pieces) if threaded else list(map(apply, pieces))


def total_log_likelihood(spec: Specification, draws: Draws) -> Floats:
    def total(_: Ints, likelihood: Likelihood, values: list[Floats]) -> Floats:
        return likelihood.values(values) @ likelihood.records.weight

    counted = np.flatnonzero(spec.records.weight > 0)
    return np.sum(map_records(total, Linear.fitted(spec, draws), counted), axis=0)


def row_log_likelihood(spec: Specification, draws: Draws) -> Floats:
    """(draws, rows), with weights and constants."""
    linear, rows = Linear.fitted(spec, draws), spec.outcome.rows
    result = np.zeros((linear.count, len(linear)))

    def add(records: Ints, likelihood: Likelihood, values: list[Floats]) -> None:
        result[:, rows[records]] += likelihood.values(values) * likelihood.records.weight

    counted = np.flatnonzero(spec.records.weight > 0)
    # Records past the number of rows are a row's second. Two passes keep threads off the same row.
    for records in np.split(counted, [np.searchsorted(counted, len(linear))]):
        map_records(add, linear, records)
    return result
