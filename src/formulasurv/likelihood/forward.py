"""Kolmogorov's forward equations, solved step by step for many cells at once.

Within a step, each transition k gains the cumulative hazard a_k, and these fill the generator A. If
the hazards are constant there, the state probabilities p average

    q = p (exp(A) - I) / A = the sum over n of p A^n / (n + 1)!

over the step. The transition then happens q[its origin] a_k times, and p changes by those flows. So
the probabilities always sum to 1, and a hazard that is infinite at 0 does no harm.
"""

from typing import NamedTuple

import numpy as np
from numba import types

from formulasurv.helpers.arrays import Floats, Ints
from formulasurv.likelihood.scheme import Scheme
from formulasurv.native import memory
from formulasurv.native.elementary import expm1
from formulasurv.native.jit import entry_point, helper
from formulasurv.native.memory import Indices, Matrix, Stack, Vector, view
from formulasurv.native.vectors import add_scaled, fill

_BLOCK = 96
_GENTLE = 2.0
"""Up to this cumulative hazard of leaving a state, the series loses no digits."""
_CERTAIN = 1e7
"""A larger one is scaled down to this, which changes no probability and keeps the flows exact."""
_TOLERANCE = 1e-10


class _Problem(NamedTuple):
    origins: Indices
    destinations: Indices
    states: int
    start: Indices
    increments: Stack
    """(draws * transitions, steps, cells), or with one cell for all."""
    risks: Stack
    """(draws, transitions, cells). They multiply the increments."""
    widths: Matrix
    """(steps, cells), or with one cell for all."""
    stride: int
    """So many steps are taken as one."""
    reports: Indices
    """After how many steps each result is wanted, in rising order."""
    first: int
    out: Stack
    """(draws * results, reports, cells). The results are rows of the totals, from `first` on."""


def solve(
    scheme: Scheme,
    start: Ints,
    increments: Floats,
    risks: Floats,
    widths: Floats,
    reports: Ints,
    result: str,
) -> Floats:
    """Each state's "occupancy" or "time", or each transition's "flow", as (draws, those, reports,
    cells). `increments` are (draws, transitions, steps, cells); the rest are as in `_Problem`.

    Each pair of steps must be the halves of one. The error falls with the square of a step's width,
    so Richardson's extrapolation from whole and halved steps removes most of it.
    """
    states, draws = len(scheme.states), len(risks)
    first = states * ("occupancy", "time", "flow").index(result)
    count = len(scheme.transitions) if result == "flow" else states
    halved, whole = np.empty((2, draws * count, len(reports), len(start)))
    increments = increments.reshape(-1, *increments.shape[2:])
    arrays = map(np.ascontiguousarray, (start, increments, risks, widths))
    given = scheme.origins, scheme.destinations, states, *arrays
    compiled = entry_point(_from_python, types.void(types.int64), "the state probabilities")
    for stride, out in [(1, halved), (2, whole)]:
        packed = memory.Packed(_Problem._make([*given, stride, reports, first, out]))
        compiled.ctypes(packed.address)
    halved += (halved - whole) / 3
    return np.maximum(halved, 0, out=halved).reshape(draws, count, len(reports), -1)


def _from_python(address: int) -> None:
    problem = memory.unpack(address, _Problem)
    states, transitions = problem.states, len(problem.origins)
    work = np.empty((6, 2 * states + transitions, _BLOCK))
    small = np.empty((5, states + transitions, states))
    for draw in range(len(problem.risks)):
        for first in range(0, len(problem.start), _BLOCK):
            _solve_block(problem, draw, first, min(_BLOCK, len(problem.start) - first), work, small)


@helper
def _solve_block(
    problem: _Problem, draw: int, first: int, count: int, work: Stack, small: Stack
) -> None:
    origins, destinations, states = problem.origins, problem.destinations, problem.states
    totals, a, leaving, q = work[0], work[1], work[2], work[3]  # totals: p, times, and flows
    has_one_origin = True
    for k in range(len(origins)):
        has_one_origin &= origins[k] == origins[0]
    for row in range(len(totals)):
        fill(totals[row], 0.0, count)
    for i in range(count):
        totals[problem.start[first + i], i] = 1.0

    step, results = 0, len(problem.out) // len(problem.risks)
    for report in range(len(problem.reports)):
        while step < problem.reports[report]:
            _gather(problem, draw, step, first, count, a, leaving)
            if has_one_origin:
                _mean_from_one_state(problem, count, totals, a, leaving, q, work[4, 0])
            else:
                _mean_from_any_state(problem, count, work, small)
            for k in range(len(origins)):
                own, mean, flow = a[k], q[origins[k]], totals[2 * states + k]
                for i in range(count):
                    own[i] *= mean[i]
                add_scaled(flow, 1.0, own, count)
                if origins[k] != destinations[k]:
                    add_scaled(totals[origins[k]], -1.0, own, count)
                    add_scaled(totals[destinations[k]], 1.0, own, count)
            if problem.first == states:
                width = _over_stride(problem.widths, step, problem.stride, first, count, a[0])
                for state in range(states):
                    mean, time = q[state], totals[states + state]
                    for i in range(count):
                        time[i] += mean[i] * width[i]
            step += problem.stride
        for row in range(results):
            out = view(problem.out[draw * results + row, report], first, (count,))
            for i in range(count):
                out[i] = totals[problem.first + row, i]


@helper
def _over_stride(
    values: Matrix, step: int, stride: int, first: int, count: int, out: Vector
) -> Vector:
    """Each cell's sum over the steps that are taken as one."""
    if values.shape[1] == 1:
        fill(out, values[step, 0] + (values[step + 1, 0] if stride == 2 else 0.0), count)
    else:
        fill(out, 0.0, count)
        for own in range(step, step + stride):
            add_scaled(out, 1.0, view(values[own], first, (count,)), count)
    return out


