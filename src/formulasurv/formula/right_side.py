"""Expands the right side of a formula into terms, by lme4's rules."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace

from formulasurv.formula import syntax
from formulasurv.formula.parser import COMPARISONS
from formulasurv.formula.syntax import Call, Column, Literal, Node, Operation, columns_of, spell

MAX_TERMS = 1_000
_CURVE_BY_LEVEL = (
    " For a curve in each level of g, write s(x, by=g). ns(x, df=3) can go wherever a column can."
)

Product = tuple[Node, ...]
"""An ordinary term: the variables that are multiplied together."""


@dataclass(frozen=True)
class GroupTerm:
    effects: RightSide
    factor: Product
    correlated: bool


@dataclass
class RightSide:
    intercept: bool = True
    terms: list[Product] = field(default_factory=list)
    offsets: list[Node] = field(default_factory=list)
    specials: list[Call] = field(default_factory=list)
    """Calls such as s(x), which make their own columns."""
    groups: list[GroupTerm] = field(default_factory=list)
    varying: list[Product] = field(default_factory=list)
    """The terms in tve(), which are among `terms` too."""

    @property
    def strata(self) -> list[Product]:
        """The calls of strata(), each as a term."""
        nodes = dict.fromkeys(node for term in self.terms for node in term)
        return [(node,) for node in nodes if isinstance(node, Call) and node.function == "strata"]

    @property
    def variables(self) -> list[Node]:
        """All that is multiplied by a coefficient or by a group's effect."""
        terms = self.terms + [term for group in self.groups for term in group.effects.terms]
        return [node for term in terms for node in term]

    def columns(self, factors: bool = True) -> list[str]:
        """The data's columns that it reads, with or without those that only label groups."""
        nodes: list[Node] = [node for term in self.terms for node in term]
        nodes += [*self.offsets, *self.specials, *self.variables]
        nodes += [node for group in self.groups for node in group.factor if factors]
        return columns_of(*nodes)

    def with_terms(self, terms: Iterable[Product], source: Node) -> RightSide:
        """With those of these terms that it lacks. An error points at `source`."""
        return replace(self, terms=sorted(_combine("+", self.terms, list(terms), source), key=len))


def as_variable(node: Node) -> Node:
    """An expression as it would be written as a term: arithmetic goes inside I()."""
    if isinstance(node, syntax.Bracketed):
        return as_variable(node.inner)
    return Call(node.place, "I", (node,)) if isinstance(node, Operation) else node


def term_name(term: Product) -> str:
    return ":".join(map(str, term))


def spell_right_side(side: RightSide) -> str:
    """Text that reads back as these terms."""

    def product(term: Product) -> str:
        return ":".join(map(spell, term))

    parts = [str(int(side.intercept)), *map(product, side.terms), *map(spell, side.specials)]
    parts += [f"tve({product(term)})" for term in side.varying]
    parts += [f"offset({spell(node)})" for node in side.offsets]
    for group in side.groups:
        bar = "|" if group.correlated else "||"
        parts.append(f"({spell_right_side(group.effects)}{bar}{product(group.factor)})")
    return " + ".join(parts[1:] if side.intercept and side.terms else parts)


def read_right_side(node: Node, specials: Collection[str]) -> RightSide:
    """As in R's terms(), `specials` names the functions whose calls are set aside."""
    side, apart = RightSide(), ("offset", "tve", *specials)
    for added, part in _summands(node):
        _refuse_inside(part, added, apart)
        if isinstance(part, Literal) and part.value in (0, 1):
            side.intercept = added == (part.value == 1)
        elif added and isinstance(part, syntax.Bracketed) and _is_bar(part.inner):
            side.groups += _read_groups(part.inner, specials)
        elif added and isinstance(part, Call) and part.function == "offset":
            side.offsets = list(dict.fromkeys([*side.offsets, part.bind("x")["x"]]))
        elif added and isinstance(part, Call) and part.function in specials:
            side.specials = list(dict.fromkeys([*side.specials, part]))
        elif added and isinstance(part, Call) and part.function == "tve":
            terms = _expand(part.bind("x")["x"])
            side.varying = _combine("+", side.varying, terms, part)
            side.terms = _combine("+", side.terms, terms, part)
        else:
            side.terms = _combine("+" if added else "-", side.terms, _expand(part), part)
    # As in R, x:strata(site) stratifies the baseline too.
    side.terms = sorted(_combine("+", side.terms, side.strata, node), key=len)
    return side


def _refuse_inside(part: Node, added: bool, functions: Collection[str]) -> None:
    """These functions may be the whole of an added part. A group's effects are checked later."""
    pieces: Iterable[Node] = [part]
    if added and isinstance(part, Call):
        pieces = part.children
    elif isinstance(part, syntax.Bracketed) and _is_bar(part.inner):
        pieces = part.inner.children[1:]
    for node in (node for piece in pieces for node in piece.walk()):
        if isinstance(node, Call) and node.function in functions:
            advice = _CURVE_BY_LEVEL if node.function == "s" else ""
            raise node.place.error(f"{node.function}() must be added as a term of its own.{advice}")


