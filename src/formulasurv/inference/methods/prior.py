"""Draws from a model's prior."""

import numpy as np

from formulasurv.errors import PriorError, listing
from formulasurv.helpers.arrays import Bools, Floats, chunks
from formulasurv.inference import bambi
from formulasurv.inference.diagnosis import Diagnosis
from formulasurv.inference.methods.method import Method
from formulasurv.inference.posterior import Posterior
from formulasurv.inference.settings import Settings, check_size
from formulasurv.priors.distributions import BambiPrior
from formulasurv.spec import Draws, Linear, Name, Specification

_MOST_BATCHES = 200


class FromPrior(Method):
    def fit(self, spec: Specification, settings: Settings) -> tuple[Posterior, Diagnosis]:
        check_size(spec, settings)
        draws = draw_from_prior(spec, settings.draws, np.random.default_rng(settings.seed))
        posterior = Posterior(spec, draws, settings)
        return posterior, self.diagnose(posterior)

    def diagnose(self, posterior: Posterior) -> Diagnosis:
        return Diagnosis(True, ("These are independent draws from the prior; nothing was fitted.",))

    def describe(self, settings: Settings) -> str:
        return f"{settings.draws:,} from the prior"

    def gradients(self, posterior: Posterior) -> float:
        return 0


def draw_from_prior(
    spec: Specification, count: int, rng: np.random.Generator, finite: bool = False
) -> Draws:
    """Where the mean must be positive, the model's prior is the part that keeps it so.

    A default that suits the other rows may overflow in a row with a far-out predictor. That is an
    error only if the draws must be `finite`.
    """
    if spec.has_causes:
        parts = (draw_from_prior(part, count, rng, finite) for part in spec.parts)
        return {name: values for part in parts for name, values in part.items()}
    batches, found = [], 0
    for _ in range(_MOST_BATCHES):
        draws = _draw(spec, count, rng)
        possible = _possible(spec, draws, finite)
        batches.append({name: values[possible] for name, values in draws.items()})
        found += int(possible.sum())
        if found >= count:
            return {n: np.concatenate([batch[n] for batch in batches])[:count] for n in draws}
    raise PriorError(
        "The priors almost never keep the mean above zero in every row. Narrow them, or use the "
        "log link."
    )


def _draw(spec: Specification, count: int, rng: np.random.Generator) -> Draws:
    draws: dict[Name, Floats] = {}
    for name, prior in spec.priors.scalars.items():
        if isinstance(prior, BambiPrior):
            draws[name] = bambi.draw_prior(prior, count, rng)
        else:
            draws[name] = prior.quantile(rng.random(count))
    for scale, names in spec.shrunk.items():
        draws |= {name: rng.normal(0, draws[scale]) for name in names if name not in spec.vectors}
    for term in spec.terms:
        draws |= term.draw(draws, spec.priors, rng)
    return spec.uncentre(draws)


def _possible(spec: Specification, draws: Draws, finite: bool) -> Bools:
    linear, distribution = Linear.fitted(spec, draws), spec.distribution
    possible = np.ones(linear.count, dtype=bool)
    for rows in chunks(len(linear), linear.count):
        values = linear[rows].values()
        possible &= ~distribution.domain.excludes(values[0]).any(axis=1)
        if all(np.isfinite(v[possible]).all() for v in distribution.natural(values)):
            continue
        widest = _widest(spec, draws)
        if spec.priors.stated.intersection(widest):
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


def _widest(spec: Specification, draws: Draws) -> list[Name]:
    """The parameters whose draws move a linear predictor the most."""
    reach: dict[Name, float] = {}
    for predictor in spec.predictors.values():
        population = predictor.population
        names = population.coefficients + [n for group in predictor.groups for n in group.scales]
        columns = [spec.design.columns[term] for term in (population, *predictor.groups)]
        for name, size in zip(names, np.abs(np.hstack(columns)).max(axis=0), strict=True):
            if predictor.has_formula or np.isinf(draws[name]).any():
                reach[name] = np.abs(draws[name]).max() * size
    return [name for name, size in reach.items() if size >= max(reach.values()) / 3]
