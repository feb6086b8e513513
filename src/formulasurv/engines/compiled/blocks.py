"""Linear algebra on many small matrices at once, shaped (rows, columns, levels).

The levels run along the last axis, so the innermost loops vectorise.
"""

import math

from formulasurv.native.elementary import log
from formulasurv.native.jit import helper, reduction
from formulasurv.native.memory import Stack, Vector, flat, view

AB, AT_B, A_BT = range(3)


@helper
def add_product(out: Stack, a: Stack, b: Stack, form: int, scale: float) -> None:
    """out += scale * a b, with `a` or `b` transposed as `form` says."""
    rows, columns, levels = out.shape
    inner = a.shape[0] if form == AT_B else a.shape[1]
    if levels == 1:
        _add_one_product(flat(out), flat(a), flat(b), rows, columns, inner, form, scale)
        return
    for row in range(rows):
        for column in range(columns):
            for k in range(inner):
                a0, a1 = (k, row) if form == AT_B else (row, k)
                b0, b1 = (column, k) if form == A_BT else (k, column)
                for j in range(levels):
                    out[row, column, j] += scale * a[a0, a1, j] * b[b0, b1, j]


@helper
def _add_one_product(
    out: Vector, a: Vector, b: Vector, rows: int, columns: int, inner: int, form: int, scale: float
) -> None:
    """With one level, the loops run along the matrices' rows instead, and skip their zeros."""
    if columns == 1 and form == AT_B:
        for k in range(inner):
            add_scaled(out, scale * b[k], view(a, k * rows, (rows,)), rows)
    elif columns == 1 or (form == A_BT and inner > 1):
        for row in range(rows):
            for column in range(columns):
                pair = view(a, row * inner, (inner,)), view(b, column * inner, (inner,))
                out[row * columns + column] += scale * dot(pair[0], pair[1], inner)
    else:
        for row in range(rows):
            for k in range(inner):
                factor = a[k * rows + row if form == AT_B else row * inner + k]
                if factor != 0.0:
                    own = view(out, row * columns, (columns,))
                    add_scaled(own, scale * factor, view(b, k * columns, (columns,)), columns)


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
