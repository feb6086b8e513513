"""The one log density. A model is its data, so no formula waits for a compiler.

The sampler's position is z, then the unconstrained scales (bent at `knees`) and the partial
correlations. u has the length of z: the group effects, then the coefficients. The scalars are the
coefficients and all that follow them.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import carray, types

from formulasurv.inference.compiled.knees import STRETCH, unbend
from formulasurv.inference.compiled.lifting import (
    FIELDS,
    Lifts,
    lift,
    lift_back,
    lift_workspace_size,
)
from formulasurv.inference.compiled.machine import Program, run
from formulasurv.inference.compiled.rows import Data, log_likelihood
from formulasurv.inference.compiled.scalars import (
    LOGGED,
    build_factors,
    build_factors_back,
    constrain,
)
from formulasurv.native.jit import entry_point
from formulasurv.native.memory import Matrix, Table, Vector, unpack, view
from formulasurv.native.vectors import add_scaled, fill

LABEL = "the log density"
WANT_DENSITY, WANT_DRAW, WANT_LIFTS = 1, 2, 4
KEPT = 3
"""For each scalar: its unconstrained form, and the slopes in that of its value and log prior."""
ZERO, ONE = 0, 1
"""The two fixed entries with which the flat array of prior factors begins."""


class Problem(NamedTuple):
    evaluate: int
    """The address of `_evaluate`."""
    dimension: int
    effects: int
    coefficients: int
    priors: Matrix
    knees: Vector
    covariances: Table
    whitening: Program
    bar: int
    """The length of the whitening's memory, which its derivatives follow."""
    z: int
    u: int
    factors: int
    first_factor: int
    """Where these are in that memory. Its first place is what it adds to the log density."""
    work: int
    data: Data
    lifts: Lifts


def _evaluate(
    address: int, position: Any, gradient: Any, value: Any, draw: Any, wants: int
) -> None:
    """Write the log density and its gradient, or a draw (u, then the scalars), or both.

    With WANT_LIFTS the draw goes on with the unlifted u, the gradient by it, and the lifts' record.
    """
    problem = unpack(address, Problem)
    dimension, effects, bar, program = (
        problem.dimension,
        problem.effects,
        problem.bar,
        problem.whitening,
    )
    unknowns, scalars, size = effects + problem.coefficients, len(problem.priors), (dimension + 1,)
    x, x_bar, out = carray(position, size), carray(gradient, size), carray(draw, size)
    memory = np.empty(problem.work)
    work = view(memory, 0, memory.shape)
    fill(work, 0.0, 2 * bar)
    u, u_bar = view(work, problem.u, size), view(work, bar + problem.u, size)
    factors, factors_bar = (
        view(work, problem.factors, size),
        view(work, bar + problem.factors, size),
    )
    kept = view(work, 2 * bar, (KEPT, scalars))
    unconstrained, slopes, prior_slopes = kept[0], kept[1], kept[2]

    # u goes on, past the coefficients, with the values of the scales and partial correlations.
    log_density = 0.0
    for i in range(problem.coefficients, scalars):
        theta, stretch, turn = unbend(
            x[effects + i], problem.knees[i - problem.coefficients], STRETCH
        )
        u[effects + i], slope, log_prior, prior_slope = constrain(problem.priors[i], theta)
        slopes[i], prior_slopes[i] = slope * stretch, prior_slope * stretch + turn
        log_density += log_prior + math.log(stretch)
    factors[ONE] = 1.0
    build_factors(problem.covariances, u, factors)
    add_scaled(view(work, problem.z, size), 1.0, x, unknowns)
    run(program.forward, program.constants, program.indices, work)

    lifts, lift_start = problem.lifts, 2 * bar + kept.size
    lift_work, square = view(work, lift_start, size), (lifts.effects, lifts.effects)
    first_factor = view(work, problem.first_factor, square)
    is_lifted = len(lifts.places) > 0
    for i in range(problem.coefficients):
        unconstrained[i] = u[effects + i]
    if is_lifted:
        for i in range(problem.coefficients):
            u[effects + i] = constrain(problem.priors[i], unconstrained[i])[0]
        log_density += lift(lifts, u, effects, first_factor, lift_work)
    for i in range(problem.coefficients):
        # Only coefficients with no bounds are lifted, and they are their own unconstrained forms.
        is_moved = len(lifts.direction) > 0 and lifts.direction[i] != 0.0
        current = u[effects + i] if is_moved else unconstrained[i]
        if wants & WANT_DRAW:
            out[effects + i] = current
        u[effects + i], slopes[i], log_prior, prior_slopes[i] = constrain(
            problem.priors[i], current
        )
        log_density += log_prior
    for i in range(effects if wants & WANT_DRAW else 0):
        out[i] = u[i]
    for i in range(scalars if wants & WANT_DRAW else 0):
        out[unknowns + i] = u[effects + i]

    if wants & WANT_DENSITY:
        for i in range(problem.coefficients):
            if problem.priors[i, LOGGED]:
                u[effects + i], slopes[i] = math.log(u[effects + i]), slopes[i] / u[effects + i]
        u[dimension] = 1.0  # the coefficient of every offset
        scratch = lift_start + lift_workspace_size(lifts)
        value[0] = log_density + work[0] + log_likelihood(problem.data, u, u_bar, work, scratch)
        if is_lifted:
            for i in range(len(lifts.direction)):
                if lifts.direction[i] != 0.0:
                    u_bar[effects + i] += prior_slopes[i]
                    prior_slopes[i] = 0.0
            first_factor_bar = view(work, bar + problem.first_factor, square)
            lift_back(lifts, u, u_bar, effects, first_factor, first_factor_bar, lift_work)
        for i in range(problem.coefficients):
            u_bar[effects + i] = u_bar[effects + i] * slopes[i] + prior_slopes[i]
            u[effects + i] = unconstrained[i]
        if wants & WANT_LIFTS:
            rest = view(out, unknowns + scalars, size)
            for i in range(unknowns):
                rest[i], rest[unknowns + i] = u[i], u_bar[i]
            for i in range(FIELDS * len(lifts.softness)):
                rest[2 * unknowns + i] = lift_work[i]
        work[bar] = 1.0
        run(program.backward, program.constants, program.indices, work)
        build_factors_back(problem.covariances, u, factors, factors_bar, u_bar)
        for i in range(unknowns):
            x_bar[i] = work[np.uint64(bar + problem.z + i)]
        for i in range(problem.coefficients, scalars):
            x_bar[effects + i] = u_bar[effects + i] * slopes[i] + prior_slopes[i]
    memory[0] = 0.0  # numba frees it after its last use, and the views do not count


def evaluator() -> Any:
    doubles = types.CPointer(types.float64)
    signature = types.void(types.int64, doubles, doubles, doubles, doubles, types.int64)
    return entry_point(_evaluate, signature, LABEL)
