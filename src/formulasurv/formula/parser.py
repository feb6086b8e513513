"""The grammar of formulas and priors. Every character is either used or reported."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from formulasurv.errors import FormulaError
from formulasurv.formula import syntax
from formulasurv.formula.syntax import Bracketed, Call, Column, Literal, Node, Operation, Place

MAX_LENGTH = 10_000
MAX_DEPTH = 30


_TOKEN = re.compile(
    rf"""(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
      | (?P<name>{syntax.NAME})
      | `(?P<quoted>[^`]+)`
      | (?P<string>"[^"]*"|'[^']*')
      | (?P<symbol>\*\*|\|\||%(?:in|/)?%|[<>=!]=|[-+*/%^:|&<>!~=,()\[\]{{}}])
      | (?P<space>\s+)""",
    re.VERBOSE,
)
_TRANSITION = re.compile(r"([\w. ]+)->([\w. ]+)(?=~)")
COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
# R's order, loosest first. Python's % goes with * as it does in Python.
_PRECEDENCE = (
    ("|", "||"),
    ("&",),
    COMPARISONS,
    ("+", "-"),
    ("*", "/", "%"),
    ("%in%", "%%", "%/%"),
    (":",),
)
_FROM_R = {
    ".": "A dot does not stand for the other columns here. Name each of them.",
    "$": "Name a column by itself, without its table and the $.",
    "&&": "Join conditions with a single &.",
    "::": "Write the function's name without its package.",
}


def parse_formula(text: str) -> tuple[Node, Node]:
    """The two sides of `left ~ right`. A transition on the left, "well->ill", is one name."""
    parser = _Parser(text)
    if transition := _TRANSITION.match(text):
        left: Node = Column(Place(text, 0), f"{transition[1].strip()}->{transition[2].strip()}")
        while parser.next.place.start < transition.end():
            parser.tokens.pop()
    else:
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
        if match is None or text.startswith(("::", "&&"), position):
            for mark, advice in _FROM_R.items():
                if text.startswith(mark, position):
                    raise place.error(f"{advice} If it is part of a name, use `backticks`.")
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
        message = f"Expected {wanted} but found {found}. {advice.strip()}"
        return self.next.place.error(message.strip())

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
        if self.take("!"):
            # As in R, it covers all up to the next & or |, so !s == 1 is !(s == 1).
            return Operation(place, ("!",), (self.expression(_PRECEDENCE.index(COMPARISONS)),))
        if operator := self.take("-", "+"):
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
        if kind == "name" and text == "as_saved" and self.take("("):
            return syntax.AsSaved(place, self.enclosed(")"))
        if kind == "name" and self.take("("):
            return self.call(place, text, ")")
        if kind == "name" and text in syntax.CONSTANTS:
            return Literal(place, syntax.CONSTANTS[text])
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
