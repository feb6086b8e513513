"""From a response's rows to histories: checked, put in order, and joined where nothing changes.

However a subject's time was cut into rows, it gives the same spells, and so the same model.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from formulasurv.data.expressions import Evaluator
from formulasurv.errors import DataError, warn
from formulasurv.formula.left_side import LeftSide
from formulasurv.formula.syntax import columns_of
from formulasurv.helpers.arrays import Ints
from formulasurv.likelihood import Records
from formulasurv.likelihood.scheme import Scheme, Transition
from formulasurv.likelihood.spells import NOTHING, Spells
from formulasurv.spec.outcome.causes import Causes, warn_of_doubtful_labels
from formulasurv.spec.outcome.histories import Histories
from formulasurv.spec.outcome.subjects import continues, read_subjects, refuse_overlaps

MAX_TRANSITIONS = 30
_FEW_IF_REPEATED = 0.02
"""The share of an event's cases that must be followed by a row, even if it does repeat."""


def read_histories(
    left: LeftSide,
    records: Records,
    evaluator: Evaluator,
    frame: pd.DataFrame,
    predictors: Sequence[str],
) -> tuple[Histories, pd.DataFrame]:
    """The histories, and a frame with a row for each of their spells."""
    if not (records.exact | np.isinf(records.upper)).all():
        raise DataError(
            f"{left.history_terms} cannot be combined with left or interval censoring, because "
            "each row must end at a known time."
        )
    rows, labels = Spells.of(records), None
    if left.subject is not None:
        subject, labels = read_subjects(left, evaluator, frame)
        rows = replace(rows, subject=subject)
    order = np.lexsort([rows.has_event, rows.stop, rows.start, rows.subject])
    rows = rows[order]
    if labels is not None:
        refuse_overlaps(rows.subject, rows.start, rows.stop, labels, frame.index[order])

    unjoined = Histories(*_with_transitions(left, rows, evaluator, frame), labels, order.argsort())
    if (changes := unjoined.changes(rows.weight)).any():
        raise DataError(
            f"The weight {str(left.weights)!r} changes within {unjoined.name(changes.argmax())}. "
            "A weight counts whole subjects, so give all of a subject's rows the same one."
        )
    if left.state is not None:
        _check_states(unjoined, frame.index[order])
    _refuse_stray_rows(unjoined, frame.index[order])
    if labels is None:
        return unjoined, frame
    histories, first_rows = _joined(unjoined, frame[list(dict.fromkeys(predictors))])
    kept = [*predictors, *columns_of(left.subject, left.state, left.weights)]
    return histories, frame[list(dict.fromkeys(kept))].iloc[first_rows]


def _with_transitions(
    left: LeftSide, rows: Spells, evaluator: Evaluator, frame: pd.DataFrame
) -> tuple[Scheme, Spells]:
    """The transitions are those that the data show. One recurs if any subject goes on after it."""
    if left.cause is None:
        return Scheme.of_causes([None], [bool((rows.has_event & ~rows.is_last).any())]), rows
    causes = Causes.of(left, evaluator, frame)
    warn_of_doubtful_labels(left, causes, frame)
    labels, cause = causes.labels, causes.cause[rows.row]
    state = rows.state if causes.state is None else causes.state[rows.row]
    pairs = np.where(cause == NOTHING, NOTHING, state * len(labels) + cause)
    if not len(seen := np.unique(pairs[pairs != NOTHING])):
        raise DataError(f"{str(left.cause)!r} has no events, so there is no cause to model.")
    if len(seen) > MAX_TRANSITIONS:
        raise DataError(
            f"The data show {len(seen):,} transitions, and the limit is {MAX_TRANSITIONS}. "
            "Merge some states."
        )
    if causes.state is None:
        recur = [bool(((cause == code) & ~rows.is_last).any()) for code in seen]
        scheme = Scheme.of_causes([labels[code] for code in seen], recur)
    else:
        scheme, state, seen = _of_states(labels, replace(rows, state=state), seen)
    position = np.full(len(labels) ** 2 + 1, NOTHING)
    position[seen] = np.arange(len(seen))
    return scheme, replace(rows, state=state, transition=position[pairs])


