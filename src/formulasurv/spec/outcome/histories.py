"""Who each record belongs to, and which transition ended it."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from formulasurv.errors import DataError, counted
from formulasurv.helpers.arrays import Bools, Ints
from formulasurv.likelihood import Records
from formulasurv.likelihood.scheme import Scheme
from formulasurv.likelihood.spells import NOTHING, Spells


@dataclass(frozen=True, eq=False)
class Histories:
    """What subject(), cause() and state() add to a response. Each record is one of `spells`."""

    scheme: Scheme
    spells: Spells
    subjects: pd.Index | None
    """Their labels. Without subject(), each row is a subject and keeps its own."""
    spell_of_row: Ints
    """For each of the user's rows. Rows that only continue one another make one spell."""
    changing: tuple[str, ...] = ()
    """The predictors that change within a subject."""

    @property
    def is_plain(self) -> bool:
        """Whether each subject has one time to one kind of event, as in ordinary data."""
        has_one_event = len(self.scheme.transitions) == 1 and not self.scheme.recurrent.any()
        return has_one_event and bool(self.spells.is_first.all())

    def records_of(self, transition: int, records: Records) -> Records:
        """Other transitions censor this one, and spells in other states say nothing of it."""
        spells = self.spells
        upper = np.where(spells.transition == transition, records.upper, np.inf)
        is_at_risk = spells.state == self.scheme.origins[transition]
        return replace(records, upper=upper, weight=records.weight * is_at_risk)

    def of_transition(self, transition: int) -> Self:
        """As if it were the only kind of event."""
        spells, recurs = self.spells, bool(self.scheme.recurrent[transition])
        ended = np.where(spells.transition == transition, 0, NOTHING)
        weight = spells.weight * (spells.state == self.scheme.origins[transition])
        spells = replace(spells, state=0 * spells.state, transition=ended, weight=weight)
        return replace(self, scheme=Scheme.of_causes([None], [recurs]), spells=spells)

    def by_subject(self, records: Records) -> Records:
        """The records as default priors see them: each subject counts once, at its last time.

        Its weight is shared between its spells by their lengths.
        """
        spells, is_counted = self.spells, records.weight > 0
        length = (spells.stop - spells.start + np.finfo(float).tiny) * is_counted
        total = np.bincount(spells.subject, length)[spells.subject]
        share = np.divide(length, total, out=np.zeros(len(spells)), where=is_counted)
        last = np.maximum.reduceat(spells.stop * is_counted, np.flatnonzero(spells.is_first))
        time = last[spells.subject]
        upper = np.where(records.exact, time, np.inf)
        return replace(records, lower=time, upper=upper, weight=records.weight * share)

    def by_spell(self, column: pd.Series) -> pd.Series:
        """From a value for each of the user's rows, to one for each spell."""
        first = np.unique(self.spell_of_row, return_index=True)[1]
        codes = pd.factorize(column)[0]
        expected = codes[first]
        if column.name not in self.changing:
            expected = expected[self.spells.is_first][self.spells.subject]
        if (differs := codes != expected[self.spell_of_row]).any():
            raise DataError(
                f"{column.name!r} changes within {self.name(self.spell_of_row[differs][0])}, and "
                "is no predictor. Use a column that is the same in all of a subject's rows."
            )
        return column.iloc[first]

    def name(self, spell: int | np.integer) -> str:
        assert self.subjects is not None
        return f"subject {str(self.subjects[self.spells.subject[spell]])!r}"

    def changes(self, codes: Ints) -> Bools:
        """The spells whose code differs from that of their subject's spell before."""
        return ~self.spells.is_first & (codes != np.roll(codes, 1))

    def tally(self) -> str:
        spells, scheme = self.spells, self.scheme
        text = counted(len(self.spell_of_row), "row")
        if self.subjects is not None:
            text = f"{counted(len(self.subjects), 'subject')} in {text}"
        events = np.bincount(spells.transition + 1, spells.weight, len(scheme.transitions) + 1)[1:]
        text += f": {counted(events.sum(), 'event')}"
        if scheme.transitions[0].label is not None:
            kinds = zip(events, scheme.transitions, scheme.recurrent, strict=True)
            parts = [
                f"{n:,.10g} {_in_words(own.label)}{' (recurrent)' if again else ''}"
                for n, own, again in kinds
            ]
            text += f" ({', '.join(parts)})"
        elif scheme.recurrent.any():
            text += " (recurrent)"
        text += f", {spells.weight[spells.is_last & ~spells.has_event].sum():,.10g} censored"
        if late := spells.weight[spells.is_first & (spells.start > 0)].sum():
            text += f"; {late:,.10g} entered late"
        if gaps := np.count_nonzero(~spells.is_first & (spells.start > np.roll(spells.stop, 1))):
            text += f"; {counted(int(gaps), 'gap')}"
        return text


def _in_words(label: object) -> str:
    return f"of cause {label}" if str(label).lstrip("-").isdigit() else str(label)
