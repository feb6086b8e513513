"""The parts of a formula or a prior, and their spelling."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, fields, replace
from math import inf
from typing import Any, NamedTuple

from formulasurv.errors import FormulaError

NAME = r"[^\W\d][\w.]*"
CONSTANTS = {"True": True, "TRUE": True, "False": False, "FALSE": False, "None": None, "Inf": inf}


class Place(NamedTuple):
    text: str
    start: int

    def error(self, message: str) -> FormulaError:
        """An error that shows the text, with a mark under this place."""
        first = max(0, self.start - 60)
        line = re.sub(r"\s", " ", self.text[first : self.start + 60])
        return FormulaError(f"{message}\n    {line}\n    {' ' * (self.start - first)}^")


@dataclass(frozen=True)
class Node:
    """Part of a formula. Printing it gives the one spelling that parameter names use."""

    place: Place = field(compare=False, repr=False)

    @property
    def children(self) -> tuple[Node, ...]:
        return ()

    def walk(self) -> Iterator[Node]:
        yield self
        for child in self.children:
            yield from child.walk()


@dataclass(frozen=True)
class Column(Node):
    name: str

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Literal(Node):
    value: float | str | bool | None

    def __str__(self) -> str:
        if isinstance(self.value, str):
            return f'"{self.value}"' if "'" in self.value else f"'{self.value}'"
        return "Inf" if self.value == inf else repr(self.value)


@dataclass(frozen=True)
class Call(Node):
    function: str
    arguments: tuple[Node, ...]
    keywords: tuple[tuple[str, Node], ...] = ()

    @property
    def children(self) -> tuple[Node, ...]:
        return (*self.arguments, *(value for _, value in self.keywords))

    def __str__(self) -> str:
        parts = [*map(str, self.arguments), *(f"{key}={value}" for key, value in self.keywords)]
        return f"{self.function}({', '.join(parts)})"

    def bind(self, *names: str, required: int = 1) -> dict[str, Node]:
        """Match the arguments to parameter names, of which the first few must be given."""
        bound = dict(zip(names, self.arguments, strict=False))
        for key, value in self.keywords:
            if key in names:
                bound.setdefault(key, value)
        if len(bound) < len(self.children) or not set(names[:required]) <= set(bound):
            usage = ", ".join([*names[:required], *(f"{name}=" for name in names[required:])])
            raise self.place.error(f"The arguments do not match {self.function}({usage}).")
        return bound


@dataclass(frozen=True)
class Operation(Node):
    """Operands joined from the left by operators of one precedence, or a prefixed operand."""

    operators: tuple[str, ...]
    operands: tuple[Node, ...]

    @property
    def children(self) -> tuple[Node, ...]:
        return self.operands

    def __str__(self) -> str:
        if len(self.operands) == 1:
            return f"{self.operators[0]}{self.operands[0]}"
        rest = zip(self.operators, self.operands[1:], strict=True)
        parts = (f":{operand}" if sign == ":" else f" {sign} {operand}" for sign, operand in rest)
        return str(self.operands[0]) + "".join(parts)


@dataclass(frozen=True)
class Bracketed(Node):
    inner: Node

    @property
    def children(self) -> tuple[Node, ...]:
        return (self.inner,)

    def __str__(self) -> str:
        return f"({self.inner})"


@dataclass(frozen=True)
class AsSaved(Node):
    """`as_saved(x)` is x as a number. It prints as x, so old files keep their parameters' names."""

    inner: Node

    @property
    def children(self) -> tuple[Node, ...]:
        return (self.inner,)

    def __str__(self) -> str:
        return str(self.inner)


def columns_of(*nodes: Node | None) -> list[str]:
    """The names of the columns that the nodes read, in order of appearance."""
    parts = (part for node in nodes if node is not None for part in node.walk())
    return list(dict.fromkeys(part.name for part in parts if isinstance(part, Column)))


def rewrite(node: Node, change: Callable[[Node], Node]) -> Node:
    """Apply `change` to every part, the innermost first. Parts that it leaves are not copied."""

    def visit(part: Any) -> Any:
        if isinstance(part, tuple):
            return tuple(map(visit, part))
        if not isinstance(part, Node):
            return part
        parts = {f.name: visit(getattr(part, f.name)) for f in fields(part)[1:]}
        rebuilt = replace(part, **parts)
        return change(part if rebuilt == part else rebuilt)

    return visit(node)


def spell(node: Node) -> str:
    """Text that parses to the node: its printed form, with backticks where they are needed."""
    return str(rewrite(node, _explicit))


def spell_formula(left: Node, right: Node) -> str:
    return f"{spell(left)} ~ {spell(right)}"


def _explicit(node: Node) -> Node:
    if isinstance(node, AsSaved):
        return Call(node.place, "as_saved", (node.inner,))
    if isinstance(node, Column) and (not re.fullmatch(NAME, node.name) or node.name in CONSTANTS):
        return replace(node, name=f"`{node.name}`")
    return node
