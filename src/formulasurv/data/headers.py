"""The headers of lab sheets: labels in several rows, with merged cells; or times."""

import calendar
import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from formulasurv.data.spelling import loose_form, normal_form
from formulasurv.errors import DataError

_UNNAMED = re.compile(r"Unnamed: \d+(_level_\d+)?")
# A comma before three digits may mark thousands, so it is not taken for a decimal one.
_TIME = re.compile(
    r"(?P<before>[^\W\d]\D*?)?(?P<number>(^-)?\d+(\.\d+|,\d\d?)?)\s*(?P<after>[^\W\d]\D*)?"
)
_MONTHS = {name.casefold() for name in [*calendar.month_name[1:], *calendar.month_abbr[1:]]}


def label_of(cell: object) -> str | None:
    """A header cell as text, or None if it was blank."""
    if pd.isna(cell) is True:
        return None
    text = str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell).strip()
    return text if normal_form(text) and not _UNNAMED.fullmatch(text) else None


def header_cells(columns: pd.Index) -> pd.DataFrame:
    """A row for each of the sheet's columns, and a column for each header row."""
    levels = (columns.get_level_values(level) for level in range(columns.nlevels))
    return pd.DataFrame(dict(enumerate(list(map(label_of, own)) for own in levels)), dtype=object)


def unmerged(cells: pd.DataFrame) -> pd.DataFrame:
    """A merged cell has its label in its first column, and is blank in the others."""
    return cells.astype("string").ffill().astype(object).where(cells.notna().cummax(), None)


def numbers_if_all(labels: pd.Series) -> pd.Series:
    """As pandas would have read them in a column, unless two labels would become one number."""
    numbers = pd.to_numeric(labels, errors="coerce")
    return numbers if numbers.nunique() == labels.nunique() else labels


def times_in(headers: Iterable[str]) -> pd.Series:
    """The numbers in headers such as 2, "day 2", "d2" or "24h", which must all be worded alike."""
    times, wordings = dict[str, float](), dict[tuple[str, ...], str]()
    for header in headers:
        match = _TIME.fullmatch(normal_form(header))
        words = [loose_form(match[side] or "") for side in ("before", "after")] if match else []
        if match is None or _MONTHS & {word.strip("-/ ") for word in words}:
            raise DataError(
                f"The header {header!r} is not a time, such as 2, 'day 2' or '24h'. If its column "
                "describes the series, add it to series=. If it is a date, write the time since "
                "the start. Otherwise drop the column."
            )
        times[header] = float(match["number"].replace(",", "."))
        if times[header] or any(words):  # a plain 0 suits any unit
            wordings.setdefault(tuple(word.rstrip("_s") or word for word in words), header)
    if len(wordings) > 1:
        first, second, *_ = wordings.values()
        raise DataError(
            f"The headers {first!r} and {second!r} are worded differently, so they may not be "
            "times in one unit. Write them alike, or add any that is no time to series=."
        )
    _refuse_repeats(times)
    values = pd.Series(list(times.values()), dtype=float)
    return values.astype(np.int64) if (values % 1 == 0).all() else values


def _refuse_repeats(times: dict[str, float]) -> None:
    # pandas reads a second "4" as "4.1".
    renamed = {name for name in times if name.endswith(".1") and name[:-2] in times}
    are_whole = all(time % 1 == 0 for name, time in times.items() if name not in renamed)
    seen: dict[float, str] = {}
    for name, time in times.items():
        is_renamed = are_whole and name in renamed and time > 1
        if (first := seen.setdefault(time // 1 if is_renamed else time, name)) != name:
            raise DataError(
                f"The headers {first!r} and {name!r} seem to be one time, written twice. Correct "
                "one, or add their counts together."
            )
