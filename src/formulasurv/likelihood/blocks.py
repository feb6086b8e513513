"""The row likelihood, compiled: censoring and truncation, written once over any family's kernel.

Records are sorted into blocks whose bounds are of one kind, so that no loop over rows branches.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from numba import types

from formulasurv.likelihood.kernel import DENSITY, LOWER_TAIL, UPPER_TAIL
from formulasurv.native import memory
from formulasurv.native.elementary import log1mexp_and_slope
from formulasurv.native.jit import call, entry_point, helper
from formulasurv.native.memory import Indices, Matrix, Stack, Table, native_type, view

BLOCK = 480
SPARE_BLOCKS = 3

# What a pair of bounds says.
ANYWHERE, ABOVE, BELOW, BETWEEN, EXACT = range(5)

_LABEL = "the row likelihood"


class Rows(NamedTuple):
    """Records, sorted into blocks that share their kind of bounds and their kind of window."""

    evaluate_block: int
    kernel: int
    conversion: int
    modifiers: Indices
    """The addresses of `_evaluate_block`, the family, the link's conversion, and the modifier that
    each further parameter belongs to."""
    width: int
    """The number of the family's parameters. Each modifier's follows them."""
    varying: int
    """Whether any of them but the location differs between rows."""
    blocks: Table
    """Start, count, kind, and kind of window."""
    lower: Matrix
    upper: Matrix
    window_lower: Matrix
    window_upper: Matrix
    """The kernel's points at each bound: a column for each record, with the bound in row 0."""
    zero: Matrix
    """Its points at a count of zero, if a modifier needs them."""


class Bounds(NamedTuple):
    """The bounds, or the windows, of the `size` records from column `start`."""

    kind: int
    start: int
    size: int
    lower: Matrix
    upper: Matrix


class Request(NamedTuple):
    """Draws to evaluate. `out` has a layer for the values and, if wanted, each derivative."""

    rows: Rows
    order: Indices
    location: Matrix
    others: Stack
    """(parameters, draws, records), or with 1 in place of records if none of them varies."""
    out: Stack


def _evaluate_block(rows: Rows, block: int, parameters: Matrix, out: Matrix, spare: Stack) -> None:
    """Write each row's log-likelihood to `out[0]`, and its derivatives to the rows after that."""
    start, count, depth = rows.blocks[block, 0], rows.blocks[block, 1], len(rows.modifiers)
    observed = Bounds(rows.blocks[block, 2], start, count, rows.lower, rows.upper)
    window = Bounds(rows.blocks[block, 3], start, count, rows.window_lower, rows.window_upper)
    slopes = spare[2, 0]
    if rows.conversion:
        call(rows.conversion, (parameters[0], slopes, count))
    log_probability(rows, depth, observed, parameters, out, spare[1])
    if window.kind != ANYWHERE:
        log_probability(rows, depth, window, parameters, spare[0], spare[1])
        for layer in range(len(out)):
            for i in range(count):
                out[layer, i] -= spare[0, layer, i]
    if rows.conversion:
        for i in range(count):
            out[1, i] *= slopes[i]


@helper
def log_probability(
    rows: Rows, depth: int, bounds: Bounds, parameters: Matrix, out: Matrix, spare: Matrix
) -> None:
    """Of the bounds, with `depth` of the modifiers' parameters. For equal bounds it is a density.

    Each matrix has a column for each record. `parameters` has a row for each linear predictor, and
    `out` has the log probability and then its derivative by each. `spare` is for working in.
    """
    kind, start, count, lower, upper = bounds
    if kind == ANYWHERE:
        for layer in range(len(out)):
            for i in range(count):
                out[layer, i] = 0.0
        return
    if depth:
        call(rows.modifiers[depth - 1], (rows, depth - 1, bounds, parameters, out, spare))
        return
    run = 1 if rows.varying else count
    what = DENSITY if kind == EXACT else LOWER_TAIL if kind == BELOW else UPPER_TAIL
    call(rows.kernel, (what, upper if kind == BELOW else lower, start, count, run, parameters, out))
    if kind == BETWEEN:
        call(rows.kernel, (what, upper, start, count, run, parameters, spare))
        for i in range(count):
            if spare[0, i] > -1e-100:
                # Both survival probabilities have rounded to 1, so subtract the cdfs instead. Views
                # that begin at column i keep the rows' stride, so the kernel sees a block of one.
                if not rows.varying:  # only column 0 then has the family's further parameters
                    for p in range(1, rows.width):
                        parameters[p, i] = parameters[p, 0]
                own, row = view(parameters, i, parameters.shape), start + i
                call(rows.kernel, (LOWER_TAIL, upper, row, 1, 1, own, view(out, i, out.shape)))
                call(rows.kernel, (LOWER_TAIL, lower, row, 1, 1, own, view(spare, i, spare.shape)))
        _subtract(out, spare, count, rows.width)


@helper
def _subtract(larger: Matrix, smaller: Matrix, count: int, width: int) -> None:
    """Replace `larger` by the log of the difference between the two probabilities."""
    for i in range(count):
        log_share_left, smaller[0, i] = log1mexp_and_slope(smaller[0, i] - larger[0, i])
        larger[0, i] += log_share_left
    for p in range(1, width + 1):
        for i in range(count):
            # A probability that has underflowed may have an infinite slope, but counts for nothing.
            change = (smaller[p, i] - larger[p, i]) * smaller[0, i]
            larger[p, i] += change if smaller[0, i] != 0.0 else 0.0


def _evaluate_draws(request: Request) -> None:
    rows, order, location, others, out = request
    layers = len(others) + 2
    work = np.empty((2 + SPARE_BLOCKS, layers, BLOCK))
    for draw in range(len(location)):
        for block in range(len(rows.blocks)):
            start, count = rows.blocks[block, 0], rows.blocks[block, 1]
            own = order[start : start + count]
            for i in range(count):
                work[0, 0, i] = location[draw, np.uint64(own[i])]
            for p in range(len(others)):
                if others.shape[2] > 1:
                    for i in range(count):
                        work[0, 1 + p, i] = others[p, draw, np.uint64(own[i])]
                else:
                    value = others[p, draw, 0]
                    for i in range(count):
                        work[0, 1 + p, i] = value
            call(rows.evaluate_block, (rows, block, work[0], work[1], work[2:]))
            for layer in range(len(out)):
                for i in range(count):
                    out[layer, draw, np.uint64(own[i])] = work[1, layer, i]


@cache
def evaluate_block_address() -> int:
    matrix = native_type(Matrix)
    signature = types.void(native_type(Rows), types.int64, matrix, matrix, native_type(Stack))
    return entry_point(_evaluate_block, signature, _LABEL).address


@cache
def evaluate_draws_address() -> int:
    return entry_point(_evaluate_draws, types.void(native_type(Request)), _LABEL).address


def modifier_address(function: Callable[..., None], name: str) -> int:
    arguments = Rows, int, Bounds, Matrix, Matrix, Matrix
    return entry_point(function, types.void(*map(native_type, arguments)), name).address


def _from_python(function: int, request: int) -> None:
    call(function, (memory.unpack(request, Request),))


def evaluate_draws(request: Request) -> None:
    packed = memory.Packed(request)
    bridge = entry_point(_from_python, types.void(types.int64, types.int64), _LABEL)
    bridge.ctypes(evaluate_draws_address(), packed.address)
