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
    gradient, curvature = _differentiate(likelihood, linear, changes)
    weight, positive = likelihood.records.weight, _make_positive(curvature)
    return gradient * weight, positive * weight, (positive - curvature).diagonal().T * weight


def clipped_row_derivatives(
    likelihood: Likelihood, linear: Sequence[Floats], changes: Mapping[str, float]
) -> tuple[Floats, Floats, Floats]:
    """As `row_derivatives`, but each Hessian loses its negative eigenvalues and gains nothing.

    That is slower. But a zero that may be an extra one curves so far the wrong way that a raised
    diagonal would swamp what the other rows say.
    """
    gradient, curvature = _differentiate(likelihood, linear, changes)
    units = np.outer(list(changes.values()), list(changes.values()))
    matrices = (curvature + curvature.transpose(1, 0, 2)).T / 2 * units
    is_finite = np.isfinite(matrices).all(axis=(1, 2))
    values, vectors = np.linalg.eigh(matrices[is_finite])
    matrices[is_finite] = (vectors * np.maximum(values, 1e-300)[:, None]) @ vectors.mT
    weight = likelihood.records.weight
    return gradient * weight, (matrices / units).T * weight, np.zeros_like(gradient[:, 0])


def _differentiate(
    likelihood: Likelihood, linear: Sequence[Floats], changes: Mapping[str, float]
) -> tuple[Floats, Floats]:
    gradient = likelihood.values_and_gradients(linear)[1:]
    curvature = np.empty((len(linear), *gradient[:, 0].shape))
    for p, unit in enumerate(changes.values()):
        shifted = list(linear)
        shifted[p] = linear[p] + 1e-6 * unit
        change = gradient - likelihood.values_and_gradients(shifted)[1:]
        curvature[p] = change.mean(axis=1) / (1e-6 * unit)
    return gradient, curvature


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
