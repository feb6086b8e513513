"""A change of variables that keeps every row's mean positive, under an identity or inverse link.

A lift raises an intercept so that m, the lowest linear predictor among its rows, becomes
t softplus(m / t): unchanged well above the softness t, and on a log scale below it. It is
one-to-one, with Jacobian logistic(m / t), so the posterior stays exact and has no edge.

The overall intercept is lifted first, and then each level's effect. A lift of an effect must be
no larger than the effects' standard deviation, or their prior would make it costly. So as that
nears zero, the levels' softness shrinks with it, and the overall lift takes over.
"""

import math
from typing import NamedTuple

import numpy as np

from formulasurv.inference.compiled.rows import ABSENT
from formulasurv.native.jit import helper
from formulasurv.native.memory import Indices, Matrix, Table, Vector, view

ROW, LOWEST, SCALE, SLOPE, LIFT, LIFT_GRADIENT, FIELDS = range(7)
"""What is recorded about each lift, the overall one first. SLOPE is -d LIFT / d LOWEST."""


class Lifts(NamedTuple):
    places: Table
    values: Matrix
    """The main predictor's distinct rows, each the sum of values * u[places]. None, under a link
    that needs no lift."""
    level_starts: Indices
    """Where each level's rows begin, and where the last level's end."""
    direction: Vector
    """The change in the coefficients that adds 1 to every row; empty if there is none."""
    softness: Vector
    """The overall lift's, then each level's as the likelihood alone would set it."""
    effects: int
    """How many effects each level has. They begin u, effect by effect."""
    intercept: int
    """Which of them is lifted, or ABSENT."""


@helper
def lift_workspace_size(lifts: Lifts) -> int:
    return FIELDS * len(lifts.softness) + 2 * lifts.effects


@helper
def lift(lifts: Lifts, u: Vector, first_coefficient: int, factor: Matrix, work: Vector) -> float:
    """Lift u in place. Returns the log Jacobian, plus the change in the effects' log prior.

    `factor` is the Cholesky factor of the prior covariance of one level's effects.
    """
    levels = len(lifts.softness) - 1
    record = view(work, 0, (levels + 1, FIELDS))
    precision = view(work, record.size, (lifts.effects,))
    _find_lowest(lifts, u, record)

    left_to_levels = 0.0
    if lifts.intercept != ABSENT:
        for k in range(lifts.effects):
            precision[k] = 1.0 if k == lifts.intercept else 0.0
        _divide_by_covariance(factor, precision)
        left_to_levels = _share_of_levels(lifts, precision[lifts.intercept])

    log_density, overall = 0.0, record[0]
    overall[SCALE], overall[SLOPE], overall[LIFT] = lifts.softness[0], 0.0, 0.0
    if len(lifts.direction):
        size, below, above = _softplus(-overall[LOWEST] / overall[SCALE])
        overall[LIFT] = (1.0 - left_to_levels) * overall[SCALE] * size
        overall[SLOPE] = (1.0 - left_to_levels) * below
        log_density += math.log(above + left_to_levels * below)
        for i in range(len(lifts.direction)):
            u[first_coefficient + i] += overall[LIFT] * lifts.direction[i]

    for g in range(levels if lifts.intercept != ABSENT else 0):
        own, own_precision = record[1 + g], precision[lifts.intercept]
        own[LOWEST] += overall[LIFT]
        own[SCALE] = 1.0 / math.sqrt(own_precision + lifts.softness[1 + g] ** -2)
        size, own[SLOPE], _ = _softplus(-own[LOWEST] / own[SCALE])
        own[LIFT] = own[SCALE] * size
        prior_slope = 0.5 * own[LIFT] * own_precision
        for k in range(lifts.effects):
            prior_slope += precision[k] * u[k * levels + g]
        log_density -= size + own[LIFT] * prior_slope
        u[lifts.intercept * levels + g] += own[LIFT]
    return log_density


