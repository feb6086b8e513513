"""Reads the left side of a formula, in any of its spellings, into one form."""

from dataclasses import dataclass, fields, replace

from formulasurv.errors import unknown
from formulasurv.formula.foreign import function_advice
from formulasurv.formula.syntax import Call, Literal, Node, Operation, columns_of

# Each spelling: how many arguments it needs, and the field that each argument fills.
_Spelling = tuple[int, dict[str, str]]
_INSPECTED = (1, {"time": "time", "series": "series", "lost": "lost"})
_TERMS: dict[str, _Spelling] = {
    "trials": (1, {"n": "trials"}),
    "cens": (1, {"c": "censoring", "upper": "upper"}),
    "event": (1, {"e": "event"}),
    "trunc": (0, {"lb": "window_lower", "ub": "window_upper"}),
    "weights": (1, {"w": "weights"}),
    "cumulative": _INSPECTED,
    "inspections": _INSPECTED,
    "subject": (1, {"id": "subject"}),
    "state": (1, {"from": "state"}),
}
_PROPORTION = (2, {"y": "value", "n": "trials"})
_WRAPPERS: dict[str, _Spelling] = {
    "cbind": (2, {"successes": "value", "failures": "failures"}),
    "p": _PROPORTION,
    "prop": _PROPORTION,
    "proportion": _PROPORTION,
    "censored": (2, {"y": "value", "c": "censoring"}),
    "truncated": (1, {"y": "value", "lb": "window_lower", "ub": "window_upper"}),
    "weighted": (2, {"y": "value", "weights": "weights"}),
}
_CENSORED_INTERVAL = (3, {"lower": "value", "upper": "upper", "c": "censoring"})
_SURV: dict[str, _Spelling] = {
    "right": (1, {"time": "value", "event": "event"}),
    "left": (2, {"time": "value", "event": "event"}),
    "interval": (3, {"time": "value", "time2": "upper", "event": "censoring"}),
    "counting": (3, {"time": "window_lower", "time2": "value", "event": "event"}),
    "interval2": (2, {"time": "value", "time2": "bound"}),
}
_CAUSE = (1, {"c": "cause", "censored": "no_event"})
_BRMS_ARGUMENTS = {"cens": {"x": "c", "y2": "upper"}, "trials": {"x": "n"}, "weights": {"x": "w"}}
_RIVALS = (("trials", "failures"), ("censoring", "event", "bound", "time"))


@dataclass(frozen=True)
class LeftSide:
    value: Node
    trials: Node | None = None
    failures: Node | None = None
    proportion: Node | None = None
    """The share of `trials`, if the data give that. `value` is then its product with them."""
    censoring: Node | None = None
    upper: Node | None = None
    """The end of the interval, in rows that `censoring` calls intervals."""
    event: Node | None = None
    bound: Node | None = None
    """An upper bound; it and `value` then tell the kind of censoring by themselves."""
    window_lower: Node | None = None
    window_upper: Node | None = None
    weights: Node | None = None
    time: Node | None = None
    series: Node | None = None
    lost: Node | None = None
    """How many left the series since the inspection before."""
    subject: Node | None = None
    state: Node | None = None
    cause: Node | None = None
    no_event: Node | None = None
    """The label of `cause` that means that nothing happened."""
    surv_type: str | None = None
    """The type of Surv(), if it was written so, which says what its codes mean."""
    is_cumulative: bool = True
    """With `time`: whether `value` is a running total, or the events since the last inspection."""

    @property
    def inspection_term(self) -> str:
        return "cumulative" if self.is_cumulative else "inspections"

    @property
    def has_trials(self) -> bool:
        return self.trials is not None or self.failures is not None

    @property
    def trials_nodes(self) -> list[Node | None]:
        """What gives a row's number of trials: that number, or its failures and successes."""
        return [self.trials] if self.failures is None else [self.failures, self.value]

    @property
    def describes_times(self) -> bool:
        marks = (self.censoring, self.event, self.window_lower, self.window_upper, self.time)
        return bool(self.surv_type or self.history_terms) or any(m is not None for m in marks)

    @property
    def history_terms(self) -> str:
        """Those that it has, in words; empty if each row is one individual with one event."""
        terms = {"subject()": self.subject, "cause()": self.cause, "state()": self.state}
        return " with ".join(name for name, node in terms.items() if node is not None)

    def columns(self, complete_only: bool = False) -> list[str]:
        """The columns read; or only those in which a missing value makes a row useless."""
        optional = {"upper", "bound", "value" if self.bound else ""} if complete_only else set()
        parts = [getattr(self, field.name) for field in fields(self) if field.name not in optional]
        return columns_of(*(part for part in parts if isinstance(part, Node)))