def _summands(node: Node, added: bool = True) -> Iterable[tuple[bool, Node]]:
    """The parts of a sum, each with whether it is added or removed."""
    if isinstance(node, Operation) and node.operators[0] in ("+", "-"):
        signs = ("+", *node.operators)[-len(node.operands) :]
        for sign, operand in zip(signs, node.operands, strict=True):
            yield from _summands(operand, added == (sign == "+"))
    else:
        yield added, node


def _is_bar(node: Node) -> bool:
    return isinstance(node, Operation) and node.operators[0] in ("|", "||")


def is_condition(node: Node) -> bool:
    """Whether it is a comparison, or is made with & or !, none of which joins terms."""
    return isinstance(node, Operation) and node.operators[0] in (*COMPARISONS, "&", "!")


def _read_groups(node: Node, specials: Collection[str]) -> list[GroupTerm]:
    assert isinstance(node, Operation)
    if len(node.operands) > 2:
        raise node.place.error(
            "A group term has one bar: (x|g), or (x||g) for independent effects."
        )
    effects = read_right_side(node.operands[0], specials)
    if effects.groups or effects.offsets or effects.specials or effects.varying:
        has_curve = any(call.function == "s" for call in effects.specials)
        advice = _CURVE_BY_LEVEL if has_curve else " For nesting write (1|a/b)."
        raise node.place.error(f"Only ordinary terms can vary by group.{advice}")
    if not effects.intercept and not effects.terms:
        raise node.place.error("This group term has no effects. Write (1|g) for intercepts.")
    correlated = node.operators[0] == "|"
    return [GroupTerm(effects, factor, correlated) for factor in _expand(node.operands[1])]


def _expand(node: Node) -> list[Product]:
    if isinstance(node, syntax.Bracketed):
        if is_condition(node.inner):
            return [(Call(node.place, "I", (node.inner,)),)]
        return _expand(node.inner)
    if isinstance(node, Column | Call | syntax.AsSaved):
        return [(node,)]
    if _is_bar(node):
        raise node.place.error("A group term is added on its own, in parentheses: y ~ x + (1|g).")
    if is_condition(node) or _is_membership(node):
        raise node.place.error("A condition goes inside I(): I(x > 0), or I(arm %in% c('a', 'b')).")
    if not isinstance(node, Operation) or len(node.operands) == 1:
        raise node.place.error(
            f"{node} is not a term. Put arithmetic inside I(), and a column's name in `backticks`."
        )
    terms = _expand(node.operands[0])
    if node.operators[0] == "**":
        return _power(terms, node)
    for operator, operand in zip(node.operators, node.operands[1:], strict=True):
        terms = _combine(operator, terms, _expand(operand), node)
    return terms


def _is_membership(node: Node) -> bool:
    """Between terms, %in% nests them. With values on its right it is a condition."""
    has_in = isinstance(node, Operation) and "%in%" in node.operators
    return has_in and not columns_of(node.children[-1])


def _power(base: list[Product], node: Operation) -> list[Product]:
    order = node.operands[1]
    if len(base) < 2 or not (
        isinstance(order, Literal) and type(order.value) is int and order.value
    ):
        raise node.place.error(
            "Between terms a power crosses them, as in (a + b + c)^2. For a square write I(x**2)."
        )
    terms = base
    for _ in range(min(order.value, len(base)) - 1):
        terms = _combine("*", terms, base, node)
    return terms


def _combine(operator: str, left: list[Product], right: list[Product], node: Node) -> list[Product]:
    if operator == "-":
        present, removed = set(map(frozenset, left)), set(map(frozenset, right))
        if not removed <= present:
            raise node.place.error("This removes a term that is not there. For arithmetic use I().")
        return [term for term in left if frozenset(term) not in removed]
    if operator == "+":
        terms = left + right
    elif operator == "/":
        outer = tuple(variable for term in left for variable in term)
        terms = left + [outer + inner for inner in right]
    elif operator == "%in%":
        outer = tuple(variable for term in right for variable in term)
        terms = [inner + outer for inner in left]
    elif operator in (":", "*"):
        _check_count(len(left) * len(right) // 10, node)
        products = [first + second for first in left for second in right]
        terms = products if operator == ":" else left + right + products
    else:
        raise node.place.error(f"{operator!r} does not join terms. Put it inside I().")
    unique: dict[frozenset[Node], Product] = {}
    for term in terms:
        unique.setdefault(frozenset(term), tuple(dict.fromkeys(term)))
    _check_count(len(unique), node)
    return list(unique.values())


def _check_count(count: int, node: Node) -> None:
    if count > MAX_TERMS:
        raise node.place.error(f"This makes more than {MAX_TERMS:,} terms. Cross fewer variables.")
