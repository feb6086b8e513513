"""The frame that Bambi is given: the columns of our design, under names that it can parse."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from formulasurv.description import Description
from formulasurv.formula.predictor import Design


@dataclass(frozen=True)
class Rows:
    """Some of the user's rows, and each predictor's arrays for them."""

    frame: pd.DataFrame
    designs: Mapping[int, Design]

    @classmethod
    def of(cls, description: Description, frame: pd.DataFrame, with_groups: bool) -> Self:
        """Without groups every row gets the first level, whose effects Bambi then leaves out."""
        first = np.zeros(len(frame), dtype=np.int64)
        codes = {
            name: factor.codes(frame, allow_new=True) if with_groups else first
            for name, factor in description.factors.items()
        }
        return cls(frame, {i: p.design(frame, codes) for i, p in description.predictors.items()})


Reader = Callable[[Rows], Any]
"""Gives a column's values for any rows; or a matrix, whose columns then share one name."""


class Columns:
    """Remembers how each column was made, to make it again for new rows."""

    def __init__(self, description: Description, reserved: Iterable[str]) -> None:
        self._fitted = Rows(description.frame, description.designs)
        self._row_of_record = description.response.rows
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

    def for_rows(self, rows: Rows) -> pd.DataFrame:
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
