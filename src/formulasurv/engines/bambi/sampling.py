"""Samples the Bambi model with nutpie, and gives the draws our names."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import nutpie

from formulasurv.description import Description, Draws
from formulasurv.engines import nuts
from formulasurv.engines.bambi.priors import to_bambi
from formulasurv.engines.bambi.translation import Translation
from formulasurv.engines.bambi.variational import variational_fit
from formulasurv.formula.coding import Name
from formulasurv.priors.distributions import BambiPrior, Prior
from formulasurv.settings import Effort, Settings

_TUNING = nuts.Tuning(warmup=1000)


def prepare(
    description: Description, settings: Settings
) -> Callable[[Effort], tuple[Draws, nuts.Trace]]:
    translation = Translation(description)
    model, (starts, jittered) = translation.model.backend.model, _starting_values(translation)
    wanted = [*translation.variables.values(), *translation.cholesky_factors.values()]

    @cache
    def compiled() -> Any:
        return nutpie.compile_pymc_model(
            model, initial_points=starts, jitter_rvs=jittered, var_names=wanted
        )

    def sample(effort: Effort) -> tuple[Draws, nuts.Trace]:
        if settings.method == "variational":
            trace = variational_fit(model, starts, wanted, settings)
        else:
            trace = nuts.sample(compiled(), settings, _TUNING, effort)
        return name_draws(translation, trace.variables), trace

    return sample


def _starting_values(translation: Translation) -> tuple[dict[str, Any], set[Any]]:
    """Where to start, and the variables whose start may be jittered."""
    description, model = translation.description, translation.model.backend.model
    priors, free = description.priors, {variable.name: variable for variable in model.free_RVs}
    starts: dict[Any, Any] = {}
    unjittered = set()
    for name, prior in priors.scalars.items():
        theirs = translation.variables.get(name)
        if (
            theirs in free
            and isinstance(prior, BambiPrior)
            and to_bambi(prior) is not prior.original
        ):
            starts[theirs] = np.array(priors.crude[name])  # PyMC might start on the cut itself
        if theirs in free and isinstance(prior, Prior):
            low, high = prior.support
            is_inside = low < priors.crude[name] < high
            starts[theirs] = np.array(
                priors.crude[name] if is_inside else prior.quantile(np.array(0.5))
            )
            # nutpie's jitter is 1 in any unit, which can throw a slope out of all range.
            if low == -np.inf and not name.variable.endswith("Intercept"):
                unjittered.add(free[theirs])
    return starts, set(free.values()) - unjittered


def name_draws(translation: Translation, variables: dict[str, Any]) -> Draws:
    description, model = translation.description, translation.model.backend.model
    draws = {ours: variables[theirs][:, 0] for ours, theirs in translation.variables.items()}
    for group in description.groups:
        for effect in group.effects:
            theirs = translation.variables[effect]
            labels = model.coords[model.named_vars_to_dims[theirs][0]]
            positions = {str(label): position for position, label in enumerate(labels)}
            draws[effect] = variables[theirs][
                :, [positions[str(level)] for level in group.factor.levels]
            ]
        if group.correlations:
            size = len(group.effects)
            factor = variables[translation.cholesky_factors[group]].reshape(-1, size, size)
            draws |= group.name_correlations(factor)
    for term in description.smooths:
        draws[Name(f"{term}_weights")] = variables[translation.variables[Name(f"{term}_weights")]]
    return description.uncentre(draws)
