"""Labels as people type them: which spellings are one label, and which only might be."""

import unicodedata
from collections.abc import Iterable, Sequence

import pandas as pd

from formulasurv.errors import DataError, listing, warn

_INVISIBLE = dict.fromkeys(map(ord, "\N{ZERO WIDTH SPACE}\N{WORD JOINER}\N{SOFT HYPHEN}\ufeff"))


def look(label: object) -> str:
    """The same for spellings that differ only in their spaces or in how a letter is encoded."""
    return " ".join(unicodedata.normalize("NFKC", str(label).translate(_INVISIBLE)).split())


def unified(labels: Iterable[str]) -> list[str | None]:
    """Each label in one spelling of its look, the plain one if it occurs; None for a blank."""
    spellings = [(label.strip(), look(label)) for label in labels]
    chosen: dict[str, str | None] = {"": None}
    for label, key in sorted(spellings, key=lambda pair: (pair[0] != pair[1], pair[0])):
        chosen.setdefault(key, label)
    return [chosen[key] for _, key in spellings]


def gist(label: object) -> str:
    """The same for labels that differ by no more than a likely slip."""
    return look(label).casefold().rstrip(".,;")


def check_distinct(labels: Iterable[object], column: pd.Series, name: str) -> None:
    """Refuse labels that may be one, or only warn if the column declares them as categories."""
    seen: dict[str, str] = {}
    for label in labels:
        if isinstance(label, str) and (first := seen.setdefault(gist(label), label)) != label:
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
    looks, by_gist = {look(own) for own in known}, {gist(own): own for own in known}
    unseen = [label for label in column.unique() if look(label) not in looks]
    for label in unseen:
        if gist(label) in by_gist:
            raise DataError(
                f"{name!r} has {label!r} where the fitted data had {by_gist[gist(label)]!r}. "
                "Spell it as they did."
            )
    if unseen:
        warn(f"{name!r} has {listing(unseen)}, which the fitted data lacked. Check the spelling.")
