"""Reads cause() and state(): what happened at the end of each row, and in which state."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from formulasurv.data.categories import factorize
from formulasurv.data.expressions import Evaluator
from formulasurv.data.frames import refuse_rows
from formulasurv.data.levels import learn_levels
from formulasurv.data.spelling import check_distinct, loose_form, normal_form
from formulasurv.errors import DataError, listing, unknown, warn
from formulasurv.formula.left_side import LeftSide
from formulasurv.formula.syntax import Node, columns_of
from formulasurv.helpers.arrays import Ints
from formulasurv.likelihood.spells import NOTHING

MAX_LABELS = 20
_SOUNDS_CENSORED = {"alive", "cens", "censor", "censoring", "event free", "no", "no event", "none"}


@dataclass(frozen=True)
class Causes:
    """Each row's `cause` and `state` are positions in `labels`."""

    labels: list[Any]
    cause: Ints
    """`NOTHING` for a censored row, and for one that ends in the state in which it began."""
    state: Ints | None

    @classmethod
    def of(cls, left: LeftSide, evaluator: Evaluator, frame: pd.DataFrame) -> Self:
        assert left.cause is not None
        column = _column(left.cause, evaluator, frame)
        codes, found = factorize(column)
        nothing = _censoring_labels(left, found, evaluator, frame)
        labels = learn_levels(column[~np.isin(codes, nothing)], str(left.cause))
        state = None
        if left.state is not None:
            origins = _column(left.state, evaluator, frame)
            labels = list(_by_form([*labels, *learn_levels(origins, str(left.state))]).values())
            check_distinct(labels, origins.astype(object), f"{left.state} and {left.cause}")
            state = _positions(*factorize(origins), labels)
        if len(labels) > MAX_LABELS:
            raise DataError(
                f"The response has {len(labels):,} causes or states, and the limit is "
                f"{MAX_LABELS}. Check that {str(left.cause)!r} is the right column, or merge some."
            )
        cause = np.where(np.isin(codes, nothing), NOTHING, _positions(codes, found, labels))
        return cls(labels, np.where(cause == state, NOTHING, cause), state)


def warn_of_doubtful_labels(left: LeftSide, causes: Causes, frame: pd.DataFrame) -> None:
    name = str(left.cause)
    are_codes = not any(isinstance(label, str) for label in causes.labels)
    if are_codes and left.no_event is None and (causes.cause != NOTHING).all():
        warn(
            f"No row of {name!r} is 0, so none is censored. If one of {listing(causes.labels)} "
            f"means that nothing happened, say so: cause({name}, censored=...)."
        )
    if name in frame and isinstance(frame[name].dtype, pd.CategoricalDtype):
        seen = _by_form(causes.labels)
        unused = [c for c in frame[name].cat.categories if normal_form(c) not in seen]
        if unused := [c for c in unused if not (_is_censored(c) or _sounds_censored(c))]:
            warn(f"{name} {listing(unused)} has no events, so the model leaves it out.")


def refuse_blanks_as_censoring(left: LeftSide, frame: pd.DataFrame) -> None:
    """Rows with no cause are dropped. If they are the censored ones, all that remain are events."""
    if (
        left.cause is None
        or not (is_blank := frame[columns_of(left.cause)].isna().any(axis=1)).any()
    ):
        return
    if (Causes.of(left, Evaluator(), frame.dropna()).cause != NOTHING).all():
        problem = f"{str(left.cause)!r} marks no row as censored, but some are blank"
        advice = "If nothing happened in them, fill them with 'censored'. Otherwise drop them."
        refuse_rows(is_blank.to_numpy(), frame, problem, advice)


def _column(node: Node, evaluator: Evaluator, frame: pd.DataFrame) -> pd.Series:
    values = evaluator.evaluate(node, frame)
    if np.shape(values) != (len(frame),):
        raise node.place.error(f"{node} must be a column, with a label for each row.")
    return pd.Series(values)


def _by_form(labels: list[Any]) -> dict[str, Any]:
    return {normal_form(label): label for label in labels}


def _positions(codes: Ints, found: list[Any], labels: list[Any]) -> Ints:
    places = {form: position for position, form in enumerate(_by_form(labels))}
    return np.array([places.get(normal_form(label), NOTHING) for label in found])[codes]


def _is_censored(label: Any) -> bool:
    return loose_form(label) in ("censored", "0", "0.0", "false")


def _sounds_censored(label: Any) -> bool:
    return loose_form(label).replace("-", " ").replace("_", " ") in _SOUNDS_CENSORED


def _censoring_labels(
    left: LeftSide, found: list[Any], evaluator: Evaluator, frame: pd.DataFrame
) -> list[int]:
    """The positions, among the labels found, of those that mean that nothing happened."""
    if left.no_event is None:
        # With states, "alive" may well be one.
        doubtful = [label for label in found if _sounds_censored(label)]
        if left.state is not None:
            origins = _by_form(factorize(_column(left.state, evaluator, frame))[1])
            doubtful = [label for label in doubtful if normal_form(label) not in origins]
        if doubtful:
            raise DataError(
                f"{str(left.cause)!r} has the label {doubtful[0]!r}, which would count as a cause. "
                f"If it means that nothing happened, write cause({left.cause}, "
                f"censored={doubtful[0]!r}). Otherwise rename it."
            )
        return [i for i, label in enumerate(found) if _is_censored(label)]
    if columns_of(left.no_event):
        raise left.no_event.place.error("censored= takes a label. Put text in quotes.")
    forms = [loose_form(label) for label in found]
    stated = np.ravel(np.array(evaluator.evaluate(left.no_event, frame), dtype=object))
    for label in stated:
        if loose_form(label) not in forms:
            raise DataError(unknown(f"label of {str(left.cause)!r} in censored=,", label, found))
    nothing = {"censored", *map(loose_form, stated)}
    return [i for i, form in enumerate(forms) if form in nothing]
