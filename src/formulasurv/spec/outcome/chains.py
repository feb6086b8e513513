"""Tells rows that chain into histories from rows of different people who entered late.

Where times are rounded, some rows start just as others stop by chance. So a chain needs more: a
column that could name the subjects, or far more such meetings than chance gives.
"""

import re

import numpy as np
import pandas as pd

from formulasurv.errors import DataError
from formulasurv.helpers.arrays import Floats, Ints
from formulasurv.likelihood.estimators import tie_times

_FIRST_ROWS = 2000
"""Most columns are ruled out on these."""
_ENOUGH_PAIRS = 20
"""So many pairs of unrelated rows would hardly all miss each other."""
_RARE = 1e-4
_NAMES_SUBJECTS = re.compile(r"(?i)(^|[\W_]|subj|pat|pt|^p)id$|^(subject|patient|person|animal)$")
_NAMES_ROWS = re.compile(r"(?i)row|rec|obs|visit|episode|spell|interval|event")
_ENOUGH_TIMES = 10
"""At fewer, the stops may just happen to peak where the starts are."""
_STANDARD_ERRORS = 3


def chained_by(start: Floats, stop: Floats, others: pd.DataFrame) -> str | None:
    """None if the rows do not chain. Otherwise the one of `others` that links them, or ""."""
    if not (start > 0).any():
        return None
    start, stop = tie_times(np.array([start, stop]))
    # The chance that one of two rows, picked at random, starts where the other stops.
    meeting = min(2 * _counts_at(start[start > 0], stop).sum() / len(stop) ** 2, 1.0)
    for name, column in others.items():
        if (_gaps(column.iloc[:_FIRST_ROWS], start[:_FIRST_ROWS], stop[:_FIRST_ROWS]) < 0).any():
            continue
        gaps = _gaps(column, start, stop)
        is_unlikely = len(gaps) >= _ENOUGH_PAIRS or meeting ** np.sum(gaps == 0) < _RARE
        if len(gaps) and (gaps >= 0).all() and (is_unlikely or _NAMES_SUBJECTS.search(str(name))):
            return str(name)
    if any(_names_each_row(str(name), column) for name, column in others.items()):
        return None
    return (
        ""
        if _follow_in_order(start, stop, meeting * len(stop) / 2) or _meet_too_often(start, stop)
        else None
    )


def refuse_chains(column: str | None, call: str, advice: str = "") -> None:
    """`column` is the result of `chained_by`, and `call` is what would count the rows as people."""
    if column is None:
        return
    advice = advice or (
        f"Say whose they are, by adding | subject({column or 'id'}) to the response. If each row "
        "really is another individual, give subject() a column that numbers the rows."
    )
    linked = f", with the same {column!r}" if column else ""
    raise DataError(
        f"These rows chain into histories: some start where others stop{linked}. {call} would "
        f"count each row as another individual. {advice}"
    )


def _names_each_row(name: str, column: pd.Series) -> bool:
    """Whether it says that every row is another subject."""
    return bool(_NAMES_SUBJECTS.search(name) and not _NAMES_ROWS.search(name)) and column.is_unique


def _gaps(column: pd.Series, start: Floats, stop: Floats) -> Floats:
    """From each row's stop to the start of the next with the same value."""
    codes = pd.factorize(column.astype(str) if column.dtype == object else column)[0]
    if codes.max() == len(codes) - 1:
        return np.empty(0)
    order = np.lexsort([stop, start, codes])
    is_same = (np.diff(codes[order]) == 0) & (codes[order][1:] >= 0)
    return (start[order][1:] - stop[order][:-1])[is_same]


def _counts_at(times: Floats, among: Floats, tolerance: float = 0.0) -> Ints:
    among = np.sort(among)
    return np.searchsorted(among, times + tolerance, "right") - np.searchsorted(
        among, times - tolerance
    )


def _follow_in_order(start: Floats, stop: Floats, by_chance: float) -> bool:
    """Whether rows start where the row above them stops, more than in a shuffled table."""
    found, two_above = (np.sum((start[k:] == stop[:-k]) & (start[k:] > 0)) for k in (1, 2))
    by_chance = max(by_chance, two_above)  # sorting by time puts similar rows together
    return bool(found > 2 * by_chance + _STANDARD_ERRORS * np.sqrt(by_chance) + 2)


def _meet_too_often(start: Floats, stop: Floats) -> bool:
    """Whether more starts can be paired with stops than could be a moment earlier or later."""
    times, starts = np.unique(start[start > 0], return_counts=True)
    moment = np.diff(np.unique(np.concatenate([[0], start, stop]))).min()
    found, *nearby = (
        np.minimum(starts, _counts_at(times + shift, stop, moment / 4)).sum()
        for shift in (0, -moment, moment)
    )
    # Count the pairs or the starts left over, whichever are the rarer.
    fewer, more = max(nearby), found
    if found + fewer > starts.sum():
        fewer, more = starts.sum() - found, starts.sum() - fewer
        if len(times) < _ENOUGH_TIMES and 2 * max(nearby) >= found:
            return False
    return bool(more > 2 * fewer and more - fewer > _STANDARD_ERRORS * np.sqrt(more + fewer))
