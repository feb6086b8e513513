"""Picks the engine for a model, and says what a run costs on it."""

from dataclasses import replace

from formulasurv.errors import unknown
from formulasurv.inference import bambi, compiled
from formulasurv.inference.engine import Engine
from formulasurv.inference.posterior import Posterior
from formulasurv.inference.settings import Settings, check_size
from formulasurv.priors.distributions import BambiPrior
from formulasurv.spec import Specification
from formulasurv.spec.control_start import started_beside_controls

ENGINES = ("auto", "compiled", "bambi")
SETUP_WORK = {"compiled": 0, "bambi": 1e9}
"""PyTensor compiles each model anew."""
_ROW_COST = {"compiled": 1, "bambi": 5}
_FEWEST_ROWS = 500
"""With fewer rows than this, a gradient costs less than the sampler's own step."""
_COLUMNS_PER_ROW_COST = 30


def prepare(spec: Specification, settings: Settings) -> Engine:
    settings = with_engine(spec, settings)
    spec = started_beside_controls(spec)
    if settings.engine == "bambi":
        return bambi.BambiEngine(spec, settings)
    return compiled.CompiledEngine(spec, settings)


def with_engine(spec: Specification, settings: Settings) -> Settings:
    """The settings, checked against the model, with the engine that will run."""
    check_size(spec, settings)
    if settings.engine not in ENGINES:
        raise ValueError(unknown("engine", settings.engine, ENGINES))
    obstacles = _only_on_bambi(spec)
    if settings.engine == "compiled" and obstacles:
        raise ValueError(f"The compiled engine does not have {obstacles[0]}. Use engine='auto'.")
    is_bambi = obstacles or settings.engine == "bambi"
    return replace(settings, engine="bambi" if is_bambi else "compiled")


def work(posterior: Posterior, gradients: float) -> float:
    """Roughly what so many gradients of its model cost, in those of one compiled row.

    Budgets count work and not seconds, so that no result depends on the machine.
    """
    spec, engine = posterior.spec, posterior.settings.engine
    row_cost = _ROW_COST[engine] * (1 + len(spec.scalars) / _COLUMNS_PER_ROW_COST)
    return gradients * max(len(spec.records), _FEWEST_ROWS) * row_cost


def _only_on_bambi(spec: Specification) -> list[str]:
    family, priors = spec.distribution.family, spec.priors.scalars.values()
    found = [] if family.kernel else [f"the {family.name} family"]
    found += [term.name for own in spec.predictors.values() for term in own.smooths if term.shapes]
    return found + [f"the prior {prior}" for prior in priors if isinstance(prior, BambiPrior)]
