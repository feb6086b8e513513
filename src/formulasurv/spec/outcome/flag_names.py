"""Warns where a flag's name says the opposite of how the response reads it."""

import re

import pandas as pd

from formulasurv.errors import warn
from formulasurv.formula.syntax import Column, Node, spell

_EVENT = re.compile(r"event|status|dead|death|died|fail|observed|uncensored")
# Whole words only: "census" and "licensed" are no flags, and flexsurv's "censrec" marks events.
_CENSORING = re.compile(r"\b(is|os|pfs)?(cnsr|cens|censor|censored|censoring|alive|survived)\b")
_NEGATION = re.compile(r"\b(no|not|non)\b")
_TELLING_LABELS = {"none", "right", "left", "event", "censored", "dead", "alive"}


def warn_of_reversed_flag(node: Node, frame: pd.DataFrame, marks_event: bool) -> None:
    """`marks_event` is whether the response takes the flag for an event, or for censoring."""
    if not isinstance(node, Column) or _sounds_like_event(node.name) in (None, marks_event):
        return
    if _TELLING_LABELS & {str(label).casefold() for label in frame[node.name].unique()}:
        return
    name = spell(node)
    if marks_event:
        warn(
            f"The response reads {node.name!r} as marking events, but it sounds as if 1 marks a "
            f"censored row. If so, write time | cens({name}), or Surv(time, {name} == 0)."
        )
    else:
        warn(
            f"cens({name}) reads 1 as censored, but {node.name!r} sounds as if 1 marks an event. "
            f"If so, write event({name})."
        )


def likely_event_code(node: Node) -> int:
    """CDISC's CNSR has 0 for an event, and 1, 2 and so on for the reasons for censoring."""
    return 0 if isinstance(node, Column) and _sounds_like_event(node.name) is False else 1


def _sounds_like_event(name: str) -> bool | None:
    """True for an event, False for censoring, and None if the name suggests neither."""
    words = re.sub(r"[\W\d_]+|(?<=[a-z])(?=[A-Z])", " ", name).casefold()
    is_negated = bool(_NEGATION.search(words))
    if _CENSORING.search(words):
        return is_negated
    return not is_negated if _EVENT.search(words) else None
