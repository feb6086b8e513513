"""The levels of categorical predictors and of grouping factors, matched to new data by label."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from formulasurv.data.categories import combinations, factorize
from formulasurv.data.expressions import Evaluator
from formulasurv.data.spelling import check_distinct, normal_form
from formulasurv.data.text_cells import refuse_spreadsheet_errors
from formulasurv.errors import DataError, listing, warn
from formulasurv.formula.right_side import Product, term_name
from formulasurv.formula.syntax import columns_of
from formulasurv.helpers.arrays import Ints


def learn_levels(column: pd.Series, name: str) -> list[Any]:
    levels = factorize(column)[1]
    check_distinct(levels, column, name)
    if column.dtype == object:
        refuse_spreadsheet_errors(column, name)
    if column.dtype.kind == "f" and column.abs().between(2**53, np.inf, "left").any():
        warn(
            f"The labels of {name!r} are too long for floats, so some may have been rounded into "
            "one. Read the column as text or as dtype 'Int64'."
        )
    elif _differ_only_by_rounding(levels):
        warn(f"Some levels of {name!r} differ only by rounding. Round the column to merge them.")
    return levels


def _differ_only_by_rounding(levels: Sequence[Any]) -> bool:
    numbers = [x for x in levels if isinstance(x, int | float) and abs(x) < 1e15]
    return len({f"{number:.15g}" for number in numbers}) < len(numbers)


def match_levels(column: pd.Series, levels: Sequence[Any]) -> tuple[Ints, list[Any]]:
    """Each row's position among the levels, which are followed by the labels not found there."""
    codes, found = factorize(column)
    exact = {str(level): position for position, level in enumerate(levels)}
    places = [exact.get(str(label), -1) for label in found]
    unseen: list[Any] = []
    if -1 in places:
        alike = {normal_form(level): position for position, level in enumerate(levels)}
        for i in np.flatnonzero(np.array(places) < 0):
            places[i] = alike.get(normal_form(found[i]), len(levels) + len(unseen))
            if places[i] >= len(levels):
                unseen.append(found[i])
    return np.array(places, dtype=np.int64)[codes], unseen


def nests(inner: Ints, outer: Ints) -> bool:
    """Whether each inner code occurs with only one outer code."""
    parent = np.zeros(inner.max() + 1, dtype=np.int64)
    parent[inner] = outer
    return bool((parent[inner] == outer).all())


class Factor:
    """A grouping factor: the combinations of its variables that occur in the data."""

    def __init__(self, variables: Product, evaluator: Evaluator, frame: pd.DataFrame) -> None:
        self.name = term_name(variables)
        self.key = frozenset(variables)
        self.columns = columns_of(*variables)
        self._variables, self._evaluator = variables, evaluator
        columns = self._read(frame)
        for variable, column in zip(variables, columns, strict=True):
            learn_levels(column, str(variable))
        self.levels = factorize(self.join(columns))[1]

    def codes(self, frame: pd.DataFrame, allow_new: bool = False) -> Ints:
        """Each row's level. New levels are numbered after the fitted ones."""
        codes, unseen = match_levels(self.join(self._read(frame)), self.levels)
        if unseen and not allow_new:
            raise DataError(
                f"The model was not fitted to {self.name} {listing(unseen)}. Check the labels, or "
                "pass allow_new_levels=True to draw effects for them from the population, or "
                "groups='average' to average over it."
            )
        return codes

    def _read(self, frame: pd.DataFrame) -> list[pd.Series]:
        columns = []
        for variable in self._variables:
            values = self._evaluator.evaluate(variable, frame)
            if np.shape(values) != (len(frame),):
                raise variable.place.error(f"{variable} does not give one label for each row.")
            columns.append(pd.Series(values))
        return columns

    @staticmethod
    def join(columns: list[pd.Series]) -> pd.Series:
        return columns[0] if len(columns) == 1 else combinations(columns)
