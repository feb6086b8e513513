"""Histories as spells: stretches of time that one subject spent at risk in one state."""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from formulasurv.helpers.arrays import Bools, Floats, Ints
from formulasurv.likelihood.records import Records

NOTHING = -1


@dataclass(frozen=True)
class Spells:
    """In order of subject, and then of time. Indexing picks spells."""

    subject: Ints
    start: Floats
    stop: Floats
    state: Ints
    transition: Ints
    """The one that ended it, by its position in the scheme; or `NOTHING`."""
    weight: Floats
    row: Ints
    """The row of the model's frame that has its predictors."""

    @classmethod
    def of(cls, records: Records) -> Self:
        """From records of exact or right-censored times, each a subject with one kind of event."""
        each, start = np.arange(len(records)), np.maximum(records.window_lower, 0)
        ended = np.where(records.exact, 0, NOTHING)
        return cls(each, start, records.lower, 0 * each, ended, records.weight, each)

    def __len__(self) -> int:
        return len(self.subject)

    def __getitem__(self, index: Ints | Bools | slice) -> Self:
        return type(self)(*(getattr(self, field.name)[index] for field in fields(self)))

    @property
    def is_first(self) -> Bools:
        return np.diff(self.subject, prepend=-1) != 0

    @property
    def is_last(self) -> Bools:
        return np.diff(self.subject, append=-1) != 0

    @property
    def has_event(self) -> Bools:
        return self.transition != NOTHING

    def earlier(self, flags: Bools) -> Ints:
        """For each spell, how many of its subject's earlier spells are flagged."""
        before = np.cumsum(flags) - flags
        return before - np.maximum.accumulate(np.where(self.is_first, before, 0))

    def until(self, chosen: Bools | None = None) -> Self:
        """Up to each subject's first event: of any kind, or among these transitions."""
        ends = self.has_event if chosen is None else self.has_event & chosen[self.transition]
        return self[self.earlier(ends) == 0]

    def whole(self) -> Self:
        """One for each subject, from its first start to the end of its last."""
        return replace(self[self.is_last], start=self.start[self.is_first])

    def records(self) -> Records:
        """With every transition as an event."""
        upper = np.where(self.has_event, self.stop, np.inf)
        entry = np.where(self.start > 0, self.start, -np.inf)
        return Records.of(self.stop, upper, window_lower=entry, weight=self.weight)
