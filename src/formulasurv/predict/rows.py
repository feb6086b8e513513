"""The rows that a prediction is for, and their weights in an average."""

import numpy as np
import pandas as pd

from formulasurv.data import frames
from formulasurv.errors import DataError
from formulasurv.formula.syntax import columns_of
from formulasurv.helpers.arrays import Floats
from formulasurv.predict.quantities import Quantity
from formulasurv.spec import Specification
from formulasurv.spec.outcome.response import read_trials, read_weights


def rows_for(
    quantity: Quantity,
    newdata: frames.Data,
    groups: str | None,
    averaged: bool,
    to_be_set: str | None = None,
) -> pd.DataFrame:
    """The complete rows of `newdata`, or else of the data, with the columns that are read.

    They need not have the column `to_be_set`, which a contrast fills in.
    """
    spec = quantity.spec

    def others(names: list[str]) -> list[str]:
        return [name for name in names if name != to_be_set]

    needed = others(spec.predictor_columns(factors=False) + quantity.columns)
    # Each of these sets of columns is read only if the rows have all of it.
    optional = _weighting_columns(spec) if averaged else []
    if groups in (None, "fitted") or (groups == "new" and not averaged):
        optional += [others(factor.columns) for factor in spec.factors.values()]
    if newdata is None:
        frame = spec.frame
        if isinstance(given := quantity.given, str) and given not in frame:
            frame = frame.assign(**{given: frames.select(spec.data, [given])[given].array})
    else:
        data = frames.as_frame(newdata, needed + [name for names in optional for name in names])
        needed += [name for names in optional if set(names) <= set(data) for name in names]
        frame = frames.select(data, needed)
    complete = frames.complete_rows(frame[list(dict.fromkeys(needed))].isna())
    return frame if complete.all() else frame[complete]


def row_weights(spec: Specification, frame: pd.DataFrame, by_size: bool = True) -> Floats:
    """How much each row counts in an average, by whichever weighting columns the rows have.

    A series of running totals counts once, however often it was inspected. With `by_size`, a
    series or a row with trials counts as the individuals in it.
    """
    left, evaluator = spec.outcome.left, spec.evaluator
    weights, sizes, series = (
        names if set(names) <= set(frame) else [] for names in _weighting_columns(spec)
    )
    weight = read_weights(left, evaluator, frame) if weights else np.ones(len(frame))
    if by_size and sizes:
        weight = weight * read_trials(left, spec.distribution.family, evaluator, frame)
    if series:
        codes = frame[series].reset_index(drop=True).groupby(series, observed=True).ngroup()
        weight = weight / np.bincount(codes)[codes]
    if not weight.any():
        raise DataError("The rows hold no individuals, so they have no average.")
    return weight


def _weighting_columns(spec: Specification) -> list[list[str]]:
    """The columns of the weights, of the trials, and of running totals' series."""
    left = spec.outcome.left
    return [columns_of(left.weights), columns_of(*left.trials_nodes), columns_of(left.series)]
