"""What the package raises and warns of, and the wording that its messages share."""

import difflib
import re
import warnings
from collections.abc import Iterable
from pathlib import Path


class FormulaError(ValueError):
    """A formula that cannot be read, or that asks for something impossible."""


class DataError(ValueError):
    """Data that the model cannot describe."""


class PriorError(ValueError):
    """A prior that cannot be read, or that does not suit its parameter."""


class FormulasurvWarning(UserWarning):
    """Something about the data or the fit that the reader of the results should know."""


def warn(message: str) -> None:
    """Warn at the user's own line, however deep in the package the cause lies."""
    package = str(Path(__file__).parent)
    warnings.warn(message, FormulasurvWarning, skip_file_prefixes=(package,))


def listing(items: Iterable[object], most: int = 8) -> str:
    """Quote the first few items and count the rest."""
    names = [repr(str(item)) for item in items]
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def counted(count: float, noun: str) -> str:
    return f"{count:,.10g} {noun}{'' if count == 1 else 's'}"


def unknown(what: str, name: object, known: Iterable[object], advice: str | None = None) -> str:
    """Say that a name is not known, which one was probably meant, and what there is.

    `advice` takes the place of that guess and list.
    """
    if advice:
        return f"Unknown {what} {name!r}. {advice}"
    options = list(dict.fromkeys(map(str, known)))
    meant = _probably_meant(str(name), options)
    hint = f" Did you mean {meant!r}?" if meant else ""
    return f"Unknown {what} {name!r}.{hint} Choose from {listing(options, 40)}."


def _probably_meant(name: str, options: list[str]) -> str | None:
    """The option of which the name is a slip, a beginning or one word. No guess beats a bad one."""
    typed = name.casefold()
    by_case = {option.casefold().removesuffix("()"): option for option in options}
    guesses = difflib.get_close_matches(typed, by_case, n=1, cutoff=0.8)
    if len(typed) > 2:
        guesses += [key for key in by_case if key[:1] == typed[0] and sorted(key) == sorted(typed)]
        guesses += [key for key in by_case if key.startswith(typed)]
        guesses += [key for key in by_case if typed in re.split(r"[\W_]+", key)]
    return by_case[guesses[0]] if guesses else None
