"""Ranks models by cross-validation, once it is sure that they scored the same things."""

from collections.abc import Mapping
from html import escape

import numpy as np
import pandas as pd
from scipy import optimize

from formulasurv.arrays import Floats, Ints
from formulasurv.description import Description
from formulasurv.errors import warn
from formulasurv.evaluate.integration import nests
from formulasurv.evaluate.scores import Scores, standard_error
from formulasurv.evaluate.units import Units
from formulasurv.families.family import Support
from formulasurv.formula.frames import select

_NOTICEABLE = 4.0


class Ranking(pd.DataFrame):
    """A table of models, best first, that also prints what it shows."""

    def _verdict(self) -> str:
        if not {"elpd_diff", "se_diff"} <= set(self.columns) or len(self) < 2:
            return ""
        ordered = self.sort_values("elpd_diff", ascending=False)
        best, second = ordered.index[:2]
        gap, se = -ordered["elpd_diff"].iloc[1], ordered["se_diff"].iloc[1]
        lead = f"{best!r} leads {second!r} by {gap:.1f} (se {se:.1f})"
        if gap <= 2 * se:
            return f"{lead}, which is within noise: there is no clear winner."
        if gap < _NOTICEABLE:
            return f"{lead}, which is too little to tell from noise: there is no clear winner."
        return f"{lead}, which is more than noise."

    def _notes(self) -> list[str]:
        return [note for note in [self._verdict(), *self.attrs.get("notes", [])] if note]

    def __repr__(self) -> str:
        return "\n".join(
            [pd.DataFrame(self).to_string(float_format="{:.2f}".format), *self._notes()]
        )

    def _repr_html_(self) -> str:
        notes = "".join(f"<p>{escape(note)}</p>" for note in self._notes())
        return pd.DataFrame(self).to_html(float_format="{:.2f}".format) + notes


def align(descriptions: Mapping[str, Description]) -> dict[str, Ints]:
    """For each model, the order that puts its records in step with the first model's."""
    (first_name, first), *_ = descriptions.items()
    orders = {}
    for name, other in descriptions.items():
        pair = f"{first_name!r} and {name!r} cannot be compared"
        if first.distribution.family.support.discrete != other.distribution.family.support.discrete:
            raise ValueError(
                f"{pair}: one gives probabilities of counts, and the other scores times or "
                "measurements, so their scores are in different units."
            )
        if len(first.response.records) != len(other.response.records):
            raise ValueError(
                f"{pair}: they were fitted to different rows ({len(first.frame):,} and "
                f"{len(other.frame):,}). Drop the rows that either lacks, and fit both to the rest."
            )
        order = _matching(first, other)
        if order is None:
            raise ValueError(
                f"{pair}: their responses, {first.response.name!r} and {other.response.name!r}, "
                "differ in their values, their censoring or their rows. Fit both to the same rows "
                "of the same response; in place of a log response, use a family such as lognormal."
            )
        orders[name] = order
    return orders


def _matching(first: Description, other: Description) -> Ints | None:
    """Pair the records by their response and the columns in common, which tell ties apart."""
    shared = [
        c
        for c in dict.fromkeys([*first.frame, *other.frame])
        if c in first.data and c in other.data
    ]
    responses = [_response_table(description) for description in (first, other)]
    labels = [
        select(d.data, shared).iloc[d.response.rows].astype(object).reset_index(drop=True)
        for d in (first, other)
    ]
    codes = [pd.factorize(column)[0].reshape(2, -1) for _, column in pd.concat(labels).items()]
    count = len(responses[0])
    if np.array_equal(responses[0], responses[1]) and all(np.array_equal(*pair) for pair in codes):
        return np.arange(count)
    # Ties in the response go by row label if the labels agree, and otherwise by those columns.
    indexes = pd.factorize(
        np.concatenate([d.frame.index.to_numpy()[d.response.rows] for d in (first, other)])
    )
    for keys in ([*codes, indexes[0].reshape(2, -1)], codes):
        tables = [np.column_stack([responses[i], *(key[i] for key in keys)]) for i in range(2)]
        orders = [np.lexsort(table.T) for table in tables]
        if np.array_equal(tables[0][orders[0]], tables[1][orders[1]]):
            return orders[1][np.argsort(orders[0])]
    # The same rows in the same order, with a predictor recoded.
    same_rows = np.array_equal(responses[0], responses[1]) and first.frame.index.equals(
        other.frame.index
    )
    return np.arange(count) if same_rows else None


def _response_table(description: Description) -> Floats:
    records = description.response.records
    lower = records.lower
    if description.distribution.family.support is Support.TIME:
        lower = np.where(lower == 0, -np.inf, lower)
    return np.column_stack(
        [lower, records.upper, records.window_lower, records.window_upper, records.weight]
    )


def align_units(units: Mapping[str, Units], records: Mapping[str, Ints]) -> dict[str, Ints]:
    """For each model, the order that puts its units in step with the first model's."""
    paired = []
    for name, own in units.items():
        counted = own.description.response.records.weight[records[name]] > 0
        paired.append(own.of_records(records[name][counted]))
    if not all(nests(paired[0], other) and nests(other, paired[0]) for other in paired):
        raise ValueError(
            "The fits cannot be compared by group: their data group the rows differently."
        )
    first = np.unique(paired[0], return_index=True)[1]
    return {name: other[first] for name, other in zip(units, paired, strict=True)}


def rank(scores: Mapping[str, Scores], orders: Mapping[str, Ints]) -> Ranking:
    names = sorted(scores, key=lambda name: -scores[name].total)
    values = np.array([scores[name].elpd[orders[name]] for name in names])
    repeats = scores[names[0]].repeats[orders[names[0]]]
    table = Ranking(
        {
            "elpd": [scores[name].total for name in names],
            "se": [standard_error(own, repeats) for own in values],
            "elpd_diff": (values - values[0]) @ repeats,
            "se_diff": [standard_error(own - values[0], repeats) for own in values],
            "weight": _stacking_weights(values, repeats),
        },
        index=names,
    )
    table.attrs["notes"] = [
        f"{name!r}: {scores[name].caveat}" for name in names if scores[name].caveat
    ]
    for note in table.attrs["notes"]:
        warn(note)
    return table


def _stacking_weights(values: Floats, repeats: Floats) -> Floats:
    """The mixture of the models that predicts the left-out data best (Yao et al., 2018)."""
    densities, shares = np.exp(values - values.max(axis=0)) + 1e-300, repeats / repeats.sum()

    def loss(weights: Floats) -> tuple[float, Floats]:
        mixed = np.maximum(weights @ densities, 1e-100)
        return -float(shares @ np.log(mixed)), -densities @ (shares / mixed)

    count = len(values)
    best = optimize.minimize(
        loss,
        np.full(count, 1 / count),
        jac=True,
        method="SLSQP",
        tol=1e-12,
        bounds=[(0, 1)] * count,
        constraints=optimize.LinearConstraint(np.ones(count), 1, 1),
    )
    return best.x / best.x.sum()
