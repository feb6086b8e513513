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
from formulasurv.errors import DataError, counted, listing, unknown, warn
from formulasurv.formula.left_side import LeftSide
from formulasurv.formula.syntax import Node, columns_of
from formulasurv.helpers.arrays import Bools, Ints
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
    stays: Bools | None
    """The rows that end where they began, if others have a label for that."""

    @classmethod
    def of(cls, left: LeftSide, evaluator: Evaluator, frame: pd.DataFrame) -> Self:
        assert left.cause is not None
        column = _column(left.cause, evaluator, frame)
        codes, found = factorize(column)
        _check_censoring_labels(left, found, evaluator, frame)
        censoring = censoring_forms(left)
        nothing = [i for i, label in enumerate(found) if loose_form(label) in censoring]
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
        stays = cause == state
        return cls(labels, np.where(stays, NOTHING, cause), state, stays if nothing else None)


def warn_of_doubtful_labels(left: LeftSide, causes: Causes, frame: pd.DataFrame) -> None:
    name = str(left.cause)
    are_codes = not any(isinstance(label, str) for label in causes.labels)
    if are_codes and left.no_event is None and (causes.cause != NOTHING).all():
        warn(
            f"No row of {name!r} is 0, so none is censored. If one of {listing(causes.labels)} "
            f"means that nothing happened, say so: cause({name}, censored=...)."
        )
    if causes.stays is not None and causes.stays.any():
        warn(
            f"{name!r} is the row's own state in {counted(causes.stays.sum(), 'row')}, such as row "
            f"{frame.index[causes.stays][0]}. That counts as no event. If an event did recur "
            "there, leave out state(), or give each repeat a state of its own."
        )
    if name in frame and isinstance(frame[name].dtype, pd.CategoricalDtype):
        seen = _by_form(causes.labels)
        unused = [c for c in frame[name].cat.categories if normal_form(c) not in seen]
        if unused := [
            c for c in unused if not (loose_form(c) in censoring_forms(left) or _sounds_censored(c))
        ]:
            warn(f"{name} {listing(unused)} has no events, so the model leaves it out.")


def check_dropped_rows(left: LeftSide, frame: pd.DataFrame, missing: pd.DataFrame) -> None:
    """Incomplete rows must not take with them all the censoring, or a whole state or cause."""
    is_dropped = missing.any(axis=1).to_numpy()
    if left.cause is None or not is_dropped.any() or is_dropped.all():
        return
    is_blank = frame[columns_of(left.cause)].isna().any(axis=1).to_numpy()
    if is_blank.any() and (Causes.of(left, Evaluator(), frame[~is_dropped]).cause != NOTHING).all():
        problem = f"{str(left.cause)!r} marks no row as censored, but some are blank"
        advice = "If nothing happened in them, fill them with 'censored'. Otherwise drop them."
        refuse_rows(is_blank, frame, problem, advice)
    for node in filter(None, [left.state, left.cause]):
        known = frame[columns_of(node)].notna().all(axis=1).to_numpy()
        labels = _column(node, Evaluator(), frame[known]).reset_index(drop=True)
        for label in sorted(set(labels) - set(labels[~is_dropped[known]]), key=str):
            lacking = missing[known][(labels == label).to_numpy()].any()
            raise DataError(
                f"Every row in which {str(node)!r} is {str(label)!r} has a missing value, in "
                f"{listing(lacking.index[lacking])}, so none of them could be used. Fill those in, "
                "with any value if no hazard of theirs uses it; or drop the rows yourself."
            )


def censoring_forms(left: LeftSide) -> set[str]:
    """The loose forms of the labels that mean that nothing happened."""
    if left.no_event is None:
        return {"censored", "0", "0.0", "false"}
    return {"censored", *map(loose_form, _stated_labels(left.no_event))}


def _stated_labels(node: Node) -> list[Any]:
    if columns_of(node):
        raise node.place.error("censored= takes a label. Put text in quotes.")
    values = np.ravel(np.array(Evaluator().evaluate(node, pd.DataFrame()), dtype=object))
    return [int(x) if isinstance(x, float) and x.is_integer() else x for x in values]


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


def _sounds_censored(label: Any) -> bool:
    return loose_form(label).replace("-", " ").replace("_", " ") in _SOUNDS_CENSORED


def _check_censoring_labels(
    left: LeftSide, found: list[Any], evaluator: Evaluator, frame: pd.DataFrame
) -> None:
    if left.no_event is not None:
        for label in _stated_labels(left.no_event):
            if loose_form(label) not in map(loose_form, found):
                raise DataError(
                    unknown(f"label of {str(left.cause)!r} in censored=,", label, found)
                )
        return
    doubtful = [label for label in found if _sounds_censored(label)]
    if left.state is not None:  # "alive" may well be a state
        origins = _by_form(factorize(_column(left.state, evaluator, frame))[1])
        doubtful = [label for label in doubtful if normal_form(label) not in origins]
    if doubtful:
        raise DataError(
            f"{str(left.cause)!r} has the label {doubtful[0]!r}, which would count as a cause. If "
            f"it means that nothing happened, write cause({left.cause}, censored={doubtful[0]!r}). "
            "Otherwise rename it."
        )
