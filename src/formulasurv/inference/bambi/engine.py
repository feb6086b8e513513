"""Samples the Bambi model with nutpie, and gives the draws our names."""

from functools import cached_property
from typing import Any

import numpy as np
import nutpie

from formulasurv.inference import nutpie_run
from formulasurv.inference.bambi.priors import to_bambi
from formulasurv.inference.bambi.translation import Translation
from formulasurv.inference.bambi.variational import variational_fit
from formulasurv.inference.engine import Engine
from formulasurv.inference.posterior import Posterior
from formulasurv.inference.settings import Effort, Settings
from formulasurv.priors.distributions import BambiPrior, Prior
from formulasurv.spec import Draws, Specification

_TUNING = nutpie_run.Tuning(warmup=1000)


class BambiEngine(Engine):
    def __init__(self, spec: Specification, settings: Settings) -> None:
        super().__init__(spec, settings)
        self.translation = translation = Translation(spec)
        self.model = translation.model.backend.model
        self.starts, self.jittered = _starting_values(translation)
        self.wanted = [*translation.variables.values(), *translation.cholesky_factors.values()]

    @cached_property
    def _compiled(self) -> Any:
        return nutpie.compile_pymc_model(
            self.model, initial_points=self.starts, jitter_rvs=self.jittered, var_names=self.wanted
        )

    def sample(self, effort: Effort) -> Posterior:
        return self._posterior(nutpie_run.sample(self._compiled, self.settings, _TUNING, effort))

    def approximate(self) -> Posterior:
        return self._posterior(variational_fit(self.model, self.starts, self.wanted, self.settings))

    def name_draws(self, variables: dict[str, Any]) -> Draws:
        spec, translation, model = self.spec, self.translation, self.model
        draws = {ours: variables[theirs][:, 0] for ours, theirs in translation.variables.items()}
        draws |= {name: variables[translation.variables[name]] for name in spec.vectors}
        for group in spec.groups:
            for effect in group.effects:
                theirs = translation.variables[effect]
                labels = model.coords[model.named_vars_to_dims[theirs][0]]
                positions = {str(label): position for position, label in enumerate(labels)}
                order = [positions[str(level)] for level in group.factor.levels]
                draws[effect] = variables[theirs][:, order]
            if group.correlations:
                size = len(group.effects)
                factor = variables[translation.cholesky_factors[group]].reshape(-1, size, size)
                draws |= group.name_correlations(factor)
        return spec.uncentre(draws)


def _starting_values(translation: Translation) -> tuple[dict[str, Any], set[Any]]:
    """Where to start, and the variables whose start may be jittered."""
    spec, model = translation.spec, translation.model.backend.model
    priors, free = spec.priors, {variable.name: variable for variable in model.free_RVs}
    starts: dict[Any, Any] = {}
    unjittered = set()
    for name, prior in priors.scalars.items():
        theirs = translation.variables.get(name)
        is_cut = isinstance(prior, BambiPrior) and to_bambi(prior) is not prior.original
        if theirs in free and is_cut:
            starts[theirs] = np.array(priors.start[name])  # PyMC might start on the cut itself
        if theirs in free and isinstance(prior, Prior):
            low, high = prior.support
            is_inside = low < priors.start[name] < high
            start = priors.start[name] if is_inside else prior.quantile(np.array(0.5))
            starts[theirs] = np.array(start)
            # nutpie's jitter is 1 in any unit, which can throw a slope out of all range.
            if low == -np.inf and not name.variable.endswith("Intercept"):
                unjittered.add(free[theirs])
    return starts, set(free.values()) - unjittered
