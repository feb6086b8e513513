"""Converts what older formats hold, so that it still gives the model that was fitted.

Format 1 read a logical as a number, bound `!` as tightly as a minus sign, took `a < b < c` from the
left, and counted a repeated offset twice. `as_saved()` asks for the old reading, and changes
no coefficient's name.
"""

from dataclasses import replace
from typing import Any

import pandas as pd

from formulasurv.data.expressions import Evaluator
from formulasurv.errors import DataError, FormulaError
from formulasurv.formula import syntax
from formulasurv.formula.parser import COMPARISONS, parse_formula
from formulasurv.formula.right_side import RightSide, read_right_side
from formulasurv.formula.syntax import AsSaved, Bracketed, Call, Node, Operation
from formulasurv.spec.coding import Coding

_SPECIALS = ("hsgp",)


def manifest_from_format_2(manifest: dict[str, Any]) -> dict[str, Any]:
    """Formats 1 and 2 have one set of knots and priors, where there is now one for each cause."""
    return manifest | {"parts": [{"knots": manifest["knots"], "priors": manifest["priors"]}]}


def formulas_from_format_1(formulas: list[str], data: pd.DataFrame) -> list[str]:
    """A formula that means what it did is returned as it was typed."""
    formulas = [_with_operators_as_saved(text) for text in formulas]
    rights = [parse_formula(text)[1] for text in formulas]
    variables = {node for right in rights for node in read_right_side(right, _SPECIALS).variables}
    logicals = {node for node in variables if Evaluator().evaluate(node, data).dtype.kind == "b"}
    numeric = [_as_numbers(right, logicals) for right in rights]
    if not logicals or _have_same_columns(rights, numeric, data):
        return formulas
    return [
        text if new == old else syntax.spell_formula(parse_formula(text)[0], new)
        for text, old, new in zip(formulas, rights, numeric, strict=True)
    ]


def _with_operators_as_saved(text: str) -> str:
    for change in (_bind_negation, _group_comparisons, _keep_offsets):
        # Each round reads the text again, which regroups the operands that a `!` no longer covers.
        sides = parse_formula(text)
        while sides != (changed := tuple(syntax.rewrite(side, change) for side in sides)):
            text = syntax.spell_formula(*changed)
            sides = parse_formula(text)
    return text


def _bind_negation(node: Node) -> Node:
    """`!a + b` becomes `as_saved(!a) + b`."""
    is_negation = isinstance(node, Operation) and node.operators == ("!",)
    if is_negation and _is_looser_than_a_sign(node.children[0]):
        return _negate_first(node.children[0])
    return node


def _group_comparisons(node: Node) -> Node:
    """`a < b < c` becomes `as_saved(a < b) < c`."""
    if not isinstance(node, Operation) or not set(node.operators[1:]) & set(COMPARISONS):
        return node
    first = AsSaved(node.place, Operation(node.place, node.operators[:-1], node.operands[:-1]))
    return Operation(node.place, node.operators[-1:], (first, node.operands[-1]))


def _keep_offsets(node: Node) -> Node:
    """`offset(a) + offset(a)` becomes `offset(a) + offset(as_saved(a))`, so that both count."""
    if not isinstance(node, Operation):
        return node
    parts: list[Node] = []
    for part in node.operands:
        if isinstance(part, Call) and part.function == "offset" and part in parts:
            part = Call(part.place, "offset", (AsSaved(part.place, part.children[0]),))
        parts.append(part)
    return replace(node, operands=tuple(parts))


def _is_looser_than_a_sign(node: Node) -> bool:
    return isinstance(node, Operation) and len(node.operands) > 1 and node.operators != ("**",)


def _negate_first(node: Node) -> Node:
    if isinstance(node, Operation) and _is_looser_than_a_sign(node):
        return replace(node, operands=(_negate_first(node.operands[0]), *node.operands[1:]))
    return AsSaved(node.place, Operation(node.place, ("!",), (node,)))


def _coded_sides(rights: list[Node]) -> list[RightSide]:
    """Each set of terms that becomes a matrix: a formula's, a group term's, and those in tve()."""
    sides = [read_right_side(right, _SPECIALS) for right in rights]
    effects = [group.effects for side in sides for group in side.groups]
    return [*sides, *effects, RightSide(terms=sorted(sides[0].varying, key=len))]


def _as_numbers(node: Node, logicals: set[Node]) -> Node:
    """Marks the logicals that are terms, and not those that label groups or are in functions."""
    if node in logicals:
        return AsSaved(node.place, node)
    if isinstance(node, Bracketed):
        return replace(node, inner=_as_numbers(node.inner, logicals))
    if isinstance(node, Call) and node.function == "tve":
        return Call(node.place, "tve", (_as_numbers(node.children[0], logicals),))
    if isinstance(node, Operation):
        count = 1 if node.operators[0] in ("|", "||") else len(node.operands)
        terms = [_as_numbers(operand, logicals) for operand in node.operands[:count]]
        return replace(node, operands=(*terms, *node.operands[count:]))
    return node


def _have_same_columns(rights: list[Node], numeric: list[Node], data: pd.DataFrame) -> bool:
    try:
        return all(
            Coding(side, Evaluator(), data).names == Coding(other, Evaluator(), data).names
            for side, other in zip(_coded_sides(rights), _coded_sides(numeric), strict=True)
        )
    except DataError, FormulaError:  # such as a constant logical, which is no factor
        return False
