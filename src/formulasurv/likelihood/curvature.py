"""The slope and curvature of each record's log-likelihood, for Gaussian approximations to it."""

from collections.abc import Mapping, Sequence

import numpy as np

from formulasurv.helpers.arrays import Floats
from formulasurv.likelihood.row_likelihood import Likelihood


def row_derivatives(
    likelihood: Likelihood, linear: Sequence[Floats], changes: Mapping[str, float]
) -> tuple[Floats, Floats, Floats]:
    """Weighted gradients, (predictors, draws, records), and the draws' mean negative Hessians.

    The Hessians are made positive semi-definite; what that added to their diagonals comes third.
    `changes` holds the size of a plausible change in each predictor.
    """
    gradient = likelihood.values_and_gradients(linear)[1:]
    curvature = np.empty((len(linear), *gradient[:, 0].shape))
    for p, unit in enumerate(changes.values()):
        shifted = list(linear)
        shifted[p] = linear[p] + 1e-6 * unit
        change = gradient - likelihood.values_and_gradients(shifted)[1:]
        curvature[p] = change.mean(axis=1) / (1e-6 * unit)
    weight, positive = likelihood.records.weight, _make_positive(curvature)
    return gradient * weight, positive * weight, (positive - curvature).diagonal().T * weight


def score_products(
    likelihood: Likelihood, linear: Sequence[Floats]
) -> tuple[Floats, Floats, Floats]:
    """As `row_derivatives`, with each row's outer product of gradients for its negative Hessian.

    The two have the same expectation (Berndt, Hall, Hall and Hausman, 1974). This one needs nothing
    added, whereas a mixture's rows can curve so far the wrong way that the addition swamps all.
    """
    gradient, weight = likelihood.values_and_gradients(linear)[1:], likelihood.records.weight
    products = np.einsum("pdr,qdr->pqr", gradient, gradient) / gradient.shape[1]
    return gradient * weight, products * weight, np.zeros_like(gradient[:, 0])


def _make_positive(curvature: Floats) -> Floats:
    """Raise each row's diagonal until its matrix is positive semi-definite.

    This is a modified Cholesky factorisation: each pivot is floored as it is eliminated. The
    location goes first, so its curvature and its cross-derivatives change the least.
    """
    rest = (curvature + curvature.transpose(1, 0, 2)) / 2
    typical = np.abs(rest).mean(axis=2).diagonal()
    result = np.zeros_like(rest)
    for p in range(len(rest)):
        column = rest[:, p].copy()
        column[:p] = 0
        # Without this floor a tiny pivot would throw huge curvature onto the later parameters.
        floors = column[p + 1 :] ** 2 / (25 * typical[p + 1 :, None] + 1e-300)
        floor = floors.max(axis=0, initial=1e-300)
        column[p] = np.maximum(column[p], floor)
        part = column[:, None] * (column / column[p])
        result += part
        rest -= part
    return result
