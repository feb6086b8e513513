"""Evaluates expressions over a frame, with a fixed set of functions and no access to Python."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from formulae import transforms
from scipy import special

from formulasurv.arrays import Floats
from formulasurv.errors import DataError, FormulaError, listing, unknown, warn
from formulasurv.formula.frames import refuse_rows
from formulasurv.formula.spelling import check_distinct, gist, look
from formulasurv.formula.syntax import Bracketed, Call, Column, Literal, Node, Operation

MAX_BASIS = 100

_ARITHMETIC: dict[str, Callable[..., Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "%": np.mod,
    "**": np.power,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "&": np.logical_and,
    "|": np.logical_or,
}
_PREFIXES: dict[str, Callable[..., Any]] = {"-": np.negative, "+": np.positive, "!": np.logical_not}
_ELEMENTWISE: dict[str, Callable[..., Any]] = {
    name: getattr(np, name)
    for name in [
        "log",
        "log2",
        "log10",
        "log1p",
        "exp",
        "sqrt",
        "abs",
        "sin",
        "cos",
        "floor",
        "ceil",
    ]
} | {"logit": special.logit}
_SUMMARIES: dict[str, Callable[..., Any]] = {
    name: getattr(np, name) for name in ["mean", "median", "std", "min", "max"]
} | {"sd": lambda x: np.std(x, ddof=1)}
_TRANSFORMS = {
    "center": transforms.Center,
    "scale": transforms.Scale,
    "standardize": transforms.Scale,
    "poly": transforms.Polynomial,
    "bs": transforms.BSpline,
}
_FUNCTIONS = [*_ELEMENTWISE, *_SUMMARIES, *_TRANSFORMS, "I", "C", "factor", "offset", "hsgp", "tve"]


class Evaluator:
    """Remembers what it learns from the first frame it sees, such as means and knots."""

    def __init__(self) -> None:
        self._learned: dict[Node, Any] = {}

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
        if isinstance(node, Bracketed):
            return self.evaluate(node.inner, frame)
        # What is not finite is reported later, by row.
        with np.errstate(all="ignore"):
            try:
                if isinstance(node, Call):
                    return self._call(node, frame)
                assert isinstance(node, Operation)
                return self._operate(node, frame)
            except (DataError, FormulaError):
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
        if node.operators in (("==",), ("!=",)):
            return self._equal(first, rest[0], frame) == (node.operators[0] == "==")
        result = self._numeric(first, frame)
        for symbol, operand in zip(node.operators, rest, strict=True):
            if symbol not in _ARITHMETIC:
                raise node.place.error(f"{symbol!r} cannot be used here.")
            result = _ARITHMETIC[symbol](result, self._numeric(operand, frame))
        return result

    def _equal(self, left: Node, right: Node, frame: pd.DataFrame) -> Any:
        values = [self.evaluate(side, frame) for side in (left, right)]
        if not any(isinstance(v, pd.Series) and v.dtype.kind == "O" for v in values):
            return self._numeric(left, frame) == self._numeric(right, frame)
        if any(isinstance(v, int | float) for v in values):
            return self._numeric(left, frame) == self._numeric(right, frame)
        column, label = sorted(values, key=lambda value: isinstance(value, str))
        if isinstance(label, str):
            name = str(left if column is values[0] else right)
            label = _as_spelt(label, column, name)
        matches = np.asarray(column, dtype=object) == np.asarray(label, dtype=object)
        if self._learned.setdefault(right, frame) is frame and not np.any(matches):
            warn(f"No row has {left} == {right}. Check the spelling and the case of the label.")
        return matches

    def _call(self, node: Call, frame: pd.DataFrame) -> Any:
        name = node.function.removeprefix("np.")
        if name == "I":
            return self.evaluate(node.bind("x")["x"], frame)
        if name in ("C", "factor"):
            return self._categories(node, frame)
        if name == "c" and not node.keywords:
            return [self.evaluate(item, frame) for item in node.arguments]
        if name in _ELEMENTWISE:
            return _ELEMENTWISE[name](self._numeric(node.bind("x")["x"], frame))
        if name in _SUMMARIES:
            if node not in self._learned:
                self._learned[node] = _SUMMARIES[name](self.numbers(node.bind("x")["x"], frame))
            return self._learned[node]
        if name in _TRANSFORMS and node.arguments:
            return self._transform(node, name, frame)
        raise node.place.error(unknown("function", node.function, _FUNCTIONS))

    def _categories(self, node: Call, frame: pd.DataFrame) -> pd.Series:
        bound = node.bind("x", "ref")
        values = pd.Series(self.evaluate(bound["x"], frame), index=frame.index)
        if values.dtype.kind == "f" and (values % 1 == 0).all() and values.abs().max() < 2**53:
            values = values.astype(np.int64)
        values = values.astype("category")
        if "ref" not in bound or self._learned.setdefault(node, frame) is not frame:
            return values
        reference, levels = self.evaluate(bound["ref"], frame), list(values.cat.categories)
        if reference not in levels:
            raise bound["ref"].place.error(unknown("level", reference, levels))
        return values.cat.reorder_categories(sorted(levels, key=lambda level: level != reference))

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
        if name == "bs" and (x.min() < low or x.max() > high):
            warn(f"{node} was fitted from {low:g} to {high:g}; values beyond are extrapolations.")
        return transform(x, *arguments, **keywords)


def _as_spelt(label: str, column: pd.Series, name: str) -> str:
    """A formula's label as the column spells it. A near miss would silently count as unequal."""
    near = [own for own in column.unique() if gist(own) == gist(label)]
    check_distinct(near, column, name)
    return (
        label if label in near else next((own for own in near if look(own) == look(label)), label)
    )


def as_numbers(column: pd.Series, name: str) -> Floats:
    """A column as floats. Dates and durations are in days."""
    if column.dtype.kind == "M":
        column = column - pd.Timestamp(0, tz="UTC")
    if column.dtype.kind == "m":
        column = column.dt.total_seconds() / 86_400
    if column.dtype.kind != "O":
        return column.to_numpy(dtype=float, na_value=np.nan)
    numbers = pd.to_numeric(column.astype(object), errors="coerce").to_numpy(dtype=float)
    unread = np.isnan(numbers) & column.notna().to_numpy()
    advice = (
        "Correct it or mark it as missing. For decimal commas, read the file with decimal=','; "
        f"if the values are categories ({listing(column.dropna().unique(), 3)}), use "
        "another column."
    )
    refuse_rows(unread, column.to_frame(), f"{name!r} must hold numbers", advice, column)
    return numbers
