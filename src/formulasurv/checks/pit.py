"""Where each observation falls in its leave-one-out predictive distribution."""

from dataclasses import replace

import numpy as np

from formulasurv.checks.replicates import MOST_INDIVIDUALS
from formulasurv.crossval.loo import relative_efficiency
from formulasurv.crossval.units import Observations, units_of
from formulasurv.helpers import psis
from formulasurv.helpers.arrays import Floats, Ints, thin
from formulasurv.inference import Posterior, fresh_seed
from formulasurv.likelihood import Likelihood
from formulasurv.predict.pointwise import map_records
from formulasurv.predict.simulate import simulate

_CELLS, _ENOUGH_DRAWS = 40_000_000, 1000
"""Past so many draws by rows, the draws are thinned as far as this."""


def loo_pit(posterior: Posterior, seed: int | None) -> Floats:
    """A count or a censored row covers a range of probability, and gets a random point in it."""
    spec, seed = posterior.spec, fresh_seed(seed)
    units = units_of(posterior, None)
    assert isinstance(units, Observations)
    kept = thin(posterior.count, max(_ENOUGH_DRAWS, _CELLS // len(units.records)))
    draws = {name: values[kept] for name, values in posterior.draws.items()}
    efficiency = relative_efficiency(posterior)
    ends = np.empty((2, len(spec.records)))

    def fill(own: Ints, values: list[Floats], scores: Floats) -> None:
        weights = np.exp(psis.smooth(-units.of_one(own, scores), efficiency)[0])
        rng = np.random.default_rng([seed, own[0]])
        bounds = _range_of_cdf(spec.outcome.likelihood(own), values, scores, rng)
        ends[:, own] = [np.einsum("dr,rd->r", bound, weights) for bound in bounds]

    map_records(fill, spec, draws, units.records)
    low, high = ends[:, spec.outcome.individuals(MOST_INDIVIDUALS)[0]]
    return np.clip(low + (high - low) * np.random.default_rng(seed).random(len(low)), 0, 1)


def _range_of_cdf(
    likelihood: Likelihood, linear: list[Floats], scores: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """The probability below each record, and up to its top, as (draws, records)."""
    distribution, records = likelihood.distribution, likelihood.records
    if distribution.family.kernel is None:
        replicates = simulate(distribution, linear, records, rng)
        return replicates < records.lower, replicates <= records.lower
    support = distribution.family.support
    start = records.lower - (records.exact & support.discrete)
    is_above = start > np.maximum(records.window_lower, support.floor)
    earlier = replace(records, lower=records.window_lower, upper=np.where(is_above, start, np.inf))
    below = np.exp(Likelihood(distribution, earlier, likelihood.varying).values(linear)) * is_above
    return below, below + np.exp(np.where(start < records.upper, scores, -np.inf))
