"""The row at which plots hold the predictors that they do not vary."""

from typing import Any

import pandas as pd

from formulasurv.arrays import Bools
from formulasurv.description import Description


def typical_row(
    description: Description, chosen: Bools, by: str | None, level: Any
) -> pd.DataFrame:
    """One row at the median of each number and the commonest label, with `by` at `level`."""
    frame = description.frame[chosen]
    row = frame.iloc[[0]].reset_index(drop=True)
    for name, column in frame.items():
        if column.notna().any():
            is_label = is_categorical(description, name) or column.dtype.kind == "b"
            known = column.dropna()
            row[name] = [
                known.mode().iloc[0]
                if is_label
                else known.sort_values().iloc[(len(known) - 1) // 2]
            ]
    if by in description.predictor_columns(factors=False) and by not in description.factors:
        row[by] = [level]
    return row


def is_categorical(description: Description, name: str) -> bool:
    coded = [c for predictor in description.predictors.values() for c in predictor.coded_columns]
    grouping = [column for factor in description.factors.values() for column in factor.columns]
    return description.frame[name].dtype.kind == "O" or name in coded or name in grouping
