"""LOO-PIT: where each observation falls in its leave-one-out predictive distribution.

The probability integral transform of y_i is P(Y_i <= y_i | the other data), and is uniform if the
model is right. It is estimated as the sum over draws of w F(y_i | draw), where F is the
distribution function and w are the PSIS weights that leave y_i out.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from formulasurv.checks.replicates import MOST_INDIVIDUALS
from formulasurv.checks.uniformity import ecdf_differences
from formulasurv.crossval.loo import relative_efficiency
from formulasurv.crossval.units import Groups, Observations, Subjects, units_of
from formulasurv.helpers import psis
from formulasurv.helpers.arrays import Floats, Ints, at_most, chunks
from formulasurv.helpers.threads import map_pieces
from formulasurv.inference import Posterior, fresh_seed
from formulasurv.likelihood import Likelihood, Support
from formulasurv.predict.pointwise import map_records, thin_draws
from formulasurv.predict.simulate import simulate
from formulasurv.spec import Draws, Linear

_CELLS, _ENOUGH_DRAWS = 40_000_000, 1000
"""The draws are thinned to keep draws times records within the first, but not below the second.
Where each takes an integral, they are thinned to the second."""


def pit_tables(posterior: Posterior, prob: float, seed: int | None) -> dict[str, pd.DataFrame]:
    """One for each cause or transition, whose bands together hold the probability `prob`."""
    tables, parts = dict[str, pd.DataFrame](), posterior.parts
    for part in parts:
        name = "" if part.spec.outcome.label is None else str(part.spec.outcome.label)
        tables |= ecdf_differences({name: loo_pit(part, seed)}, 1 - (1 - prob) / len(parts))
    return tables


def loo_pit(posterior: Posterior, seed: int | None) -> Floats:
    """A count or a censored row covers a range of probability, and gets a random point in it."""
    seed, units = fresh_seed(seed), units_of(posterior, None)
    draws = thin_draws(posterior.draws, max(_ENOUGH_DRAWS, _CELLS // len(posterior.spec.records)))
    efficiency = relative_efficiency(posterior)
    if isinstance(units, Observations):
        low, high = _of_rows(units, draws, efficiency, seed)
    else:
        draws = thin_draws(draws, _ENOUGH_DRAWS) if units.has_own_effects else draws
        low, high = _of_subjects(posterior, units, draws, efficiency)
    return np.clip(low + (high - low) * np.random.default_rng(seed).random(len(low)), 0, 1)


def _of_subjects(posterior: Posterior, units: Groups, draws: Draws, efficiency: float) -> Floats:
    """Of the time at risk up to each subject's first event: one less the chance of none so far."""
    spec, histories = posterior.spec, posterior.spec.outcome.histories
    assert histories is not None
    spells = histories.spells
    counts = (spec.records.weight > 0) & (spells.earlier(spells.has_event) == 0)
    records = replace(spec.records, upper=np.full(len(spells), np.inf), weight=1.0 * counts)
    censored = spec.with_outcome(replace(spec.outcome, records=records))
    event_free = Subjects(replace(posterior, spec=censored))

    def of_piece(piece: slice) -> Floats:
        chosen = np.arange(piece.start, piece.stop)
        (log_likelihood,) = units.reduce_log_likelihood(lambda v: [v], draws, chosen)
        (log_survival,) = event_free.reduce_log_likelihood(lambda v: [v], draws, chosen)
        log_weights, _ = psis.smooth(-log_likelihood, efficiency)
        return -np.expm1(psis.log_sum_exp(log_weights + log_survival))

    low = np.concatenate(map_pieces(of_piece, chunks(len(units.repeats), _ENOUGH_DRAWS)))
    has_event = np.bincount(spells.subject, spells.has_event)[units.label_codes] > 0
    copies = at_most(units.repeats, MOST_INDIVIDUALS)
    return np.repeat([low, np.where(has_event, low, 1.0)], copies, axis=1)


def _of_rows(units: Observations, draws: Draws, efficiency: float, seed: int) -> Floats:
    """The two ends of each individual's range."""
    spec = units.spec
    ends = np.empty((2, len(spec.records)))

    def fill(records: Ints, likelihood: Likelihood, linear: list[Floats]) -> None:
        log_likelihood, rng = likelihood.values(linear), np.random.default_rng([seed, records[0]])
        weights = np.exp(psis.smooth(-units.per_individual(records, log_likelihood), efficiency)[0])
        bounds = _range_of_cdf(likelihood, linear, log_likelihood, rng)
        ends[:, records] = [np.einsum("dr,rd->r", bound, weights) for bound in bounds]

    map_records(fill, Linear.fitted(spec, draws), units.records)
    return ends[:, spec.outcome.individuals(MOST_INDIVIDUALS)[0]]


def _range_of_cdf(
    likelihood: Likelihood, linear: list[Floats], log_likelihood: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """F just below each record and at its top, as (draws, records). They agree for an exact time.

    Bambi's families have no F here, so one simulated response for each draw stands in for it.
    """
    distribution, records = likelihood.distribution, likelihood.records
    if distribution.family.kernel is None:
        replicates = simulate(distribution, linear, records, rng)
        return replicates < records.lower, replicates <= records.lower
    support = distribution.family.support
    start = records.lower - (records.exact & support.discrete)  # a count y fills (y - 1, y]
    is_above = start > np.maximum(records.window_lower, support.floor)
    earlier = replace(records, lower=records.window_lower, upper=np.where(is_above, start, np.inf))
    below = np.exp(Likelihood(distribution, earlier, likelihood.varying).values(linear)) * is_above
    has_mass = (start < records.upper) | ((support is Support.NON_NEGATIVE) & (records.upper == 0))
    return below, below + np.exp(np.where(has_mass, log_likelihood, -np.inf))
