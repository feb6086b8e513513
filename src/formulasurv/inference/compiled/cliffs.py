"""Finds the coefficients whose likelihood falls off a cliff at zero, because of far-out rows.

An animal that died at a dose of 9,999, where the others had 1 to 3, says only that the slope is not
negative, and says it within 1 / 9,999. No step length suits both that and the rest of the
posterior, so the sampler moves such a coefficient on a scale that is stretched near zero.
"""

from typing import NamedTuple

import numpy as np

from formulasurv.helpers.arrays import Floats, Ints
from formulasurv.likelihood import LOCATION
from formulasurv.spec import Name, Specification
from formulasurv.spec.priors.scaling import one_sided

_FAR = 50
"""In median distances from a column's median."""


class Cliff(NamedTuple):
    """The coefficient moves on a log scale from `reach` down to `width`, and linearly elsewhere."""

    reach: float
    """Negative if the coefficient must be."""
    width: float


def find_cliffs(spec: Specification, records: Ints, matrix: Floats) -> dict[Name, Cliff]:
    """`matrix` has the main predictor's centred columns, for these records."""
    family, own = spec.distribution.family, spec.records[records]
    is_one_sided = one_sided(family.support, own)
    if spec.distribution.domain.is_bounded or not is_one_sided.any():
        return {}
    is_high = own.right_censored | (own.lower >= own.trials)
    direction = np.where(is_high != (family.ratio == "hazard"), 1.0, -1.0)
    cliffs, unit = {}, spec.priors.plausible_changes[LOCATION]
    for name, column in zip(
        spec.predictors[LOCATION].population.coefficients, matrix.T, strict=True
    ):
        deviations = column - np.median(column)
        distances = np.abs(deviations)
        if not distances.any():
            continue
        typical = np.median(distances[distances > 0])
        is_far = distances > _FAR * typical
        signs = np.unique(np.sign(deviations[is_far]) * direction[is_far])
        if len(signs) == 1 and is_one_sided[is_far].all():
            cliffs[name] = Cliff(signs[0] * unit / typical, unit / distances.max())
    return cliffs
