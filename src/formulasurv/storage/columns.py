"""A frame's columns and row labels as plain numbers, with the JSON to read them back by.

Times in any zone come back in UTC.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd


def encode_column(column: pd.Series) -> tuple[Any, dict[str, Any]]:
    if column.dtype.kind == "O":
        categories = column.astype("category").cat
        levels = categories.categories.tolist()
        labels = [x if type(x) in (str, int, float, bool) else str(x) for x in levels]
        kind = "category" if isinstance(column.dtype, pd.CategoricalDtype) else "text"
        return categories.codes.to_numpy(), {"kind": kind, "labels": labels}
    if column.dtype.kind in "Mm":
        kind = "date" if column.dtype.kind == "M" else "duration"
        return column.values.view("int64"), {"kind": kind, "unit": column.dt.unit}
    if column.hasnans and column.dtype.kind in "iu":  # floats would round long labels
        codes, values = pd.factorize(column)
        return codes, {"kind": "integer", "values": values.tolist(), "dtype": column.dtype.name}
    if column.hasnans:
        return column.to_numpy(dtype=float, na_value=np.nan), {"kind": "number"}
    plain = getattr(column.dtype, "numpy_dtype", column.dtype)
    return column.to_numpy(dtype=plain), {"kind": "number"}


def decode_column(values: Any, form: dict[str, Any]) -> pd.Series:
    if "labels" in form:
        column = pd.Series(pd.Categorical.from_codes(values, form["labels"]))
        return column if form["kind"] == "category" else column.astype(object)
    if form["kind"] == "integer":
        return pd.Series(pd.array(form["values"], form["dtype"]).take(values, allow_fill=True))
    if form["kind"] == "date":
        return pd.Series(values.astype(f"datetime64[{form['unit']}]")).dt.tz_localize("UTC")
    if form["kind"] == "duration":
        return pd.Series(values.astype(f"timedelta64[{form['unit']}]"))
    return pd.Series(values)


def encode_labels(index: pd.Index) -> list[tuple[Any, dict[str, Any]]]:
    """A column for each level of the index."""
    levels = []
    for position, name in enumerate(index.names):
        labels = index.get_level_values(position)
        if labels.inferred_type == "date":
            labels = pd.DatetimeIndex(labels)
        values, form = encode_column(pd.Series(labels))
        is_naive = isinstance(labels, pd.DatetimeIndex) and labels.tz is None
        levels.append((values, form | {"name": name, "naive": is_naive}))
    return levels


def decode_labels(levels: Sequence[tuple[Any, dict[str, Any]]]) -> pd.Index:
    parts = []
    for values, form in levels:
        labels = pd.Index(decode_column(values, form)).set_names([form["name"]])
        parts.append(labels.tz_localize(None) if form["naive"] else labels)
    return parts[0] if len(parts) == 1 else pd.MultiIndex.from_arrays(parts)
