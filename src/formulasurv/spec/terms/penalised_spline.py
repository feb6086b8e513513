"""s(), as mgcv spells it: a straight part, plus wiggles whose weights share one learnt scale.

The straight part is made of ordinary terms. This term holds the wiggles.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from formulasurv.data.expressions import MAX_BASIS
from formulasurv.data.frames import refuse_rows
from formulasurv.data.levels import learn_levels
from formulasurv.data.text_cells import refuse_numbers_as_text
from formulasurv.errors import counted, warn
from formulasurv.formula.foreign import smooth_advice
from formulasurv.formula.right_side import Product, as_variable
from formulasurv.formula.syntax import Call, Node, Operation, columns_of, spell
from formulasurv.helpers.arrays import Floats
from formulasurv.spec.coding import MAX_CELLS, MAX_COLUMNS
from formulasurv.spec.terms.smooth import Smooth
from formulasurv.spec.terms.spline_bases import Basis, CubicBasis, CyclicBasis
from formulasurv.spec.terms.term import Context

_DEFAULT_K, _LEAST_K = 10, 3
_FEW_VALUES = 4
"""A number with no more values than this may be coding a category."""


class PenalisedSpline(Smooth):
    function = "s"

    def label(self, context: Context) -> str:
        """s(x), with by= and period= only where the formula has several smooths of x."""
        rivals = [
            _identity(call)
            for call in context.side.specials
            if call.function == self.function and call.arguments == self.call.arguments
        ]
        if rivals.count(own := _identity(self.call)) > 1:
            raise self.call.place.error(f"The formula has {own} twice. Keep one.")
        return str(own if len(rivals) > 1 else replace(own, keywords=()))

    def learn(self, context: Context) -> None:
        frame, options = context.frame, self._read_options(context.frame)
        self.x = as_variable(self.call.arguments[0])
        self._refuse_categories(frame)
        x, period = self._finite(self.x, frame), options.get("period")
        self.basis: Basis = CubicBasis(x) if period is None else CyclicBasis(x, period)
        self.range = (x.min(), x.max()) if period is None else (-np.inf, np.inf)
        k = self._choose_k(options.get("k"))
        self.straight_terms = [(self.x,)] if period is None else []
        self.by: Node | None = None
        self.levels: list[Any] | None = None
        if by := dict(self.call.keywords).get("by"):
            _refuse_by(by, context)
            self.by = as_variable(by)
            self.straight_terms = self._learn_by(self.by, context)
        width = k * len(self.levels or [0])
        if width > MAX_COLUMNS or width * len(frame) > MAX_CELLS:
            raise self.call.place.error(
                f"{self.call} makes {width:,} columns; the limits are {MAX_COLUMNS:,} columns and "
                f"{MAX_CELLS:,} cells. Lower k=, or give a factor with many levels a group term."
            )
        self.basis.learn(k)

    def columns(self, frame: pd.DataFrame) -> Floats:
        x, (low, high) = self._finite(self.x, frame), self.range
        rounding = 1e-9 * (high - low)
        if ((x < low - rounding) | (x > high + rounding)).any():
            warn(
                f"{self.name} was fitted from {low:g} to {high:g}; beyond, it is extended in a "
                "straight line."
            )
        basis = self.basis.columns(x)
        if self.by is None:
            return basis
        if self.levels is None:
            return basis * self._finite(self.by, frame)[:, None] / self.by_size
        if self.is_by_logical:  # as for a coefficient, new rows may have a share between the two
            share = self._finite(self.by, frame)[:, None]
            return np.hstack([basis * (1 - share), basis * share])
        return self.by_level(basis, pd.Series(self.evaluator.evaluate(self.by, frame)), self.levels)

    def _read_options(self, frame: pd.DataFrame) -> dict[str, Any]:
        if advice := smooth_advice(self.call):
            raise self.call.place.error(advice)
        nodes = self.call.bind("x", "k", "by", "bs", "period")
        for key in ("x", "by"):
            if key in nodes and not columns_of(nodes[key]):
                raise nodes[key].place.error("s() takes a column's name here, without quotes.")
        options = {}
        for key in nodes.keys() & {"k", "period"}:
            value = None if columns_of(nodes[key]) else self.evaluator.evaluate(nodes[key], frame)
            is_positive = isinstance(value, int | float) and 0 < value < np.inf
            if key == "k" and value not in range(_LEAST_K, MAX_BASIS + 1):
                raise nodes[key].place.error(
                    f"In s(), k= takes a whole number from {_LEAST_K} to {MAX_BASIS}."
                )
            if not is_positive:
                raise nodes[key].place.error("In s(), period= takes a number above zero.")
            options[key] = value
        return options

    def _refuse_categories(self, frame: pd.DataFrame) -> None:
        values = self.evaluator.evaluate(self.x, frame)
        if np.shape(values) == (len(frame),) and values.dtype.kind in "Ob":
            if values.dtype == object:
                refuse_numbers_as_text(values, str(self.x))
            x = spell(self.x)
            raise self.x.place.error(
                f"s() needs a number, and {x} is a category. Write {x} for a coefficient for each "
                f"level, (1|{x}) to pool them, or s(x, by={x}) for a curve in each."
            )

    def _choose_k(self, stated: float | None) -> int:
        distinct = len(self.basis.distinct)
        has = f"{self.x} has {counted(distinct, 'distinct value')}"
        has += " within its period" if isinstance(self.basis, CyclicBasis) else ""
        if distinct < _LEAST_K:
            raise self.call.place.error(
                f"s() needs {_LEAST_K} or more values for a curve, and {has}. Write "
                f"{spell(self.x)} without s()."
            )
        if stated is not None and stated > distinct:
            raise self.call.place.error(
                f"k={stated:g} is too large for {self.name}, since {has}. Lower it to "
                f"{distinct}, or leave it out."
            )
        return int(stated or min(_DEFAULT_K, distinct))

    def _learn_by(self, by: Node, context: Context) -> list[Product]:
        """Returns the straight part of each level's curve, or of a number's varying coefficient."""
        values = self.evaluator.evaluate(by, context.frame)
        if np.shape(values) != (len(context.frame),) or by == self.x:
            raise by.place.error(f"by= takes one category or number, other than {self.x}.")
        crossed = [(by,), *((*term, by) for term in self.straight_terms)]
        if values.dtype.kind in "Ob":
            self.levels = learn_levels(pd.Series(values), str(by))
            self.is_by_logical = values.dtype.kind == "b"
            return [*self.straight_terms, *crossed]
        distinct = np.unique(self._finite(by, context.frame))
        self.by_size = float(np.sqrt(np.mean(distinct**2))) or 1.0
        others = [call for call in context.side.specials if call != self.call]
        has_baseline = set(columns_of(self.x)) <= set(columns_of(*context.side.variables, *others))
        if 1 < len(distinct) <= _FEW_VALUES and not (has_baseline or context.is_saved):
            warn(
                f"In {self.call}, {by} is a number, so it multiplies one curve. For a curve for "
                f"each of its {len(distinct)} values, write by=factor({spell(by)})."
            )
        if has_baseline or not self.straight_terms:
            return crossed
        # With no term in x to absorb a shift, the default priors would depend on its origin.
        return [(by,), (Call(self.x.place, "center", (self.x,)), by)]

    def _finite(self, node: Node, frame: pd.DataFrame) -> Floats:
        values = self.evaluator.numbers(node, frame)
        advice = "Correct or drop the row, or use a transformation that is defined there."
        problem = f"In {self.name}, {node} must be finite"
        refuse_rows(~np.isfinite(values), frame, problem, advice, values)
        return values


def _refuse_by(by: Node, context: Context) -> None:
    if isinstance(by, Operation) and ":" in by.operators:
        raise by.place.error("by= takes one column. Combine the categories into one beforehand.")
    if isinstance(by, Call) and by.function == "strata" and (by,) not in context.side.strata:
        raise by.place.error(f"For a baseline in each stratum, add {by} as a term too.")


def _identity(call: Call) -> Call:
    """The call without the options that only say how finely the curve is drawn."""
    given = dict(call.keywords)
    return replace(call, keywords=tuple((k, given[k]) for k in ("by", "period") if k in given))