@helper
def lift_back(
    lifts: Lifts,
    u: Vector,
    u_bar: Vector,
    first_coefficient: int,
    factor: Matrix,
    factor_bar: Matrix,
    work: Vector,
) -> None:
    """Turn the gradient by the lifted u into that by the unlifted, and put the effects back."""
    levels = len(lifts.softness) - 1
    record = view(work, 0, (levels + 1, FIELDS))
    precision = view(work, record.size, (lifts.effects,))
    precision_bar = view(work, record.size + lifts.effects, (lifts.effects,))
    overall, intercept = record[0], lifts.intercept
    overall[LIFT_GRADIENT] = 0.0
    for i in range(len(lifts.direction)):
        overall[LIFT_GRADIENT] += lifts.direction[i] * u_bar[first_coefficient + i]
    for k in range(lifts.effects):
        precision_bar[k] = 0.0

    for g in range(levels if intercept != ABSENT else 0):
        own = record[1 + g]
        size, scale, slope = own[LIFT], own[SCALE], own[SLOPE]
        lift_bar = u_bar[intercept * levels + g]
        for k in range(lifts.effects):
            lift_bar -= precision[k] * u[k * levels + g]
        u[intercept * levels + g] -= size
        for k in range(lifts.effects):
            u_bar[k * levels + g] -= size * precision[k]
            precision_bar[k] -= size * u[k * levels + g]
        lowest_bar = slope * (1.0 / scale - lift_bar)
        scale_bar = (lift_bar * size - lowest_bar * own[LOWEST]) / scale
        precision_bar[intercept] -= 0.5 * (size * size + scale_bar * scale**3)
        own[LIFT_GRADIENT] = lift_bar
        overall[LIFT_GRADIENT] += lowest_bar
        _add_row(lifts, int(own[ROW]), lowest_bar, u_bar)

    if len(lifts.direction):
        scale, lift_bar = overall[SCALE], overall[LIFT_GRADIENT]
        left = 0.0 if intercept == ABSENT else _share_of_levels(lifts, precision[intercept])
        size, below, above = _softplus(-overall[LOWEST] / scale)
        jacobian = above + left * below
        lowest_bar = overall[SLOPE] * (above / (scale * jacobian) - lift_bar)
        _add_row(lifts, int(overall[ROW]), lowest_bar, u_bar)
        if intercept != ABSENT:
            left_bar = below / jacobian - lift_bar * scale * size
            precision_bar[intercept] -= 0.5 * left_bar * levels * scale**2 * left**3

    if intercept != ABSENT:
        # With p = inv(S S') e and q = inv(S S') p_bar, S_bar = -(q p' + p q') S.
        _divide_by_covariance(factor, precision_bar)
        for i in range(lifts.effects):
            for j in range(i + 1):
                for k in range(j, lifts.effects):
                    pair = precision_bar[i] * precision[k] + precision[i] * precision_bar[k]
                    factor_bar[i, j] -= pair * factor[k, j]


@helper
def _find_lowest(lifts: Lifts, u: Vector, record: Matrix) -> None:
    record[0, ROW], record[0, LOWEST] = 0.0, math.inf
    for g in range(len(record) - 1):
        lowest, lowest_row = math.inf, lifts.level_starts[g]
        for row in range(lifts.level_starts[g], lifts.level_starts[g + 1]):
            linear = 0.0
            for term in range(lifts.places.shape[1]):
                linear += lifts.values[row, term] * u[np.uint64(lifts.places[row, term])]
            if linear < lowest:
                lowest, lowest_row = linear, row
        own = record[1 + g]
        # A level with no rows, as in a refit, is so far from zero that it is not lifted.
        own[ROW], own[LOWEST] = min(lowest_row, len(lifts.places) - 1), min(lowest, 1e100)
        own[SCALE], own[SLOPE], own[LIFT], own[LIFT_GRADIENT] = 1.0, 0.0, 0.0, 0.0
        if lowest < record[0, LOWEST]:
            record[0, ROW], record[0, LOWEST] = lowest_row, lowest


@helper
def _share_of_levels(lifts: Lifts, precision: float) -> float:
    """The share of the overall lift that is left to the levels: 0 if they cannot differ."""
    levels = len(lifts.softness) - 1
    return 1.0 / math.sqrt(1.0 + levels * lifts.softness[0] ** 2 * precision)


@helper
def _softplus(x: float) -> tuple[float, float, float]:
    """log(1 + exp(x)), its slope, and one minus its slope."""
    small = math.exp(-abs(x))
    excess, greater = math.log1p(small), 1.0 / (1.0 + small)
    if x > 0.0:
        return x + excess, greater, small * greater
    return excess, small * greater, greater


@helper
def _add_row(lifts: Lifts, row: int, scale: float, u_bar: Vector) -> None:
    for term in range(lifts.places.shape[1]):
        u_bar[lifts.places[row, term]] += scale * lifts.values[row, term]


@helper
def _divide_by_covariance(factor: Matrix, values: Vector) -> None:
    """Solve S S' x = values in place, for a lower triangular S."""
    for i in range(len(values)):
        for k in range(i):
            values[i] -= factor[i, k] * values[k]
        values[i] /= factor[i, i]
    for i in range(len(values) - 1, -1, -1):
        for k in range(i + 1, len(values)):
            values[i] -= factor[k, i] * values[k]
        values[i] /= factor[i, i]
