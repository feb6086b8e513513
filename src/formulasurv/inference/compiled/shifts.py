"""A change of variables that keeps every row's mean positive, under an identity or inverse link.

A shift raises an intercept so that m, the lowest linear predictor among its rows, becomes
t softplus(m / t): unchanged well above the width t, and on a log scale below it. It is one-to-one,
with Jacobian logistic(m / t), so the posterior stays exact and has no boundary.

The overall intercept is shifted first, and then each level's effect. The shift of an effect must be
no larger than the effects' standard deviation, or their prior would make it costly. So as that
nears zero, the levels' widths shrink with it, and the overall shift takes over.
"""

import math
from typing import NamedTuple

import numpy as np

from formulasurv.inference.compiled.rows import ABSENT
from formulasurv.native.jit import helper
from formulasurv.native.memory import Indices, Matrix, Table, Vector, view

ROW, LOWEST, WIDTH, SLOPE, SHIFT, SHIFT_GRAD, FIELDS = range(7)
"""The record of each shift, the overall one first: its lowest row, m, t, -d SHIFT / d m, the amount
that is added, and the gradient of the log density by that amount."""


class Shifts(NamedTuple):
    places: Table
    values: Matrix
    """The main predictor's distinct rows, each the sum of values * u[places]. Empty, under a link
    that needs no shift."""
    level_starts: Indices
    """Where each level's rows begin, and where the last level's end."""
    direction: Vector
    """The change in the coefficients that adds 1 to every row; empty if there is none."""
    widths: Vector
    """The overall shift's t, then each level's as the likelihood alone would set it."""
    effects: int
    """How many effects each level has. They begin u, effect by effect."""
    intercept: int
    """Which of them is shifted, or ABSENT."""


@helper
def workspace_size(plan: Shifts) -> int:
    return FIELDS * len(plan.widths) + 2 * plan.effects


@helper
def shift(plan: Shifts, u: Vector, first_coefficient: int, cholesky: Matrix, work: Vector) -> float:
    """Shift u in place. Returns the log Jacobian, plus the change in the effects' log prior.

    `cholesky` is S, where S S' is the prior covariance of one level's effects. With p the
    intercept's column of its inverse, a level's t is (p[intercept] + width^-2)^-1/2, and a shift of
    d changes the log prior of its effects b by -d (p'b + d p[intercept] / 2).
    """
    levels = len(plan.widths) - 1
    record = view(work, 0, (levels + 1, FIELDS))
    precision = view(work, record.size, (plan.effects,))
    _find_lowest(plan, u, record)

    left_to_levels = 0.0
    if plan.intercept != ABSENT:
        for k in range(plan.effects):
            precision[k] = 1.0 if k == plan.intercept else 0.0
        _cholesky_solve(cholesky, precision)
        left_to_levels = _share_of_levels(plan, precision[plan.intercept])

    log_density, overall = 0.0, record[0]
    overall[WIDTH], overall[SLOPE], overall[SHIFT] = plan.widths[0], 0.0, 0.0
    if len(plan.direction):
        size, below, above = _softplus(-overall[LOWEST] / overall[WIDTH])
        overall[SHIFT] = (1.0 - left_to_levels) * overall[WIDTH] * size
        overall[SLOPE] = (1.0 - left_to_levels) * below
        log_density += math.log(above + left_to_levels * below)
        for i in range(len(plan.direction)):
            u[first_coefficient + i] += overall[SHIFT] * plan.direction[i]

    if plan.intercept != ABSENT:
        for g in range(levels):
            own, own_precision = record[1 + g], precision[plan.intercept]
            own[LOWEST] += overall[SHIFT]
            own[WIDTH] = 1.0 / math.sqrt(own_precision + plan.widths[1 + g] ** -2)
            size, own[SLOPE], _ = _softplus(-own[LOWEST] / own[WIDTH])
            own[SHIFT] = own[WIDTH] * size
            prior_slope = 0.5 * own[SHIFT] * own_precision
            for k in range(plan.effects):
                prior_slope += precision[k] * u[k * levels + g]
            log_density -= size + own[SHIFT] * prior_slope
            u[plan.intercept * levels + g] += own[SHIFT]
    return log_density


