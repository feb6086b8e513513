"""Reads subject(): whose each row is, and whether a subject's rows follow one another."""

import numpy as np
import pandas as pd

from formulasurv.data.expressions import Evaluator
from formulasurv.data.levels import Factor
from formulasurv.errors import DataError
from formulasurv.formula.left_side import LeftSide, crossed
from formulasurv.helpers.arrays import Bools, Floats, Ints

_ROUNDING = 1e-9


def read_subjects(
    left: LeftSide, evaluator: Evaluator, frame: pd.DataFrame
) -> tuple[Ints, pd.Index]:
    """Each row's subject, and the subjects' labels, in rising order."""
    assert left.subject is not None
    factor = Factor(crossed(left.subject, ":", "/"), evaluator, frame)
    return factor.codes(frame), pd.Index(factor.levels, name=factor.name)


def continues(subject: Ints, start: Floats, stop: Floats) -> Bools:
    """Of rows in order, those that start where their subject's row before stopped."""
    is_same = np.diff(subject, prepend=-1) == 0
    return is_same & np.isclose(start, np.roll(stop, 1), rtol=_ROUNDING, atol=0)


def refuse_overlaps(
    subject: Ints, start: Floats, stop: Floats, labels: pd.Index, rows: pd.Index
) -> None:
    """For rows in order. `labels` name the subjects, and `rows` the rows."""
    is_early = (np.diff(subject, prepend=-1) == 0) & (start < np.roll(stop, 1))
    if not (overlaps := is_early & ~continues(subject, start, stop)).any():
        return
    i = int(overlaps.argmax())
    advice = "Correct the times, or drop the repeated row."
    if not start.any():
        advice = (
            "A history needs Surv(start, stop, event). For times that each run from 0, such as "
            f"those of two eyes, leave out subject() and add (1|{labels.name})."
        )
    raise DataError(
        f"The rows of subject {str(labels[subject[i]])!r} overlap: row {rows[i - 1]} runs from "
        f"{start[i - 1]:.10g} to {stop[i - 1]:.10g}, and row {rows[i]} starts at {start[i]:.10g}. "
        f"{advice}"
    )
