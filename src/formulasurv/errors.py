"""What the package raises and warns of, and the wording that its messages share."""

import difflib
import re
import warnings
from collections.abc import Iterable
from pathlib import Path


class FormulaError(ValueError):
    """A formula that cannot be read, or that asks for something impossible.

    Examples
    --------
    >>> import formulasurv as fs
    >>> try:
    ...     fs.Model("Surv(time, status) ~ age +", fs.load_dataset("kidney"))
    ... except fs.FormulaError as error:
    ...     print(error)
    Expected a column, a number or '(' but found the end.
        Surv(time, status) ~ age +
                                  ^
    """


class DataError(ValueError):
    """Data that the model cannot describe, such as a missing column or a negative time.

    Examples
    --------
    >>> import formulasurv as fs
    >>> try:
    ...     fs.Model("Surv(time, status) ~ agee", fs.load_dataset("kidney"))
    ... except fs.DataError as error:
    ...     print(error)
    Unknown column 'agee'. Did you mean 'age'? ...
    """


class PriorError(ValueError):
    """A prior that cannot be read, or that does not suit its parameter.

    Examples
    --------
    >>> import formulasurv as fs
    >>> kidney = fs.load_dataset("kidney")
    >>> try:
    ...     fs.Model("Surv(time, status) ~ age", kidney, priors={"age": "normal(0, -1)"})
    ... except fs.PriorError as error:
    ...     print(error)
    The prior for 'age' cannot be used. In normal(), sigma must be finite and above zero, not -1.
    """


class FormulasurvWarning(UserWarning):
    """Something about the data or the fit that the reader of the results should know.

    Rows may have been dropped, sampling may have failed, or the data may contradict a prior.

    Examples
    --------
    To make a script stop at any of these, turn them into errors:

    >>> import warnings
    >>> import formulasurv as fs
    >>> with warnings.catch_warnings(action="error", category=fs.FormulasurvWarning):
    ...     fs.Model("t ~ 1", {"t": [3, None, 5, 8]}, "weibull")
    Traceback (most recent call last):
        ...
    formulasurv.errors.FormulasurvWarning: Dropped 1 row of 4 with missing values in 't'.
    """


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
