"""What plots do with the predictors and the groups that they do not vary."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from formulasurv.data import categories
from formulasurv.data.categories import factorize
from formulasurv.data.levels import nests
from formulasurv.formula.syntax import Call, columns_of
from formulasurv.helpers.arrays import Floats, weighted_quantiles
from formulasurv.spec import Specification
from formulasurv.spec.splits import labels_by


def typical_row(spec: Specification, weight: Floats) -> pd.DataFrame:
    """One row at the median of each number and the commonest label, by these rows' weights."""
    frame = spec.frame
    row = frame.iloc[[np.argmax(weight > 0)]].reset_index(drop=True)
    for name, column in frame.items():
        known = np.flatnonzero(column.notna().to_numpy() & (weight > 0))
        if not len(known):
            continue
        codes = pd.factorize(column.iloc[known], sort=True)[0]
        if is_categorical(spec, name) or column.dtype.kind == "b":
            code = np.bincount(codes, weight[known]).argmax()
        else:
            code = weighted_quantiles(codes, 0.5, weight[known])
        row[name] = [column.iloc[known[np.argmax(codes == code)]]]
    return row


def is_categorical(spec: Specification, name: str) -> bool:
    terms = [term for predictor in spec.predictors.values() for term in predictor.side.terms]
    calls = [node for term in terms for node in term if isinstance(node, Call)]
    coded = columns_of(*(call for call in calls if call.function in categories.FUNCTIONS))
    grouping = [column for factor in spec.factors.values() for column in factor.columns]
    return spec.frame[name].dtype.kind == "O" or name in coded or name in grouping


def named_factors(spec: Specification, by: Sequence[str]) -> list[str]:
    """The grouping factors whose level the columns in `by` give.

    As in `predict`, a plain predictor names no group, even if its values were given to whole ones.
    """
    grouping = {column for factor in spec.factors.values() for column in factor.columns}
    plain = set(spec.predictor_columns()) - grouping
    if not (labelling := [name for name in by if name not in plain]):
        return []
    codes = factorize(labels_by(spec, labelling))[0]
    return [name for name, levels in spec.design.codes.items() if nests(codes, levels)]


def held_note(held: pd.DataFrame) -> str:
    """In words, the values that a plot holds fixed, from a row of them for each curve."""
    alike = [name for name, column in held.items() if column.nunique() == 1]
    notes = []
    if alike:
        notes.append("at " + ", ".join(stated(name, held[name].iloc[0]) for name in alike))
    if varying := [name for name in held if name not in alike]:
        notes.append(f"at each level's own {', '.join(varying)}")
    return "; ".join(notes)


def stated(name: str, value: object) -> str:
    return f"{name} = {shown(value)}"


def shown(value: object) -> str:
    return f"{value:.6g}" if isinstance(value, float) else str(value)
