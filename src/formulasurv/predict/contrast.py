"""Differences and ratios between two values of a predictor, taken draw by draw."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from formulasurv.data import frames
from formulasurv.errors import unknown, warn
from formulasurv.helpers.arrays import Floats
from formulasurv.predict.individuals import individuals
from formulasurv.predict.intervals import NEGLIGIBLE_SHARE, check_prob, interval
from formulasurv.predict.prediction import Prediction, average_table
from formulasurv.predict.quantities import Quantity
from formulasurv.predict.rows import paths_for
from formulasurv.predict.weights import subject_weights
from formulasurv.spec import Draws, Specification
from formulasurv.spec.linear import check_groups

_SCALES = {"difference": np.subtract, "ratio": np.divide}


def contrast(
    quantity: Quantity,
    draws: Draws,
    variable: str,
    levels: Sequence[Any],
    scale: str,
    newdata: frames.Data,
    groups: str,
    prob: float,
    seed: int | None,
) -> pd.DataFrame:
    spec, rng = quantity.spec, np.random.default_rng(seed)
    check_groups(groups)
    check_prob(prob)
    if scale not in _SCALES:
        raise ValueError(unknown("scale", scale, _SCALES))
    check_variable(spec, variable, groups)
    if variable == quantity.along:
        raise ValueError(f"The effective dose is a value of {variable!r}. Contrast another.")
    rule = f"levels must be two values of {variable!r}"
    if np.shape(levels) != (2,):
        raise ValueError(f"{rule}: the reference, then the other.")
    reference, level = levels
    if pd.isna(reference) or pd.isna(level):
        raise ValueError(f"{rule}, and neither can be missing.")
    paths = paths_for(quantity, newdata, groups, averaged=True, to_be_set=variable)
    # The arms are made together, so that they share any fresh level.
    arms = paths.under_each(variable, levels)
    both = individuals(quantity, draws, arms, groups, rng, one_new_level=True)
    weight = subject_weights(quantity, paths)
    first = Prediction(both[: len(paths)], rng, weight).draws()
    second = Prediction(both[len(paths) :], rng, weight).draws()
    table = average_table(quantity, _compare(first, second, scale, prob))
    table.insert(0, "level", level)
    table.insert(1, "reference", reference)
    return table


def _compare(first: Floats, second: Floats, scale: str, prob: float) -> Floats:
    """The contrast's interval; NaN where more than a negligible share of its draws are NaN."""
    with np.errstate(all="ignore"):
        values = _SCALES[scale](second, first)
    undefined = np.isnan(values).mean(axis=0)
    if undefined.max() > NEGLIGIBLE_SHARE:
        if (np.isinf(first) & np.isinf(second)).any():
            cause = "both values are infinite. For times, contrast 'rmst' or 'survival' instead"
        elif np.isnan(first).any() or np.isnan(second).any():
            cause = "a prediction is undefined, as when the link takes a mean below zero"
        else:
            cause = "both values are zero"
        warn(f"The {scale} has no value: in up to {undefined.max():.0%} of the draws {cause}.")
    return np.where(undefined > NEGLIGIBLE_SHARE, np.nan, interval(values, prob))


def check_variable(spec: Specification, variable: str, groups: str) -> None:
    options = spec.predictor_columns(factors=groups == "fitted")
    if variable in spec.predictor_columns() and variable not in options:
        raise ValueError(
            f"{variable!r} only labels groups. To contrast two of them, use groups='fitted'."
        )
    if variable not in options:
        raise ValueError(unknown("predictor", variable, options))