@helper
def _gather(
    problem: _Problem, draw: int, step: int, first: int, count: int, a: Matrix, leaving: Matrix
) -> None:
    """Each transition's a, and their sum over those that leave each state."""
    transitions = len(problem.origins)
    for state in range(problem.states):
        fill(leaving[state], 0.0, count)
    for k in range(transitions):
        increments = problem.increments[draw * transitions + k]
        own = _over_stride(increments, step, problem.stride, first, count, a[k])
        risk = view(problem.risks[draw, k], first, (count,))
        for i in range(count):
            own[i] = min(own[i] * risk[i], 1e150)
        if problem.origins[k] != problem.destinations[k]:
            add_scaled(leaving[problem.origins[k]], 1.0, own, count)


@helper
def _mean_from_one_state(
    problem: _Problem, count: int, p: Matrix, a: Matrix, leaving: Matrix, q: Matrix, spare: Vector
) -> None:
    """q in closed form, where every transition starts in the same state, as competing risks do."""
    origin = problem.origins[0]
    before, total, mean = p[origin], leaving[origin], q[origin]
    for i in range(count):
        x = total[i] + 1e-100
        spare[i] = 1.0 / x
        mean[i] = -expm1(-min(x, 700.0)) * spare[i] * before[i]
    if problem.first != problem.states:  # only the time in the other states needs their q
        return
    for state in range(problem.states):
        for i in range(count if state != origin else 0):
            q[state, i] = p[state, i]
    for k in range(len(problem.origins)):
        for i in range(count if problem.destinations[k] != origin else 0):
            q[problem.destinations[k], i] += (before[i] - mean[i]) * a[k, i] * spare[i]


@helper
def _mean_from_any_state(problem: _Problem, count: int, work: Stack, small: Stack) -> None:
    """q by its series. A cell with a steep hazard is then done again, by itself."""
    p, a, leaving, q, term, following = work[0], work[1], work[2], work[3], work[4], work[5]
    steepest = leaving[problem.states]
    fill(steepest, 0.0, count)
    for state in range(problem.states):
        own = leaving[state]
        for i in range(count):
            steepest[i] = max(steepest[i], own[i])
    largest = 0.0
    for i in range(count):
        largest = max(largest, steepest[i] if steepest[i] <= _GENTLE else 0.0)
    _series(problem, count, largest, p, a, q, term, following)
    for i in range(count):
        if steepest[i] > _GENTLE:
            _mean_by_doubling(problem, i, work, small)


@helper
def _times_generator(
    problem: _Problem, count: int, scale: float, p: Matrix, a: Matrix, out: Matrix
) -> None:
    """out = scale p A."""
    for state in range(problem.states):
        fill(out[state], 0.0, count)
    for k in range(len(problem.origins)):
        source, own = p[problem.origins[k]], a[k]
        loses, gains = out[problem.origins[k]], out[problem.destinations[k]]
        for i in range(count):
            loses[i] -= scale * source[i] * own[i]
        for i in range(count):
            gains[i] += scale * source[i] * own[i]


@helper
def _series(
    problem: _Problem,
    count: int,
    largest: float,
    p: Matrix,
    a: Matrix,
    q: Matrix,
    term: Matrix,
    following: Matrix,
) -> None:
    """`largest` bounds the hazards of leaving a state, and so the terms that are left out."""
    for state in range(problem.states):
        for i in range(count):
            q[state, i] = p[state, i]
    n, bound, last = 2, largest, p
    while bound > _TOLERANCE:
        _times_generator(problem, count, 1.0 / n, last, a, term)
        for state in range(problem.states):
            add_scaled(q[state], 1.0, term[state], count)
        last, term, following = term, following, term
        n += 1
        bound *= 2 * largest / n


@helper
def _mean_by_doubling(problem: _Problem, cell: int, work: Stack, small: Stack) -> None:
    """Halve the step until it is gentle. With E = exp(A), doubling it gives q (I + E) / 2 and E E.

    Matrices are held transposed, so that their rows are the cells of `_series`.
    """
    p, a, leaving, q, states = work[0], work[1], work[2], work[3], problem.states
    identity, gentle, mean, power, spare = small[0], small[1], small[2], small[3], small[4]
    doublings = int(np.ceil(np.log2(min(leaving[states, cell], _CERTAIN)))) + 2
    for k in range(len(problem.origins)):
        a[k, cell] *= min(1.0, _CERTAIN / leaving[problem.origins[k], cell])
        fill(gentle[k], a[k, cell] / 2.0**doublings, states)
    for state in range(states):
        fill(identity[state], 0.0, states)
        identity[state, state] = 1.0
    _series(problem, states, 0.5, identity, gentle, mean, power, spare)
    _times_generator(problem, states, 1.0, mean, gentle, power)
    for state in range(states):
        power[state, state] += 1.0
    for _ in range(doublings):
        _multiply(power, mean, spare, states)
        for state in range(states):
            for i in range(states):
                mean[state, i] = (mean[state, i] + spare[state, i]) / 2
        _multiply(power, power, spare, states)
        power, spare = spare, power
    for state in range(states):
        q[state, cell] = 0.0
        for i in range(states):
            q[state, cell] += mean[state, i] * p[i, cell]


@helper
def _multiply(left: Matrix, right: Matrix, out: Matrix, size: int) -> None:
    for i in range(size):
        for j in range(size):
            out[i, j] = 0.0
            for k in range(size):
                out[i, j] += left[i, k] * right[k, j]
