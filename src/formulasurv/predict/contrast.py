"""Differences and ratios between two values of a predictor, taken draw by draw."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from formulasurv.description import Description, Draws
from formulasurv.errors import unknown
from formulasurv.formula import frames
from formulasurv.predict.intervals import check_prob, interval
from formulasurv.predict.linear import Linear, check_groups
from formulasurv.predict.prediction import (
    Prediction,
    long_table,
    new_rows,
    row_weights,
    warn_of_undefined,
)
from formulasurv.predict.quantities import Quantity
from formulasurv.settings import fresh_seed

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
    description, seed = quantity.description, fresh_seed(seed)
    check_groups(groups)
    check_prob(prob)
    if scale not in _SCALES:
        raise ValueError(unknown("scale", scale, _SCALES))
    check_variable(description, variable, groups)
    if np.shape(levels) != (2,):
        raise ValueError(
            f"levels must be two values of {variable!r}: the reference, then the other."
        )
    arms = []
    for level in levels:
        data = (
            description.frame
            if newdata is None
            else frames.as_frame(newdata, description.predictor_columns())
        )
        frame = new_rows(description, data.assign(**{variable: level}), quantity.columns, groups)
        weight = row_weights(description) if newdata is None else np.ones(len(frame))
        # Both arms get the same fresh levels, if any are drawn.
        rng = np.random.default_rng(seed)
        arms.append(
            Prediction(
                quantity, Linear.of(description, draws, frame, groups, rng), rng, weight
            ).draws()
        )
    with np.errstate(all="ignore"):
        values = _SCALES[scale](arms[1], arms[0])
    warn_of_undefined(np.isnan(values).mean(axis=0).max(), "Both values may be infinite, or zero.")
    return long_table(pd.DataFrame(index=[0]), quantity.at, interval(values, prob))


def check_variable(description: Description, variable: str, groups: str) -> None:
    options = description.predictor_columns(factors=groups == "fitted")
    if variable in description.predictor_columns() and variable not in options:
        raise ValueError(
            f"{variable!r} only labels groups. To contrast two of them, use groups='fitted'."
        )
    if variable not in options:
        raise ValueError(unknown("predictor", variable, options))
