"""Histories' curves estimated without a model: Nelson-Aalen's, and Aalen-Johansen's."""

from dataclasses import replace

import numpy as np

from formulasurv.helpers.arrays import Floats
from formulasurv.likelihood.estimators import tie_times
from formulasurv.likelihood.scheme import Scheme
from formulasurv.likelihood.spells import Spells

ESTIMATED = ("survival", "cdf", "cumhaz", "occupancy", "incidence", "count")


def with_tied_spells(spells: Spells) -> Spells:
    start, stop = tie_times(np.array([spells.start, spells.stop]))
    return replace(spells, start=start, stop=stop)


def estimate(kind: str, scheme: Scheme, spells: Spells, at: Floats) -> Floats:
    """One of `ESTIMATED` at these times: a row for each transition, state or cause, or just one."""
    if kind in ("survival", "cdf"):
        everything = np.ones(len(scheme.transitions), dtype=bool)
        cdf = estimate("occupancy", scheme.until(everything), spells.until(), at)[-1:]
        return cdf if kind == "cdf" else 1 - cdf
    times, hazards = _hazards(scheme, spells)
    reached = np.searchsorted(times, at, side="right")
    if kind == "cumhaz":
        return _running(hazards)[reached].T
    occupancy = _occupancy(scheme, hazards, starting_shares(scheme, spells))
    if kind == "occupancy":
        return occupancy[reached].T
    counts = scheme.by_cause @ _running(occupancy[:-1, scheme.origins] * hazards)[reached].T
    for position, chosen in enumerate(scheme.by_cause):
        if kind == "incidence" and scheme.can_repeat(chosen):
            counts[position] = estimate(
                "occupancy", scheme.until(chosen), spells.until(chosen), at
            )[-1]
    return counts


def starting_shares(scheme: Scheme, spells: Spells) -> Floats:
    """As in R's survfit, the states of those who entered before the first event."""
    first_event = spells.stop[spells.has_event & (spells.weight > 0)].min(initial=np.inf)
    is_early = spells.start < max(first_event, np.nextafter(spells.start.min(), np.inf))
    totals = np.bincount(
        spells.state, spells.weight * (spells.is_first & is_early), len(scheme.states)
    )
    return totals / max(totals.sum(), 1e-300)


def _hazards(scheme: Scheme, spells: Spells) -> tuple[Floats, Floats]:
    """The event times, and each transition's events over those at risk: (times, transitions)."""
    events = spells[spells.has_event]
    times, position = np.unique(events.stop, return_inverse=True)
    width, states = len(scheme.transitions), len(scheme.states)
    counts = np.bincount(position * width + events.transition, events.weight, len(times) * width)
    # An event at the very moment of entry was still at risk.
    start = np.minimum(
        spells.start, np.where(spells.has_event, np.nextafter(spells.stop, 0), np.inf)
    )
    size = (len(times) + 1) * states
    entered, left = (
        np.bincount(
            np.searchsorted(times, own, "right") * states + spells.state, spells.weight, size
        )
        for own in (start, spells.stop)
    )
    at_risk = np.cumsum((entered - left).reshape(-1, states), axis=0)[:-1, scheme.origins]
    table = counts.reshape(-1, width)
    return times, np.divide(table, at_risk, out=np.zeros(table.shape), where=table > 0)


def _running(increments: Floats) -> Floats:
    return np.vstack([np.zeros(increments.shape[1]), np.cumsum(increments, axis=0)])


def _occupancy(scheme: Scheme, hazards: Floats, start: Floats) -> Floats:
    """At the start and after each event time: start times the product of (I + hazards)."""
    moves = np.tile(np.eye(len(start)), (len(hazards), 1, 1))
    for own, (_, _, origin, destination) in zip(hazards.T, scheme.transitions, strict=True):
        moves[:, origin, origin] -= own
        moves[:, origin, destination] += own
    return _products(start, moves)


def _products(start: Floats, matrices: Floats) -> Floats:
    """`start` times each number of the matrices, from none. Taking them in pairs avoids a loop."""
    result = np.tile(start, (len(matrices) + 1, 1))
    if len(matrices):
        result[::2] = _products(start, matrices[:-1:2] @ matrices[1::2])
        result[1::2] = np.einsum("ti,tij->tj", result[:-1:2], matrices[::2])
    return result
