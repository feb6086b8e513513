"""The change of variables from what the sampler moves, z, to effects and coefficients, u.

A stage is a set of levels that are placed together, given all the later stages. With the
likelihood approximated by exp(r'u - u'Hu / 2), and S the Cholesky factor of a level's prior:

    K = chol(D + S'HS)^-1,   v = K'(K S' r + z),   u = S v,   log Jacobian = log det K

D is 1 for group effects; a coefficient's prior is already in H. A name that ends in `_bar` is the
derivative of the log density by that quantity. docs/architecture.md gives the reasons.
"""

from typing import NamedTuple

import numpy as np

from formulasurv.engines.compiled.blocks import (
    A_BT,
    AB,
    AT_B,
    add_product,
    add_scaled,
    dot,
    fill,
    invert_root,
    total,
)
from formulasurv.native.jit import helper
from formulasurv.native.memory import Indices, Stack, Table, Vector, flat, view

_MATRICES, _VECTORS = 14, 6


class Stage(NamedTuple):
    start: int
    """Where its values begin in u and z, effect by effect and then level by level."""
    scratch: int
    """Where its workspace begins."""
    effects: int
    """How many of each level's values are group effects; the rest are coefficients."""
    source: Table
    """The position, in the flat array of prior factors, of each entry of S."""
    hessian: Stack
    pull: Stack
    """r, followed by its slope in each value of the border."""
    border: int
    """Where the border begins in u."""
    link_rows: Indices
    link_columns: Indices
    link_slopes: Vector
    """The slopes of r in the later stages outside the border, as a sparse matrix over u."""


class Workspace(NamedTuple):
    hessian: Stack
    spread: Stack  # S
    weighted: Stack  # H S
    precision: Stack
    root: Stack  # K
    carry: Stack  # S K'
    spread_bar: Stack
    root_bar: Stack
    carry_bar: Stack
    precision_bar: Stack
    hessian_bar: Stack
    first: Stack
    second: Stack
    third: Stack
    pull: Stack  # r, given the later stages
    white: Stack
    standard: Stack  # v
    standard_bar: Stack
    white_bar: Stack
    pull_bar: Stack
    carried: Stack  # K S' times `Stage.pull`
    carried_bar: Stack


def workspace_size(size: int, levels: int, pulls: int) -> int:
    return (_MATRICES * size + _VECTORS + 2 * pulls) * size * levels


@helper
def workspace(stage: Stage, work: Vector) -> Workspace:
    size, pulls, levels = stage.pull.shape
    m = view(work, stage.scratch, (_MATRICES, size, size, levels))
    v = view(work, stage.scratch + m.size, (_VECTORS, size, 1, levels))
    c = view(work, stage.scratch + m.size + v.size, (2, size, pulls, levels))
    return Workspace(
        m[0], m[1], m[2], m[3], m[4], m[5], m[6], m[7], m[8], m[9], m[10], m[11], m[12], m[13],
        v[0], v[1], v[2], v[3], v[4], v[5], c[0], c[1],
    )  # fmt: skip


@helper
def factorise(stage: Stage, w: Workspace, factors: Vector) -> float:
    """Find K for these prior factors. Returns the log Jacobian."""
    size, _, levels = stage.hessian.shape
    add_scaled(flat(w.hessian), 1.0, flat(stage.hessian), stage.hessian.size)
    for row in range(size):
        for column in range(size):
            fill(w.spread[row, column], factors[stage.source[row, column]], levels)
    for row in range(stage.effects):
        fill(w.precision[row, row], 1.0, levels)
    add_product(w.weighted, w.hessian, w.spread, AB, 1.0)
    add_product(w.precision, w.spread, w.weighted, AT_B, 1.0)
    log_jacobian = invert_root(w.precision, w.root)
    add_product(w.carry, w.spread, w.root, A_BT, 1.0)
    return log_jacobian


@helper
def factorise_back(stage: Stage, w: Workspace, factors_bar: Vector, needs_hessian: bool) -> None:
    size, _, levels = stage.hessian.shape
    add_product(w.spread_bar, w.carry_bar, w.root, AB, 1.0)
    add_product(w.root_bar, w.carry_bar, w.spread, AT_B, 1.0)
    # Through K, and log det K: precision_bar = -K' (mirrored lower half of root_bar K' + I) K / 2.
    add_product(w.first, w.root_bar, w.root, A_BT, 1.0)
    for row in range(size):
        for j in range(levels):
            w.first[row, row, j] += 1.0
        for column in range(row):
            for j in range(levels):
                w.first[column, row, j] = w.first[row, column, j]
    add_product(w.second, w.first, w.root, AB, 1.0)
    add_product(w.precision_bar, w.root, w.second, AT_B, -0.5)
    add_product(w.spread_bar, w.weighted, w.precision_bar, AB, 2.0)
    for row in range(size):
        for column in range(size):
            factors_bar[stage.source[row, column]] += total(w.spread_bar[row, column], levels)
    if needs_hessian:
        add_product(w.third, w.spread, w.precision_bar, AB, 1.0)
        add_product(w.hessian_bar, w.third, w.spread, A_BT, 1.0)


