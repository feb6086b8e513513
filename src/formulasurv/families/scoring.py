"""The row likelihood: censoring, truncation and cure, written once over any family's kernel."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numba import types

from formulasurv.families.kernel import DENSITY, LOWER_TAIL, UPPER_TAIL
from formulasurv.native import dual
from formulasurv.native.dual import Dual
from formulasurv.native.jit import call, entry_point, helper
from formulasurv.native.memory import (
    Indices,
    Matrix,
    Packed,
    Stack,
    Table,
    Vector,
    native_type,
    unpack,
    view,
)

BLOCK = 480
SPARE_BLOCKS = 3

# What a pair of bounds says.
ANYWHERE, ABOVE, BELOW, BETWEEN, EXACT = range(5)

_LABEL = "the row likelihood"


class Rows(NamedTuple):
    """Records, sorted into blocks that share their kind of bounds and their kind of window."""

    score_block: int
    kernel: int
    conversion: int
    """The addresses of `_score_block`, the family's kernel and the link's conversion."""
    width: int
    """The number of the family's parameters. If `cure` is set, the logit of that share follows."""
    cure: int
    varying: int
    """Whether any parameter but the location differs between rows."""
    blocks: Table
    """Start, count, kind, and kind of window."""
    lower: Matrix
    upper: Matrix
    window_lower: Matrix
    window_upper: Matrix
    """The kernel's points at each bound."""


class Request(NamedTuple):
    """Draws to score. `out` has a layer for the values and, if wanted, one for each derivative."""

    rows: Rows
    order: Indices
    location: Matrix
    others: Stack
    """(parameters, draws, records), or with 1 in place of records if none of them varies."""
    out: Stack


def _score_block(rows: Rows, block: int, parameters: Matrix, out: Matrix, spare: Stack) -> None:
    """Write each row's log-likelihood to `out[0]`, and its derivatives to the rows after that."""
    start, count = rows.blocks[block, 0], rows.blocks[block, 1]
    kind, window_kind = rows.blocks[block, 2], rows.blocks[block, 3]
    slopes = spare[2, 0]
    if rows.conversion:
        call(rows.conversion, (parameters[0], slopes, count))
    _log_probability(rows, kind, rows.lower, rows.upper, start, count, parameters, out, spare[1])
    if window_kind != ANYWHERE:
        window, low, high = spare[0], rows.window_lower, rows.window_upper
        _log_probability(rows, window_kind, low, high, start, count, parameters, window, spare[1])
        for layer in range(len(out)):
            for i in range(count):
                out[layer, i] -= window[layer, i]
    if rows.conversion:
        for i in range(count):
            out[1, i] *= slopes[i]


@helper
def _log_probability(
    rows: Rows,
    kind: int,
    lower: Matrix,
    upper: Matrix,
    start: int,
    count: int,
    parameters: Matrix,
    out: Matrix,
    spare: Matrix,
) -> None:
    run = 1 if rows.varying else count
    if kind == ANYWHERE:
        for layer in range(len(out)):
            for i in range(count):
                out[layer, i] = 0.0
        return
    what = DENSITY if kind == EXACT else LOWER_TAIL if kind == BELOW else UPPER_TAIL
    call(rows.kernel, (what, upper if kind == BELOW else lower, start, count, run, parameters, out))
    if kind == BETWEEN:
        call(rows.kernel, (what, upper, start, count, run, parameters, spare))
        for i in range(count):
            if spare[0, i] > -1e-100:
                _use_lower_tails(rows, lower, upper, start + i, i, parameters, out, spare)
        _subtract(out, spare, count, rows.width)
    if rows.cure:
        _mix_in_cure(out, parameters[rows.width], count, rows.width, kind == ABOVE, spare[0])


@helper
def _use_lower_tails(
    rows: Rows,
    lower: Matrix,
    upper: Matrix,
    row: int,
    i: int,
    parameters: Matrix,
    out: Matrix,
    spare: Matrix,
) -> None:
    """Replace the survival probabilities of column `i`, which have rounded to 1, by the cdfs."""
    # Views that begin at column i keep the rows' stride, so the kernel sees a block of one.
    own = view(parameters, i, parameters.shape)
    call(rows.kernel, (LOWER_TAIL, upper, row, 1, 1, own, view(out, i, out.shape)))
    call(rows.kernel, (LOWER_TAIL, lower, row, 1, 1, own, view(spare, i, spare.shape)))


@helper
def _subtract(larger: Matrix, smaller: Matrix, count: int, width: int) -> None:
    """Replace `larger` by the log of the difference between the two probabilities."""
    for i in range(count):
        left = dual.log1mexp(Dual(smaller[0, i] - larger[0, i], 1.0, 0.0, 0.0))
        larger[0, i] += left.value
        smaller[0, i] = left.d0
    for p in range(1, width + 1):
        for i in range(count):
            # A probability that has underflowed may have an infinite slope, but counts for nothing.
            change = (smaller[p, i] - larger[p, i]) * smaller[0, i]
            larger[p, i] += change if smaller[0, i] != 0.0 else 0.0


@helper
def _mix_in_cure(
    out: Matrix, logit: Vector, count: int, width: int, includes_never: bool, kept: Vector
) -> None:
    for i in range(count):
        log_odds_total = dual.softplus(Dual(logit[i], 1.0, 0.0, 0.0))
        out[width + 1, i], kept[i] = -log_odds_total.d0, log_odds_total.value
    if not includes_never:
        for i in range(count):
            out[0, i] -= kept[i]
        return
    for i in range(count):
        both = dual.softplus(Dual(out[0, i] - logit[i], 1.0, 0.0, 0.0))
        out[0, i], kept[i] = logit[i] + both.value - kept[i], both.d0
        out[width + 1, i] += 1.0 - both.d0
    for p in range(1, width + 1):
        for i in range(count):
            out[p, i] = out[p, i] * kept[i] if kept[i] != 0.0 else 0.0


def _score_draws(request: Request) -> None:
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
            call(rows.score_block, (rows, block, work[0], work[1], work[2:]))
            for layer in range(len(out)):
                for i in range(count):
                    out[layer, draw, np.uint64(own[i])] = work[1, layer, i]


@cache
def score_block_address() -> int:
    matrix = native_type(Matrix)
    signature = types.void(native_type(Rows), types.int64, matrix, matrix, native_type(Stack))
    return entry_point(_score_block, signature, _LABEL).address


@cache
def score_draws_address() -> int:
    return entry_point(_score_draws, types.void(native_type(Request)), _LABEL).address


def _from_python(function: int, request: int) -> None:
    call(function, (unpack(request, Request),))


def score_draws(request: Request) -> None:
    packed = Packed(request)
    bridge = entry_point(_from_python, types.void(types.int64, types.int64), _LABEL)
    bridge.ctypes(score_draws_address(), packed.address)
