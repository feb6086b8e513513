"""The tables behind `plot_curve`: fitted curves, and the data's own estimates of them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from formulasurv.checks import observed
from formulasurv.data import frames
from formulasurv.errors import unknown
from formulasurv.helpers.arrays import Floats
from formulasurv.inference import Posterior
from formulasurv.likelihood.aalen_johansen import ESTIMATED
from formulasurv.predict import curve_tables
from formulasurv.predict.prediction import Prediction, beside, by_entry
from formulasurv.predict.quantities import OF_FIRST_EVENT, Quantity
from formulasurv.predict.typical import stated
from formulasurv.spec import By, Specification, Split
from formulasurv.spec.splits import check_plottable

_OVER_TIME = (*ESTIMATED, "hazard", "rmst", "time_in_state")


@dataclass(frozen=True)
class Curve:
    level: Any
    labels: dict[str, Any]
    """The columns that say whose it is."""
    entry: dict[str, Any]
    """Its cause or its state, under that word; empty if the kind has neither."""
    fitted: pd.DataFrame
    """Columns `at, estimate, lower, upper`."""
    observed: tuple[Floats, Floats] | None = None
    """The times at which the data's estimate steps, and its height from there on."""


@dataclass(frozen=True)
class Curves:
    curves: list[Curve]
    kind: str
    x_label: str
    by: str | None
    note: str

    @property
    def table(self) -> pd.DataFrame:
        tables = []
        for curve in self.curves:
            results = curve.entry | dict(curve.fitted.reset_index(drop=True).items())
            if curve.observed is not None:
                times, heights = curve.observed
                results["observed"] = heights[np.searchsorted(times, results["at"], "right") - 1]
            tables.append(beside(pd.DataFrame(curve.labels, range(len(curve.fitted))), results))
        return pd.concat(tables, ignore_index=True)


def curves_of(
    posterior: Posterior, kind: str, by: By, newdata: frames.Data, groups: str | None, prob: float
) -> Curves:
    spec = posterior.spec
    if kind not in _OVER_TIME:
        raise ValueError(unknown("kind of curve over time", kind, _OVER_TIME))
    entries, label = Quantity.of(spec, kind, 0).entry_labels, observed.value_label(spec)
    if newdata is not None:
        if by is not None:
            raise ValueError("Each row or subject of newdata gets a curve, so leave out by=.")
        return Curves(_for_newdata(posterior, kind, newdata, groups, prob), kind, label, "", "")
    spec.outcome.require_individuals("A fitted curve")
    split = Split.of(spec, observed.default_split(spec) if by is None else by)
    curves, has_steps = [], False
    for level, records in observed.records_by_level(spec, split).items():
        tables = curve_tables.fitted_curves(posterior, kind, records, split.names, groups, prob)
        steps = observed.estimated_curves(spec, kind, records, tables[0]["at"].iloc[0])
        labels = dict(split.values.astype(object).iloc[split.levels.index(level)])
        for position, (entry, own) in enumerate(zip(entries, tables, strict=True)):
            seen = steps and (steps[0], steps[1][position])
            curves.append(Curve(level, labels, entry, own, seen))
        has_steps |= steps is not None
    notes = [observed.truncation_note(spec, split, has_steps)]
    if kind in OF_FIRST_EVENT and _has_several_events(spec):
        notes.append("of the time to the first event of any kind")
    if curve_tables.follows_risk_sets(spec):
        notes.append("fitted from the mean hazard of those at risk")
    return Curves(curves, kind, label, split.title, "; ".join(filter(None, notes)))


def _has_several_events(spec: Specification) -> bool:
    histories = spec.outcome.histories
    return histories is not None and (len(spec.parts) > 1 or bool(histories.scheme.recurrent[0]))


def _for_newdata(
    posterior: Posterior, kind: str, newdata: frames.Data, groups: str | None, prob: float
) -> list[Curve]:
    spec = posterior.spec
    quantity = Quantity.of(spec, kind, curve_tables.curve_times(spec.records, kind, 0.0))
    draws = curve_tables.enough_draws(posterior)
    prediction = Prediction.of(quantity, draws, newdata, groups, False, False, seed=0)
    rows, entries = prediction.shown, quantity.entry_labels
    check_plottable("newdata", len(rows))
    tables = iter(by_entry(prediction.table(prob), quantity))
    telling = [name for name, column in rows.items() if column.nunique() > 1] or list(rows)
    curves = []
    for index, row in rows.astype(object).iterrows():
        labels = {rows.index.name or "row": index}
        name = ", ".join(stated(name, row[name]) for name in telling)
        if rows.index.name or not telling or rows[telling].duplicated().any():
            name = stated(*next(iter(labels.items())))
        curves += [Curve(name, labels | dict(row), entry, next(tables)) for entry in entries]
    return curves
