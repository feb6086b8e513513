"""What the package raises and warns of, and the wording that its messages share."""

import difflib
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


def unknown(what: str, name: object, known: Iterable[object]) -> str:
    """Say that a name is not known, which one was probably meant, and what there is."""
    by_case = {str(item).casefold(): str(item) for item in known}
    close = difflib.get_close_matches(str(name).casefold(), by_case, n=1)
    close = close or [item for item in by_case if item.startswith(str(name).casefold())]
    hint = f" Did you mean {by_case[close[0]]!r}?" if close else ""
    return f"Unknown {what} {name!r}.{hint} Choose from {listing(by_case.values(), 40)}."
