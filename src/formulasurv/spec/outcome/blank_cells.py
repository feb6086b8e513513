"""Blank cells among counts, where dropping the row would change what the other rows say."""

import numpy as np
import pandas as pd

from formulasurv.data.expressions import Evaluator, as_numbers
from formulasurv.data.frames import refuse_rows
from formulasurv.errors import counted, listing, warn
from formulasurv.formula.left_side import LeftSide
from formulasurv.formula.syntax import Node, columns_of
from formulasurv.helpers.arrays import Bools, Floats


def fill_blank_cells(left: LeftSide, frame: pd.DataFrame) -> pd.DataFrame:
    """With 0 in those that can only mean that."""
    for name in columns_of(left.lost):
        if (is_blank := frame[name].isna().to_numpy()).any():
            frame = frame.assign(**{name: _losses(left, frame, name, is_blank)})
    if left.proportion is not None:
        # 0 out of 0 is blank, or a spreadsheet's #DIV/0!.
        is_empty = _numbers(left.trials, frame) == 0
        for name in set(columns_of(left.proportion)) - set(columns_of(left.trials)):
            if is_empty.any():
                frame = frame.assign(**{name: _zero_where(is_empty, frame[name], name)})
    return frame


def _zero_where(is_empty: Bools, column: pd.Series, name: str) -> Floats:
    return np.where(is_empty, 0.0, as_numbers(column.mask(is_empty), name))


def _losses(left: LeftSide, frame: pd.DataFrame, name: str, is_blank: Bools) -> Floats:
    """A sheet that never writes 0 leaves it blank. Beside zeros, a blank may mean unknown."""
    lost = as_numbers(frame[name], name)
    matters = is_blank & ~_lacks(left.value, frame)
    if (lost == 0).any():
        advice = "Write 0 if none were lost, as with fillna(0), or else the number."
        refuse_rows(matters, frame, f"{name!r} has both zeros and blank cells", advice)
    elif matters.any():
        cells = counted(int(matters.sum()), "blank cell")
        warn(f"Took {cells} in {name!r} to mean that none were lost. Write 0 there to say so.")
    return np.where(is_blank, 0.0, lost)


def check_dropped_counts(left: LeftSide, frame: pd.DataFrame, missing: pd.DataFrame) -> None:
    """The events or losses of a dropped row would pass for survivors in the rest of its series."""
    is_dropped = missing.any(axis=1).to_numpy()
    # A running total carries its events on to the next row.
    if (left.is_cumulative and left.lost is None) or not is_dropped.any() or is_dropped.all():
        return
    events = _numbers(None if left.is_cumulative else left.value, frame)
    leaving = np.nan_to_num(events) + _numbers(left.lost, frame)
    keys = [pd.factorize(frame[name])[0] for name in columns_of(left.series)]

    def in_series(values: Floats, how: str) -> Floats:
        groups = pd.Series(values).groupby(keys or np.zeros(len(frame)))
        return groups.transform(how).to_numpy()

    lacks_series = _lacks(left.series, frame)
    is_in_use = in_series(~is_dropped, "any")
    if (drops_some := is_dropped & (leaving != 0) & (is_in_use | lacks_series)).any():
        lacking = listing(missing.columns[missing.iloc[drops_some.argmax()].to_numpy(dtype=bool)])
        problem = f"A row with events or losses lacks {lacking}"
        advice = (
            "Fill it in, or drop the whole series. Without the row, they would seem to survive."
        )
        refuse_rows(drops_some, frame, problem, advice)
    # Sheets are often left blank once a series has run out.
    size = sum((_numbers(node, frame) for node in left.trials_nodes), np.zeros(len(frame)))
    has_some_left = ~(in_series(leaving, "sum") >= in_series(size, "max"))
    lacks_no_more = ~missing.drop(columns=columns_of(left.value)).any(axis=1).to_numpy()
    is_unknown = np.isnan(events) & has_some_left & (is_in_use | lacks_no_more)
    advice = (
        "Write 0 if there were no events. If the inspection was missed, drop the row, and the next "
        "one covers its time. If the count is unknown, drop the series' later rows too."
    )
    problem = f"inspections() cannot tell what a blank {str(left.value)!r} means"
    refuse_rows(is_unknown & ~_lacks(left.time, frame), frame, problem, advice)


def _lacks(node: Node | None, frame: pd.DataFrame) -> Bools:
    return frame[columns_of(node)].isna().any(axis=1).to_numpy(dtype=bool)


def _numbers(node: Node | None, frame: pd.DataFrame) -> Floats:
    """NaN where a cell is blank, and 0 if the response has no such part."""
    values, is_known = np.full(len(frame), np.nan), ~_lacks(node, frame)
    values[is_known] = 0.0 if node is None else Evaluator().numbers(node, frame[is_known])
    return values
