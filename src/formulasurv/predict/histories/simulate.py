"""Random histories, each followed as its real subject was.

A subject keeps its predictors, its entry, its gaps and the time at which it was censored. One whose
follow-up ended with an event goes on with its last predictors, to a censoring time from the reverse
Kaplan-Meier estimate. None of that depends on the simulated events, so it tells nothing of them.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from formulasurv.helpers.arrays import Floats, Ints, chunks
from formulasurv.likelihood import Distribution
from formulasurv.likelihood.spells import NOTHING, Spells
from formulasurv.predict import elementwise
from formulasurv.spec import Draws, Linear, Specification
from formulasurv.spec.outcome.by_row import censoring_times

_LEAST_CAP = 50
"""A wide prior can make events come without end, so follow-up stops after many."""


def subjects_to_follow(spec: Specification, most: int) -> Spells:
    """The data's spells, with subjects repeated by weight. Past `most`, each stands for more."""
    assert spec.outcome.histories is not None
    spells = spec.outcome.histories.spells
    records, weight = spec.outcome.individuals(most)
    copy = np.arange(len(records)) - np.searchsorted(records, records)
    order = np.lexsort([records, copy, spells.subject[records]])
    chosen = spells[records[order]]
    subject = np.cumsum(spells.is_first[records[order]]) - 1
    return replace(chosen, subject=subject, weight=weight[order])


def simulate_histories(
    spec: Specification, draws: Draws, real: Spells, rng: np.random.Generator
) -> Iterator[Spells]:
    """A study for each draw, of the subjects in `real`."""
    linears = [Linear.fitted(part, draws) for part in spec.parts]
    ends = censoring_times(real.whole().records(), rng)
    for part in chunks(linears[0].count, len(real)):
        values = [linear.at_draws(part).values() for linear in linears]
        end = np.minimum([next(ends) for _ in values[0][0]], real.stop.max())
        yield from _follow(spec, values, real, end, rng)


def _most_events(real: Spells, can_recur: bool) -> int:
    """The data's own limit, if they follow no one past so many, as in a study of the first four."""
    earlier = real.earlier(real.has_event)
    most = int((earlier + real.has_event).max())
    return most if can_recur and earlier.max() < most else max(_LEAST_CAP, 5 * most)


class _Followed(NamedTuple):
    """The subjects who are still being followed, each under one of the draws."""

    draw: Ints
    spell: Ints
    """The real one whose predictors and time at risk apply."""
    now: Floats
    state: Ints
    events: Ints


def _follow(
    spec: Specification,
    values: list[list[Floats]],
    real: Spells,
    end: Floats,
    rng: np.random.Generator,
) -> Iterator[Spells]:
    """All subjects under all draws take a spell at a time. `end` is (draws, subjects)."""
    assert spec.outcome.histories is not None
    scheme, is_last = spec.outcome.histories.scheme, real.is_last
    most_events = _most_events(real, bool(scheme.recurrent.any()))
    draw, subject = np.indices(end.shape).reshape(2, -1)
    first = np.flatnonzero(real.is_first)[subject]
    own, made = _Followed(draw, first, real.start[first], real.state[first], 0 * first), []
    while len(own.draw):
        spell = own.spell
        stop = np.where(is_last[spell], end[own.draw, real.subject[spell]], real.stop[spell])
        transition = np.full(len(spell), NOTHING)
        for k, part in enumerate(spec.parts):
            at_risk = np.flatnonzero(own.state == scheme.origins[k])
            draws, rows = own.draw[at_risk], real.row[spell[at_risk]]
            linear = [v[draws, rows if v.shape[1] > 1 else 0] for v in values[k]]
            time = _next_event(part.distribution, linear, own.now[at_risk], rng)
            sooner = time < stop[at_risk]
            stop[at_risk[sooner]], transition[at_risk[sooner]] = time[sooner], k
        made.append((own.draw, spell, own.now, stop, own.state, transition))

        moved = transition != NOTHING
        state = np.where(moved, scheme.destinations[transition], own.state)
        is_at_risk = np.isin(state, scheme.origins) & (own.events + 1 < most_events)
        goes_on = np.where(moved, is_at_risk, ~is_last[spell])
        spell = spell + (goes_on & ~moved)
        now = np.where(moved, stop, real.start[spell])
        own = _Followed._make(v[goes_on] for v in (own.draw, spell, now, state, own.events + moved))

    draw, spell, start, stop, state, transition = map(np.concatenate, zip(*made, strict=True))
    subject = real.subject[spell]
    order = np.argsort(draw * end.shape[1] + subject, kind="stable")
    studies = Spells(subject, start, stop, state, transition, real.weight[spell], real.row[spell])
    for rows in np.split(order, np.flatnonzero(np.diff(draw[order])) + 1):
        yield studies[rows]


def _next_event(
    distribution: Distribution, linear: list[Floats], now: Floats, rng: np.random.Generator
) -> Floats:
    """When the cumulative hazard has gained a standard exponential amount."""
    log_survival: Floats = np.zeros(len(now))
    if (is_late := now > 0).any():
        late = [values[is_late] for values in linear]
        log_survival[is_late] = elementwise.log_probability(
            distribution, late, lower=now[is_late], upper=np.inf
        )
    time = elementwise.inverse_survival(
        distribution, linear, log_survival - rng.standard_exponential(len(now))
    )
    return np.fmax(time, np.nextafter(now, np.inf))
