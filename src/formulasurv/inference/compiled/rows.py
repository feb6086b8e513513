"""The total log-likelihood and its gradient, one cache-sized block of rows at a time."""

from typing import NamedTuple

import numpy as np

from formulasurv.helpers.arrays import Floats, Ints
from formulasurv.likelihood.blocks import BLOCK, SPARE_BLOCKS, Rows
from formulasurv.native.jit import call, helper
from formulasurv.native.memory import Indices, Matrix, Table, Vector, view
from formulasurv.native.vectors import add_scaled, dot, fill, total

ABSENT = -1
PREDICTOR, COLUMN, FACTOR, PLACE = range(4)
"""A summand adds columns[COLUMN] * u[PLACE + codes[FACTOR]] to a linear predictor. An ABSENT column
is all ones, and an ABSENT factor's codes are all zeros."""
_ALIGNMENT = 4
"""Vectors that start at a multiple of this never straddle two cache lines."""


class Data(NamedTuple):
    """Everything here is in the order of `rows`."""

    rows: Rows
    weight: Vector
    """Empty if all weights are 1."""
    summands: Table
    """In order of predictor. Only a predictor's first may have neither a column nor a factor."""
    columns: Matrix
    codes: Table

    def entries(self, summands: Ints) -> tuple[Ints, Floats]:
        """Each summand's place in u and its multiplier, as (summands, rows)."""
        count = self.columns.shape[1]
        codes = [
            np.zeros(count, int) if f == ABSENT else self.codes[f] for f in summands[:, FACTOR]
        ]
        values = [np.ones(count) if c == ABSENT else self.columns[c] for c in summands[:, COLUMN]]
        return summands[:, [PLACE]] + codes, np.array(values)


def workspace_size(predictors: int) -> int:
    return (2 + SPARE_BLOCKS) * (predictors + 1) * BLOCK + _ALIGNMENT


@helper
def log_likelihood(data: Data, u: Vector, u_grad: Vector, work: Vector, scratch: int) -> float:
    """The weighted sum over rows. Its gradient is added to `u_grad`."""
    rows, summands, columns = data.rows, data.summands, data.columns
    predictors = rows.width + len(rows.modifiers)
    scratch += -scratch % _ALIGNMENT
    linear = view(work, scratch, (predictors + 1, BLOCK))
    out = view(work, scratch + linear.size, linear.shape)  # log-likelihoods, then their gradients
    spare = view(work, scratch + 2 * linear.size, (SPARE_BLOCKS, predictors + 1, BLOCK))
    result = 0.0
    for block in range(len(rows.blocks)):
        start, count = rows.blocks[block, 0], rows.blocks[block, 1]
        for s in range(len(summands)):
            p, column = summands[s, PREDICTOR], summands[s, COLUMN]
            factor, place = summands[s, FACTOR], summands[s, PLACE]
            x, own = view(columns, column * columns.shape[1] + start, (count,)), linear[p]
            is_intercept = column == factor == ABSENT
            if s == 0 or summands[s - 1, PREDICTOR] != p:
                # The kernel reads a parameter that does not vary from the first row alone.
                is_shared = 0 < p < rows.width and not rows.varying
                fill(own, u[place] if is_intercept else 0.0, 1 if is_shared else count)
            if factor != ABSENT:
                codes = data.codes[factor, start:]
                _gather(own, view(u, place, u.shape), codes, x, column != ABSENT, count)
            elif not is_intercept:
                add_scaled(own, u[place], x, count)
        call(rows.evaluate_block, (rows, block, linear, out, spare))
        if len(data.weight):
            weight = view(data.weight, start, (count,))
            for layer in range(predictors + 1):
                for i in range(count):
                    out[layer, i] *= weight[i]
        result += total(out[0], count)
        for s in range(len(summands)):
            p, column = summands[s, PREDICTOR], summands[s, COLUMN]
            factor, place = summands[s, FACTOR], summands[s, PLACE]
            x, own = view(columns, column * columns.shape[1] + start, (count,)), out[1 + p]
            if factor != ABSENT:
                codes = data.codes[factor, start:]
                _scatter(view(u_grad, place, u.shape), own, codes, x, column != ABSENT, count)
            else:
                u_grad[place] += total(own, count) if column == ABSENT else dot(own, x, count)
    return result


@helper
def _gather(
    linear: Vector, effects: Vector, codes: Indices, x: Vector, is_slope: bool, count: int
) -> None:
    """linear += effects[codes], times x for a slope."""
    if is_slope:
        for i in range(count):
            linear[i] += effects[np.uint64(codes[i])] * x[i]
    else:
        for i in range(count):
            linear[i] += effects[np.uint64(codes[i])]


@helper
def _scatter(
    effects_grad: Vector, linear_grad: Vector, codes: Indices, x: Vector, is_slope: bool, count: int
) -> None:
    """The adjoint of `_gather`: effects_grad[codes] += linear_grad, times x for a slope.

    Neighbouring rows often share a level, and one by one their sums would wait on each other. So
    rows are taken four at a time, and held in `pending` while the level stays the same.
    """
    whole, level, pending = count - count % 4, codes[0], 0.0
    for first in range(0, whole, 4):
        i = np.uint64(first)
        j, k, m = i + np.uint64(1), i + np.uint64(2), i + np.uint64(3)
        a, b, c, d = linear_grad[i], linear_grad[j], linear_grad[k], linear_grad[m]
        if is_slope:
            a, b, c, d = a * x[i], b * x[j], c * x[k], d * x[m]
        if (codes[i] ^ level) | (codes[j] ^ level) | (codes[k] ^ level) | (codes[m] ^ level) == 0:
            pending += (a + b) + (c + d)
        else:
            effects_grad[np.uint64(level)] += pending
            effects_grad[np.uint64(codes[i])] += a
            effects_grad[np.uint64(codes[j])] += b
            effects_grad[np.uint64(codes[k])] += c
            level, pending = codes[m], d
    effects_grad[level] += pending
    for last in range(whole, count):
        effects_grad[codes[last]] += linear_grad[last] * (x[last] if is_slope else 1.0)