@helper
def integrate_out(stage: Stage, w: Workspace, border: Workspace) -> None:
    """Give the border its Schur complement, so that it is placed as if the stage were unknown."""
    size, pulls, levels = stage.pull.shape
    add_product(w.carried, w.carry, stage.pull, AT_B, 1.0)
    for k in range(size):
        for a in range(1, pulls):
            border.pull[a - 1, 0, 0] += dot(w.carried[k, a], w.carried[k, 0], levels)
            for b in range(1, a + 1):
                overlap = dot(w.carried[k, a], w.carried[k, b], levels)
                border.hessian[a - 1, b - 1, 0] -= overlap
                border.hessian[b - 1, a - 1, 0] = border.hessian[a - 1, b - 1, 0]


@helper
def integrate_out_back(stage: Stage, w: Workspace, border: Workspace) -> None:
    size, pulls, levels = stage.pull.shape
    for k in range(size):
        for a in range(1, pulls):
            add_scaled(w.carried_bar[k, a], border.pull_bar[a - 1, 0, 0], w.carried[k, 0], levels)
            add_scaled(w.carried_bar[k, 0], border.pull_bar[a - 1, 0, 0], w.carried[k, a], levels)
            for b in range(1, pulls):
                slope = -2.0 * border.hessian_bar[a - 1, b - 1, 0]
                add_scaled(w.carried_bar[k, a], slope, w.carried[k, b], levels)
    add_product(w.carry_bar, stage.pull, w.carried_bar, A_BT, 1.0)


@helper
def place(stage: Stage, w: Workspace, z: Vector, u: Vector) -> float:
    """Fill the stage's part of u. Returns the log prior of its group effects."""
    size, pulls, levels = stage.pull.shape
    for k in range(size):
        for a in range(pulls):
            add_scaled(
                w.pull[k, 0], u[stage.border + a - 1] if a else 1.0, stage.pull[k, a], levels
            )
    pull = flat(w.pull)
    for i in range(len(stage.link_slopes)):
        row, column = np.uint64(stage.link_rows[i]), np.uint64(stage.link_columns[i])
        pull[row] += stage.link_slopes[i] * u[column]
    add_scaled(flat(w.white), 1.0, view(z, stage.start, pull.shape), len(pull))
    add_product(w.white, w.carry, w.pull, AT_B, 1.0)
    add_product(w.standard, w.root, w.white, AT_B, 1.0)
    add_product(view(u, stage.start, w.pull.shape), w.spread, w.standard, AB, 1.0)
    return -0.5 * dot(flat(w.standard), flat(w.standard), stage.effects * levels)


@helper
def place_back(stage: Stage, w: Workspace, u_bar: Vector, z_bar: Vector) -> None:
    size, pulls, levels = stage.pull.shape
    own_bar, pull_bar = view(u_bar, stage.start, w.pull.shape), flat(w.pull_bar)
    add_scaled(flat(w.standard_bar), -1.0, flat(w.standard), stage.effects * levels)
    add_product(w.standard_bar, w.spread, own_bar, AT_B, 1.0)
    add_product(w.spread_bar, own_bar, w.standard, A_BT, 1.0)
    add_product(w.white_bar, w.root, w.standard_bar, AB, 1.0)
    add_product(w.root_bar, w.white, w.standard_bar, A_BT, 1.0)
    add_product(w.pull_bar, w.carry, w.white_bar, AB, 1.0)
    add_product(w.carry_bar, w.pull, w.white_bar, A_BT, 1.0)
    add_scaled(view(z_bar, stage.start, pull_bar.shape), 1.0, flat(w.white_bar), len(pull_bar))
    for k in range(size):
        for a in range(1, pulls):
            u_bar[stage.border + a - 1] += dot(w.pull_bar[k, 0], stage.pull[k, a], levels)
    for i in range(len(stage.link_slopes)):
        row, column = np.uint64(stage.link_rows[i]), np.uint64(stage.link_columns[i])
        u_bar[column] += stage.link_slopes[i] * pull_bar[row]
