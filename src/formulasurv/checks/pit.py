"""LOO-PIT: where each observation falls in its leave-one-out predictive distribution.

The probability integral transform of y_i is P(Y_i <= y_i | the other data), and is uniform if the
model is right. It is estimated as the sum over draws of w F(y_i | draw), where F is the
distribution function and w are the PSIS weights that leave y_i out.
"""

from dataclasses import replace

import numpy as np

from formulasurv.checks.replicates import MOST_INDIVIDUALS
from formulasurv.crossval.loo import relative_efficiency
from formulasurv.crossval.units import Observations, units_of
from formulasurv.helpers import psis
from formulasurv.helpers.arrays import Floats, Ints
from formulasurv.inference import Posterior, fresh_seed
from formulasurv.likelihood import Likelihood
from formulasurv.predict.pointwise import map_records, thin_draws
from formulasurv.predict.simulate import simulate
from formulasurv.spec import Linear

_CELLS, _ENOUGH_DRAWS = 40_000_000, 1000
"""The draws are thinned to keep draws times records within the first, but not below the second."""


def loo_pit(posterior: Posterior, seed: int | None) -> Floats:
    """A count or a censored row covers a range of probability, and gets a random point in it."""
    spec, seed = posterior.spec, fresh_seed(seed)
    units = units_of(posterior, None)
    assert isinstance(units, Observations)
    draws = thin_draws(posterior.draws, max(_ENOUGH_DRAWS, _CELLS // len(units.records)))
    efficiency = relative_efficiency(posterior)
    ends = np.empty((2, len(spec.records)))

    def fill(records: Ints, likelihood: Likelihood, linear: list[Floats]) -> None:
        log_likelihood, rng = likelihood.values(linear), np.random.default_rng([seed, records[0]])
        weights = np.exp(psis.smooth(-units.per_individual(records, log_likelihood), efficiency)[0])
        bounds = _range_of_cdf(likelihood, linear, log_likelihood, rng)
        ends[:, records] = [np.einsum("dr,rd->r", bound, weights) for bound in bounds]

    map_records(fill, Linear.fitted(spec, draws), units.records)
    low, high = ends[:, spec.outcome.individuals(MOST_INDIVIDUALS)[0]]
    return np.clip(low + (high - low) * np.random.default_rng(seed).random(len(low)), 0, 1)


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
    return below, below + np.exp(np.where(start < records.upper, log_likelihood, -np.inf))
