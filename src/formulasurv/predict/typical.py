"""What plots do with the predictors and the groups that they do not vary."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from formulasurv.arrays import Floats
from formulasurv.description import Description
from formulasurv.formula.levels import factorize, nests


def typical_row(description: Description, weight: Floats) -> pd.DataFrame:
    """One row at the median of each number and the commonest label, by these rows' weights."""
    frame = description.frame
    row = frame.iloc[[np.argmax(weight > 0)]].reset_index(drop=True)
    for name, column in frame.items():
        known = np.flatnonzero(column.notna().to_numpy() & (weight > 0))
        if not len(known):
            continue
        codes = pd.factorize(column.iloc[known], sort=True)[0]
        if is_categorical(description, name) or column.dtype.kind == "b":
            code = np.bincount(codes, weight[known]).argmax()
        else:
            code = weighted_quantiles(codes, 0.5, weight[known])
        row[name] = [column.iloc[known[np.argmax(codes == code)]]]
    return row


def weighted_quantiles(values: Any, shares: Any, weight: Floats) -> Any:
    """Each is one of the values, and whole weights act as repeated rows."""
    return np.quantile(values, shares, weights=weight, method="inverted_cdf")


def is_categorical(description: Description, name: str) -> bool:
    coded = [c for predictor in description.predictors.values() for c in predictor.coded_columns]
    grouping = [column for factor in description.factors.values() for column in factor.columns]
    return description.frame[name].dtype.kind == "O" or name in coded or name in grouping


def named_factors(description: Description, by: Sequence[str]) -> list[str]:
    """The grouping factors whose level the columns in `by` give.

    As in `predict`, a plain predictor names no group, even if its values were given to whole ones.
    """
    grouping = {column for factor in description.factors.values() for column in factor.columns}
    plain = set(description.predictor_columns()) - grouping
    if not (labelling := [name for name in by if name not in plain]):
        return []
    codes = factorize(description.column(labelling))[0]
    return [name for name, levels in description.codes.items() if nests(codes, levels)]


def held_note(held: pd.DataFrame) -> str:
    """In words, the values that a plot holds fixed, from a row of them for each curve."""
    alike = [name for name, column in held.items() if column.nunique() == 1]
    notes = []
    if alike:
        notes.append("at " + ", ".join(stated(name, held[name].iloc[0]) for name in alike))
    if own := [name for name in held if name not in alike]:
        notes.append(f"at each level's own {', '.join(own)}")
    return "; ".join(notes)


def stated(name: str, value: object) -> str:
    return f"{name} = {shown(value)}"


def shown(value: object) -> str:
    return f"{value:.6g}" if isinstance(value, float) else str(value)
