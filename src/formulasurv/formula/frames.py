"""Reads users' tables into plain pandas columns. The originals are never changed."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types as dtypes

from formulasurv.arrays import Bools
from formulasurv.errors import DataError, counted, listing, unknown, warn
from formulasurv.formula.spelling import look, unified

Data = Any
"""A pandas or polars frame, or a dict of columns."""


def as_frame(data: Data, needed: Sequence[str] = ()) -> pd.DataFrame:
    """A private pandas copy, with text for column names, and those `needed` spelt as asked for."""
    if isinstance(data, pd.DataFrame):
        frame = data.copy()
    elif isinstance(data, Mapping):
        frame = _from_columns(data, needed)
    elif hasattr(data, "to_pandas") and hasattr(data, "columns"):
        frame = data.to_pandas()
    else:
        raise DataError(
            "Data must be a pandas or polars frame or a dict of columns, not "
            f"{type(data).__name__}."
        )
    if len(frame.index) == 0:
        raise DataError("The data are empty: there are no rows. Check any filter applied to them.")
    names = [str(name) for name in frame.columns]
    absent = {look(name): name for name in needed if name not in names}
    frame.columns = [name if name in needed else absent.get(look(name), name) for name in names]
    return frame


def _from_columns(data: Mapping[Any, Any], needed: Iterable[str]) -> pd.DataFrame:
    columns = {
        str(name): pd.Series(values).reset_index(drop=True)
        if dtypes.is_list_like(values)
        else values
        for name, values in data.items()
    }
    lengths = {name: len(values) for name, values in columns.items() if dtypes.is_list_like(values)}
    used = {name: lengths[name] for name in needed if name in lengths} or lengths
    if len(set(used.values())) > 1:
        raise DataError(f"The columns differ in length: {used}. Give each one value for each row.")
    rows = next(iter(used.values()), 1)
    kept = {name: values for name, values in columns.items() if lengths.get(name, rows) == rows}
    return pd.DataFrame(kept, index=pd.RangeIndex(rows))


def select(frame: pd.DataFrame, names: Iterable[str]) -> pd.DataFrame:
    """The named columns, as numbers, booleans, dates, categories or stripped text."""
    columns = {}
    for name in dict.fromkeys(names):
        if name not in frame.columns:
            raise DataError(unknown("column", name, frame.columns) + _misread(frame.columns))
        if isinstance(frame[name], pd.DataFrame):
            raise DataError(f"The data have more than one column named {name!r}. Rename one.")
        columns[name] = _tidy(frame[name].reset_index(drop=True))
    return pd.DataFrame(columns, index=pd.RangeIndex(len(frame))).set_axis(frame.index)


def _misread(names: pd.Index) -> str:
    """What the names give away about how their file was read."""
    separators = [mark for mark in ";\t|" if len(names) == 1 and mark in names[0]]
    if separators:
        return f" The file was read as one column; read it with sep={separators[0]!r}."
    if names[1:].str.startswith("Unnamed: ").any():
        return " If the file has lines above its header, read it with skiprows=."
    return ""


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
        column = pd.Series(column.array.__arrow_array__().to_pandas(), name=column.name)
    if isinstance(column.dtype, pd.CategoricalDtype):
        labels = [_strip(label) for label in column.cat.categories]
        order = [label for label in dict.fromkeys(labels) if label is not None]
        return _relabel(column.cat.codes, labels).astype(pd.CategoricalDtype(order))
    kind = dtypes.infer_dtype(column, skipna=True)
    if kind == "boolean":
        return column.astype("boolean" if column.hasnans else bool)
    if kind == "integer":
        whole = column.astype("UInt64" if column.dtype.kind == "u" else "Int64")
        return whole if column.hasnans else whole.astype(whole.dtype.numpy_dtype)
    if kind in ("floating", "mixed-integer-float", "decimal", "empty"):
        return pd.Series(column.to_numpy(dtype=float, na_value=np.nan))
    if kind in ("datetime", "datetime64", "date"):
        return pd.to_datetime(column, utc=True)
    if kind in ("timedelta", "timedelta64"):
        return pd.to_timedelta(column)
    codes, labels = pd.factorize(column.astype("string"))
    return _relabel(codes, unified(labels))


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