def read_left_side(node: Node) -> LeftSide:
    terms: tuple[Node, ...] = ()
    if isinstance(node, Operation) and node.operators[0] in ("|", "||"):
        if node.operators != ("|",):
            raise node.place.error("The response has one bar: y | trials(n) + weights(w).")
        node, rest = node.operands
        is_sum = isinstance(rest, Operation) and set(rest.operators) == {"+"}
        terms = rest.children if is_sum else (rest,)
    surv_type, is_cumulative = None, True
    if isinstance(node, Call) and node.function == "Surv":
        surv_type, parts = _read_surv(node)
    else:
        parts = _read_head(node)
    for term in terms:
        if not isinstance(term, Call) or term.function not in _TERMS:
            name = term.function if isinstance(term, Call) else str(term)
            advice = function_advice(term) if isinstance(term, Call) else None
            raise term.place.error(
                unknown("response term", name, [f"{t}()" for t in _TERMS], advice)
            )
        if _TERMS[term.function] is _INSPECTED and len(term.arguments) > 2:
            raise term.place.error(
                "Join the columns of a series with ':', and name the column of losses: "
                f"{term.function}(time, treatment:dish, lost=escaped)."
            )
        is_cumulative &= term.function != "inspections"
        added = _fill(_renamed(term, _BRMS_ARGUMENTS.get(term.function, {})), _TERMS[term.function])
        together = parts.keys() | added.keys()
        if parts.keys() & added.keys() or any(len(together & set(r)) > 1 for r in _RIVALS):
            raise term.place.error(f"{term.function}() repeats what the response already says.")
        parts |= added
    if not columns_of(parts["value"]):
        raise node.place.error("The response must be a column. Put an unusual name in `backticks`.")
    if isinstance(event := parts.get("event"), Call) and event.function == "cause":
        parts |= _fill(event, _CAUSE)
        del parts["event"]
    left = LeftSide(**parts, surv_type=surv_type, is_cumulative=is_cumulative)
    _check_history_terms(left, node)
    return left


def crossed(node: Node, *operators: str) -> tuple[Node, ...]:
    """The variables of `a:b`, whose combinations are labels; or the one variable."""
    is_crossed = isinstance(node, Operation) and node.operators[0] in operators
    return node.children if is_crossed else (node,)


def _check_history_terms(left: LeftSide, node: Node) -> None:
    if left.state is not None and (left.subject is None or left.cause is None):
        raise left.state.place.error(
            "state() needs subject() and cause() too: "
            "Surv(start, stop, cause(to)) | subject(id) + state(from)."
        )
    obstacles = {
        f"{left.inspection_term}()": left.time is not None,
        "trials()": left.has_trials,
        "trunc(ub=)": left.window_upper is not None,
        "left censoring": left.surv_type == "left",
        "interval censoring": left.bound is not None or left.surv_type == "interval",
    }
    for obstacle, is_present in obstacles.items():
        if is_present and left.history_terms:
            raise node.place.error(f"{left.history_terms} cannot be combined with {obstacle}.")


def _read_surv(call: Call) -> tuple[str, dict[str, Node]]:
    given = call.bind("time", "time2", "event", "type")
    stated = given.pop("type", None)
    if stated is None:
        kind = "counting" if len(given) == 3 else "right"
    elif isinstance(stated, Literal) and stated.value in _SURV:
        kind = str(stated.value)
    else:
        raise stated.place.error(unknown("Surv type", str(stated).strip("'"), _SURV))
    if kind == "interval" and len(given) == 2:
        raise call.place.error(
            "type='interval' needs a third column of codes. For two bounds, use type='interval2'."
        )
    if kind in ("right", "left") and "time2" in given and "event" not in given:
        given["event"] = given.pop("time2")
    return kind, _fill(Call(call.place, "Surv", (), tuple(given.items())), _SURV[kind])


def _read_head(node: Node) -> dict[str, Node]:
    if not isinstance(node, Call):
        return {"value": node}
    if node.function == "censored" and len(node.children) > 2:
        return _fill(node, _CENSORED_INTERVAL)
    return _fill(node, _WRAPPERS[node.function]) if node.function in _WRAPPERS else {"value": node}


def _renamed(call: Call, names: dict[str, str]) -> Call:
    return replace(call, keywords=tuple((names.get(key, key), x) for key, x in call.keywords))


def _fill(call: Call, spelling: _Spelling) -> dict[str, Node]:
    required, targets = spelling
    bound = call.bind(*targets, required=required)
    if not bound:
        raise call.place.error(f"{call.function}() needs {' or '.join(targets)}.")
    return {targets[name]: node for name, node in bound.items()}
