"""Checks the response against its family, and converts it to records."""

from dataclasses import replace

import numpy as np
import pandas as pd

from formulasurv.data.expressions import Evaluator
from formulasurv.data.frames import refuse_rows
from formulasurv.data.levels import Factor, learn_levels, match_levels
from formulasurv.errors import DataError, FormulaError, counted, listing, warn
from formulasurv.formula.left_side import LeftSide, crossed
from formulasurv.formula.syntax import Column, Node
from formulasurv.helpers.arrays import Bools, Floats, Ints
from formulasurv.likelihood import Family, Records, Support
from formulasurv.spec.outcome.bounds import INTERVAL, LEFT, NONE, RIGHT, read_censoring
from formulasurv.spec.outcome.by_row import ByRow
from formulasurv.spec.outcome.observation import Observation
from formulasurv.spec.outcome.proportions import successes_of
from formulasurv.spec.outcome.running_totals import RunningTotals

_OUTSIDE = "Nothing can be observed before its entry or outside its trunc() bounds."


def read_response(
    side: LeftSide, family: Family, evaluator: Evaluator, frame: pd.DataFrame
) -> tuple[Records, Ints, Observation]:
    """The records, the row of each, and how they were observed."""
    _check_terms(side, family)
    name = str(side.value)
    for node in side.value, side.upper, side.bound, side.window_lower, side.window_upper, side.time:
        _refuse_dates(node, frame)
    _refuse_dates(side.lost, frame)
    value, success = _read_value(side.proportion or side.value, family, evaluator, frame)
    trials = read_trials(side, family, evaluator, frame)
    if side.proportion is not None:
        value = successes_of(side, value, trials, frame)
    window = read_window(side, family, evaluator, frame)
    weight = read_weights(side, evaluator, frame)
    if side.time is not None:
        totals = _read_totals(side, side.time, value, trials, evaluator, frame)
        for values, term in [(window[0], "trunc"), (window[1], "trunc"), (weight, "weights")]:
            totals.require_constant(values, term, frame, "")
        records, rows = totals.records(*window, weight)
        return _inside_window(records, name, frame.iloc[rows]), rows, totals

    floor = 0.0 if family.support in (Support.TIME, Support.NON_NEGATIVE) else -np.inf
    kind, value, end = read_censoring(side, value, evaluator, frame, floor)
    _check_values(name, value, kind, trials, family.support, frame)
    # A count of "y or more" lies above y - 1.
    start = value - family.support.discrete
    if family.support.discrete:
        end = np.floor(end)
    lower = np.select([kind == NONE, kind == LEFT], [value, -np.inf], start)
    upper = np.select([kind == RIGHT, kind == INTERVAL], [np.inf, end], value)
    if family.support.discrete:
        problem = f"{name!r} lies outside its bounds"
        refuse_rows((kind == NONE) & (value <= window[0]), frame, problem, _OUTSIDE, value)
    if side.surv_type == "counting" and (at_entry := (kind == NONE) & (value == window[0])).any():
        warn(
            f"{counted(at_entry.sum(), 'event')} came with no time at risk, the first in row "
            f"{frame.index[at_entry.argmax()]}: {name!r} equals the start. R drops such rows, "
            "but here they count. Drop them, or move their start earlier."
        )
    records = Records(lower, upper, *window, trials, weight)
    return _inside_window(records, name, frame), np.arange(len(frame)), ByRow(name, success)


def read_trials(
    side: LeftSide, family: Family, evaluator: Evaluator, frame: pd.DataFrame
) -> Floats:
    if side.trials is not None:
        trials, name = evaluator.numbers(side.trials, frame), str(side.trials)
    elif side.failures is not None:
        trials = evaluator.numbers(side.value, frame) + evaluator.numbers(side.failures, frame)
        name = f"{side.value} + {side.failures}"
    else:
        return np.full(len(frame), 1.0 if family.support is Support.BINARY else np.inf)
    problem = f"The number of trials, {name}, must be {Support.COUNT.value}"
    refuse_rows(~_is_count(trials), frame, problem, "", trials)
    return np.round(trials)


