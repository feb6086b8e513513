"""The one log density. A model is its data, so no formula waits for a compiler.

The sampler's position is z, then the unconstrained scales and partial correlations. u has the
length of z: the group effects, then the coefficients. The scalars are the coefficients and all
that follow them.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import carray, types

from formulasurv.engines.compiled import whitening
from formulasurv.engines.compiled.blocks import add_scaled, dot, fill
from formulasurv.engines.compiled.rows import Data, log_likelihood
from formulasurv.engines.compiled.scalars import (
    LOGGED,
    build_factors,
    build_factors_back,
    constrain,
)
from formulasurv.engines.compiled.whitening import Stage, workspace
from formulasurv.native.jit import entry_point, helper
from formulasurv.native.memory import Indices, Matrix, Table, Vector, unpack, view

LABEL = "the log density"
WANT_DENSITY, WANT_DRAW = 1, 2
ZERO, ONE = 0, 1
"""The two fixed entries with which the flat array of prior factors begins."""


class Problem(NamedTuple):
    evaluate: int
    """The address of `_evaluate`."""
    dimension: int
    effects: int
    coefficients: int
    factors: int
    """The length of the flat array of prior factors."""
    work: int
    rows_scratch: int
    """The length of the workspace of the stages and rows, and where the rows' part begins."""
    priors: Matrix
    covariances: Table
    stages: Indices
    """The address of each stage. Earlier stages are placed given the later ones."""
    coupled: int
    """Whether the first of two stages is integrated out of the second at each step."""
    centre: Vector
    root: Matrix
    """If not empty, the coefficients belong to no stage and are centre + root z."""
    data: Data


def _evaluate(
    address: int, position: Any, gradient: Any, value: Any, draw: Any, wants: int
) -> None:
    """Write the log density and its gradient, or a draw (u, then the scalars), or both."""
    problem = unpack(address, Problem)
    work = np.empty(problem.work + 4 * (problem.dimension + 1) + 2 * problem.factors)
    size = (problem.dimension,)
    out = carray(draw, (problem.dimension + problem.coefficients,))
    result = _evaluate_in(problem, carray(position, size), carray(gradient, size), out, wants, work)
    if wants & WANT_DENSITY:
        value[0] = result


@helper
def _evaluate_in(
    problem: Problem, x: Vector, x_bar: Vector, draw: Vector, wants: int, work: Vector
) -> float:
    fill(work, 0.0, len(work))
    dimension, effects, scalars = problem.dimension, problem.effects, len(problem.priors)
    unknowns = effects + problem.coefficients
    vectors = view(work, problem.work, (4, dimension + 1))
    u, u_bar, free, slopes = vectors[0], vectors[1], vectors[2], vectors[3]
    pair = view(work, problem.work + vectors.size, (2, problem.factors))
    factors, factors_bar = pair[0], pair[1]

    # u goes on, past the coefficients, with the values of the scales and partial correlations.
    log_density = 0.0
    for i in range(unknowns, dimension):
        u[i], slopes[i], log_prior, free[i] = constrain(problem.priors[i - effects], x[i])
        log_density += log_prior
    factors[ONE] = 1.0
    build_factors(problem.covariances, u, factors)
    log_density += _whiten(problem, x, u, factors, work)
    if wants & WANT_DRAW:
        fill(draw, 0.0, len(draw))
        add_scaled(draw, 1.0, u, unknowns)

    for i in range(effects, unknowns):
        u[i], slopes[i], log_prior, free[i] = constrain(problem.priors[i - effects], u[i])
        log_density += log_prior
    if wants & WANT_DRAW:
        add_scaled(view(draw, unknowns, (scalars,)), 1.0, view(u, effects, (scalars,)), scalars)
    if not wants & WANT_DENSITY:
        return log_density
    for i in range(effects, unknowns):
        if problem.priors[i - effects, LOGGED]:
            u[i], slopes[i] = math.log(u[i]), slopes[i] / u[i]
    u[dimension] = 1.0  # the coefficient of every offset

    log_density += log_likelihood(problem.data, u, u_bar, work, problem.rows_scratch)

    for i in range(effects, unknowns):
        u_bar[i] = u_bar[i] * slopes[i] + free[i]
    fill(x_bar, 0.0, dimension)
    _whiten_back(problem, u_bar, x_bar, factors_bar, work)
    build_factors_back(problem.covariances, u, factors, factors_bar, u_bar)
    for i in range(unknowns, dimension):
        x_bar[i] = u_bar[i] * slopes[i] + free[i]
    return log_density


@helper
def _whiten(problem: Problem, z: Vector, u: Vector, factors: Vector, work: Vector) -> float:
    """Fill u. Returns the log Jacobian plus the log prior of the group effects."""
    stages, log_density = problem.stages, 0.0
    for k in range(len(stages)):
        stage = unpack(stages[k], Stage)
        own = workspace(stage, work)
        log_density += whitening.factorise(stage, own, factors)
        if problem.coupled and k == 0:
            whitening.integrate_out(stage, own, workspace(unpack(stages[1], Stage), work))
    fixed = len(problem.centre)
    for i in range(fixed):
        moved = dot(problem.root[i], view(z, problem.effects, (fixed,)), fixed)
        u[problem.effects + i] = problem.centre[i] + moved
    for k in range(len(stages) - 1, -1, -1):
        stage = unpack(stages[k], Stage)
        log_density += whitening.place(stage, workspace(stage, work), z, u)
    return log_density


@helper
def _whiten_back(
    problem: Problem, u_bar: Vector, z_bar: Vector, factors_bar: Vector, work: Vector
) -> None:
    stages = problem.stages
    for k in range(len(stages)):
        stage = unpack(stages[k], Stage)
        whitening.place_back(stage, workspace(stage, work), u_bar, z_bar)
    fixed = len(problem.centre)
    for i in range(fixed):
        add_scaled(
            view(z_bar, problem.effects, (fixed,)),
            u_bar[problem.effects + i],
            problem.root[i],
            fixed,
        )
    for k in range(len(stages) - 1, -1, -1):
        stage = unpack(stages[k], Stage)
        own = workspace(stage, work)
        if problem.coupled and k == 0:
            whitening.integrate_out_back(stage, own, workspace(unpack(stages[1], Stage), work))
        whitening.factorise_back(stage, own, factors_bar, problem.coupled * k > 0)


def evaluator() -> Any:
    doubles = types.CPointer(types.float64)
    signature = types.void(types.int64, doubles, doubles, doubles, doubles, types.int64)
    return entry_point(_evaluate, signature, LABEL)
