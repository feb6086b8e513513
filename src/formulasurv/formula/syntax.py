"""The grammar of formulas and priors. Every character is either used or reported."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, fields, replace
from typing import Any, NamedTuple

from formulasurv.errors import FormulaError

MAX_LENGTH = 10_000
MAX_DEPTH = 30

_NAME = r"[^\W\d][\w.]*"
_TOKEN = re.compile(
    rf"""(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
      | (?P<name>{_NAME})
      | `(?P<quoted>[^`]+)`
      | (?P<string>"[^"]*"|'[^']*')
      | (?P<symbol>\*\*|\|\||[<>=!]=|[-+*/%^:|&<>!~=,()\[\]{{}}])
      | (?P<space>\s+)""",
    re.VERBOSE,
)
_PRECEDENCE = (
    ("|", "||"),
    ("&",),
    ("==", "!=", "<", "<=", ">", ">="),
    ("+", "-"),
    ("*", "/", "%"),
    (":",),
)
_CONSTANTS = {
    "True": True,
    "TRUE": True,
    "False": False,
    "FALSE": False,
    "None": None,
    "Inf": float("inf"),
}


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
    def children(self) -> tuple["Node", ...]:
        return ()

    def walk(self) -> Iterator["Node"]:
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
        return "Inf" if self.value == float("inf") else repr(self.value)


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
        return str(self.operands[0]) + "".join(
            f":{x}" if o == ":" else f" {o} {x}" for o, x in rest
        )


@dataclass(frozen=True)
class Bracketed(Node):
    inner: Node

    @property
    def children(self) -> tuple[Node, ...]:
        return (self.inner,)

    def __str__(self) -> str:
        return f"({self.inner})"


def columns_of(*nodes: Node | None) -> list[str]:
    """The names of the columns that the nodes read, in order of appearance."""
    parts = (part for node in nodes if node is not None for part in node.walk())
    return list(dict.fromkeys(part.name for part in parts if isinstance(part, Column)))


def spell(node: Node) -> str:
    """Text that parses to the node: its printed form, with backticks where they are needed."""
    return str(_quoted(node))


def _quoted(part: Any) -> Any:
    if isinstance(part, Column):
        is_plain = re.fullmatch(_NAME, part.name) and part.name not in _CONSTANTS
        return part if is_plain else replace(part, name=f"`{part.name}`")
    if isinstance(part, Node):
        return replace(part, **{f.name: _quoted(getattr(part, f.name)) for f in fields(part)[1:]})
    return tuple(map(_quoted, part)) if isinstance(part, tuple) else part


def parse_formula(text: str) -> tuple[Node, Node]:
    """The two sides of `left ~ right`."""
    parser = _Parser(text)
    left = parser.expression()
    parser.expect("~", "A formula has the form 'response ~ predictors'.")
    right = parser.expression()
    parser.finish()
    return left, right


def parse_expression(text: str) -> Node:
    parser = _Parser(text)
    node = parser.expression()
    parser.finish()
    return node


class _Token(NamedTuple):
    kind: str
    text: str
    place: Place


def _tokens(text: str) -> Iterator[_Token]:
    position = 0
    while position < len(text):
        match, place = _TOKEN.match(text, position), Place(text, position)
        if match is None:
            if text[position] in "`'\"":
                raise place.error("This quote is empty or never closed.")
            raise place.error(
                f"Unexpected character {text[position]!r}. Put a column's name in `backticks` if "
                "it holds more than letters, digits, dots and underscores."
            )
        if match.lastgroup != "space":
            kind = str(match.lastgroup)
            yield _Token(kind, match[kind], place)
        position = match.end()
    yield _Token("end", "", Place(text, position))


class _Parser:
    def __init__(self, text: str) -> None:
        if len(text) > MAX_LENGTH:
            raise FormulaError(
                f"The text has {len(text):,} characters and the limit is {MAX_LENGTH:,}. "
                "Give the columns shorter names, or compute some of the terms beforehand."
            )
        self.tokens = list(_tokens(text))[::-1]
        self.depth = 0

    @property
    def next(self) -> _Token:
        return self.tokens[-1]

    def take(self, *symbols: str) -> str | None:
        if self.next.kind == "symbol" and self.next.text in symbols:
            return self.tokens.pop().text
        return None

    def expect(self, symbol: str, advice: str = "") -> None:
        if not self.take(symbol):
            raise self.unexpected(f"{symbol!r}", advice)

    def finish(self) -> None:
        if self.next.kind != "end":
            raise self.unexpected("an operator or the end")

    def unexpected(self, wanted: str, advice: str = "") -> FormulaError:
        found = "the end" if self.next.kind == "end" else repr(self.next.text)
        if self.next.kind in ("name", "number"):
            advice += " Put a column's name in `backticks` if it has spaces or starts with a digit."
        return self.next.place.error(
            f"Expected {wanted} but found {found}. {advice.strip()}".strip()
        )

    def nested(self, read: Callable[[], Node]) -> Node:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise self.next.place.error(
                f"This is nested more than {MAX_DEPTH} deep. Compute it as a column beforehand."
            )
        node = read()
        self.depth -= 1
        return node

    def expression(self, level: int = 0) -> Node:
        if level == len(_PRECEDENCE):
            return self.nested(self.signed)
        operands, operators = [self.expression(level + 1)], []
        place = self.next.place
        while operator := self.take(*_PRECEDENCE[level]):
            operators.append(operator)
            operands.append(self.expression(level + 1))
        return Operation(place, tuple(operators), tuple(operands)) if operators else operands[0]

    def signed(self) -> Node:
        place = self.next.place
        if operator := self.take("-", "+", "!"):
            return Operation(place, (operator,), (self.nested(self.signed),))
        base, place = self.atom(), self.next.place
        if self.take("**", "^"):
            return Operation(place, ("**",), (base, self.nested(self.signed)))
        return base

    def atom(self) -> Node:
        kind, text, place = self.next
        if self.take("("):
            return Bracketed(place, self.enclosed(")"))
        if self.take("{"):
            return Call(place, "I", (self.enclosed("}"),))
        if self.take("["):
            return self.call(place, "c", "]")
        if kind in ("symbol", "end"):
            raise self.unexpected("a column, a number or '('")
        self.tokens.pop()
        if kind == "number":
            return Literal(place, int(text) if text.isdigit() and len(text) < 19 else float(text))
        if kind == "string":
            return Literal(place, text[1:-1])
        if kind == "name" and self.take("("):
            return self.call(place, text, ")")
        if kind == "name" and text in _CONSTANTS:
            return Literal(place, _CONSTANTS[text])
        return Column(place, text)

    def enclosed(self, closer: str) -> Node:
        inner = self.expression()
        self.expect(closer)
        return inner

    def call(self, place: Place, function: str, closer: str) -> Call:
        arguments: list[Node] = []
        keywords: dict[str, Node] = {}
        while not self.take(closer):
            if (arguments or keywords) and not self.take(","):
                raise self.unexpected(f"',' or {closer!r}")
            value = self.expression()
            if isinstance(value, Column) and self.take("="):
                if value.name in keywords:
                    raise value.place.error(f"{value.name!r} is given twice.")
                keywords[value.name] = self.expression()
            elif keywords:
                raise value.place.error("Arguments without names go before those with names.")
            else:
                arguments.append(value)
        return Call(place, function, tuple(arguments), tuple(keywords.items()))