def _of_states(labels: list[object], rows: Spells, pairs: Ints) -> tuple[Scheme, Ints, Ints]:
    """The scheme, each row's state in it, and `pairs` in the order of its transitions.

    States come as they are reached: the commonest start first, and those with no way out last.
    """
    origins, destinations = np.divmod(pairs, len(labels))
    starts = np.bincount(rows.state, rows.weight * rows.is_first, len(labels))
    steps = np.where(np.arange(len(labels)) == starts.argmax(), 0, len(labels))
    for _ in labels:
        np.minimum.at(steps, destinations, steps[origins] + 1)
    order = np.lexsort([steps, ~np.isin(np.arange(len(labels)), origins)])
    place = order.argsort()
    listed = np.lexsort([place[destinations], place[origins]])
    transitions = tuple(
        Transition(f"{labels[a]}->{labels[b]}", labels[b], int(place[a]), int(place[b]))
        for a, b in zip(origins[listed], destinations[listed], strict=True)
    )
    scheme = Scheme(tuple(labels[i] for i in order), transitions, int(place[starts.argmax()]))
    return scheme, place[rows.state], pairs[listed]


def _check_states(histories: Histories, row_labels: pd.Index) -> None:
    """After a gap, a subject may be in any state that it could have reached unseen."""
    rows, scheme = histories.spells, histories.scheme
    before = np.roll(np.where(rows.has_event, scheme.destinations[rows.transition], rows.state), 1)
    is_next = continues(rows.subject, rows.start, rows.stop)
    follows = np.where(is_next, rows.state == before, scheme.reachable[before, rows.state])
    if (is_wrong := ~follows & ~rows.is_first).any():
        i, states = int(is_wrong.argmax()), scheme.states
        zero = " In cause(), 0 means that nothing happened, unless censored= names another label."
        raise DataError(
            f"The state of {histories.name(i)} does not follow from the row before: row "
            f"{row_labels[i - 1]} leaves it in {states[before[i]]!r}, but row {row_labels[i]} "
            f"starts in {states[rows.state[i]]!r}. Correct one of the two."
            f"{zero if str(states[rows.state[i]]) == '0' else ''}"
        )
    for state in np.setdiff1d(rows.state, scheme.origins):
        warn(
            f"No subject leaves the state {scheme.states[state]!r}, so transitions from it have no "
            "events. The model takes it for final."
        )


def _refuse_stray_rows(histories: Histories, row_labels: pd.Index) -> None:
    """A slip that puts a row after a death must not make death recurrent."""
    rows, scheme = histories.spells, histories.scheme
    for k in np.flatnonzero(scheme.recurrent):
        is_event = rows.transition == k
        goes_on, does_repeat = is_event & ~rows.is_last, rows.earlier(is_event)[is_event].any()
        if goes_on.sum() < is_event.sum() * (_FEW_IF_REPEATED if does_repeat else 0.5):
            i, label = int(goes_on.argmax()), scheme.transitions[k].label
            event = "its event" if label is None else repr(str(label))
            raise DataError(
                f"Row {row_labels[i + 1]} follows {histories.name(i)} after {event}, which ends "
                f"the history in {(is_event & rows.is_last).sum():,} of {is_event.sum():,} cases. "
                "Drop the rows after it. If it can recur, give the others their later follow-up."
            )


def _joined(histories: Histories, predictors: pd.DataFrame) -> tuple[Histories, Ints]:
    """With each run of rows that only continue one another as one spell; and its first row."""
    rows = histories.spells
    is_next = continues(rows.subject, rows.start, rows.stop)
    # A start that differs from the stop before only by rounding must leave no gap.
    rows = replace(rows, start=np.where(is_next, np.roll(rows.stop, 1), rows.start))
    changes = {
        str(name): histories.changes(pd.factorize(column)[0][rows.row])
        for name, column in predictors.items()
    }
    begins = np.logical_or.reduce([~is_next, np.roll(rows.has_event, 1), *changes.values()])
    first, last = rows[begins], rows[np.roll(begins, -1)]
    spells = replace(last, start=first.start, row=np.arange(len(first)))
    spell_of_row = (np.cumsum(begins) - 1)[histories.spell_of_row]
    changing = tuple(name for name, changed in changes.items() if changed.any())
    return replace(
        histories, spells=spells, spell_of_row=spell_of_row, changing=changing
    ), first.row
