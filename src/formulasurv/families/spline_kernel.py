"""The spline family's compiled loop. Its number of parameters varies, so it does not use duals."""

import numpy as np

from formulasurv.likelihood.kernel import DENSITY, SIGNATURE, UPPER_TAIL
from formulasurv.native.dual import Dual
from formulasurv.native.elementary import exp, log
from formulasurv.native.jit import entry_point, helper
from formulasurv.native.memory import Matrix, Vector, view
from formulasurv.native.special import log_gumbel_tail


def _loop(
    what: int, points: Matrix, start: int, count: int, run: int, parameters: Matrix, out: Matrix
) -> None:
    """As `Kernel.address` describes. Until the end, `out` holds the weights in place of slopes."""
    size, stride = (len(points) - 2) // 2, points.shape[1]
    weights = view(out, 2 * out.shape[1], (size, out.shape[1]))
    work = np.empty((2, count))
    z, slope = work[0], work[1]
    _fill_weights(parameters, weights, count if run == 1 else 1, count, z)
    for i in range(count):
        z[i], slope[i] = parameters[0, i] + points[1, 0], 0.0
    for k in range(size):
        rises = view(points, (2 + k) * stride + start, (count,))
        slopes = view(points, (2 + size + k) * stride + start, (count,))
        for i in range(count):
            z[i] += weights[k, i] * rises[i]
            slope[i] += weights[k, i] * slopes[i]

    log_time = view(points, start, (count,))
    if what == DENSITY:
        for i in range(count):
            hazard = exp(z[i])
            out[0, i], out[1, i] = z[i] - hazard + log(slope[i]) - log_time[i], 1.0 - hazard
    else:
        for i in range(count):
            tail = log_gumbel_tail(Dual(z[i], 1.0, 0.0, 0.0), what == UPPER_TAIL)
            out[0, i], out[1, i] = tail.value, tail.d0
    for i in range(count):
        slope[i] = 1.0 / slope[i] if what == DENSITY else 0.0

    # From the last weight back, sum the derivatives by the log weights; a step moves all after it.
    for k in range(size - 1, -1, -1):
        rises = view(points, (2 + k) * stride + start, (count,))
        slopes = view(points, (2 + size + k) * stride + start, (count,))
        for i in range(count):
            later = z[i] if k < size - 1 else 0.0
            z[i] = later + weights[k, i] * (out[1, i] * rises[i] + slope[i] * slopes[i])
            weights[k, i] = z[i]
    for k in range(1, size):
        share = (size - k) / size
        for i in range(count):
            weights[k, i] -= share * z[i]


@helper
def _fill_weights(
    parameters: Matrix, weights: Matrix, distinct: int, count: int, level: Vector
) -> None:
    size = len(weights)
    for i in range(distinct):
        level[i] = parameters[1, i]
    for k in range(1, size):
        share = (size - k) / size
        for i in range(distinct):
            level[i] -= share * parameters[1 + k, i]
    for k in range(size):
        for i in range(distinct):
            level[i] += parameters[1 + k, i] if k else 0.0
            weights[k, i] = exp(level[i])
        first = weights[k, 0]
        for i in range(count if distinct == 1 else 0):
            weights[k, i] = first


def address() -> int:
    return entry_point(_loop, SIGNATURE, "the spline family").address
