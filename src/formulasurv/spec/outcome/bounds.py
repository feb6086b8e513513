"""Reads status columns and bounds into the interval in which each observation lies."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from formulasurv.data.expressions import Evaluator
from formulasurv.data.frames import refuse_rows
from formulasurv.errors import DataError, listing
from formulasurv.formula.left_side import LeftSide
from formulasurv.formula.right_side import is_condition
from formulasurv.formula.syntax import Literal, Node, Operation, columns_of
from formulasurv.helpers.arrays import Bools, Floats
from formulasurv.likelihood.spells import NOTHING
from formulasurv.spec.outcome.causes import Causes
from formulasurv.spec.outcome.flag_names import likely_event_code, warn_of_reversed_flag

NONE, RIGHT, LEFT, INTERVAL = 0, 1, -1, 2

_TRUTH = {"true": 1, "false": 0, "yes": 1, "no": 0}
_CENSORING = {"none": NONE, "right": RIGHT, "left": LEFT, "interval": INTERVAL} | _TRUTH
_EVENTS = {"event": 1, "censored": 0, "dead": 1, "alive": 0} | _TRUTH
_SURV_INTERVAL_KINDS = np.array([RIGHT, NONE, LEFT, INTERVAL], dtype=float)
"""What the codes 0 to 3 mean in Surv(type='interval')."""
_ROUNDING = 1e-11
"""Bounds that are this close, such as 70.3 - 70.1 and 0.2, are one exact time."""


def read_censoring(
    side: LeftSide, value: Floats, evaluator: Evaluator, frame: pd.DataFrame, floor: float
) -> tuple[Floats, Floats, Floats]:
    """Each row's kind of censoring, its value, and the end of its interval if it is one.

    `floor` is the lower bound that says nothing: 0 for times.
    """
    if side.bound is not None:
        return _from_bounds(side, value, evaluator.numbers(side.bound, frame), frame, floor)
    end = np.full(len(frame), np.nan)
    if side.cause is not None:
        return np.where(Causes.of(side, evaluator, frame).cause == NOTHING, RIGHT, NONE), value, end
    if side.event is not None:
        events = _events(side.event, evaluator, frame)
        warn_of_reversed_flag(side.event, frame, marks_event=True)
        return np.where(events, NONE, LEFT if side.surv_type == "left" else RIGHT), value, end
    if side.censoring is None:
        return np.zeros(len(frame)), value, end
    name = str(side.censoring)
    if side.surv_type == "interval":
        kind = _surv_interval_kinds(side.censoring, evaluator, frame)
    else:
        kind = _kinds(side.censoring, evaluator, frame)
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
    return kind, value, end


def _kinds(node: Node, evaluator: Evaluator, frame: pd.DataFrame) -> Floats:
    kind = _codes(node, _CENSORING, evaluator, frame)
    advice = "Use 0 or 'none', 1 or 'right', -1 or 'left', and 2 or 'interval'."
    problem = f"{str(node)!r} is no censoring code"
    refuse_rows(~np.isin(kind, [LEFT, NONE, RIGHT, INTERVAL]), frame, problem, advice, kind)
    if np.isin(kind, [NONE, RIGHT]).all():
        warn_of_reversed_flag(node, frame, marks_event=False)
    return kind


def _surv_interval_kinds(node: Node, evaluator: Evaluator, frame: pd.DataFrame) -> Floats:
    codes = evaluator.numbers(node, frame)
    problem = f"{str(node)!r} is no code of Surv(type='interval')"
    advice = "Use 0 for right-censored, 1 for an event, 2 for left-censored and 3 for an interval."
    refuse_rows(~np.isin(codes, range(4)), frame, problem, advice, codes)
    return _SURV_INTERVAL_KINDS[codes.astype(int)]


def _from_bounds(
    side: LeftSide, low: Floats, high: Floats, frame: pd.DataFrame, floor: float
) -> tuple[Floats, Floats, Floats]:
    high = np.where(np.isclose(high, low, rtol=_ROUNDING, atol=0), low, high)
    problem = f"{str(side.bound)!r} cannot be below {str(side.value)!r}"
    refuse_rows(high < low, frame, problem, "Check the order of the bounds.", high)
    no_high = np.isnan(high) | (high == np.inf)
    no_low = (np.isnan(low) | np.isin(low, [floor, -np.inf])) & ~no_high & (low != high)
    refuse_rows(np.isnan(low) & no_high, frame, "A row needs a finite bound", "Drop it.")
    kind = np.select([no_low, no_high, low == high], [LEFT, RIGHT, NONE], INTERVAL)
    return kind.astype(float), np.where(no_low, high, low), high


def event_after_dropping(node: Node, frame: pd.DataFrame, complete: Bools) -> Node:
    """The status, spelt so that the complete rows alone read it as the whole column does.

    A 1 is an event among 0s and 1s, but censored among 1s and 2s, and the only 2 may be dropped.
    """
    if is_condition(node):
        return node
    kept = set(_codes(node, _EVENTS, Evaluator(), frame[complete]))
    known = frame[frame[columns_of(node)].notna().all(axis=1).to_numpy()]
    found = kept | set(_codes_or_nan(node, _EVENTS, Evaluator(), known)) & {0, 1, 2}
    if _event_code(node, found) == _event_code(node, kept):
        return node
    return Operation(node.place, ("==",), (node, Literal(node.place, 2)))


def _events(node: Node, evaluator: Evaluator, frame: pd.DataFrame) -> Bools:
    codes = _codes(node, _EVENTS, evaluator, frame)
    return codes == _event_code(node, set(np.unique(codes)))


def _event_code(node: Node, found: set[float]) -> int:
    if found <= {0, 1}:
        return 1
    if found <= {1, 2}:
        return 2
    raise DataError(
        f"{str(node)!r} holds {listing(f'{code:g}' for code in sorted(found))}, but events are "
        "coded 0/1, 1/2 or False/True. Say which value is the event, as in "
        f"{node} == {likely_event_code(node)}. {_for_causes(node)}"
    )


def _for_causes(node: Node) -> str:
    return f"For competing risks, write Surv(time, cause({node}))."


def _codes(
    node: Node, words: Mapping[str, int], evaluator: Evaluator, frame: pd.DataFrame
) -> Floats:
    codes = _codes_or_nan(node, words, evaluator, frame)
    if np.isnan(codes).any():
        values = pd.Series(evaluator.evaluate(node, frame), index=frame.index)
        advice = f"Use one of {listing(words)}, or a comparison such as {node} == 'label'."
        if values.nunique() > 2:
            advice += f" {_for_causes(node)}"
        refuse_rows(np.isnan(codes), frame, f"{str(node)!r} has an unknown label", advice, values)
    return codes


def _codes_or_nan(
    node: Node, words: Mapping[str, int], evaluator: Evaluator, frame: pd.DataFrame
) -> Floats:
    values = evaluator.evaluate(node, frame)
    if isinstance(values, str):
        values = pd.Series(values, index=frame.index, dtype=object)
    if not isinstance(values, pd.Series) or values.dtype.kind != "O":
        return evaluator.numbers(node, frame)
    text = values.astype(str).str.casefold()
    codes = pd.to_numeric(text, errors="coerce").to_numpy(dtype=float)
    return np.where(np.isnan(codes), text.map(words).to_numpy(dtype=float), codes)
