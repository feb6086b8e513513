"""Dicts of columns, and polars and Arrow tables, as pandas frames that lose nothing in use."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

import pandas as pd
from pandas.api import types as dtypes

from formulasurv.errors import DataError, listing


def from_columns(data: Mapping[str, Any], needed: Collection[str]) -> pd.DataFrame:
    """Series are paired by label and lists by position, as in `pd.DataFrame`; scalars repeat.

    The `needed` columns decide the rows. Any other is left out if it does not fit them.
    """
    columns = {}
    for name, values in data.items():
        try:
            columns[name] = _column(values)
        except (TypeError, ValueError) as error:
            if name in needed:
                raise DataError(f"{name!r} must have one value for each row: {error}") from error
    listed = {name: values for name, values in columns.items() if dtypes.is_list_like(values)}
    used = {name: values for name, values in listed.items() if name in needed} or listed
    index = _row_labels(used)
    if not any(isinstance(values, pd.Series) for values in used.values()):
        labelled = (v.index for v in listed.values() if isinstance(v, pd.Series))
        index = next((own for own in labelled if len(own) == len(index)), index)
    kept = {}
    for name, values in columns.items():
        if isinstance(values, pd.Series):
            with suppress(TypeError, ValueError):  # _row_labels has aligned those that are needed
                kept[name] = _aligned(values, index).array
        elif name not in listed or len(values) == len(index):
            kept[name] = values
    return pd.DataFrame(kept, index=index)


def _column(values: Any) -> Any:
    """A Series if the values have labels, an array if they have none, or the one value."""
    if isinstance(values, pd.Series) or not dtypes.is_list_like(values):
        return values
    if _is_from("polars", values):
        return _from_polars(values).array
    column = pd.Series(values)
    if column.hasnans and isinstance(values, list | tuple | Mapping):
        column = pd.Series(values, dtype=object)  # floats would round long integers
    return column if isinstance(values, Mapping) else column.array


def _row_labels(columns: Mapping[str, Any]) -> pd.Index:
    lengths = {name: len(values) for name, values in columns.items()}
    series = {name: values for name, values in columns.items() if isinstance(values, pd.Series)}
    try:
        index = pd.DataFrame(series).index if series else None
    except (TypeError, ValueError) as error:
        raise DataError(
            f"The Series {listing(series)} cannot be paired by their labels: {error}. Give them "
            "one index, or pass their .to_numpy() to pair them by position."
        ) from error
    if index is None:
        index = pd.RangeIndex(next(iter(lengths.values()), 1))
    if any(length != len(index) for name, length in lengths.items() if name not in series):
        labelled = f", and the Series have {len(index):,} labels in all" if series else ""
        raise DataError(
            f"The columns differ in length: {lengths}{labelled}. Give each one value for each row."
        )
    return index


def _aligned(column: pd.Series, index: pd.Index) -> pd.Series:
    if column.index.equals(index):
        return column
    if column.dtype.kind in "iu":
        column = column.convert_dtypes()  # a gap would make them floats
    return column.reindex(index)


def from_table(table: Any) -> pd.DataFrame:
    """A polars or Arrow table. Nested values, bytes and objects are no variables, and stay out."""
    if _is_from("pyarrow", table):
        return table.to_pandas(integer_object_nulls=True)
    if not _is_from("polars", table):
        return table.to_pandas()
    columns = {c.name: _from_polars(c) for c in table.get_columns() if _is_plain(c.dtype)}
    return pd.DataFrame(columns, index=pd.RangeIndex(table.height))


def _is_from(library: str, data: Any) -> bool:
    """Asks by name, because polars need not be installed."""
    return any(kind.__module__.startswith(f"{library}.") for kind in type(data).__mro__)


def _polars_type(dtype: Any) -> str:
    return dtype.base_type().__name__


def _is_plain(dtype: Any) -> bool:
    labels = ("String", "Categorical", "Enum", "Boolean", "Null")
    return dtype.is_numeric() or dtype.is_temporal() or _polars_type(dtype) in labels


def _from_polars(column: Any) -> pd.Series:
    kind = _polars_type(column.dtype)
    if kind == "Categorical":
        # Unlike an Enum it declares no order, and to_pandas() would take that of the rows.
        return column.cast(str).to_pandas().astype("category")
    if kind.endswith("Int128") or not _is_plain(column.dtype):
        return pd.Series(column.to_list(), dtype=object)
    # NumPy's types would round integers beside a null, and cannot hold every date or time.
    needs_arrow = column.dtype.is_temporal() or (column.dtype.is_integer() and column.has_nulls())
    return column.to_pandas(use_pyarrow_extension_array=needs_arrow)
