"""C(), factor(), relevel() and strata(): a column as categories, in a chosen order."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from formulasurv.data.frames import refuse_rows
from formulasurv.data.spelling import normal_form
from formulasurv.errors import listing, unknown, warn
from formulasurv.formula.syntax import Call, Node, Operation, columns_of
from formulasurv.helpers.arrays import Ints

FUNCTIONS = ("C", "factor", "as.factor", "relevel", "strata")


def factorize(column: pd.Series) -> tuple[Ints, list[Any]]:
    """Codes and the levels in use: in a categorical's own order, and otherwise sorted."""
    codes, found = pd.factorize(column, sort=True)
    levels = [int(x) if isinstance(x, float) and x.is_integer() else x for x in found.tolist()]
    return codes.astype(np.int64), levels


def split_arguments(call: Call) -> tuple[Node, dict[str, Node]]:
    """What is to be categories, and the options by name."""
    if call.function == "relevel":
        bound = call.bind("x", "ref", required=2)
    elif call.function in ("as.factor", "strata"):
        bound = call.bind("x")
    elif any(_is_vector(part) for part in call.arguments[1:2]):
        bound = call.bind("x", "levels", "labels", "ref")
    else:
        bound = call.bind("x", "ref", "levels", "labels")
    source = bound.pop("x")
    for name in bound.keys() & {"levels", "labels"}:
        if columns_of(bound[name]):
            raise bound[name].place.error(f"Give the {name} as values, such as c('a', 'b').")
    return source, bound


def _is_vector(node: Node) -> bool:
    is_range = isinstance(node, Operation) and node.operators == (":",)
    return is_range or (isinstance(node, Call) and node.function == "c")


def combinations(columns: Sequence[pd.Series]) -> pd.Series:
    """The combinations that occur, as categories such as "a:b"."""
    parts = [factorize(column) for column in columns]
    codes, found = pd.MultiIndex.from_arrays([part[0] for part in parts]).factorize(sort=True)
    labels = [
        ":".join(_quoted(levels[code]) for code, (_, levels) in zip(row, parts, strict=True))
        for row in found
    ]
    return pd.Series(pd.Categorical.from_codes(codes, labels))


def _quoted(level: object) -> str:
    """Quotes keep ('p:q', 'r') and ('p', 'q:r') apart."""
    text = str(level)
    return repr(text) if set(text) & set(":'\"") else text


def levels_to_label(call: Call, values: Any) -> list[Any]:
    column = pd.Series(values)
    if column.dtype == object:  # R's order for text depends on the locale
        raise call.place.error("Give levels= too, to say which value gets which label.")
    return column.drop_duplicates().sort_values().tolist()


def as_categories(call: Call, values: pd.Series, options: dict[str, Any]) -> pd.Series:
    """The values as categories, under the call's `levels` and `labels`."""
    if values.dtype.kind == "f" and (values % 1 == 0).all() and values.abs().max() < 2**53:
        values = values.astype(np.int64)
    values = values.astype("category")
    if "levels" not in options:
        is_plain_factor = call.function == "factor" and not options
        return values.cat.remove_unused_categories() if is_plain_factor else values
    levels, labels = options["levels"], options.get("labels", options["levels"])
    if not (isinstance(levels, list) and isinstance(labels, list) and len(levels) == len(labels)):
        raise call.place.error("Give the levels as c('a', 'b'), and one label for each level.")
    found = [_position(own, levels) for own in values.cat.categories]
    codes = np.array(found)[values.cat.codes]
    problem = f"{call} has a value outside its levels"
    refuse_rows(codes < 0, values.to_frame(), problem, "Add the level, or drop the row.", values)
    # Levels that share a label are merged.
    merged, names = pd.factorize(pd.Series(labels, dtype=object))
    if (merged < 0).any():
        raise call.place.error("A level or label cannot be None.")
    return pd.Series(pd.Categorical.from_codes(merged[codes], list(names)), index=values.index)


def with_reference(call: Call, values: pd.Series, reference: Any) -> pd.Series:
    """The categories with `reference` first. As in R, a number in relevel() is a position."""
    levels, place = list(values.cat.categories), split_arguments(call)[1]["ref"].place
    if np.ndim(reference):
        raise place.error("The reference is one label. Put text in quotes: ref='control'.")
    if call.function == "relevel" and type(reference) in (int, float):
        if reference not in range(1, len(levels) + 1):
            raise place.error(
                f"In relevel() a number is a position, from 1 to {len(levels)}. Put a label in "
                f"quotes: one of {listing(levels)}."
            )
        first = int(reference) - 1
    elif (first := _position(reference, levels)) < 0:
        raise place.error(unknown("level", reference, levels))
    if not (values.cat.codes == first).any():
        warn(f"No row has the reference of {call}, so the first level in use takes its place.")
    return values.cat.reorder_categories([levels.pop(first), *levels])


def _position(label: Any, levels: Sequence[Any]) -> int:
    """Where the label is, or else one that looks like it, such as '2' for 2; otherwise -1."""
    if label in levels:
        return levels.index(label)
    forms = [_normal_form(level) for level in levels]
    return forms.index(_normal_form(label)) if _normal_form(label) in forms else -1


def _normal_form(label: Any) -> str:
    return str(label).upper() if isinstance(label, bool) else normal_form(label)  # R writes 'TRUE'
