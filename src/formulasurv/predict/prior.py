"""Draws from a model's prior."""

import numpy as np

from formulasurv.arrays import Bools, Floats, chunks
from formulasurv.description import Description, Draws
from formulasurv.engines import bambi
from formulasurv.errors import PriorError, listing
from formulasurv.formula.coding import Name
from formulasurv.predict.linear import Linear, draw_effects
from formulasurv.priors.correlation import correlation_factor, partial_priors
from formulasurv.priors.distributions import BambiPrior

_MOST_BATCHES = 200


def draw_from_prior(
    description: Description, count: int, rng: np.random.Generator, finite: bool = False
) -> Draws:
    """Where the mean must be positive, the model's prior is the part that keeps it so.

    A default that suits the other rows may overflow in a row with a far-out predictor. That is an
    error only if the draws must be `finite`.
    """
    batches, found = [], 0
    for _ in range(_MOST_BATCHES):
        draws = _draw(description, count, rng)
        possible = _possible(description, draws, finite)
        batches.append({name: values[possible] for name, values in draws.items()})
        found += int(possible.sum())
        if found >= count:
            return {
                name: np.concatenate([batch[name] for batch in batches])[:count] for name in draws
            }
    raise PriorError(
        "The priors almost never keep the mean above zero in every row. Narrow them, or use the "
        "log link."
    )


def _draw(description: Description, count: int, rng: np.random.Generator) -> Draws:
    draws: dict[Name, Floats] = {}
    for name, prior in description.priors.scalars.items():
        if isinstance(prior, BambiPrior):
            draws[name] = bambi.draw_prior(prior, count, rng)
        else:
            draws[name] = prior.quantile(rng.random(count))
    for scale, steps in description.priors.shrunk.items():
        draws |= {name: rng.normal(0, draws[scale]) for name in steps}
    for group in description.groups:
        if group.correlations:
            size, eta = len(group.effects), description.priors.correlations[group.correlation].eta
            shares = [prior.quantile(rng.random(count)) for prior in partial_priors(size, eta)]
            draws |= group.name_correlations(correlation_factor(np.column_stack(shares), size))
        draws |= draw_effects(group, draws, len(group.factor.levels), rng)
    for term in description.smooths:
        draws |= bambi.Smooth(description, term).prior_draws(count, rng)
    return description.uncentre(draws)


def _possible(description: Description, draws: Draws, finite: bool) -> Bools:
    linear, distribution = Linear.fitted(description, draws), description.distribution
    possible = np.ones(linear.count, dtype=bool)
    for rows in chunks(len(linear), linear.count):
        values = linear[rows].values()
        if distribution.has_wall:
            possible &= (values[0] > 0).all(axis=1)
        if all(np.isfinite(v[possible]).all() for v in distribution.natural(values)):
            continue
        widest = _widest(description, draws)
        if description.priors.stated.intersection(widest):
            raise PriorError(
                f"The prior for {listing(widest)} is so wide that its draws overflow. Narrow it; "
                "between() states a prior in natural units."
            )
        if finite:
            raise PriorError(
                f"The default prior for {listing(widest)} overflows in the rows that lie far out, "
                "so no studies can be simulated from it. State a narrower one, or drop those rows."
            )
    return possible


def _widest(description: Description, draws: Draws) -> list[Name]:
    """The parameters whose draws move a linear predictor the most."""
    reach: dict[Name, float] = {}
    for index, predictor in description.predictors.items():
        design = description.designs[index]
        names = predictor.coefficients + [
            name for group in predictor.groups for name in group.scales
        ]
        sizes = np.abs(np.hstack([design.matrix, *design.slopes])).max(axis=0)
        reach |= {
            name: np.abs(draws[name]).max() * size for name, size in zip(names, sizes, strict=True)
        }
    reach |= {
        name: np.inf for name in description.constants.values() if np.isinf(draws[name]).any()
    }
    return [name for name, size in reach.items() if size >= max(reach.values()) / 3]
