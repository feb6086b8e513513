"""Cells of text that are not the numbers or labels that were meant, and what caused them."""

import re

import numpy as np
import pandas as pd

from formulasurv.data.frames import refuse_rows
from formulasurv.errors import DataError
from formulasurv.helpers.arrays import Bools, Floats

_DIGITS = r"[-+\u2212]?[\d.,]*\d([eE][-+]?\d+)?"
_DATE = re.compile(r"(\d\d?([./-])\d\d?\2\d\d(\d\d)?|\d{4}([./-])\d\d?\4\d\d?)([ T]\d.*)?")
_CLOCK = re.compile(r"\d+(:\d\d){1,2}(\.\d+)?")
_SPREADSHEET_ERRORS = ["#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"]
_COMMAS = re.compile(r"[-+]?[\d.]*,[\d,.]*\d")


def refuse_spreadsheet_errors(column: pd.Series, name: str) -> None:
    """As labels, they would make one level of rows that have nothing in common."""
    problem = f"{name!r} holds a spreadsheet's error"
    bad = column.isin(_SPREADSHEET_ERRORS).to_numpy()
    refuse_rows(bad, column.to_frame(), problem, "Correct it, or mark it as missing.", column)


def parse_numbers(column: pd.Series, name: str) -> Floats:
    numbers, unread = _parse(column)
    if unread.any():
        advice = _cause(column, unread) or "Correct it, or mark it as missing."
        refuse_rows(unread, column.to_frame(), f"{name!r} must hold numbers", advice, column)
    return numbers


def refuse_numbers_as_text(column: pd.Series, name: str) -> None:
    """A stray cell makes a whole column text, which would give each number a coefficient."""
    labels = pd.Series(column.dropna().unique(), dtype=object).astype(str)
    if not labels.str.fullmatch(_DIGITS).mean() > 0.6:
        return
    kind = "dates" if labels.str.fullmatch(_DATE).mean() > 0.6 else "numbers"
    problem = f"{name!r} holds {kind} stored as text"
    otherwise = f"If these are categories, write C({name})."
    unread = _parse(column)[1]
    if not unread.any():
        raise DataError(f"{problem}. Convert it with pd.to_numeric. {otherwise}")
    advice = _cause(column, unread) or "Correct it, and convert the column with pd.to_numeric."
    refuse_rows(unread, column.to_frame(), problem, f"{advice} {otherwise}", column)


def _parse(column: pd.Series) -> tuple[Floats, Bools]:
    """The numbers, and which cells hold something else."""
    numbers = pd.to_numeric(column.astype(object), errors="coerce").to_numpy(dtype=float)
    return numbers, np.isnan(numbers) & column.notna().to_numpy()


def _cause(column: pd.Series, unread: Bools) -> str | None:
    """Advice on the first cell that is no number, where its form or its place explains it."""
    cell = str(column.iloc[unread.argmax()])
    if _DATE.fullmatch(cell):
        return (
            "That is a date: convert the column with pd.to_datetime(..., format=). For a time to "
            "an event, subtract its start and divide by pd.Timedelta(days=1)."
        )
    if _CLOCK.fullmatch(cell):
        return "That is a clock time: convert it to a number of seconds, minutes or hours."
    if _COMMAS.fullmatch(cell):
        return "Read the file with decimal=',' or thousands=',', whichever the comma is."
    if unread[0] and not unread[1:].any():
        return "Correct it or, if that is a row of units, read the file with skiprows=[1]."
    if unread.sum() == column.notna().sum() and not re.search(r"\d", cell):
        return f"To use one label as 1 and the rest as 0, compare with it: == {cell!r}."
    return None
