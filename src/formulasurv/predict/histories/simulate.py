"""Random histories, each followed as its real subject was.

A subject keeps its predictors, its entry, its gaps and the time at which it was censored. One whose
follow-up ended with an event goes on with its last predictors, to a censoring time from the reverse
Kaplan-Meier estimate. None of that depends on the simulated events, so it tells nothing of them.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from formulasurv.helpers.arrays import Floats, chunks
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


def _most_events(real: Spells) -> int:
    """Where no subject was followed past so many events, as in a study of the first four."""
    earlier = real.earlier(real.has_event)
    most = int((earlier + real.has_event).max())
    return most if earlier.max() < most else max(_LEAST_CAP, 5 * most)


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
    most_events = (
        _most_events(real) if scheme.recurrent.any() else max(_LEAST_CAP, _most_events(real))
    )
    draw, spell = (
        own.ravel()
        for own in np.broadcast_arrays(*np.ix_(range(len(end)), np.flatnonzero(real.is_first)))
    )
    now, state, events = real.start[spell], real.state[spell], np.zeros(len(spell), dtype=np.int64)
    made = []
    while len(spell):
        stop = np.where(is_last[spell], end[draw, real.subject[spell]], real.stop[spell])
        transition = np.full(len(spell), NOTHING)
        for k, part in enumerate(spec.parts):
            at_risk = np.flatnonzero(state == scheme.origins[k])
            cells = draw[at_risk], real.row[spell[at_risk]]
            linear = [own[cells[0], cells[1] if own.shape[1] > 1 else 0] for own in values[k]]
            time = _next_event(part.distribution, linear, now[at_risk], rng)
            sooner = time < stop[at_risk]
            stop[at_risk[sooner]], transition[at_risk[sooner]] = time[sooner], k
        made.append((draw, spell, now, stop, state, transition))

        has_event = transition != NOTHING
        state, events = (
            np.where(has_event, scheme.destinations[transition], state),
            events + has_event,
        )
        goes_on = np.where(
            has_event, np.isin(state, scheme.origins) & (events < most_events), ~is_last[spell]
        )
        spell = np.where(has_event | ~goes_on, spell, spell + 1)
        now = np.where(has_event, stop, real.start[spell])
        draw, spell, now, state, events = (v[goes_on] for v in (draw, spell, now, state, events))

    draw, spell, start, stop, state, transition = map(np.concatenate, zip(*made, strict=True))
    subject = real.subject[spell]
    order = np.argsort(draw * end.shape[1] + subject, kind="stable")
    studies = Spells(subject, start, stop, state, transition, real.weight[spell], real.row[spell])
    for own in np.split(order, np.flatnonzero(np.diff(draw[order])) + 1):
        yield studies[own]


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