def read_window(
    side: LeftSide, family: Family, evaluator: Evaluator, frame: pd.DataFrame
) -> tuple[Floats, Floats]:
    """The bounds of truncation, as `Records` holds them."""
    low, high = (
        np.full(len(frame), absent) if node is None else evaluator.numbers(node, frame)
        for node, absent in [(side.window_lower, -np.inf), (side.window_upper, np.inf)]
    )
    if family.support.discrete:
        low, high = np.ceil(low) - 1, np.floor(high)
    if family.support is Support.TIME:
        problem = f"The entry time {str(side.window_lower)!r} cannot be negative"
        refuse_rows(np.isfinite(low) & (low < 0), frame, problem, "Use 0 for no delay.", low)
    if family.support in (Support.TIME, Support.NON_NEGATIVE):
        low = np.where(low <= 0, -np.inf, low)
    refuse_rows(~(low < high), frame, "The bounds of trunc() leave no values", "Check their order.")
    return low, high


def _check_terms(side: LeftSide, family: Family) -> None:
    name, counts_successes = str(side.value), family.support is Support.SUCCESSES
    if side.history_terms and family.support is not Support.TIME:
        raise FormulaError(
            f"{side.history_terms} needs a family of event times, such as 'weibull' or 'spline', "
            f"not {family.name!r}. For repeated counts or measurements, add a group term: (1|id)."
        )
    if side.time is not None:
        if family.support is not Support.TIME or not side.has_trials:
            raise FormulaError(
                "Counts at inspections are fitted as event times. They need the size of each "
                f"series and a time family: {name} | trials(n) + {side.inspection_term}(time, "
                "series), family='weibull'."
            )
    elif counts_successes and not side.has_trials:
        raise FormulaError(
            f"The {family.name} family needs the number of trials: {name} | trials(n). "
            "For 0/1 data use family='bernoulli'."
        )
    elif side.has_trials and not counts_successes:
        raise FormulaError(
            f"The {family.name} family has no trials. Use 'binomial' or 'beta_binomial', or add "
            "cumulative(time, series) if the counts are running totals, or "
            "inspections(time, series) if they are the events since the last inspection."
        )
    if family.kernel is None and side.describes_times:
        raise FormulaError(f"The {family.name} family cannot be censored or truncated.")


def _refuse_dates(node: Node | None, frame: pd.DataFrame) -> None:
    for part in node.walk() if node else ():
        if isinstance(part, Column) and frame[part.name].dtype.kind in "Mm":
            raise DataError(
                f"{part.name!r} holds dates or durations, but a response needs plain numbers. "
                "Choose a start and a unit, as in (end - start) / pd.Timedelta(days=1)."
            )


def _read_value(
    node: Node, family: Family, evaluator: Evaluator, frame: pd.DataFrame
) -> tuple[Floats, str | None]:
    column = evaluator.evaluate(node, frame)
    has_labels = isinstance(column, pd.Series) and column.dtype.kind == "O"
    if has_labels and family.support is Support.BINARY:
        levels = learn_levels(column, str(node))
        if len(levels) != 2:
            raise DataError(
                f"{str(node)!r} must have two labels, not {listing(levels)}. "
                f"Say which counts as 1, as in {node} == {levels[-1]!r}."
            )
        return match_levels(column, levels)[0].astype(float), str(levels[1])
    value = evaluator.numbers(node, frame)
    if family.support.discrete:
        value = np.where(_is_count(value), np.round(value), value)
    return value, None


def read_weights(side: LeftSide, evaluator: Evaluator, frame: pd.DataFrame) -> Floats:
    if side.weights is None:
        return np.ones(len(frame))
    weight = evaluator.numbers(side.weights, frame)
    problem = f"The weight {str(side.weights)!r} must be finite, and zero or more"
    refuse_rows(~(weight >= 0) | np.isinf(weight), frame, problem, "", weight)
    if not weight.any():
        raise DataError(f"Every weight in {str(side.weights)!r} is zero, so the data are empty.")
    return weight