@helper
def shift_adjoint(
    plan: Shifts,
    u: Vector,
    u_grad: Vector,
    first_coefficient: int,
    cholesky: Matrix,
    cholesky_grad: Matrix,
    work: Vector,
) -> None:
    """Turn the gradient by the shifted u into that by the unshifted, and put the effects back."""
    levels = len(plan.widths) - 1
    record = view(work, 0, (levels + 1, FIELDS))
    precision = view(work, record.size, (plan.effects,))
    precision_grad = view(work, record.size + plan.effects, (plan.effects,))
    overall, intercept = record[0], plan.intercept
    overall[SHIFT_GRAD] = 0.0
    for i in range(len(plan.direction)):
        overall[SHIFT_GRAD] += plan.direction[i] * u_grad[first_coefficient + i]
    for k in range(plan.effects):
        precision_grad[k] = 0.0

    if intercept != ABSENT:
        for g in range(levels):
            own = record[1 + g]
            size, width, slope = own[SHIFT], own[WIDTH], own[SLOPE]
            shift_grad = u_grad[intercept * levels + g]
            for k in range(plan.effects):
                shift_grad -= precision[k] * u[k * levels + g]
            u[intercept * levels + g] -= size
            for k in range(plan.effects):
                u_grad[k * levels + g] -= size * precision[k]
                precision_grad[k] -= size * u[k * levels + g]
            lowest_grad = slope * (1.0 / width - shift_grad)
            width_grad = (shift_grad * size - lowest_grad * own[LOWEST]) / width
            precision_grad[intercept] -= 0.5 * (size * size + width_grad * width**3)
            own[SHIFT_GRAD] = shift_grad
            overall[SHIFT_GRAD] += lowest_grad
            _add_row(plan, int(own[ROW]), lowest_grad, u_grad)

    if len(plan.direction):
        width, shift_grad = overall[WIDTH], overall[SHIFT_GRAD]
        left = 0.0 if intercept == ABSENT else _share_of_levels(plan, precision[intercept])
        size, below, above = _softplus(-overall[LOWEST] / width)
        jacobian = above + left * below
        lowest_grad = overall[SLOPE] * (above / (width * jacobian) - shift_grad)
        _add_row(plan, int(overall[ROW]), lowest_grad, u_grad)
        if intercept != ABSENT:
            left_grad = below / jacobian - shift_grad * width * size
            precision_grad[intercept] -= 0.5 * left_grad * levels * width**2 * left**3

    if intercept != ABSENT:
        # With q = inv(S S') grad(p), grad(S) = -(q p' + p q') S.
        _cholesky_solve(cholesky, precision_grad)
        for i in range(plan.effects):
            for j in range(i + 1):
                for k in range(j, plan.effects):
                    pair = precision_grad[i] * precision[k] + precision[i] * precision_grad[k]
                    cholesky_grad[i, j] -= pair * cholesky[k, j]


@helper
def _find_lowest(plan: Shifts, u: Vector, record: Matrix) -> None:
    """Begin the record, with the lowest row of each level and of all."""
    record[0, ROW], record[0, LOWEST] = 0.0, math.inf
    for g in range(len(record) - 1):
        lowest, lowest_row = math.inf, plan.level_starts[g]
        for row in range(plan.level_starts[g], plan.level_starts[g + 1]):
            linear = 0.0
            for s in range(plan.places.shape[1]):
                linear += plan.values[row, s] * u[np.uint64(plan.places[row, s])]
            if linear < lowest:
                lowest, lowest_row = linear, row
        own = record[1 + g]
        # A level with no rows, as in a refit, is so far from zero that it is not shifted.
        own[ROW], own[LOWEST] = min(lowest_row, len(plan.places) - 1), min(lowest, 1e100)
        own[WIDTH], own[SLOPE], own[SHIFT], own[SHIFT_GRAD] = 1.0, 0.0, 0.0, 0.0
        if lowest < record[0, LOWEST]:
            record[0, ROW], record[0, LOWEST] = lowest_row, lowest


@helper
def _share_of_levels(plan: Shifts, precision: float) -> float:
    """The share of the overall shift that is left to the levels: 0 if they cannot differ.

    Its square is v / (v + t^2), where v = 1 / (levels precision) is their mean's prior variance.
    """
    levels = len(plan.widths) - 1
    return 1.0 / math.sqrt(1.0 + levels * plan.widths[0] ** 2 * precision)


@helper
def _softplus(x: float) -> tuple[float, float, float]:
    """log(1 + exp(x)), logistic(x) and logistic(-x)."""
    odds = math.exp(-abs(x))
    remainder, greater = math.log1p(odds), 1.0 / (1.0 + odds)
    if x > 0.0:
        return x + remainder, greater, odds * greater
    return remainder, odds * greater, greater


@helper
def _add_row(plan: Shifts, row: int, linear_grad: float, u_grad: Vector) -> None:
    """Pass the gradient by one row's linear predictor on to u."""
    for s in range(plan.places.shape[1]):
        u_grad[plan.places[row, s]] += linear_grad * plan.values[row, s]


@helper
def _cholesky_solve(cholesky: Matrix, values: Vector) -> None:
    """Solve S S' x = values in place, by forward and back substitution."""
    for i in range(len(values)):
        for k in range(i):
            values[i] -= cholesky[i, k] * values[k]
        values[i] /= cholesky[i, i]
    for i in range(len(values) - 1, -1, -1):
        for k in range(i + 1, len(values)):
            values[i] -= cholesky[k, i] * values[k]
        values[i] /= cholesky[i, i]
