"""Makes sure that models scored the same things, and puts their records and units in step."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from formulasurv.crossval.units import Units
from formulasurv.data.frames import select
from formulasurv.data.levels import nests
from formulasurv.helpers.arrays import Floats, Ints
from formulasurv.likelihood import Support
from formulasurv.spec import Specification


def align(specs: Mapping[str, Specification]) -> dict[str, Ints]:
    """For each model, the order that puts its records in step with the first model's."""
    (first_name, first), *_ = specs.items()
    orders = {}
    for name, other in specs.items():
        pair = f"{first_name!r} and {name!r} cannot be compared"
        if first.distribution.family.support.discrete != other.distribution.family.support.discrete:
            raise ValueError(
                f"{pair}: one gives probabilities of counts, and the other scores times or "
                "measurements, so their scores are in different units."
            )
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


def _matching(first: Specification, other: Specification) -> Ints | None:
    """Pair the records by their response and the columns in common, which tell ties apart."""
    shared = [
        c
        for c in dict.fromkeys([*first.frame, *other.frame])
        if c in first.data and c in other.data
    ]
    responses = [_response_table(spec) for spec in (first, other)]
    labels = [
        select(d.data, shared).iloc[d.outcome.rows].astype(object).reset_index(drop=True)
        for d in (first, other)
    ]
    codes = [pd.factorize(column)[0].reshape(2, -1) for _, column in pd.concat(labels).items()]
    count = len(responses[0])
    if np.array_equal(responses[0], responses[1]) and all(np.array_equal(*pair) for pair in codes):
        return np.arange(count)
    # Ties in the response go by row label if the labels agree, and otherwise by those columns.
    indexes = pd.factorize(
        np.concatenate([d.frame.index.to_numpy()[d.outcome.rows] for d in (first, other)])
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


def _response_table(spec: Specification) -> Floats:
    records = spec.records
    lower = records.lower
    if spec.distribution.family.support is Support.TIME:
        lower = np.where(lower == 0, -np.inf, lower)
    return np.column_stack(
        [lower, records.upper, records.window_lower, records.window_upper, records.weight]
    )


def align_units(units: Mapping[str, Units], records: Mapping[str, Ints]) -> dict[str, Ints]:
    """For each model, the order that puts its units in step with the first model's."""
    paired = []
    for name, own in units.items():
        counted = own.spec.records.weight[records[name]] > 0
        paired.append(own.of_records(records[name][counted]))
    if not all(nests(paired[0], other) and nests(other, paired[0]) for other in paired):
        raise ValueError(
            "The fits cannot be compared by group: their data group the rows differently."
        )
    first = np.unique(paired[0], return_index=True)[1]
    return {name: other[first] for name, other in zip(units, paired, strict=True)}
