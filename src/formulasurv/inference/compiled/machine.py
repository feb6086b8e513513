"""Runs a `Tape`: a table of array operations over one flat block of memory."""

import math
from typing import NamedTuple

import numpy as np

from formulasurv.native.elementary import log
from formulasurv.native.jit import helper
from formulasurv.native.memory import Indices, Stack, Table, Vector, view
from formulasurv.native.vectors import add_scaled, dot, total

PRODUCT, LISTED, INVERT_ROOT = range(3)
FIELDS = 21
"""An operation's kind, where its scale is, its four loops' lengths, and three operands.

Each operand is a start and four strides. A negative start, -1 - i, means constant i. A listed
product has no strides: in place of its first length is where its triples of positions are.
"""


class Program(NamedTuple):
    forward: Table
    backward: Table
    constants: Vector
    indices: Indices


@helper
def run(operations: Table, constants: Vector, indices: Indices, work: Vector) -> None:
    for position in range(len(operations)):
        op = operations[position]
        if op[0] == INVERT_ROOT:
            shape = (op[2], op[2], op[5])
            work[op[16]] += _invert_root(view(work, op[11], shape), view(work, op[6], shape))
            continue
        a, a_start = (work, op[11]) if op[11] >= 0 else (constants, -1 - op[11])
        b, b_start = (work, op[16]) if op[16] >= 0 else (constants, -1 - op[16])
        count, scale = op[5], constants[op[1]]
        if op[0] == LISTED:
            out, left, right = (
                view(work, op[6], (0,)),
                view(a, a_start, (0,)),
                view(b, b_start, (0,)),
            )
            listed = indices[op[2] :]
            for i in range(count):
                term = (
                    scale * left[np.uint64(listed[3 * i + 1])] * right[np.uint64(listed[3 * i + 2])]
                )
                out[np.uint64(listed[3 * i])] += term
            continue
        for i in range(op[2]):
            for j in range(op[3]):
                for k in range(op[4]):
                    out = view(work, op[6] + i * op[7] + j * op[8] + k * op[9], (count,))
                    left = view(a, a_start + i * op[12] + j * op[13] + k * op[14], (count,))
                    right = view(b, b_start + i * op[17] + j * op[18] + k * op[19], (count,))
                    if op[10] > 1 or op[15] > 1 or op[20] != 1:
                        for n in range(count):
                            out[np.uint64(n * op[10])] += (
                                scale * left[np.uint64(n * op[15])] * right[np.uint64(n * op[20])]
                            )
                    elif op[10] == 0:
                        out[0] += scale * (
                            dot(left, right, count) if op[15] else left[0] * total(right, count)
                        )
                    elif op[15] == 1:
                        for n in range(count):
                            out[n] += scale * left[n] * right[n]
                    elif left[0] != 0.0:
                        add_scaled(out, scale * left[0], right, count)


@helper
def _invert_root(matrix: Stack, inverse: Stack) -> float:
    """For each level, factor `matrix` as L L' in place and invert L. Returns the total log det."""
    size, _, levels = matrix.shape
    log_determinant = 0.0
    for row in range(size):
        for column in range(row + 1):
            if levels == 1:
                pair = view(matrix, row * size, (column,)), view(matrix, column * size, (column,))
                matrix[row, column, 0] -= dot(pair[0], pair[1], column)
            for k in range(column if levels > 1 else 0):
                for j in range(levels):
                    matrix[row, column, j] -= matrix[row, k, j] * matrix[column, k, j]
            for j in range(levels if column < row else 0):
                matrix[row, column, j] *= inverse[column, column, j]
        for j in range(levels):
            inverse[row, row, j] = 1.0 / math.sqrt(matrix[row, row, j])
        for j in range(levels):
            matrix[row, row, j] = log(inverse[row, row, j])
        log_determinant += total(matrix[row, row], levels)
        for k in range(row):
            if levels == 1:
                factor = -matrix[row, k, 0] * inverse[row, row, 0]
                add_scaled(
                    view(inverse, row * size, (size,)),
                    factor,
                    view(inverse, k * size, (size,)),
                    k + 1,
                )
            for column in range(k + 1 if levels > 1 else 0):
                for j in range(levels):
                    inverse[row, column, j] -= (
                        matrix[row, k, j] * inverse[k, column, j] * inverse[row, row, j]
                    )
    return log_determinant
