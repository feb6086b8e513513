"""The frame that Bambi is given: the columns of our design, under names that it can parse."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from formulasurv.spec import Design, Specification

Reader = Callable[[Design], Any]
"""Gives a column's values for any rows; or a matrix, whose columns then share one name."""


class Columns:
    """Remembers how each column was made, to make it again for new rows."""

    def __init__(self, spec: Specification, reserved: Iterable[str]) -> None:
        self._fitted = spec.design
        self._row_of_record = spec.outcome.rows
        self._reserved = set(reserved)
        self._values: dict[str, Any] = {}
        self._readers: dict[str, Reader] = {}

    def __contains__(self, label: str) -> bool:
        return label in self._values

    def add_predictor(self, name: object, read: Reader) -> str:
        label = self._add(name, read(self._fitted)[self._row_of_record])
        self._readers[label] = read
        return label

    def add_response(self, name: object, values: Any) -> str:
        label = self._add(name, values)
        self._reserved.add(label)
        return label

    def fitted(self) -> pd.DataFrame:
        """A row for each record of the response."""
        return _frame(self._values, len(self._row_of_record))

    def for_rows(self, rows: Design) -> pd.DataFrame:
        """The predictors alone."""
        return _frame({label: read(rows) for label, read in self._readers.items()}, len(rows.frame))

    def _add(self, name: object, values: Any) -> str:
        """Add a column, under the nearest name that Bambi, nutpie and xarray all accept."""
        label = re.sub(r"[`|/\\]|_(?=offset$|_$)", " ", str(name)).replace(",", ";").strip()
        while label in self._reserved or not np.array_equal(
            self._values.setdefault(label, values), values
        ):
            label += "."
        return label


def _frame(columns: Mapping[str, Any], length: int) -> pd.DataFrame:
    tables = [pd.DataFrame(index=range(length))]
    for label, values in columns.items():
        table = pd.DataFrame(values)
        tables.append(table.set_axis([label] * table.shape[1], axis=1))
    return pd.concat(tables, axis=1)
