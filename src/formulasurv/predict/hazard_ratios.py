"""The tables behind `plot_hazard_ratio`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from formulasurv.arrays import Floats
from formulasurv.description import By, Description, check_plottable, names_in
from formulasurv.errors import unknown
from formulasurv.formula.levels import factorize
from formulasurv.formula.predictor import predictor_columns
from formulasurv.formula.syntax import columns_of
from formulasurv.posterior import Posterior
from formulasurv.predict.contrast import check_variable, contrast
from formulasurv.predict.quantities import Quantity
from formulasurv.predict.rows import row_weights
from formulasurv.predict.typical import (
    held_note,
    is_categorical,
    shown,
    stated,
    typical_row,
    weighted_quantiles,
)

_POINTS = 60
_FEW_VALUES = 4


def hazard_ratio_tables(
    posterior: Posterior, variable: str | None, levels: Sequence[Any] | None, by: By, prob: float
) -> tuple[dict[object, pd.DataFrame], str]:
    """Each level against the first, within each level of `by`; and whom the ratios are for."""
    description = posterior.description
    quantity = Quantity.of(description, "hazard", _times(description))
    predictors = description.predictor_columns(factors=False)
    if not predictors:
        raise ValueError("The model has no predictors, so it has no hazard ratio.")
    variable = variable or _default_variable(description)
    check_variable(description, variable, "typical")
    weight = row_weights(description, description.frame)
    levels = _default_levels(description, variable, weight) if levels is None else levels
    if np.ndim(levels) != 1 or len(levels) < 2:
        raise ValueError(f"levels must be two or more values of {variable!r}, the reference first.")
    reference, *others = levels

    rest = [name for name in predictors if name != variable]
    by = _interacting_categories(description, variable) if by is None else names_in(by)
    for name in by:
        if name not in rest:
            raise ValueError(unknown("other predictor to split the ratio by", name, rest))
    row, tables = typical_row(description, weight), dict[object, pd.DataFrame]()
    for _, subgroup in description.split(by).values.astype(object).iterrows():
        within = [stated(name, value) for name, value in subgroup.items()]
        own = row.assign(**subgroup)
        for level in others:
            label = ", ".join([f"{variable} {shown(level)} against {shown(reference)}", *within])
            pair = [reference, level]
            tables[label] = contrast(
                quantity, posterior.draws, variable, pair, "ratio", own, "typical", prob, 0
            )

    notes = [held_note(row[[name for name in rest if name not in by]])]
    if description.factors:
        notes.append(f"in a typical {' and '.join(description.factors)}")
    if description.distribution.cure:
        notes.append("cured and uncured together")
    return tables, "; ".join(filter(None, notes))


def _times(description: Description) -> Floats:
    """Outside the bulk of the events the ratio is mostly prior, and would set the plot's scale."""
    records = description.response.records
    events = records[np.isfinite(records.upper) & (records.weight > 0)]
    seen = events if len(events) else records
    first, last = weighted_quantiles(seen.shown, [0.02, 1], seen.weight)
    return np.linspace(first, last, _POINTS)


def _default_variable(description: Description) -> str:
    """The first whose effect can change with time, or else the first of all."""
    further = [predictor.side for index, predictor in description.predictors.items() if index]
    varying = [name for side in further for name in predictor_columns(side, factors=False)]
    return (varying + description.predictor_columns(factors=False))[0]


def _default_levels(description: Description, variable: str, weight: Floats) -> list[Any]:
    if (coded := _coded_levels(description, variable, weight)) is not None:
        return coded
    if _has_levels(description, variable):
        return description.split(variable).levels
    codes, values = pd.factorize(description.frame[variable], sort=True)
    low, high = weighted_quantiles(codes, [0.25, 0.75], weight)
    # Where most rows share one value the quartiles coincide, and their ratio would always be 1.
    return values[[low, high] if low < high else [0, -1]].tolist()


def _coded_levels(description: Description, variable: str, weight: Floats) -> list[Any] | None:
    """If the formula reads it only as categories, a middling value of each, the reference first."""
    frame, codes = description.frame, []
    for predictor in description.predictors.values():
        if variable in columns_of(*predictor.coding.numeric_variables(frame)):
            return None
        categories = predictor.coding.categories(frame).items()
        codes += [own for node, (own, _) in categories if columns_of(node) == [variable]]
    if not codes:
        return None
    category = np.unique(np.column_stack(codes[::-1]), axis=0, return_inverse=True)[1]
    places, values = factorize(frame[variable])
    members = (category == own for own in np.unique(category[weight > 0]))
    levels = [values[weighted_quantiles(places[rows], 0.5, weight[rows])] for rows in members]
    check_plottable(variable, len(levels))
    return levels


def _interacting_categories(description: Description, variable: str) -> list[str]:
    terms = [columns_of(*term) for p in description.predictors.values() for term in p.side.terms]
    partners = dict.fromkeys(name for term in terms if variable in term for name in term)
    return [name for name in partners if name != variable and _has_levels(description, name)]


def _has_levels(description: Description, name: str) -> bool:
    """Whether it is a category, or a number with so few values that it may be coding one."""
    return is_categorical(description, name) or description.frame[name].nunique() <= _FEW_VALUES
