"""Picks the engine for a model, and runs it."""

from dataclasses import replace
from importlib import import_module

from formulasurv.description import Description
from formulasurv.errors import unknown
from formulasurv.posterior import Posterior
from formulasurv.priors.distributions import BambiPrior
from formulasurv.settings import Settings, check_size

ENGINES = ("auto", "compiled", "bambi")
METHODS = ("nuts", "variational")


def run(description: Description, settings: Settings, patient: bool = False) -> Posterior:
    """`patient` makes each of NUTS's paths longer, for a posterior that it crosses slowly."""
    if settings.method not in METHODS:
        raise ValueError(unknown("method", settings.method, METHODS))
    check_size(description, settings)
    settings = replace(settings, engine=_choose(description, settings.engine))
    engine = import_module(f"formulasurv.engines.{settings.engine}")
    draws, trace = engine.sample(description, settings, patient)
    return Posterior(description, draws, settings, trace.statistics, trace.details)


def _choose(description: Description, wanted: str) -> str:
    if wanted not in ENGINES:
        raise ValueError(unknown("engine", wanted, ENGINES))
    family = description.distribution.family
    obstacles = [f"the {family.name} family"] * (family.kernel is None) + list(description.smooths)
    obstacles += [
        f"the prior {p}" for p in description.priors.scalars.values() if isinstance(p, BambiPrior)
    ]
    if wanted == "compiled" and obstacles:
        raise ValueError(f"The compiled engine does not have {obstacles[0]}. Use engine='auto'.")
    return "bambi" if obstacles or wanted == "bambi" else "compiled"
