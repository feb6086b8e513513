"""How much each row or subject counts in an average."""

import numpy as np
import pandas as pd

from formulasurv.errors import DataError
from formulasurv.formula.syntax import columns_of
from formulasurv.helpers.arrays import Floats
from formulasurv.predict.paths import Paths
from formulasurv.predict.quantities import Quantity
from formulasurv.spec import Specification
from formulasurv.spec.outcome.response import read_trials, read_weights


def subject_weights(quantity: Quantity, paths: Paths) -> Floats:
    first_rows = paths.frame if paths.are_constant else paths.frame.iloc[paths.edges[:-1]]
    return row_weights(quantity.spec, first_rows, quantity.of_individuals)


def data_weights(spec: Specification) -> Floats:
    """`row_weights` for the data's own rows, among which each subject's weight is shared."""
    histories = spec.outcome.histories
    return histories.by_subject(spec.records).weight if histories else row_weights(spec, spec.frame)


def row_weights(spec: Specification, frame: pd.DataFrame, by_size: bool = True) -> Floats:
    """How much each row counts in an average, by whichever weighting columns the rows have.

    A series of running totals counts once, however often it was inspected. With `by_size`, a
    series or a row with trials counts as the individuals in it.
    """
    left, evaluator = spec.outcome.left, spec.evaluator
    weights, sizes, series = (
        names if set(names) <= set(frame) else [] for names in weighting_columns(spec)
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


def weighting_columns(spec: Specification) -> list[list[str]]:
    """The columns of the weights, of the trials, and of running totals' series."""
    left = spec.outcome.left
    return [columns_of(left.weights), columns_of(*left.trials_nodes), columns_of(left.series)]
