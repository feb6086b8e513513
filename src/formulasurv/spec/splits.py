"""The data's rows, divided as `by=` asks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from formulasurv.data.categories import factorize
from formulasurv.data.frames import refuse_rows
from formulasurv.data.levels import Factor
from formulasurv.helpers.arrays import Ints
from formulasurv.spec.specification import Specification

MAX_PLOTTED_LEVELS = 60

By = str | Sequence[str] | None
"""What rows are split by: a column or grouping factor, several, or nothing."""


@dataclass(frozen=True, eq=False)
class Split:
    """As a plot, or the table behind one, divides them."""

    codes: Ints
    """Each row's level."""
    levels: list[Any]
    """The values that occur, joined as in "a:b" for several columns; `[None]` for no column."""
    values: pd.DataFrame
    """For each level, its value in each of the columns."""

    @classmethod
    def of(cls, spec: Specification, by: By) -> Self:
        if not (names := names_in(by)):
            return cls(np.zeros(len(spec.frame), dtype=np.int64), [None], pd.DataFrame(index=[0]))
        column = labels_by(spec, names)
        codes, levels = factorize(column)
        check_plottable(str(column.name), len(levels))
        first = np.unique(codes, return_index=True)[1]
        values = {name: _one_column(spec, name).iloc[first].tolist() for name in names}
        return cls(codes, levels, pd.DataFrame(values))

    @property
    def names(self) -> list[str]:
        return list(self.values)

    @property
    def title(self) -> str | None:
        return ":".join(self.names) or None


def labels_by(spec: Specification, by: str | Sequence[str]) -> pd.Series:
    """A grouping factor's labels or any column of the data, with no value missing.

    Several give a label for each combination, such as "a:b", as a crossed factor does.
    """
    if not (names := names_in(by)):
        raise ValueError("by= must name at least one column.")
    columns = [_one_column(spec, name) for name in names]
    return Factor.join(columns).set_axis(spec.frame.index).rename(":".join(names))


def _one_column(spec: Specification, name: str) -> pd.Series:
    if name in spec.factors:
        labels = pd.Categorical.from_codes(spec.design.codes[name], spec.factors[name].levels)
        return pd.Series(labels, index=spec.frame.index)
    values = spec.column(name)
    refuse_rows(values.isna().to_numpy(), spec.frame, f"{name!r} is missing", "Fill it in.")
    return values


def check_plottable(name: str, levels: int) -> None:
    if levels > MAX_PLOTTED_LEVELS:
        raise ValueError(f"{name!r} has {levels:,} values; a plot can show {MAX_PLOTTED_LEVELS}.")


def names_in(by: By) -> list[str]:
    names = [] if by is None else [by] if isinstance(by, str) else by
    if not (isinstance(names, list | tuple | pd.Index) and all(isinstance(n, str) for n in names)):
        raise ValueError("by= takes the name of a column of the data, or a list of names.")
    return list(dict.fromkeys(names))
