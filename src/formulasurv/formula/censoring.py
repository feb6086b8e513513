"""Reads status columns and bounds into the interval in which each observation lies."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from formulasurv.arrays import Floats
from formulasurv.errors import DataError, listing, warn
from formulasurv.formula.expressions import Evaluator
from formulasurv.formula.frames import refuse_rows
from formulasurv.formula.left_side import LeftSide
from formulasurv.formula.syntax import Column, Node

NONE, RIGHT, LEFT, INTERVAL = 0, 1, -1, 2

_TRUTH = {"true": 1, "false": 0, "yes": 1, "no": 0}
_CENSORING = {"none": NONE, "right": RIGHT, "left": LEFT, "interval": INTERVAL} | _TRUTH
_EVENTS = {"event": 1, "censored": 0, "dead": 1, "alive": 0} | _TRUTH
_SOUNDS_LIKE_EVENT = re.compile(r"event|status|dead|death|died|fail|observed", re.IGNORECASE)


def read_censoring(
    side: LeftSide, value: Floats, evaluator: Evaluator, frame: pd.DataFrame, floor: float
) -> tuple[Floats, Floats, Floats]:
    """Each row's kind of censoring, its value, and the end of its interval if it is one.

    `floor` is the lower bound that says nothing: 0 for times.
    """
    if side.bound is not None:
        return _from_bounds(side, value, evaluator.numbers(side.bound, frame), frame, floor)
    end = np.full(len(frame), np.nan)
    if side.event is not None:
        return 1.0 - _events(side.event, evaluator, frame), value, end
    if side.censoring is None:
        return np.zeros(len(frame)), value, end
    kind, name = _codes(side.censoring, _CENSORING, evaluator, frame), str(side.censoring)
    advice = "Use 0 or 'none', 1 or 'right', -1 or 'left', and 2 or 'interval'."
    refuse_rows(
        ~np.isin(kind, [-1, 0, 1, 2]), frame, f"{name!r} is no censoring code", advice, kind
    )
    interval = kind == INTERVAL
    if side.upper is None:
        advice = (
            f"Give the upper bounds as cens({name}, upper). If 2 marks an event, as in R's 1/2 "
            f"coding, write Surv({side.value}, {name})."
        )
        refuse_rows(interval, frame, f"{name!r} marks an interval with no end", advice, kind)
    else:
        end = evaluator.numbers(side.upper, frame)
        problem = (
            f"An interval must end above its start, {str(side.value)!r}, in {str(side.upper)!r}"
        )
        advice = "Fill in the bound, or mark the row as right-censored or exact."
        refuse_rows(interval & ~(end > value), frame, problem, advice, end)
    is_flag = isinstance(side.censoring, Column) and frame[name].dtype.kind != "O"
    if is_flag and _SOUNDS_LIKE_EVENT.search(name) and np.isin(kind, [0, 1]).all():
        warn(
            f"cens({name}) reads 1 as censored, but {name!r} sounds as if 1 marks an event. "
            f"If so, write event({name})."
        )
    return kind, value, end


def _from_bounds(
    side: LeftSide, low: Floats, high: Floats, frame: pd.DataFrame, floor: float
) -> tuple[Floats, Floats, Floats]:
    problem = f"{str(side.bound)!r} cannot be below {str(side.value)!r}"
    refuse_rows(high < low, frame, problem, "Check the order of the bounds.", high)
    no_high = np.isnan(high) | (high == np.inf)
    no_low = (np.isnan(low) | (low == floor)) & ~no_high & (low != high)
    refuse_rows(np.isnan(low) & no_high, frame, "A row needs a finite bound", "Drop it.")
    kind = np.select([no_low, no_high, low == high], [LEFT, RIGHT, NONE], INTERVAL)
    return kind.astype(float), np.where(no_low, high, low), high


def _events(node: Node, evaluator: Evaluator, frame: pd.DataFrame) -> Floats:
    codes = _codes(node, _EVENTS, evaluator, frame)
    found = set(np.unique(codes))
    if found <= {0, 1}:
        return codes
    if found <= {1, 2}:
        return codes - 1
    raise DataError(
        f"{str(node)!r} holds {listing(f'{code:g}' for code in sorted(found))}, but events are "
        f"coded 0/1, 1/2 or False/True. Say which value is the event, as in {node} == 1."
    )


def _codes(
    node: Node, words: Mapping[str, int], evaluator: Evaluator, frame: pd.DataFrame
) -> Floats:
    values = evaluator.evaluate(node, frame)
    if isinstance(values, str):
        values = pd.Series(values, index=frame.index, dtype=object)
    if not isinstance(values, pd.Series) or values.dtype.kind != "O":
        return evaluator.numbers(node, frame)
    text = values.astype(str).str.casefold()
    codes = pd.to_numeric(text, errors="coerce").to_numpy(dtype=float)
    codes = np.where(np.isnan(codes), text.map(words).to_numpy(dtype=float), codes)
    advice = f"Use one of {listing(words)}, or a comparison such as {node} == 'label'."
    refuse_rows(np.isnan(codes), frame, f"{str(node)!r} has an unknown label", advice, values)
    return codes
