"""Reads users' tables into plain pandas columns. The originals are never changed."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types as dtypes

from formulasurv.data.sources import from_columns, from_table
from formulasurv.data.spelling import normal_form, unified
from formulasurv.errors import DataError, counted, listing, unknown, warn
from formulasurv.helpers.arrays import Bools

Data = Any
"""A pandas or polars frame, or a dict of columns."""

_NOT_COLUMNS = {
    "T": " For R's T, write TRUE.",
    "F": " For R's F, write FALSE.",
    "Sum": " There is no sum coding: each level is compared with a reference.",
    "pi": " For the constant, write 3.14159265.",
}


def as_frame(data: Data, needed: Sequence[str] = ()) -> pd.DataFrame:
    """A private pandas copy, with text for column names, and those `needed` spelt as asked for."""
    if isinstance(data, pd.DataFrame):
        frame = data.copy()
    elif isinstance(data, Mapping):
        frame = from_columns(dict(zip(_spelt(data, needed), data.values(), strict=True)), needed)
    elif hasattr(data, "to_pandas") and hasattr(data, "columns"):
        frame = from_table(data)
    else:
        raise DataError(
            "Data must be a pandas or polars frame or a dict of columns, not "
            f"{type(data).__name__}."
        )
    if len(frame.index) == 0:
        raise DataError("The data are empty: there are no rows. Check any filter applied to them.")
    frame.columns = _spelt(frame.columns, needed)
    return frame


def _spelt(headers: Iterable[object], needed: Sequence[str]) -> list[str]:
    names = [str(header) for header in headers]
    absent = {normal_form(name): name for name in needed if name not in names}
    return [name if name in needed else absent.get(normal_form(name), name) for name in names]


def select(frame: pd.DataFrame, names: Iterable[str]) -> pd.DataFrame:
    """The named columns, as numbers, booleans, dates, categories or stripped text."""
    columns = {}
    for name in dict.fromkeys(names):
        if name not in frame.columns:
            raise DataError(_no_such_column(name, frame.columns))
        if isinstance(frame[name], pd.DataFrame):
            raise DataError(f"The data have more than one column named {name!r}. Rename one.")
        columns[name] = _tidy(frame[name].reset_index(drop=True))
    return pd.DataFrame(columns, index=pd.RangeIndex(len(frame))).set_axis(frame.index)


def _no_such_column(name: str, headers: pd.Index) -> str:
    """With what the headers give away about how their file was read."""
    if separators := [mark for mark in ";\t|" if len(headers) == 1 and mark in headers[0]]:
        advice = f"The file was read as one column; read it with sep={separators[0]!r}."
        return unknown("column", name, headers, advice)
    message = unknown("column", name, headers)
    if headers[1:].str.startswith("Unnamed: ").any():
        return f"{message} If the file has lines above its header, read it with skiprows=."
    return message + _NOT_COLUMNS.get(name, "")


def complete_rows(missing: pd.DataFrame) -> Bools:
    """Which rows lack nothing. Warns of the others, given a table of what is missing."""
    complete = ~missing.any(axis=1).to_numpy(dtype=bool)
    where = listing(missing.columns[missing.any().to_numpy(dtype=bool)])
    if not complete.any():
        raise DataError(f"No rows are left: every row has a missing value in {where}.")
    if not complete.all():
        dropped = counted((~complete).sum(), "row")
        warn(f"Dropped {dropped} of {len(missing):,} with missing values in {where}.")
    return complete


def _tidy(column: pd.Series) -> pd.Series:
    if isinstance(column.dtype, pd.ArrowDtype):
        arrow = column.array.__arrow_array__()
        column = pd.Series(arrow.to_pandas(integer_object_nulls=True), name=column.name)
    if isinstance(column.dtype, pd.CategoricalDtype):
        labels = [_strip(label) for label in column.cat.categories]
        order = [label for label in dict.fromkeys(labels) if label is not None]
        return _relabel(column.cat.codes, labels).astype(pd.CategoricalDtype(order))
    kind = dtypes.infer_dtype(column, skipna=True)
    if kind == "boolean":
        return column.astype("boolean" if column.hasnans else bool)
    if kind == "integer" and (dtype := _integer_type(column)):
        whole = column.astype(dtype)
        return whole if column.hasnans else whole.astype(whole.dtype.numpy_dtype)
    if column.dtype.kind == "f" and column.dtype.itemsize < 8:
        return _as_typed(column)
    if kind in ("floating", "mixed-integer-float", "decimal", "empty"):
        return pd.Series(column.to_numpy(dtype=float, na_value=np.nan))
    if kind in ("datetime", "datetime64", "date"):
        return pd.to_datetime(column, utc=True)
    if kind in ("timedelta", "timedelta64"):
        return pd.to_timedelta(column)
    codes, labels = pd.factorize(column.astype("string"))
    return _relabel(codes, unified(labels))


def _as_typed(column: pd.Series) -> pd.Series:
    """Short floats as the decimals that they stand for: a float32's 0.1 is really 0.100000001."""
    short = column.to_numpy(dtype=f"f{column.dtype.itemsize}", na_value=np.nan)
    values, places = np.unique(short, return_inverse=True)
    return pd.Series(values.astype(str).astype(float)[places])


def _integer_type(column: pd.Series) -> str | None:
    """None for Python's integers of over 64 bits, which can only be labels."""
    if column.dtype != object:
        return "UInt64" if column.dtype.kind == "u" else "Int64"
    return "Int64" if column.dropna().abs().max() < 2**63 else None


def _strip(label: object) -> object:
    return (label.strip() or None) if isinstance(label, str) else label


def _relabel(codes: Any, labels: Sequence[object]) -> pd.Series:
    return pd.Series(pd.Series([*labels, None], dtype=object).to_numpy()[codes], dtype=object)


def refuse_rows(
    bad: Bools, frame: pd.DataFrame, problem: str, advice: str, shown: Any = None
) -> None:
    """Raise an error that names the first bad row, if any, and what `shown` holds there."""
    positions = np.flatnonzero(bad)
    if len(positions) == 0:
        return
    first = positions[0]
    where = f"row {frame.index[first]}"
    if shown is not None:
        value = np.asarray(shown)[first]
        where += f" has {value:.10g}" if isinstance(value, float) else f" has {str(value)!r}"
    others = f" (as do {len(positions) - 1:,} more rows)" if len(positions) > 1 else ""
    if shown is None:
        where, others = f"see {where}", others.replace("as do", "and")
    raise DataError(f"{problem}: {where}{others}. {advice}".strip())
