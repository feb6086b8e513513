"""The subjects that a prediction is for, each with a path of predictors."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from formulasurv.data import frames
from formulasurv.data.categories import factorize
from formulasurv.data.levels import match_levels
from formulasurv.data.spelling import loose_form, normal_form
from formulasurv.errors import DataError, unknown
from formulasurv.formula.syntax import Column, columns_of
from formulasurv.helpers.arrays import Floats, Ints
from formulasurv.likelihood.spells import NOTHING
from formulasurv.spec import Specification
from formulasurv.spec.outcome.causes import censoring_forms
from formulasurv.spec.outcome.subjects import read_subjects, refuse_overlaps


class Stretches(NamedTuple):
    """Rows in order of subject and time."""

    subject: Ints
    start: Floats
    stop: Floats
    after: Ints
    """The state that each moved to at its stop, if it names one; otherwise `NOTHING`."""
    labels: pd.Index
    """Of the subjects."""


@dataclass(frozen=True)
class Paths:
    """A path is a run of rows, each of which holds until the next. Indexing picks subjects.

    In ordinary data each row is a path of its own.
    """

    frame: pd.DataFrame
    """The rows of every path in turn, under their subjects' labels."""
    start: Floats
    """When each row takes over. A subject's first holds from 0, and its last for ever."""
    edges: Ints
    """Where each subject's rows begin, and where the last ones end."""
    state: Ints
    """In which each subject starts."""

    @classmethod
    def of_rows(cls, spec: Specification, frame: pd.DataFrame) -> Self:
        return cls(frame, np.zeros(len(frame)), np.arange(len(frame) + 1), _states(spec, frame))

    @classmethod
    def of_subjects(
        cls, spec: Specification, frame: pd.DataFrame, rows: Stretches, given: Floats
    ) -> Self:
        """From rows in order. A subject starts in the last state that is known at `given`."""
        subject, start, labels = rows.subject, rows.start, rows.labels
        is_first = np.diff(subject, prepend=-1) != 0
        holds = np.arange(len(frame)) * (is_first | (start <= given))
        known = np.where((rows.stop <= given) & (rows.after >= 0), rows.after, _states(spec, frame))
        state = known[np.maximum.reduceat(holds, np.flatnonzero(is_first))]
        node, histories = spec.outcome.left.state, spec.outcome.histories
        if histories and isinstance(node, Column) and node.name not in spec.predictor_columns():
            frame = frame.assign(**{node.name: pd.Index(histories.scheme.states)[state[subject]]})
        read = [name for name in spec.predictor_columns() if name in frame]
        changes = [np.diff(pd.factorize(frame[name])[0], prepend=0) != 0 for name in read]
        kept = np.logical_or.reduce([is_first, *changes])
        edges = np.append(np.flatnonzero(is_first[kept]), kept.sum())
        frame = frame.set_axis(labels[subject])[kept]
        return cls(frame, np.where(is_first, 0.0, start)[kept], edges, state)

    def __len__(self) -> int:
        return len(self.state)

    def __getitem__(self, subjects: Ints | slice) -> Self:
        rows, lengths = self.rows_of(subjects), np.diff(self.edges)[subjects]
        edges = np.append(0, np.cumsum(lengths))
        return type(self)(self.frame.iloc[rows], self.start[rows], edges, self.state[subjects])

    def rows_of(self, subjects: Ints | slice) -> Ints:
        first, lengths = self.edges[:-1][subjects], np.diff(self.edges)[subjects]
        return np.repeat(first - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum())

    @property
    def subject(self) -> Ints:
        """Of each row."""
        return np.repeat(np.arange(len(self)), np.diff(self.edges))

    @property
    def are_constant(self) -> bool:
        return len(self.frame) == len(self)

    @property
    def subjects(self) -> pd.DataFrame:
        """A row for each subject, with the columns that change along no path."""
        if self.are_constant:
            return self.frame
        first = self.edges[:-1]
        codes = {name: pd.factorize(column)[0] for name, column in self.frame.items()}
        same = [name for name, own in codes.items() if (own == own[first][self.subject]).all()]
        return self.frame[same].iloc[first]

    def under_each(self, variable: str, levels: Any) -> Self:
        """All the subjects with the first of these values throughout, then all with the next."""
        both = self[np.tile(np.arange(len(self)), len(levels))]
        frame = pd.concat([self.frame.assign(**{variable: value}) for value in levels])
        frame[variable] = frames.select(frame, [variable])[variable].array
        return replace(both, frame=frame)


def path_columns(spec: Specification) -> list[str]:
    """Those that make new rows into paths. None do, if the model has no subjects."""
    left = spec.outcome.left
    return columns_of(left.subject, left.window_lower or left.value) if left.subject else []


def in_order(spec: Specification, frame: pd.DataFrame) -> tuple[pd.DataFrame, Stretches]:
    """New rows, sorted by subject and time."""
    subject, labels = read_subjects(spec.outcome.left, spec.evaluator, frame)
    start, stop = times_of(spec, frame)
    problem = f"The start {str(spec.outcome.left.window_lower)!r} must be a finite time from 0"
    frames.refuse_rows(~(start >= 0) | np.isinf(start), frame, problem, "", start)
    order = np.lexsort([stop, start, subject])
    refuse_overlaps(subject[order], start[order], stop[order], labels, frame.index[order])
    columns = (own[order] for own in (subject, start, stop, _states_after(spec, frame)))
    return frame.iloc[order], Stretches._make([*columns, labels])


def times_of(spec: Specification, frame: pd.DataFrame) -> tuple[Floats, Floats]:
    """Each row's start and stop, or 0 and its start where the rows lack them."""
    left, start = spec.outcome.left, np.zeros(len(frame))
    if left.window_lower is not None and set(columns_of(left.window_lower)) <= set(frame):
        start = spec.evaluator.numbers(left.window_lower, frame)
    has_stop = set(columns_of(left.value)) <= set(frame)
    return start, spec.evaluator.numbers(left.value, frame) if has_stop else start


def _states_after(spec: Specification, frame: pd.DataFrame) -> Ints:
    left, histories = spec.outcome.left, spec.outcome.histories
    if not (histories and left.state and left.cause and set(columns_of(left.cause)) <= set(frame)):
        return np.full(len(frame), NOTHING)
    codes, found = factorize(pd.Series(spec.evaluator.evaluate(left.cause, frame)))
    states = {normal_form(state): i for i, state in enumerate(histories.scheme.states)}
    censoring = censoring_forms(left)
    moved = [label if loose_form(label) not in censoring else None for label in found]
    return np.array([states.get(normal_form(label), NOTHING) for label in [*moved, None]])[codes]


def _states(spec: Specification, frame: pd.DataFrame) -> Ints:
    """Each row's own, or the one in which most subjects start."""
    node, histories = spec.outcome.left.state, spec.outcome.histories
    if histories is None or node is None or not set(columns_of(node)) <= set(frame):
        return np.full(len(frame), histories.scheme.start if histories else 0)
    states = histories.scheme.states
    codes, unseen = match_levels(pd.Series(spec.evaluator.evaluate(node, frame)), states)
    if unseen:
        raise DataError(unknown(f"state in {str(node)!r},", unseen[0], states))
    return codes
