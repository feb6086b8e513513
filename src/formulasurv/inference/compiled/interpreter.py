"""Runs the table of operations that a `Tape` records, over one flat block of memory.

Each row of the table is one operation, with an output C and two inputs A and B:

    PRODUCT            C += scale A B, in four nested loops, with each operand's strides
    INDEXED_PRODUCT    C[p] += scale A[q] B[r], for each triple (p, q, r) in a list
    INVERSE_CHOLESKY   C = chol(A)^-1 for each level, and B += log det C
"""

import math
from typing import NamedTuple

import numpy as np

from formulasurv.native.elementary import log
from formulasurv.native.jit import helper
from formulasurv.native.memory import Indices, Stack, Table, Vector, view
from formulasurv.native.vectors import add_scaled, dot, total

PRODUCT, INDEXED_PRODUCT, INVERSE_CHOLESKY = range(3)

KIND, SCALE, LENGTH_I, LENGTH_J, LENGTH_K, LENGTH_N = range(6)
"""A row begins with its kind, where its scale is among the constants, and its loops' lengths."""
C, C_I, C_J, C_K, C_N, A, A_I, A_J, A_K, A_N, B, B_I, B_J, B_K, B_N, FIELDS = range(6, 22)
"""Then come each operand's start and its stride in each loop. A start of -1 - i is constant i."""
FIRST_INDEX = ORDER = LENGTH_I
"""The other two kinds have one loop, over triples or levels, and use this field for where the
triples begin or for the order of the matrices."""


class Program(NamedTuple):
    forward: Table
    backward: Table
    """The adjoint operations, which take the gradient from the outputs back to the inputs."""
    constants: Vector
    indices: Indices


@helper
def run(operations: Table, constants: Vector, indices: Indices, work: Vector) -> None:
    for position in range(len(operations)):
        op = operations[position]
        if op[KIND] == INVERSE_CHOLESKY:
            shape = (op[ORDER], op[ORDER], op[LENGTH_N])
            work[op[B]] += _inverse_cholesky(view(work, op[A], shape), view(work, op[C], shape))
            continue
        in_a, a_start = (work, op[A]) if op[A] >= 0 else (constants, -1 - op[A])
        in_b, b_start = (work, op[B]) if op[B] >= 0 else (constants, -1 - op[B])
        count, scale = op[LENGTH_N], constants[op[SCALE]]
        size = (count,)
        if op[KIND] == INDEXED_PRODUCT:
            c, a, b = view(work, op[C], size), view(in_a, a_start, size), view(in_b, b_start, size)
            triples = indices[op[FIRST_INDEX] :]
            for i in range(count):
                term = scale * a[np.uint64(triples[3 * i + 1])] * b[np.uint64(triples[3 * i + 2])]
                c[np.uint64(triples[3 * i])] += term
            continue
        for i in range(op[LENGTH_I]):
            for j in range(op[LENGTH_J]):
                for k in range(op[LENGTH_K]):
                    c = view(work, op[C] + i * op[C_I] + j * op[C_J] + k * op[C_K], size)
                    a = view(in_a, a_start + i * op[A_I] + j * op[A_J] + k * op[A_K], size)
                    b = view(in_b, b_start + i * op[B_I] + j * op[B_J] + k * op[B_K], size)
                    # Strides of 0 and 1 have loops of their own, which vectorise.
                    if op[C_N] > 1 or op[A_N] > 1 or op[B_N] != 1:
                        for n in range(count):
                            term = scale * a[np.uint64(n * op[A_N])] * b[np.uint64(n * op[B_N])]
                            c[np.uint64(n * op[C_N])] += term
                    elif op[C_N] == 0:
                        c[0] += scale * (dot(a, b, count) if op[A_N] else a[0] * total(b, count))
                    elif op[A_N] == 1:
                        for n in range(count):
                            c[n] += scale * a[n] * b[n]
                    elif a[0] != 0.0:
                        add_scaled(c, scale * a[0], b, count)


@helper
def _inverse_cholesky(a: Stack, inverse: Stack) -> float:
    """Factor each level of `a` as L L', in place, and write L^-1. Returns the total log det L^-1.

    It works row by row (Cholesky-Banachiewicz). The innermost loop, which vectorises, is over the
    levels, or along the row if there is only one.
    """
    size, _, levels = a.shape
    log_determinant, length = 0.0, (size,)
    for row in range(size):
        for column in range(row + 1):
            if levels == 1:
                own, other = view(a, row * size, length), view(a, column * size, length)
                a[row, column, 0] -= dot(own, other, column)
            else:
                for k in range(column):
                    for j in range(levels):
                        a[row, column, j] -= a[row, k, j] * a[column, k, j]
            if column < row:
                for j in range(levels):
                    a[row, column, j] *= inverse[column, column, j]
        for j in range(levels):
            inverse[row, row, j] = 1.0 / math.sqrt(a[row, row, j])
        for j in range(levels):
            a[row, row, j] = log(inverse[row, row, j])
        log_determinant += total(a[row, row], levels)
        for k in range(row):
            if levels == 1:
                own, other = view(inverse, row * size, length), view(inverse, k * size, length)
                add_scaled(own, -a[row, k, 0] * inverse[row, row, 0], other, k + 1)
            else:
                for column in range(k + 1):
                    for j in range(levels):
                        term = a[row, k, j] * inverse[k, column, j] * inverse[row, row, j]
                        inverse[row, column, j] -= term
    return log_determinant
