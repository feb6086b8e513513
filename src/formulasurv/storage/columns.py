"""A tidy frame's columns as plain numbers, beside the JSON that says how to read them back."""

from typing import Any

import numpy as np
import pandas as pd


def encode_column(column: pd.Series) -> tuple[Any, dict[str, Any]]:
    if column.dtype.kind == "O":
        categories = column.astype("category").cat
        labels = [
            x if type(x) in (str, int, float, bool) else str(x)
            for x in categories.categories.tolist()
        ]
        kind = "category" if isinstance(column.dtype, pd.CategoricalDtype) else "text"
        return categories.codes.to_numpy(), {"kind": kind, "labels": labels}
    if column.dtype.kind in "Mm":
        kind = "date" if column.dtype.kind == "M" else "duration"
        return column.array.asi8, {"kind": kind, "unit": column.dt.unit}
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
    return pd.Series(
        values.astype(f"timedelta64[{form['unit']}]") if form["kind"] == "duration" else values
    )