def _read_totals(
    side: LeftSide,
    time: Node,
    count: Floats,
    size: Floats,
    evaluator: Evaluator,
    frame: pd.DataFrame,
) -> RunningTotals:
    name, series = str(side.value), np.zeros(len(frame), dtype=np.int64)
    _check_values(name, count, np.zeros(len(frame)), size, Support.SUCCESSES, frame)
    count = np.round(count)
    if side.series is not None:
        series = Factor(crossed(side.series, ":"), evaluator, frame).codes(frame)
    times, lost = evaluator.numbers(time, frame), _read_lost(side, evaluator, frame)
    totals = RunningTotals(str(time), series, times, count, size, lost, side.is_cumulative)
    if not side.is_cumulative:
        totals = replace(totals, count=totals.so_far(count))
    totals.check(side, frame)
    return totals


def _read_lost(side: LeftSide, evaluator: Evaluator, frame: pd.DataFrame) -> Floats:
    if side.lost is None:
        return np.zeros(len(frame))
    lost = evaluator.numbers(side.lost, frame)
    problem = f"The number lost, {str(side.lost)!r}, must be {Support.COUNT.value}"
    advice = "Give the number who left since the inspection before."
    refuse_rows(~_is_count(lost), frame, problem, advice, lost)
    return np.round(lost)


def _is_count(values: Floats) -> Bools:
    """Allows for the rounding in a count that was computed, such as share * total."""
    finite = np.where(np.isfinite(values), values, -1.0)
    return (finite >= 0) & (np.abs(finite - np.round(finite)) < 1e-8)


def _check_values(
    name: str, value: Floats, kind: Floats, trials: Floats, support: Support, frame: pd.DataFrame
) -> None:
    def require(good: Bools, advice: str) -> None:
        refuse_rows(~good, frame, f"{name!r} must be {support.value}", advice, value)

    advice = "For an event that was never seen, censor at the last time checked."
    require(np.isfinite(value), advice)
    if support is Support.TIME:
        require(value >= 0, "A time cannot be negative; check the start of the clock.")
        advice = (
            "If the event came before the first inspection, left-censor it at that time. For true "
            "zeros, use 'hurdle_gamma' or 'hurdle_lognormal'."
        )
        require((value > 0) | (kind == RIGHT) | (kind == INTERVAL), advice)
    elif support.discrete:
        require(value >= 0, "A count cannot be negative.")
        require(_is_count(value), "For a share or a rate, give the count and its trials or offset.")
        limit = trials[np.argmax(value > trials)]
        require(value <= trials, f"That is more than its {limit:g} trials; correct one of the two.")
    elif support is Support.NON_NEGATIVE:
        require(value >= 0, "")
    elif support is Support.PROPORTION:
        require((value > 0) & (value < 1), "For counts out of a total, use trials().")
    elif support is Support.ANGLE:
        require(np.abs(value) <= np.pi, "Convert it to radians.")


def _inside_window(records: Records, name: str, frame: pd.DataFrame) -> Records:
    """Narrow each interval to the window in which it could be seen."""
    lower = np.maximum(records.lower, records.window_lower)
    upper = np.minimum(records.upper, records.window_upper)
    outside = np.where(records.exact, lower > upper, lower >= upper)
    # Being last seen before entering is a fault in the data, not an observation.
    is_censored = (records.upper == np.inf) & (records.lower > 0)
    outside |= is_censored & (records.lower < records.window_lower)
    has_weight = records.weight > 0
    refuse_rows(outside & has_weight, frame, f"{name!r} lies outside its bounds", _OUTSIDE)
    lower = np.where(outside, records.window_lower, lower)
    return replace(records, lower=lower, upper=np.where(outside, records.window_upper, upper))
