"""Distribution functions estimated without a model: Kaplan-Meier's and Turnbull's."""

from dataclasses import replace

import numpy as np

from formulasurv.helpers.arrays import Bools, Floats
from formulasurv.likelihood import turnbull
from formulasurv.likelihood.records import Records

_ROUNDING = float(np.sqrt(np.finfo(float).eps))
"""The tolerance of R's survival::aeqSurv. Here it is relative, so that the unit does not matter."""


def tie_times(times: Floats) -> Floats:
    """Times that differ only by rounding, such as 60.3 - 60.1 and 70.3 - 70.1, become the least."""
    values = np.unique(times[np.isfinite(times)])
    firsts = values[np.diff(values, prepend=-np.inf) > _ROUNDING * np.abs(values)]
    return np.where(np.isfinite(times), firsts[np.searchsorted(firsts, times, "right") - 1], times)


def with_tied_times(records: Records) -> Records:
    lower, upper, entry, end = tie_times(records.bounds)
    return replace(records, lower=lower, upper=upper, window_lower=entry, window_upper=end)


def product_limit(time: Floats, event: Bools, entry: Floats, weight: Floats, at: Floats) -> Floats:
    """1 - Kaplan-Meier. A row is at risk after its entry, up to and including its time."""
    order = np.argsort(time)
    time, weight_in_order = time[order], weight[order]
    at_risk = np.cumsum(weight_in_order[::-1])[::-1]
    if np.isfinite(entry).any():
        # An event at the very moment of entry was still at risk.
        latest_entry = np.where(event[order], np.nextafter(time, -np.inf), np.inf)
        entry = np.minimum(entry[order], latest_entry)
        by_entry = np.argsort(entry)
        not_yet = np.append(np.cumsum(weight_in_order[by_entry][::-1])[::-1], 0)
        at_risk -= not_yet[np.searchsorted(entry[by_entry], time)]
    # Tied events are taken one at a time, with the rows censored at that time still at risk.
    events = weight_in_order * event[order]
    first = np.flatnonzero(np.append(True, time[1:] != time[:-1]))
    hazard = np.add.reduceat(events, first) / np.maximum(at_risk[first], 1e-300)
    survival = np.append(1.0, np.cumprod(1 - np.minimum(hazard, 1.0)))
    return 1 - survival[np.searchsorted(time[first], at, side="right")]


def needs_turnbull(records: Records) -> bool:
    """Whether the records hold more than right censoring and delayed entry."""
    is_interval = ~records.exact & np.isfinite(records.upper)
    return bool(is_interval.any() or np.isfinite(records.window_upper).any())


def observed_cdf(records: Records) -> tuple[Floats, Floats]:
    """The values at which the estimate steps, and its height there."""
    records = records[records.weight > 0]
    if needs_turnbull(records):
        cells = turnbull.Cells(records)
        survival = turnbull.estimate(*turnbull.tallies(cells, records), cells)
        return cells.edges, turnbull.cdf_at_edges(survival)[0]
    values = np.unique(records.lower[np.isfinite(records.lower)])
    cdf = product_limit(records.lower, records.exact, records.window_lower, records.weight, values)
    return values, cdf
