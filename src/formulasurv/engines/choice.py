"""Picks the engine for a model, and says what a run costs on it."""

from collections.abc import Callable
from dataclasses import replace
from importlib import import_module

from formulasurv.description import Description
from formulasurv.errors import unknown
from formulasurv.posterior import Posterior
from formulasurv.priors.distributions import BambiPrior
from formulasurv.settings import Effort, Settings, check_size

ENGINES = ("auto", "compiled", "bambi")
METHODS = ("nuts", "variational")

_ROW_COST = {"compiled": 1, "bambi": 5}
_SETUP_COST = {"compiled": 0, "bambi": 1e9}
"""PyTensor compiles each model anew."""
_FEWEST_ROWS = 500
"""With fewer rows than this, a gradient costs less than the sampler's own step."""
_COLUMNS_PER_ROW_COST = 30
_VARIATIONAL_GRADIENTS = 20_000


def prepare(description: Description, settings: Settings) -> Callable[[Effort], Posterior]:
    """Do once what all the runs of a model share, and give the function that makes one."""
    if settings.method not in METHODS:
        raise ValueError(unknown("method", settings.method, METHODS))
    check_size(description, settings)
    settings = replace(settings, engine=_choose(description, settings.engine))
    engine = import_module(f"formulasurv.engines.{settings.engine}")
    sample = engine.prepare(description, settings)

    def run(effort: Effort) -> Posterior:
        draws, trace = sample(effort)
        return Posterior(description, draws, settings, trace.statistics, trace.details)

    return run


def work(posterior: Posterior) -> float:
    """Roughly what the run cost, in gradients of one row on the compiled engine.

    Budgets count work and not seconds, so that no result depends on the machine.
    """
    description, settings = posterior.description, posterior.settings
    is_nuts = settings.method == "nuts"
    gradients = float(posterior.statistics["n_steps"].sum()) if is_nuts else _VARIATIONAL_GRADIENTS
    rows = max(len(description.response.records), _FEWEST_ROWS)
    row_cost = _ROW_COST[settings.engine] * (1 + len(description.scalars) / _COLUMNS_PER_ROW_COST)
    return gradients * rows * row_cost


def refit_work(posterior: Posterior) -> float:
    return _SETUP_COST[posterior.settings.engine] + work(posterior)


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
