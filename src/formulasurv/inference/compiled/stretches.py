"""Stretches an axis where the posterior is narrow along it, so that one step length suits it all.

A position x gives the value x - (1 - 1 / f) softplus(x - threshold), whose slope falls smoothly
from 1 to 1 / f as x passes the threshold. An infinite threshold leaves the axis as it is.
"""

from typing import Any

import numpy as np

from formulasurv.helpers.arrays import Floats, Ints
from formulasurv.likelihood import LOCATION
from formulasurv.native.jit import helper
from formulasurv.spec import Name, Specification
from formulasurv.spec.priors.scaling import one_sided

SCALE_STRETCH = 3.0
"""f for the log of a group scale, which has a long tail towards zero and a narrow peak above."""
_OUTLYING = 50
"""In median distances from a column's median."""


@helper
def unstretch(x: Any, threshold: Any, ratio: float) -> tuple[Any, Any, Any]:
    """The value at x for f = `ratio`, its derivative, and the derivative of the log of that."""
    softplus = np.logaddexp(0.0, x - threshold)
    logistic, loss = np.exp(x - threshold - softplus), 1.0 - 1.0 / ratio
    slope = 1.0 - loss * logistic
    return x - loss * softplus, slope, -loss * logistic * (1.0 - logistic) / slope


def stretch_scales(theta: Floats, thresholds: Floats) -> Floats:
    """The inverse of `unstretch`: exact far from a threshold, and rough near it."""
    return theta + (SCALE_STRETCH - 1.0) * np.logaddexp(0.0, theta - thresholds)


def scale_threshold(information: Floats) -> float:
    """The log scale below which the data cannot tell it from zero, from each effect's information.

    There the variance is half of its standard error at zero, sqrt(2 / sum(information^2)).
    """
    return float(-np.log(2 * np.sum(information**2)) / 4)


def outlier_stretches(
    spec: Specification, records: Ints, matrix: Floats
) -> dict[Name, tuple[float, float]]:
    """The (reach, width) of each coefficient whose sign is fixed by outlying rows.

    An animal that died at a dose of 9,999, where the others had 1 to 3, says only that the slope is
    not negative, and says it within 1 / 9,999. So the slope moves on a log scale from `reach` down
    to `width`, and linearly elsewhere. The reach has the sign that the slope must have.

    `matrix` has the main predictor's centred columns, for these records.
    """
    family, own = spec.distribution.family, spec.records[records]
    population = spec.predictors[LOCATION].population
    is_control = ~population.coding.is_dosed(spec.frame)[spec.outcome.rows[records]]
    is_one_sided = one_sided(family.support, own) | is_control
    if spec.distribution.domain.is_bounded or not is_one_sided.any():
        return {}
    is_high = own.right_censored | (own.lower >= own.trials)
    direction = np.where(is_high != (family.ratio == "hazard"), 1.0, -1.0)
    is_alone = np.ones(len(matrix), dtype=bool)
    if is_control.any():
        # A control fixes the sign of its row's whole slope, so of a coefficient only if alone.
        start = [spec.priors.start.get(name, 0.0) for name in population.coefficients]
        direction[is_control] = np.sign(matrix[is_control] @ start)
        largest = np.abs(matrix[~is_control]).max(axis=0, initial=0)
        is_alone[is_control] = (np.abs(matrix[is_control]) > 10 * largest).sum(axis=1) == 1
    stretches, unit = {}, spec.priors.plausible_changes[LOCATION]
    for name, column in zip(population.coefficients, matrix.T, strict=True):
        deviations = column - np.median(column)
        distances = np.abs(deviations)
        if not distances.any():
            continue
        typical = np.median(distances[distances > 0])
        is_outlying = (distances > _OUTLYING * typical) & is_alone
        signs = np.unique(np.sign(deviations[is_outlying]) * direction[is_outlying])
        if len(signs) == 1 and signs[0] and is_one_sided[is_outlying].all():
            stretches[name] = signs[0] * unit / typical, unit / distances.max()
    return stretches
