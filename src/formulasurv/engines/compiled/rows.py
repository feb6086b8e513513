"""The total log-likelihood and its gradient, one cache-sized block of rows at a time."""

from typing import NamedTuple

import numpy as np

from formulasurv.engines.compiled.blocks import add_scaled, dot, fill, total
from formulasurv.families.scoring import BLOCK, SPARE_BLOCKS, Rows
from formulasurv.native.jit import call, helper
from formulasurv.native.memory import Matrix, Table, Vector, view

ABSENT = -1


class Data(NamedTuple):
    """Everything here is in the order of `rows`."""

    rows: Rows
    weight: Vector
    """Empty if all weights are 1."""
    terms: Table
    """Each term's predictor, its column (or ones), its codes (or none), and its place in u."""
    columns: Matrix
    codes: Table


def workspace_size(predictors: int) -> int:
    return (2 + SPARE_BLOCKS) * (predictors + 1) * BLOCK


@helper
def log_likelihood(data: Data, u: Vector, u_bar: Vector, work: Vector, scratch: int) -> float:
    """The weighted sum over rows. Its gradient is added to `u_bar`."""
    rows, terms = data.rows, data.terms
    predictors = rows.width + rows.cure
    linear = view(work, scratch, (predictors + 1, BLOCK))
    scores = view(work, scratch + linear.size, linear.shape)
    spare = view(work, scratch + 2 * linear.size, (SPARE_BLOCKS, predictors + 1, BLOCK))
    result = 0.0
    for block in range(len(rows.blocks)):
        start, count = rows.blocks[block, 0], rows.blocks[block, 1]
        for p in range(predictors):
            fill(linear[p], 0.0, count)
        for t in range(len(terms)):
            _add_term(data, t, start, count, u, linear[terms[t, 0]])
        call(rows.score_block, (rows, block, linear, scores, spare))
        if len(data.weight):
            weight = view(data.weight, start, (count,))
            for layer in range(predictors + 1):
                for i in range(count):
                    scores[layer, i] *= weight[i]
        result += total(scores[0], count)
        for t in range(len(terms)):
            _add_term_back(data, t, start, count, scores[1 + terms[t, 0]], u_bar)
    return result


@helper
def _add_term(data: Data, t: int, start: int, count: int, u: Vector, linear: Vector) -> None:
    column, factor, place = data.terms[t, 1], data.terms[t, 2], data.terms[t, 3]
    x = view(data.columns, column * data.columns.shape[1] + start, (count,))
    first, row = np.uint64(place), np.uint64(start)
    if factor == ABSENT and column == ABSENT:
        value = u[place]
        for i in range(count):
            linear[i] += value
    elif factor == ABSENT:
        add_scaled(linear, u[place], x, count)
    else:
        codes = data.codes[factor]
        for i in range(count):
            effect = u[first + np.uint64(codes[row + np.uint64(i)])]
            linear[i] += effect if column == ABSENT else effect * x[i]


@helper
def _add_term_back(
    data: Data, t: int, start: int, count: int, linear_bar: Vector, u_bar: Vector
) -> None:
    column, factor, place = data.terms[t, 1], data.terms[t, 2], data.terms[t, 3]
    x = view(data.columns, column * data.columns.shape[1] + start, (count,))
    first, row = np.uint64(place), np.uint64(start)
    if factor == ABSENT:
        u_bar[place] += total(linear_bar, count) if column == ABSENT else dot(linear_bar, x, count)
    else:
        codes = data.codes[factor]
        for i in range(count):
            slope = linear_bar[i] if column == ABSENT else linear_bar[i] * x[i]
            u_bar[first + np.uint64(codes[row + np.uint64(i)])] += slope
