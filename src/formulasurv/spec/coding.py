"""Turns terms into the columns of a matrix, in the same way for the data and for new rows."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from formulae.contrasts import pick_contrasts

from formulasurv.data.expressions import Evaluator, as_numbers
from formulasurv.data.frames import refuse_rows
from formulasurv.data.levels import learn_levels, match_levels
from formulasurv.data.text_cells import refuse_numbers_as_text
from formulasurv.errors import DataError, listing
from formulasurv.formula.right_side import Product, RightSide, term_name
from formulasurv.formula.syntax import Call, Node
from formulasurv.helpers.arrays import Bools, Floats, Ints
from formulasurv.spec.names import INTERCEPT, Name

MAX_COLUMNS = 2_000
MAX_CELLS = 500_000_000
MAX_CROSSED = 8
_CONTROL_DISTANCE = 100
"""How far below the lowest log dose a control stands, in ranges of the log doses. A curve whose
linear predictor moves by only 0.2 over the doses is then within exp(-20) of its end."""


@dataclass(frozen=True)
class _Variable:
    labels: list[str] | None
    """The labels of its columns; None for a single number."""
    levels: list[Any] | None = None
    is_logical: bool = False
    control: float | None = None
    """For the log of a dose, what stands for the log of zero."""


_Block = tuple[tuple[Node, int], ...]
"""Variables to multiply, each with the number of leading columns to leave out."""


def is_log(node: Node) -> bool:
    return isinstance(node, Call) and node.function.removeprefix("np.") in ("log", "log2", "log10")


class Coding:
    """Treatment coding, of full rank wherever the data allow. As in R, a logical is a factor.

    With `allows_controls`, a term such as log(dose) takes a dose of 0 for the end of the curve.
    """

    def __init__(
        self,
        side: RightSide,
        evaluator: Evaluator,
        frame: pd.DataFrame,
        allows_controls: bool = False,
    ) -> None:
        self.intercept, self._allows_controls = side.intercept, allows_controls
        self._evaluator = evaluator
        nodes = dict.fromkeys(node for term in side.terms for node in term)
        self._variables = {node: self._learn(node, frame) for node in nodes}
        self._blocks = self._choose_blocks(side.terms)
        self._check_size(len(frame))
        self.names: list[Name] = []
        self.numeric_order: list[int] = []
        """How many numeric variables each column multiplies together."""
        self.column_terms: list[Product] = []
        """The variables that each column multiplies together."""
        for term, block in self._blocks:
            variables = [(self._variables[node], skip) for node, skip in block]
            # The one column for True needs no label, unless a column for False is beside it.
            is_plain = all(skip for v, skip in variables if v.is_logical)
            labelled = [(v, skip) for v, skip in variables if not (is_plain and v.is_logical)]
            labels = [v.labels[skip:] for v, skip in labelled if v.labels is not None]
            for combination in itertools.product(*labels):
                self.names.append(Name(term, ", ".join(combination) if labels else None))
                self.numeric_order.append(sum(v.levels is None for v, _ in variables))
                self.column_terms.append(tuple(node for node, _ in block))

    def matrix(self, frame: pd.DataFrame, given: Mapping[Node, Floats] | None = None) -> Floats:
        """The columns for these rows. `given` has other values for some numeric variables."""
        values = {n: self._columns(n, frame) for n in self._variables if n not in (given or {})}
        return self._multiply(values | dict(given or {}), len(frame))

    def numeric_variables(self, frame: pd.DataFrame) -> dict[Node, Floats]:
        """Each one's values, as (rows, columns)."""
        numeric = [node for node, variable in self._variables.items() if variable.levels is None]
        return {node: self._columns(node, frame) for node in numeric}

    def categories(self, frame: pd.DataFrame) -> dict[Node, tuple[Ints, list[Any]]]:
        """For each categorical variable, the rows' codes and the levels, the reference first."""
        return {
            node: (self._codes(node, variable.levels, frame), variable.levels)
            for node, variable in self._variables.items()
            if variable.levels is not None
        }

    def controls(self, frame: pd.DataFrame) -> dict[Node, Bools]:
        """For each log of a dose, the rows in which the dose is 0."""
        doses = [node for node, own in self._variables.items() if own.control is not None]
        return {node: self._evaluator.numbers(node, frame) == -np.inf for node in doses}

    def is_dosed(self, frame: pd.DataFrame) -> Bools:
        """The rows that are no controls, and so say where the variables lie."""
        return ~np.any([np.zeros(len(frame), dtype=bool), *self.controls(frame).values()], axis=0)

    def products(self, figures: Mapping[Node, Floats]) -> Floats:
        """For each column, the product of a figure for each of its numeric variables."""
        values = {node: np.ones((1, len(v.labels or [0]))) for node, v in self._variables.items()}
        return self._multiply(values | {node: own[None] for node, own in figures.items()}, 1)[0]

    @property
    def level_columns(self) -> list[bool]:
        """Which columns carry the overall level: the intercept, or else a full set of dummies."""
        plain = (name for i, name in enumerate(self.names) if not self.numeric_order[i])
        first = next(plain, Name("")).variable
        return [name.variable == first for name in self.names]

    def _multiply(self, values: dict[Node, Floats], rows: int) -> Floats:
        def cross(left: Floats, right: Floats) -> Floats:
            return (left[:, :, None] * right[:, None, :]).reshape(rows, -1)

        blocks = [
            reduce(cross, [values[node][:, skip:] for node, skip in block], np.ones((rows, 1)))
            for _, block in self._blocks
        ]
        return np.hstack([np.empty((rows, 0)), *blocks])

    def _learn(self, node: Node, frame: pd.DataFrame) -> _Variable:
        values = self._evaluator.evaluate(node, frame)
        if isinstance(values, list) or np.shape(values)[:1] != (len(frame),) or not np.size(values):
            raise node.place.error(f"{node} does not give a value for each row.")
        if np.ndim(values) == 2:
            return _Variable([str(column) for column in range(values.shape[1])])
        if values.dtype.kind not in "Ob":
            return _Variable(None, control=self._control(node, np.asarray(values)))
        levels = learn_levels(pd.Series(values), str(node))
        if values.dtype == object:
            refuse_numbers_as_text(values, str(node))
        if len(levels) == 1:
            raise DataError(
                f"{str(node)!r} is constant: its only level is {levels[0]!r}, so it has no effect "
                "to estimate. Remove it from the formula."
            )
        return _Variable([str(level) for level in levels], levels, values.dtype.kind == "b")

    def _control(self, node: Node, values: Floats) -> float | None:
        if (
            not (self._allows_controls and is_log(node))
            or len(np.unique(values[np.isfinite(values)])) < 2
        ):
            return None
        dosed = values[np.isfinite(values)]
        return float(dosed.min() - _CONTROL_DISTANCE * np.ptp(dosed))

    def _choose_blocks(self, terms: list[Product]) -> list[tuple[str, _Block]]:
        """Which levels each term keeps, so that no column is a sum of others, as in R."""
        # Terms can overlap only if they share their numeric variables.
        alike: dict[frozenset[Node], dict[Product, list[Node]]] = {}
        terms = [(), *terms] if self.intercept else terms
        for term in terms:
            categorical = [node for node in term if self._variables[node].levels is not None]
            if len(categorical) > MAX_CROSSED:
                raise categorical[0].place.error(
                    f"A term can cross at most {MAX_CROSSED} categories."
                )
            alike.setdefault(frozenset(term) - set(categorical), {})[term] = categorical
        codings = {term: c for group in alike.values() for term, c in pick_contrasts(group).items()}
        blocks = []
        for term in terms:
            for is_full in codings[term]:
                used = [n for n in term if n in is_full or self._variables[n].levels is None]
                block = tuple((node, 0 if is_full.get(node, True) else 1) for node in used)
                blocks.append((term_name(tuple(used)) or INTERCEPT, block))
        return blocks

    def _check_size(self, rows: int) -> None:
        widths = {
            term: math.prod(len(self._variables[node].labels or [0]) - skip for node, skip in block)
            for term, block in self._blocks
        }
        total = sum(widths.values())
        if total > MAX_COLUMNS or total * rows > MAX_CELLS:
            widest = max(widths, key=widths.__getitem__)
            raise DataError(
                f"The terms make {total:,} columns, {widths[widest]:,} of them for {widest!r}; the "
                f"limits are {MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells. Give a factor with "
                f"many levels a group term instead, such as (1|{widest})."
            )

    def _codes(self, node: Node, levels: list[Any], frame: pd.DataFrame) -> Ints:
        codes, unseen = match_levels(pd.Series(self._evaluator.evaluate(node, frame)), levels)
        if unseen:
            raise DataError(
                f"{str(node)!r} has no coefficient for {listing(unseen)}. "
                f"The model knows {listing(levels)}."
            )
        return codes

    def _columns(self, node: Node, frame: pd.DataFrame) -> Floats:
        if self._variables[node].is_logical:
            # New rows may have 0 and 1 for False and True, or a share between them.
            share = self._evaluator.numbers(node, frame)
            problem = f"{str(node)!r} must be True or False"
            refuse_rows(~((share >= 0) & (share <= 1)), frame, problem, "", share)
            return np.column_stack([1 - share, share])
        if (levels := self._variables[node].levels) is not None:
            codes = self._codes(node, levels, frame)
            return (codes[:, None] == np.arange(len(levels))).astype(float)
        values = self._evaluator.evaluate(node, frame)
        if isinstance(values, pd.Series):
            values = as_numbers(values, str(node))
        numbers = np.asarray(values, dtype=float).reshape(len(frame), -1)
        if (control := self._variables[node].control) is not None:
            numbers = np.where(numbers == -np.inf, control, numbers)
        advice = "Correct or drop the row, or use a transformation that is defined there."
        bad = ~np.isfinite(numbers).all(axis=1)
        refuse_rows(bad, frame, f"The term {str(node)!r} must be finite", advice, numbers[:, 0])
        return numbers
