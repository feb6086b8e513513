"""Where each observation falls in its leave-one-out predictive distribution."""

from dataclasses import replace

import numpy as np

from formulasurv import psis
from formulasurv.arrays import Floats, chunks
from formulasurv.evaluate.loo import relative_efficiency
from formulasurv.evaluate.replicates import individuals_of
from formulasurv.evaluate.units import units_of
from formulasurv.families.likelihood import Likelihood
from formulasurv.families.records import Records
from formulasurv.posterior import Posterior
from formulasurv.predict.linear import Linear
from formulasurv.predict.simulate import simulate


def loo_pit(posterior: Posterior, seed: int | None) -> Floats:
    """A count or a censored row covers a range of probability, and gets a random point in it."""
    description, rng = posterior.description, np.random.default_rng(seed)
    units, efficiency = units_of(posterior, None), relative_efficiency(posterior)
    response, linear = description.response, Linear.fitted(description, posterior.draws)
    counted, ends = (
        np.flatnonzero(response.records.weight > 0),
        np.empty((2, len(response.records))),
    )
    for part in chunks(len(counted), posterior.count):
        own = counted[part]
        (scores,) = units.scores(posterior.draws, np.arange(len(counted))[part])
        weights = np.exp(psis.smooth(-scores, efficiency)[0]).T
        values, likelihood = linear[response.rows[own]].values(), description.likelihood(own)
        ends[:, own] = (_range_of_cdf(likelihood, values, rng) * weights).sum(axis=1)
    individuals = individuals_of(response.records)[0]
    low, high = ends[:, individuals]
    return np.clip(low + (high - low) * rng.random(len(individuals)), 0, 1)


def _range_of_cdf(likelihood: Likelihood, linear: list[Floats], rng: np.random.Generator) -> Floats:
    """The probability below each record, and up to its top: (2, draws, records)."""
    distribution, records = likelihood.distribution, likelihood.records
    if distribution.family.kernel is None:
        replicates = simulate(distribution, linear, records, rng)
        return np.array([replicates < records.lower, replicates <= records.lower])

    def cdf(bound: Floats) -> Floats:
        floor = np.maximum(records.window_lower, distribution.family.support.floor)
        is_above = bound > floor
        below: Records = replace(
            records, lower=records.window_lower, upper=np.where(is_above, bound, np.inf)
        )
        return np.exp(Likelihood(distribution, below, likelihood.varying).score(linear)) * is_above

    return np.array(
        [
            cdf(records.lower - (records.exact & distribution.family.support.discrete)),
            cdf(records.upper),
        ]
    )
