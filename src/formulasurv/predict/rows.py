"""The rows that a prediction is for, and their weights in an average."""

import numpy as np
import pandas as pd

from formulasurv.data import frames
from formulasurv.errors import DataError, listing
from formulasurv.formula.syntax import columns_of
from formulasurv.helpers.arrays import Floats, Ints
from formulasurv.likelihood import Support
from formulasurv.likelihood.spells import NOTHING
from formulasurv.predict.paths import Paths, Stretches, in_order, path_columns, times_of
from formulasurv.predict.quantities import Quantity
from formulasurv.spec import Specification
from formulasurv.spec.outcome.chains import chained_by, refuse_chains
from formulasurv.spec.outcome.histories import Histories
from formulasurv.spec.outcome.response import read_trials, read_weights


def paths_for(
    quantity: Quantity,
    newdata: frames.Data,
    groups: str | None,
    averaged: bool,
    to_be_set: str | None = None,
) -> Paths:
    """From the complete rows of `newdata`, or else of the data, with the columns that are read.

    They need not have the column `to_be_set`, which a contrast fills in.
    """
    spec, left = quantity.spec, quantity.spec.outcome.left

    def others(names: list[str]) -> list[str]:
        return [name for name in names if name != to_be_set]

    needed = others(spec.predictor_columns(factors=False) + quantity.columns)
    if newdata is None:
        return _paths_of_data(quantity, averaged)
    # Each of these sets of columns is read only if the rows have all of it.
    optional = [path_columns(spec), columns_of(left.state)]
    optional += _weighting_columns(spec) if averaged else []
    if groups in (None, "fitted") or (groups == "new" and not averaged):
        optional += [others(factor.columns) for factor in spec.factors.values()]
    data = frames.as_frame(newdata, needed + [name for names in optional for name in names])
    needed += [name for names in optional if set(names) <= set(data) for name in names]
    if left.subject is None or not set(path_columns(spec)) <= set(data):
        if averaged:
            _refuse_chained(spec, data)
        return Paths.of_rows(spec, _complete(frames.select(data, needed), needed))
    # A path's last stop may be missing, and so may what happened then.
    ends = columns_of(left.value, left.cause if left.state else None)
    frame = frames.select(data, needed + [name for name in ends if name in data])
    return _with_subjects(quantity, *in_order(spec, _complete(frame, needed)))


def _refuse_chained(spec: Specification, data: pd.DataFrame) -> None:
    left = spec.outcome.left
    times = columns_of(left.window_lower, left.value)
    has_entry = spec.distribution.family.support is Support.TIME and left.window_lower is not None
    if has_entry and left.time is None and set(times) <= set(data):
        link = chained_by(*times_of(spec, frames.select(data, times)), data.drop(columns=times))
        advice = f"Include the column of subject({left.subject})." if left.subject else ""
        refuse_chains(link, "An average of newdata", advice)


def _complete(frame: pd.DataFrame, needed: list[str]) -> pd.DataFrame:
    complete = frames.complete_rows(frame[list(dict.fromkeys(needed))].isna())
    return frame if complete.all() else frame[complete]


def _paths_of_data(quantity: Quantity, averaged: bool) -> Paths:
    spec, given = quantity.spec, quantity.given
    frame, histories = spec.frame, spec.outcome.histories
    if averaged:
        spec.outcome.require_individuals("An average over the data")
    if averaged and histories and histories.changing:
        raise DataError(
            f"{listing(histories.changing)} changes within subjects, and is known only while they "
            "were at risk, so an average over the data's own paths would mislead. Pass newdata: "
            "rows whose values are held, such as each subject's first, or paths of your choice."
        )
    if isinstance(given, str):
        times = frames.select(spec.data, [given])[given]
        if histories:
            times = times.groupby(histories.spell_of_row).max()
        frame = frame if given in frame else frame.assign(**{given: times.array})
    if histories is None or histories.subjects is None:
        return Paths.of_rows(spec, _complete(frame, quantity.columns))
    spells, destinations = histories.spells, histories.scheme.destinations
    has_moved = spells.has_event & (spec.outcome.left.state is not None)
    after = np.where(has_moved, destinations[spells.transition], NOTHING)
    rows = Stretches(spells.subject, spells.start, spells.stop, after, histories.subjects)
    paths = _with_subjects(quantity, frame, rows)
    if averaged and spec.outcome.left.state is not None and not isinstance(given, str):
        return paths[_in_a_known_state(histories, given)]
    return paths


def _in_a_known_state(histories: Histories, given: float) -> Ints:
    """The subjects at risk at `given`. At 0, also those who entered late in the usual state."""
    spells = histories.spells
    counts = (spells.start <= given) & (given < spells.stop)
    if not given:
        counts |= spells.is_first & (spells.state == histories.scheme.start)
    if not counts.any():
        raise DataError(
            f"No subject was at risk at given={given:g}. Pass newdata with their states."
        )
    return np.unique(spells.subject[counts])


def _with_subjects(quantity: Quantity, frame: pd.DataFrame, rows: Stretches) -> Paths:
    """A subject has survived to the latest of its rows' given times."""
    given = pd.Series(quantity.given_times(frame)).groupby(rows.subject).transform("max").to_numpy()
    if isinstance(quantity.given, str) and quantity.given not in quantity.spec.predictor_columns():
        frame = frame.assign(**{quantity.given: given})
    return Paths.of_subjects(quantity.spec, frame, rows, given)


def subject_weights(quantity: Quantity, paths: Paths) -> Floats:
    first_rows = paths.frame if paths.are_constant else paths.frame.iloc[paths.edges[:-1]]
    return row_weights(quantity.spec, first_rows, quantity.of_individuals)


def data_weights(spec: Specification) -> Floats:
    """`row_weights` for the data's own rows, among which each subject's weight is shared."""
    histories = spec.outcome.histories
    return histories.by_subject(spec.records).weight if histories else row_weights(spec, spec.frame)


def row_weights(spec: Specification, frame: pd.DataFrame, by_size: bool = True) -> Floats:
    """How much each row counts in an average, by whichever weighting columns the rows have.

    A series of running totals counts once, however often it was inspected. With `by_size`, a
    series or a row with trials counts as the individuals in it.
    """
    left, evaluator = spec.outcome.left, spec.evaluator
    weights, sizes, series = (
        names if set(names) <= set(frame) else [] for names in _weighting_columns(spec)
    )
    weight = read_weights(left, evaluator, frame) if weights else np.ones(len(frame))
    if by_size and sizes:
        weight = weight * read_trials(left, spec.distribution.family, evaluator, frame)
    if series:
        codes = frame[series].reset_index(drop=True).groupby(series, observed=True).ngroup()
        weight = weight / np.bincount(codes)[codes]
    if not weight.any():
        raise DataError("The rows hold no individuals, so they have no average.")
    return weight


def _weighting_columns(spec: Specification) -> list[list[str]]:
    """The columns of the weights, of the trials, and of running totals' series."""
    left = spec.outcome.left
    return [columns_of(left.weights), columns_of(*left.trials_nodes), columns_of(left.series)]
