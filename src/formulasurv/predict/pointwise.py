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

    totals = []
    for part in spec.parts:
        counted = np.flatnonzero(part.records.weight > 0)
        totals += map_records(total, Linear.fitted(part, draws), counted)
    return np.sum(totals, axis=0)


def unit_log_likelihood(spec: Specification, draws: Draws) -> Floats:
    """(draws, rows or subjects), with weights and constants."""
    histories = spec.outcome.histories
    unit = histories.spells.subject if histories else spec.outcome.rows
    result = np.zeros((len(next(iter(draws.values()))), unit.max() + 1))

    def sums(records: Ints, likelihood: Likelihood, values: list[Floats]) -> tuple[Ints, Floats]:
        """Pieces may share their first unit with another, so that one is left for afterwards."""
        units, starts = np.unique(unit[records], return_index=True)
        own = likelihood.values(values) * likelihood.records.weight
        own = own if len(units) == len(records) else np.add.reduceat(own, starts, axis=1)
        result[:, units[1:]] += own[:, 1:]
        return units[0], own[:, 0].copy()

    order = np.argsort(unit, kind="stable")
    for part in spec.parts:
        records = order[part.records.weight[order] > 0]
        for first, values in map_records(sums, Linear.fitted(part, draws), records):
            result[:, first] += values
    return result
