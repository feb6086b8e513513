"""Reads the rows that a prediction is for: the data's own, or new ones."""

import numpy as np
import pandas as pd

from formulasurv.data import frames
from formulasurv.errors import DataError, listing
from formulasurv.formula.syntax import columns_of
from formulasurv.helpers.arrays import Ints
from formulasurv.likelihood import Support
from formulasurv.likelihood.spells import NOTHING
from formulasurv.predict.paths import Paths, Stretches, in_order, path_columns, times_of
from formulasurv.predict.quantities import Quantity
from formulasurv.predict.weights import weighting_columns
from formulasurv.spec import Specification
from formulasurv.spec.outcome.chains import chained_by, refuse_chains
from formulasurv.spec.outcome.histories import Histories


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
        return [name for name in names if name not in (to_be_set, quantity.along)]

    needed = others(spec.predictor_columns(factors=False) + quantity.columns)
    if newdata is None:
        return _paths_of_data(quantity, averaged)
    # Each of these sets of columns is read only if the rows have all of it.
    optional = [path_columns(spec), columns_of(left.state)]
    optional += weighting_columns(spec) if averaged else []
    optional += [columns_of(left.series)] if quantity.of_series else []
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
