"""Evaluates expressions over a frame, with a fixed set of functions and no access to Python."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from formulae import transforms
from scipy import special

from formulasurv.data import categories
from formulasurv.data.frames import refuse_rows
from formulasurv.data.natural_spline import NaturalSpline
from formulasurv.data.spelling import check_distinct, check_known, loose_form, normal_form
from formulasurv.data.text_cells import parse_numbers
from formulasurv.errors import DataError, FormulaError, unknown, warn
from formulasurv.formula import syntax
from formulasurv.formula.foreign import function_advice
from formulasurv.formula.parser import COMPARISONS
from formulasurv.formula.syntax import Call, Column, Literal, Node, Operation, columns_of
from formulasurv.helpers.arrays import Floats

MAX_BASIS = 100
MAX_RANGE = 1_000

_ARITHMETIC: dict[str, Callable[..., Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "%": np.mod,
    "%%": np.mod,
    "%/%": np.floor_divide,
    "**": np.power,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "&": np.logical_and,
    "|": np.logical_or,
}
_PREFIXES: dict[str, Callable[..., Any]] = {"-": np.negative, "+": np.positive, "!": np.logical_not}
_FROM_NUMPY = ("log", "log2", "log10", "log1p", "exp", "sqrt", "abs", "sin", "cos", "floor", "ceil")
ELEMENTWISE = {name: getattr(np, name) for name in _FROM_NUMPY} | {"logit": special.logit}
_SUMMARIES = {name: getattr(np, name) for name in ["mean", "median", "std", "min", "max"]}
_SUMMARIES["sd"] = lambda x: np.std(x, ddof=1)
_TRANSFORMS = {
    "center": transforms.Center,
    "scale": transforms.Scale,
    "standardize": transforms.Scale,
    "poly": transforms.Polynomial,
    "bs": transforms.BSpline,
    "ns": NaturalSpline,
}
_FUNCTIONS = [*ELEMENTWISE, *_SUMMARIES, *_TRANSFORMS, *categories.FUNCTIONS]
_FUNCTIONS += ["I", "offset", "tve"]


class Evaluator:
    """Remembers what it learns from the first frame it sees, such as means and knots.

    `specials` names the formula's other functions, to suggest in place of one that is not known.
    """

    def __init__(self, specials: Iterable[str] = ()) -> None:
        self._functions = [*_FUNCTIONS, *specials]
        self._learned: dict[Node, Any] = {}
        self._compared_labels: dict[Node, list[Any]] = {}

    def numbers(self, node: Node, frame: pd.DataFrame) -> Floats:
        """One number for each row."""
        values = self._numeric(node, frame)
        if values.shape not in ((), (len(frame),)):
            raise node.place.error(f"{node} must give one number for each row.")
        return np.broadcast_to(values, len(frame)).copy()

    def evaluate(self, node: Node, frame: pd.DataFrame) -> Any:
        """A column, an array, or a literal's own value."""
        if isinstance(node, Literal):
            return node.value
        if isinstance(node, Column):
            return frame[node.name]
        if isinstance(node, syntax.Bracketed):
            return self.evaluate(node.inner, frame)
        if isinstance(node, syntax.AsSaved):
            return self._numeric(node.inner, frame)
        # What is not finite is reported later, by row.
        with np.errstate(all="ignore"):
            try:
                if isinstance(node, Call):
                    return self._call(node, frame)
                assert isinstance(node, Operation)
                return self._operate(node, frame)
            except DataError, FormulaError:
                raise
            except (TypeError, ValueError, IndexError) as error:
                raise node.place.error(f"Cannot compute {node}: {error}") from error

    def _numeric(self, node: Node, frame: pd.DataFrame) -> Floats:
        values = self.evaluate(node, frame)
        if isinstance(values, pd.Series):
            return as_numbers(values, str(node))
        if isinstance(values, str) or values is None:
            raise node.place.error(f"{node} is not a number. A column's name goes in `backticks`.")
        return np.asarray(values, dtype=float)

    def _operate(self, node: Operation, frame: pd.DataFrame) -> Any:
        first, *rest = node.operands
        if not rest:
            return _PREFIXES[node.operators[0]](self._numeric(first, frame))
        if len(rest) > 1 and node.operators[0] in COMPARISONS:
            raise node.place.error("Comparisons cannot be chained. Join them, as in 0 < x & x < 1.")
        if node.operators == (":",):
            return self._range(node, frame)
        if node.operators[-1] == "%in%":
            subject = Operation(node.place, node.operators[:-1], node.operands[:-1])
            return self._among(subject if len(rest) > 1 else first, rest[-1], frame)
        if node.operators in (("==",), ("!=",)):
            return self._equal(first, rest[0], frame) == (node.operators[0] == "==")
        result = self._numeric(first, frame)
        for symbol, operand in zip(node.operators, rest, strict=True):
            if symbol not in _ARITHMETIC:
                raise node.place.error(f"{symbol!r} cannot be used here.")
            other = self._numeric(operand, frame)
            if symbol in COMPARISONS and (np.isnan(result) | np.isnan(other)).any():
                warn(
                    f"{node} is undefined in some rows, where it counts as False. R would drop "
                    "them. Drop them, or compare something that is defined there."
                )
            result = _ARITHMETIC[symbol](result, other)
        return result

    def _range(self, node: Operation, frame: pd.DataFrame) -> list[int]:
        start, end = (self.evaluate(side, frame) for side in node.operands)
        if np.ndim(start) or np.ndim(end) or start % 1 or end % 1 or abs(end - start) >= MAX_RANGE:
            raise node.place.error(
                f"Here ':' makes a range of up to {MAX_RANGE:,} whole numbers, such as 1:3. "
                "To multiply, use *."
            )
        step = 1 if start <= end else -1
        return list(range(int(start), int(end) + step, step))

    def _among(self, subject: Node, options: Node, frame: pd.DataFrame) -> Any:
        if columns_of(options):
            raise options.place.error("%in% needs values on its right, such as c('a', 'b').")
        matches = np.zeros(len(frame), dtype=bool)
        for value in np.ravel(np.array(self.evaluate(options, frame), dtype=object)):
            matches |= self._equal(subject, Literal(options.place, value), frame)
        return matches

    def _equal(self, left: Node, right: Node, frame: pd.DataFrame) -> Any:
        values = [self.evaluate(side, frame) for side in (left, right)]
        if not any(isinstance(v, pd.Series) and v.dtype.kind == "O" for v in values):
            return self._numeric(left, frame) == self._numeric(right, frame)
        if any(isinstance(v, int | float) for v in values):
            return self._numeric(left, frame) == self._numeric(right, frame)
        column, label = sorted(values, key=lambda value: isinstance(value, str))
        if isinstance(label, str):
            subject = left if column is values[0] else right
            known = self._compared_labels.setdefault(subject, list(column.unique()))
            check_known(column, known, str(subject))
            label = _as_spelt(label, column, str(subject))
        matches = np.asarray(column, dtype=object) == np.asarray(label, dtype=object)
        if self._learned.setdefault(right, frame) is frame and not np.any(matches):
            warn(f"No row has {left} == {right}. Check the spelling and the case of the label.")
        return matches

    def _call(self, node: Call, frame: pd.DataFrame) -> Any:
        name = node.function.removeprefix("np.")
        if name == "I":
            return self.evaluate(node.bind("x")["x"], frame)
        if name == "strata" and len(node.arguments) > 1:
            parts = [replace(node, arguments=(argument,)) for argument in node.arguments]
            columns = [self._categories(part, frame) for part in parts]
            return categories.combinations(columns).set_axis(frame.index)
        if name in categories.FUNCTIONS:
            return self._categories(node, frame)
        if name == "c" and not node.keywords:
            items = [self.evaluate(item, frame) for item in node.arguments]
            return [x for item in items for x in (item if isinstance(item, list) else [item])]
        if name in ELEMENTWISE:
            return ELEMENTWISE[name](self._numeric(node.bind("x")["x"], frame))
        if name in _SUMMARIES:
            if node not in self._learned:
                self._learned[node] = _SUMMARIES[name](self.numbers(node.bind("x")["x"], frame))
            return self._learned[node]
        if name in _TRANSFORMS:
            if not node.arguments:
                raise node.place.error(f"{name}() takes its variable first, without a name.")
            return self._transform(node, name, frame)
        raise node.place.error(
            unknown("function", node.function, self._functions, function_advice(node))
        )

    def _categories(self, node: Call, frame: pd.DataFrame) -> pd.Series:
        source, parts = categories.split_arguments(node)
        options = {name: self.evaluate(part, frame) for name, part in parts.items()}
        fitted = self._learned.setdefault(node, frame) if options else frame
        if "labels" in options and "levels" not in options:
            options["levels"] = categories.levels_to_label(node, self.evaluate(source, fitted))
        column = pd.Series(self.evaluate(source, frame), index=frame.index)
        values = categories.as_categories(node, column, options)
        # New rows are matched by label, and need not have the reference among them.
        if "ref" not in options or fitted is not frame:
            return values
        return categories.with_reference(node, values, options["ref"])

    def _transform(self, node: Call, name: str, frame: pd.DataFrame) -> Floats:
        source = node.arguments[0]
        x = self.numbers(source, frame)
        refuse_rows(~np.isfinite(x), frame, f"{source} must be finite", "", x)
        arguments = [self.evaluate(argument, frame) for argument in node.arguments[1:]]
        keywords = {key: self.evaluate(value, frame) for key, value in node.keywords}
        if node not in self._learned:
            sizes = [*arguments[:1], keywords.get("df"), keywords.get("degree")]
            size = max((size for size in sizes if isinstance(size, int)), default=1)
            if size > min(MAX_BASIS, len(np.unique(x)) - 1):
                raise node.place.error(
                    f"{node} needs more distinct values of {source} than the "
                    f"{len(np.unique(x))} in the data, or more than {MAX_BASIS} columns."
                )
            self._learned[node] = _TRANSFORMS[name](), x.min(), x.max()
        transform, low, high = self._learned[node]
        if name in ("bs", "ns") and (x.min() < low or x.max() > high):
            warn(f"{node} was fitted from {low:g} to {high:g}; values beyond are extrapolations.")
        return transform(x, *arguments, **keywords)


def _as_spelt(label: str, column: pd.Series, name: str) -> str:
    """A formula's label as the column spells it. A near miss would silently count as unequal."""
    near = [own for own in column.unique() if loose_form(own) == loose_form(label)]
    check_distinct(near, column, name)
    alike = (own for own in near if normal_form(own) == normal_form(label))
    return label if label in near else next(alike, label)


def as_numbers(column: pd.Series, name: str) -> Floats:
    """A column as floats. Dates and durations are in days."""
    if column.dtype.kind == "M":
        column = column - pd.Timestamp(0, tz="UTC")
    if column.dtype.kind == "m":
        column = column.dt.total_seconds() / 86_400
    if column.dtype.kind != "O":
        return column.to_numpy(dtype=float, na_value=np.nan)
    return parse_numbers(column, name)
