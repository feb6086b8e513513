"""Checks that models were fitted to the same responses, and puts them in the same order."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from formulasurv.crossval.units import Units
from formulasurv.data.frames import select
from formulasurv.data.levels import nests
from formulasurv.helpers.arrays import Floats, Ints
from formulasurv.likelihood import Support
from formulasurv.predict.prediction import unit_frame
from formulasurv.spec import Specification


def match_records(specs: Mapping[str, Specification]) -> dict[str, Ints]:
    """For each model, the order in which its records match the first model's."""
    (first_name, first), *_ = specs.items()
    orders = {}
    for name, other in specs.items():
        pair = f"{first_name!r} and {name!r} cannot be compared"
        if first.distribution.family.support.discrete != other.distribution.family.support.discrete:
            raise ValueError(
                f"{pair}: one gives probabilities of counts, and the other scores times or "
                "measurements, so their scores are in different units."
            )
        if _causes(first) != _causes(other):
            raise ValueError(
                f"{pair}: they tell apart different causes or states, so they score different data."
            )
        if first.outcome.subjects is not None or other.outcome.subjects is not None:
            orders[name] = _matching_subjects(first, other, pair)
            continue
        if len(first.outcome.records) != len(other.outcome.records):
            raise ValueError(
                f"{pair}: they were fitted to different rows ({len(first.frame):,} and "
                f"{len(other.frame):,}). Drop the rows that either lacks, and fit both to the rest."
            )
        order = _matching(first, other)
        if order is None:
            raise ValueError(
                f"{pair}: their responses, {first.outcome.name!r} and {other.outcome.name!r}, "
                "differ in their values, their censoring or their rows. Fit both to the same rows "
                "of the same response; in place of a log response, use a family such as lognormal."
            )
        orders[name] = order
    return orders


def _causes(spec: Specification) -> list[str]:
    return sorted(str(part.outcome.label) for part in spec.parts) if len(spec.parts) > 1 else []


def _matching_subjects(first: Specification, other: Specification, pair: str) -> Ints:
    """Each subject's first record. Other predictors cut the same history into other spells."""
    if first.outcome.subjects is None or other.outcome.subjects is None:
        raise ValueError(f"{pair}: only one has subject(). Give it to both.")
    tables = [_subject_table(spec) for spec in (first, other)]
    order = tables[1].index.get_indexer(tables[0].index)
    if len(tables[0]) != len(tables[1]) or (order < 0).any():
        raise ValueError(f"{pair}: they were fitted to different subjects. Fit both to the same.")
    ours, theirs = (t.drop(columns="record").to_numpy() for t in (tables[0], tables[1].iloc[order]))
    if (differs := ~np.isclose(ours, theirs, rtol=1e-9, atol=0).all(axis=1)).any():
        raise ValueError(
            f"{pair}: subject {tables[0].index[differs][0]!r} has other times or events in each. "
            "Drop the rows that either lacks, and fit both to the rest."
        )
    return tables[1]["record"].to_numpy()[order]


def _subject_table(spec: Specification) -> pd.DataFrame:
    """Sums that do not depend on where a history is cut."""
    assert spec.outcome.histories is not None
    spells = spec.outcome.histories.spells
    ranks = np.argsort(np.argsort([str(part.outcome.label) for part in spec.parts]))
    event = np.where(spells.has_event, 1 + ranks[spells.transition], 0)
    sums = {
        "at_risk": spells.stop - spells.start,
        "when": spells.stop**2 - spells.start**2,
        "events": event * spells.stop,
        "weight": spells.weight * spells.is_first,
    }
    table = (
        pd.DataFrame(sums).groupby(spells.subject).sum().set_axis(unit_frame(spec).index.map(str))
    )
    return table.assign(record=np.flatnonzero(spells.is_first))


def _matching(first: Specification, other: Specification) -> Ints | None:
    """Pair the records by their response and the columns in common, which tell ties apart."""
    specs, names = (first, other), dict.fromkeys([*first.frame, *other.frame])
    shared = [name for name in names if name in first.data and name in other.data]
    responses = [_response_table(spec) for spec in specs]
    columns = [select(spec.data, shared).iloc[spec.outcome.rows].astype(object) for spec in specs]
    # Each key numbers one column's values, alike in both models, as (2, records).
    stacked = pd.concat(columns, ignore_index=True)
    keys = [pd.factorize(column)[0].reshape(2, -1) for _, column in stacked.items()]
    same_responses = np.array_equal(responses[0], responses[1])
    unchanged = np.arange(len(first.records))
    if same_responses and all(np.array_equal(*key) for key in keys):
        return unchanged
    labels = np.concatenate([spec.frame.index.to_numpy()[spec.outcome.rows] for spec in specs])
    # Ties go by row label too if the labels agree, and otherwise by the columns alone.
    for used in ([*keys, pd.factorize(labels)[0].reshape(2, -1)], keys):
        tables = [np.column_stack([responses[i], *(key[i] for key in used)]) for i in range(2)]
        orders = [np.lexsort(table.T) for table in tables]
        if np.array_equal(tables[0][orders[0]], tables[1][orders[1]]):
            return orders[1][np.argsort(orders[0])]
    # The same rows in the same order, with a predictor recoded.
    return unchanged if same_responses and first.frame.index.equals(other.frame.index) else None


def _response_table(spec: Specification) -> Floats:
    records, lower = spec.records, spec.records.lower
    if spec.distribution.family.support is Support.TIME:
        lower = np.where(lower == 0, -np.inf, lower)
    window = records.window_lower, records.window_upper
    parts = sorted(spec.parts, key=lambda part: str(part.outcome.label))
    return np.column_stack(
        [lower, *(part.records.upper for part in parts), *window, records.weight]
    )


def match_units(units: Mapping[str, Units], records: Mapping[str, Ints]) -> dict[str, Ints]:
    """For each model, the order in which its units match the first model's."""
    paired = []
    for name, order in records.items():
        counted = order[units[name].spec.records.weight[order] > 0]
        paired.append(units[name].of_records(counted))
    if not all(nests(paired[0], other) and nests(other, paired[0]) for other in paired):
        raise ValueError(
            "The fits cannot be compared by group: their data group the rows differently."
        )
    first = np.unique(paired[0], return_index=True)[1]
    return {name: other[first] for name, other in zip(records, paired, strict=True)}
