"""Linear algebra on many small matrices at once, shaped (rows, columns, levels).

The levels run along the last axis, so the innermost loops vectorise.
"""

import math

from formulasurv.native.elementary import log
from formulasurv.native.jit import helper, reduction
from formulasurv.native.memory import Stack, Vector

AB, AT_B, A_BT = range(3)


@helper
def add_product(out: Stack, a: Stack, b: Stack, form: int, scale: float) -> None:
    """out += scale * a b, with `a` or `b` transposed as `form` says."""
    inner = a.shape[0] if form == AT_B else a.shape[1]
    levels = out.shape[2]
    for row in range(out.shape[0]):
        for column in range(out.shape[1]):
            total = 0.0
            for k in range(inner):
                a0, a1 = (k, row) if form == AT_B else (row, k)
                b0, b1 = (column, k) if form == A_BT else (k, column)
                if levels == 1:
                    total += a[a0, a1, 0] * b[b0, b1, 0]
                else:
                    for j in range(levels):
                        out[row, column, j] += scale * a[a0, a1, j] * b[b0, b1, j]
            out[row, column, 0] += scale * total


@helper
def invert_root(matrix: Stack, inverse: Stack) -> float:
    """Factor `matrix` as L L' in place, fill `inverse` with that of L, and return its log det."""
    size, _, levels = matrix.shape
    log_determinant = 0.0
    for row in range(size):
        for column in range(row + 1):
            for k in range(column):
                for j in range(levels):
                    matrix[row, column, j] -= matrix[row, k, j] * matrix[column, k, j]
            if column < row:
                for j in range(levels):
                    matrix[row, column, j] *= inverse[column, column, j]
        for j in range(levels):
            inverse[row, row, j] = 1.0 / math.sqrt(matrix[row, row, j])
        for j in range(levels):
            matrix[row, row, j] = log(inverse[row, row, j])
        log_determinant += total(matrix[row, row], levels)
        for column in range(row):
            for k in range(column, row):
                for j in range(levels):
                    inverse[row, column, j] -= (
                        matrix[row, k, j] * inverse[k, column, j] * inverse[row, row, j]
                    )
    return log_determinant


@reduction
def total(values: Vector, count: int) -> float:
    result = 0.0
    for i in range(count):
        result += values[i]
    return result


@reduction
def dot(left: Vector, right: Vector, count: int) -> float:
    result = 0.0
    for i in range(count):
        result += left[i] * right[i]
    return result


@helper
def add_scaled(out: Vector, scale: float, values: Vector, count: int) -> None:
    for i in range(count):
        out[i] += scale * values[i]


@helper
def fill(out: Vector, value: float, count: int) -> None:
    for i in range(count):
        out[i] = value
