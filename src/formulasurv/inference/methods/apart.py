"""Fits each cause or transition by itself, which is exact because they share no parameter."""

from dataclasses import replace
from typing import Any

import numpy as np

from formulasurv.inference import engines
from formulasurv.inference.methods.method import Method
from formulasurv.inference.posterior import Posterior
from formulasurv.inference.settings import Settings
from formulasurv.spec import Specification

_NEXT_TO_NOTHING = 1e-100
_ADDED = ("energy", "lp", "n_steps")
_WORST_IS_LEAST = ("step_size", "acceptance_rate", "ess", "resampled")


def fit_apart(method: Method, spec: Specification, settings: Settings) -> Posterior:
    """Each has its own reruns. Their independent draws are then paired by position."""
    settings = engines.with_engine(spec, settings)
    fits = []
    for number, part in enumerate(spec.parts):
        own = replace(settings.for_task(number), progress=settings.progress)
        fits.append(method.fit(_never_empty(part), own)[0])
    return Posterior(
        spec,
        {name: values for fit in fits for name, values in fit.draws.items()},
        settings,
        {key: _together(key, [fit.statistics[key] for fit in fits]) for key in fits[0].statistics},
        {key: float(_together(key, [fit.details[key] for fit in fits])) for key in fits[0].details},
        tuple(replace(run, of=str(fit.spec.outcome.label)) for fit in fits for run in fit.runs),
    )


def _never_empty(part: Specification) -> Specification:
    """A refit may leave no one at risk of a transition. Its posterior is then its prior."""
    if part.records.weight.any():
        return part
    return part.reweighted(_NEXT_TO_NOTHING * (np.arange(len(part.records)) == 0))


def _together(name: str, figures: list[Any]) -> Any:
    """The parts' total where that is the joint model's figure, and otherwise their worst."""
    if name in _ADDED:
        return np.sum(figures, axis=0)
    return np.min(figures, axis=0) if name in _WORST_IS_LEAST else np.max(figures, axis=0)
