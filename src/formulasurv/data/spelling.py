"""Labels as people type them: which spellings are one label, and which only might be."""

import unicodedata
from collections.abc import Iterable, Sequence

import pandas as pd

from formulasurv.errors import DataError, listing, warn

_INVISIBLE = dict.fromkeys(map(ord, "\N{ZERO WIDTH SPACE}\N{WORD JOINER}\N{SOFT HYPHEN}\ufeff"))


def normal_form(label: object) -> str:
    """The same for spellings that differ only in their spaces or in how a letter is encoded."""
    return " ".join(unicodedata.normalize("NFKC", str(label).translate(_INVISIBLE)).split())


def unified(labels: Iterable[str]) -> list[str | None]:
    """Each label in one spelling of its normal form, that form if it occurs; None for a blank."""
    spellings = [(label.strip(), normal_form(label)) for label in labels]
    chosen: dict[str, str | None] = {"": None}
    for label, key in sorted(spellings, key=lambda pair: (pair[0] != pair[1], pair[0])):
        chosen.setdefault(key, label)
    return [chosen[key] for _, key in spellings]


def loose_form(label: object) -> str:
    """The same for labels that differ by no more than a likely slip."""
    return normal_form(label).casefold().rstrip(".,;")


def check_distinct(labels: Iterable[object], column: pd.Series, name: str) -> None:
    """Refuse labels that may be one, or only warn if the column declares them as categories."""
    seen: dict[str, str] = {}
    for label in labels:
        if isinstance(label, str) and (first := seen.setdefault(loose_form(label), label)) != label:
            how = "case" if first.casefold() == label.casefold() else "spaces, case or a last stop"
            problem = f"The labels {first!r} and {label!r} of {name!r} differ only in {how}."
            if column.dtype == object:
                raise DataError(
                    f"{problem} Spell them alike, or make the column categorical if they really "
                    "differ."
                )
            warn(f"{problem} As categories they are kept apart; spell them alike if they are one.")
            return


def check_known(column: pd.Series, known: Sequence[object], name: str) -> None:
    """For new rows of a column that is only compared with labels, where a slip would be False."""
    forms = {normal_form(own) for own in known}
    by_loose_form = {loose_form(own): own for own in known}
    unseen = [label for label in column.unique() if normal_form(label) not in forms]
    for label in unseen:
        if (meant := by_loose_form.get(loose_form(label))) is not None:
            raise DataError(
                f"{name!r} has {label!r} where the fitted data had {meant!r}. Spell it as they did."
            )
    if unseen:
        warn(f"{name!r} has {listing(unseen)}, which the fitted data lacked. Check the spelling.")
