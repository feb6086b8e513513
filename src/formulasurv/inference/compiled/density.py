"""The one log density. A model is its data, so no formula waits for a compiler.

The sampler's position is z and then theta. z is whitened into u: the group effects, and then the
unconstrained coefficients. theta holds the unconstrained scales and partial correlations. The
scalars are the coefficients and theta, each of which has a row in the table of priors.

`a_grad` is the gradient of the log density by `a`, and `f_adjoint` takes such gradients from the
outputs of `f` back to its inputs.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import carray, types

from formulasurv.inference.compiled import scalars, shifts
from formulasurv.inference.compiled.interpreter import Program, run
from formulasurv.inference.compiled.rows import Data, log_likelihood
from formulasurv.inference.compiled.scalars import LOGGED, constrain
from formulasurv.inference.compiled.stretches import SCALE_STRETCH, unstretch
from formulasurv.native.jit import entry_point
from formulasurv.native.memory import Matrix, Table, Vector, unpack, view
from formulasurv.native.vectors import add_scaled, fill

LABEL = "the log density"
WANT_DENSITY, WANT_DRAW, WANT_SHIFTS = 1, 2, 4
PER_SCALAR = 3
"""Workspace for its unconstrained form, and the derivatives by that of its value and log prior."""
ZERO, ONE = 0, 1
"""The two fixed entries with which the flat array of the priors' Cholesky factors begins."""


class Problem(NamedTuple):
    evaluate: int
    """The address of `_evaluate`."""
    dimension: int
    effects: int
    coefficients: int
    priors: Matrix
    thresholds: Vector
    """Where each axis of theta begins to be stretched."""
    covariances: Table
    whitening: Program
    tape_size: int
    """The workspace begins with so many values of the tape, and then with their gradients."""
    z: int
    u: int
    choleskys: int
    first_cholesky: int
    """Where these four are among those values. The first is what the tape adds to the density."""
    work_size: int
    data: Data
    shifts: shifts.Shifts


def _evaluate(
    address: int, position: Any, gradient: Any, value: Any, draw: Any, wants: int
) -> None:
    """Write the log density and its gradient, or a draw (u, then the scalars' values), or both.

    With WANT_SHIFTS the draw goes on with the unshifted u, its gradient, and the shifts' record.
    """
    problem = unpack(address, Problem)
    effects, coefficients, priors = problem.effects, problem.coefficients, problem.priors
    program, grads, size = problem.whitening, problem.tape_size, (problem.dimension + 1,)
    unknowns, count = effects + coefficients, len(priors)
    x, x_grad, out = carray(position, size), carray(gradient, size), carray(draw, size)
    memory = np.empty(problem.work_size)
    work = view(memory, 0, memory.shape)
    fill(work, 0.0, 2 * grads)
    u, u_grad = view(work, problem.u, size), view(work, grads + problem.u, size)
    choleskys = view(work, problem.choleskys, size)
    kept = view(work, 2 * grads, (PER_SCALAR, count))
    unconstrained, slopes, prior_slopes = kept[0], kept[1], kept[2]

    # theta gives the scales and partial correlations, which are kept after the end of u.
    log_density = 0.0
    for i in range(coefficients, count):
        threshold = problem.thresholds[i - coefficients]
        theta, jacobian, log_jacobian_grad = unstretch(x[effects + i], threshold, SCALE_STRETCH)
        u[effects + i], slope, log_prior, prior_slope = constrain(priors[i], theta)
        slopes[i], prior_slopes[i] = slope * jacobian, prior_slope * jacobian + log_jacobian_grad
        log_density += log_prior + math.log(jacobian)
    choleskys[ONE] = 1.0
    scalars.fill_choleskys(problem.covariances, u, choleskys)
    add_scaled(view(work, problem.z, size), 1.0, x, unknowns)
    run(program.forward, program.constants, program.indices, work)

    plan, shift_start = problem.shifts, 2 * grads + kept.size
    shift_work, square = view(work, shift_start, size), (plan.effects, plan.effects)
    cholesky, is_shifted = view(work, problem.first_cholesky, square), len(plan.places) > 0
    for i in range(coefficients):
        unconstrained[i] = u[effects + i]
    if is_shifted:
        for i in range(coefficients):
            u[effects + i] = constrain(priors[i], unconstrained[i])[0]
        log_density += shifts.shift(plan, u, effects, cholesky, shift_work)
    for i in range(coefficients):
        # Only coefficients with no bounds are shifted, and they are their own unconstrained forms.
        is_moved = len(plan.direction) > 0 and plan.direction[i] != 0.0
        current = u[effects + i] if is_moved else unconstrained[i]
        if wants & WANT_DRAW:
            out[effects + i] = current
        u[effects + i], slopes[i], log_prior, prior_slopes[i] = constrain(priors[i], current)
        log_density += log_prior
    if wants & WANT_DRAW:
        for i in range(effects):
            out[i] = u[i]
        for i in range(count):
            out[unknowns + i] = u[effects + i]

    if wants & WANT_DENSITY:
        for i in range(coefficients):
            if priors[i, LOGGED]:
                u[effects + i], slopes[i] = math.log(u[effects + i]), slopes[i] / u[effects + i]
        u[problem.dimension] = 1.0  # the coefficient of every offset
        scratch = shift_start + shifts.workspace_size(plan)
        value[0] = log_density + work[0] + log_likelihood(problem.data, u, u_grad, work, scratch)
        # The chain rule now goes back through each step above, in reverse.
        if is_shifted:
            for i in range(len(plan.direction)):
                if plan.direction[i] != 0.0:
                    u_grad[effects + i] += prior_slopes[i]
                    prior_slopes[i] = 0.0
            cholesky_grad = view(work, grads + problem.first_cholesky, square)
            shifts.shift_adjoint(plan, u, u_grad, effects, cholesky, cholesky_grad, shift_work)
        for i in range(coefficients):
            u_grad[effects + i] = u_grad[effects + i] * slopes[i] + prior_slopes[i]
            u[effects + i] = unconstrained[i]
        if wants & WANT_SHIFTS:
            rest = view(out, unknowns + count, size)
            for i in range(unknowns):
                rest[i], rest[unknowns + i] = u[i], u_grad[i]
            for i in range(shifts.FIELDS * len(plan.widths)):
                rest[2 * unknowns + i] = shift_work[i]
        work[grads] = 1.0
        run(program.backward, program.constants, program.indices, work)
        choleskys_grad = view(work, grads + problem.choleskys, size)
        scalars.fill_choleskys_adjoint(problem.covariances, u, choleskys, choleskys_grad, u_grad)
        for i in range(unknowns):
            x_grad[i] = work[np.uint64(grads + problem.z + i)]
        for i in range(coefficients, count):
            x_grad[effects + i] = u_grad[effects + i] * slopes[i] + prior_slopes[i]
    memory[0] = 0.0  # numba frees it after its last use, and the views do not count


def evaluator() -> Any:
    doubles = types.CPointer(types.float64)
    signature = types.void(types.int64, doubles, doubles, doubles, doubles, types.int64)
    return entry_point(_evaluate, signature, LABEL)
