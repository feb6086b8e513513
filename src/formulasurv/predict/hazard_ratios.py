"""The tables behind `plot_hazard_ratio`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from formulasurv.data.categories import factorize
from formulasurv.errors import unknown
from formulasurv.formula.syntax import columns_of
from formulasurv.helpers.arrays import Floats, weighted_quantiles
from formulasurv.inference import Posterior
from formulasurv.likelihood import LOCATION
from formulasurv.predict import typical
from formulasurv.predict.contrast import check_variable, contrast
from formulasurv.predict.prediction import by_entry
from formulasurv.predict.quantities import Quantity
from formulasurv.predict.weights import data_weights
from formulasurv.spec import By, Specification, Split
from formulasurv.spec.splits import check_plottable, names_in

_POINTS = 60
_FEW_VALUES = 4


def hazard_ratio_tables(
    posterior: Posterior, variable: str | None, levels: Sequence[Any] | None, by: By, prob: float
) -> tuple[dict[str, dict[str, pd.DataFrame]], str]:
    """By cause, each level against the first within each level of `by`; and whom they are for."""
    spec = posterior.spec
    quantity = Quantity.of(spec, "hazard", _times(spec))
    predictors = spec.predictor_columns(factors=False)
    if not predictors:
        raise ValueError("The model has no predictors, so it has no hazard ratio.")
    variable = variable or _default_variable(spec)
    check_variable(spec, variable, "typical")
    weight = data_weights(spec)
    levels = _default_levels(spec, variable, weight) if levels is None else levels
    if np.ndim(levels) != 1 or len(levels) < 2:
        raise ValueError(f"levels must be two or more values of {variable!r}, the reference first.")
    reference, *others = levels

    rest = [name for name in predictors if name != variable]
    by = _interacting_categories(spec, variable) if by is None else names_in(by)
    for name in by:
        if name not in rest:
            raise ValueError(unknown("other predictor to split the ratio by", name, rest))
    row, tables = (
        typical.typical_row(spec, weight)[predictors],
        dict[str, dict[str, pd.DataFrame]](),
    )
    for _, subgroup in Split.of(spec, by).values.astype(object).iterrows():
        conditions = [typical.stated(name, value) for name, value in subgroup.items()]
        newdata = row.assign(**subgroup)
        for level in others:
            versus = f"{variable} {typical.shown(level)} against {typical.shown(reference)}"
            pair = [reference, level]
            table = contrast(
                quantity, posterior.draws, variable, pair, "ratio", newdata, "typical", prob, 0
            )
            for entry, own in zip(quantity.entry_labels, by_entry(table, quantity), strict=True):
                cause = "".join(map(str, entry.values()))
                tables.setdefault(cause, {})[", ".join([versus, *conditions])] = own

    notes = [typical.held_note(row[[name for name in rest if name not in by]])]
    if spec.factors:
        notes.append(f"in a typical {' and '.join(spec.factors)}")
    notes += [modifier.predictions_describe for modifier in spec.distribution.modifiers]
    return tables, "; ".join(filter(None, notes))


def _times(spec: Specification) -> Floats:
    """From the events' 2% quantile to the last. Beyond, the ratio mostly reflects the prior."""
    records = spec.records
    events = records[np.isfinite(records.upper) & (records.upper > 0) & (records.weight > 0)]
    seen = events if len(events) else records
    first, last = weighted_quantiles(seen.representative, [0.02, 1], seen.weight)
    return np.linspace(first, last, _POINTS)


def _default_variable(spec: Specification) -> str:
    """The first whose effect can change with time, or else the first of all; strata last."""
    sides = [(name, own.side) for part in spec.parts for name, own in part.predictors.items()]
    varying = [column for name, side in sides if name != LOCATION for column in side.columns(False)]
    strata = columns_of(*(node for _, side in sides for (node,) in side.strata))
    return min(varying + spec.predictor_columns(factors=False), key=strata.__contains__)


def _default_levels(spec: Specification, variable: str, weight: Floats) -> list[Any]:
    if (coded := _coded_levels(spec, variable, weight)) is not None:
        return coded
    if _has_levels(spec, variable):
        return Split.of(spec, variable).levels
    codes, values = pd.factorize(spec.frame[variable], sort=True)
    low, high = weighted_quantiles(codes, [0.25, 0.75], weight)
    # Where most rows share one value the quartiles coincide, and their ratio would always be 1.
    return values[[low, high] if low < high else [0, -1]].tolist()


def _coded_levels(spec: Specification, variable: str, weight: Floats) -> list[Any] | None:
    """If formulas read it only as categories, as in C(x), each one's median; reference first."""
    frame, codes = spec.frame, []
    for predictor in spec.predictors.values():
        if variable in columns_of(*predictor.population.coding.numeric_variables(frame)):
            return None
        categories = predictor.population.coding.categories(frame).items()
        codes += [coded for node, (coded, _) in categories if columns_of(node) == [variable]]
    if not codes:
        return None
    category = np.unique(np.column_stack(codes[::-1]), axis=0, return_inverse=True)[1]
    ranks, values = factorize(frame[variable])
    members = (category == code for code in np.unique(category[weight > 0]))
    levels = [values[weighted_quantiles(ranks[m], 0.5, weight[m])] for m in members]
    check_plottable(variable, len(levels))
    return levels


def _interacting_categories(spec: Specification, variable: str) -> list[str]:
    sides = [predictor.side for predictor in spec.predictors.values()]
    terms = [columns_of(*term) for side in sides for term in side.terms]
    terms += [columns_of(call) for side in sides for call in side.specials]
    partners = dict.fromkeys(name for term in terms if variable in term for name in term)
    return [name for name in partners if name != variable and _has_levels(spec, name)]


def _has_levels(spec: Specification, name: str) -> bool:
    """Whether it is a category, or a number with so few values that it may be coding one."""
    return typical.is_categorical(spec, name) or spec.frame[name].nunique() <= _FEW_VALUES
