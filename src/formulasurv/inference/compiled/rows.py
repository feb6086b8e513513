"""The total log-likelihood and its gradient, one cache-sized block of rows at a time."""

from typing import NamedTuple

import numpy as np

from formulasurv.likelihood.blocks import BLOCK, SPARE_BLOCKS, Rows
from formulasurv.native.jit import call, helper
from formulasurv.native.memory import Indices, Matrix, Table, Vector, view
from formulasurv.native.vectors import add_scaled, dot, fill, total

ABSENT = -1
_ALIGNMENT = 4
"""Vectors that start at a multiple of this never straddle two cache lines."""


class Data(NamedTuple):
    """Everything here is in the order of `rows`."""

    rows: Rows
    weight: Vector
    """Empty if all weights are 1."""
    terms: Table
    """Each term's predictor, its column (or ones), its codes (or none), and its place in u.

    They are in order of predictor, and only a predictor's first term may be a plain intercept.
    """
    columns: Matrix
    codes: Table


def workspace_size(predictors: int) -> int:
    return (2 + SPARE_BLOCKS) * (predictors + 1) * BLOCK + _ALIGNMENT


@helper
def log_likelihood(data: Data, u: Vector, u_bar: Vector, work: Vector, scratch: int) -> float:
    """The weighted sum over rows. Its gradient is added to `u_bar`."""
    rows, terms, columns = data.rows, data.terms, data.columns
    predictors = rows.width + len(rows.modifiers)
    scratch += -scratch % _ALIGNMENT
    linear = view(work, scratch, (predictors + 1, BLOCK))
    scores = view(work, scratch + linear.size, linear.shape)
    spare = view(work, scratch + 2 * linear.size, (SPARE_BLOCKS, predictors + 1, BLOCK))
    result = 0.0
    for block in range(len(rows.blocks)):
        start, count = rows.blocks[block, 0], rows.blocks[block, 1]
        for t in range(len(terms)):
            p, column, factor, place = terms[t, 0], terms[t, 1], terms[t, 2], terms[t, 3]
            x, own = view(columns, column * columns.shape[1] + start, (count,)), linear[p]
            is_first, is_intercept = t == 0 or terms[t - 1, 0] != p, column == factor == ABSENT
            if is_first:
                # The kernel reads a parameter that does not vary from the first row alone.
                is_shared = 0 < p < rows.width and not rows.varying
                fill(own, u[place] if is_intercept else 0.0, 1 if is_shared else count)
            if factor != ABSENT:
                _gather(
                    own,
                    view(u, place, u.shape),
                    data.codes[factor, start:],
                    x,
                    column != ABSENT,
                    count,
                )
            elif not is_intercept:
                add_scaled(own, u[place], x, count)
        call(rows.evaluate_block, (rows, block, linear, scores, spare))
        if len(data.weight):
            weight = view(data.weight, start, (count,))
            for layer in range(predictors + 1):
                for i in range(count):
                    scores[layer, i] *= weight[i]
        result += total(scores[0], count)
        for t in range(len(terms)):
            p, column, factor, place = terms[t, 0], terms[t, 1], terms[t, 2], terms[t, 3]
            x, own = view(columns, column * columns.shape[1] + start, (count,)), scores[1 + p]
            if factor != ABSENT:
                _scatter(
                    view(u_bar, place, u.shape),
                    own,
                    data.codes[factor, start:],
                    x,
                    column != ABSENT,
                    count,
                )
            else:
                u_bar[place] += total(own, count) if column == ABSENT else dot(own, x, count)
    return result


@helper
def _gather(
    linear: Vector, effects: Vector, codes: Indices, x: Vector, is_slope: bool, count: int
) -> None:
    if is_slope:
        for i in range(count):
            linear[i] += effects[np.uint64(codes[i])] * x[i]
    else:
        for i in range(count):
            linear[i] += effects[np.uint64(codes[i])]


@helper
def _scatter(
    effects_bar: Vector, linear_bar: Vector, codes: Indices, x: Vector, is_slope: bool, count: int
) -> None:
    # Neighbouring rows often share a level, and one by one their sums would wait on each other.
    whole, level, pending = count - count % 4, codes[0], 0.0
    for first in range(0, whole, 4):
        i = np.uint64(first)
        j, k, m = i + np.uint64(1), i + np.uint64(2), i + np.uint64(3)
        a, b, c, d = linear_bar[i], linear_bar[j], linear_bar[k], linear_bar[m]
        if is_slope:
            a, b, c, d = a * x[i], b * x[j], c * x[k], d * x[m]
        if (codes[i] ^ level) | (codes[j] ^ level) | (codes[k] ^ level) | (codes[m] ^ level) == 0:
            pending += (a + b) + (c + d)
        else:
            effects_bar[np.uint64(level)] += pending
            effects_bar[np.uint64(codes[i])] += a
            effects_bar[np.uint64(codes[j])] += b
            effects_bar[np.uint64(codes[k])] += c
            level, pending = codes[m], d
    effects_bar[level] += pending
    for last in range(whole, count):
        effects_bar[codes[last]] += linear_bar[last] * (x[last] if is_slope else 1.0)
