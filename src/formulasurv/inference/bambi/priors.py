"""Our priors as Bambi's, and draws from those that only Bambi knows."""

from collections.abc import Mapping
from functools import lru_cache, partial
from typing import Any

import bambi as bmb
import numpy as np
import pymc as pm
import pytensor.tensor as pt
from bambi.backend.utils import get_distribution_from_prior
from pymc.distributions.continuous import BoundedContinuous, PositiveContinuous, UnitContinuous

from formulasurv.helpers.arrays import Floats
from formulasurv.priors.distributions import KINDS, AnyPrior, BambiPrior, Constant
from formulasurv.spec.priors.assignment import Priors
from formulasurv.spec.terms.smooth import Smooth

_CENTRES = {"Normal": "mu", "StudentT": "mu", "Cauchy": "alpha"}


def to_bambi(prior: AnyPrior) -> Any:
    if isinstance(prior, Constant):
        return bmb.Prior("Constant", dist=_constant, value=prior.value)
    if isinstance(prior, BambiPrior):
        original = prior.original
        if prior.lower == -np.inf or original.dist is not None or _has_own_bounds(original):
            return original
        if original.name == "Flat":
            return bmb.Prior("HalfFlat")
        return _truncated(original.name, original.args, prior.lower, prior.upper)
    kind = KINDS[prior.kind]
    arguments = dict(zip(kind.arguments.values(), map(float, prior.arguments), strict=True))
    lower, upper = prior.support
    if prior.kind == "uniform":
        return bmb.Prior("Uniform", lower=lower, upper=upper)
    if not prior.is_cut:
        return bmb.Prior(kind.pymc, **arguments)
    centre = _CENTRES.get(kind.pymc)
    if centre and (arguments[centre], lower, upper) == (0, 0, np.inf):
        return bmb.Prior(f"Half{kind.pymc}", **{k: v for k, v in arguments.items() if k != centre})
    return _truncated(kind.pymc, arguments, lower, upper)


def named_prior(name: str, arguments: dict[str, Any]) -> Any:
    """A prior from a file, which may name a distribution and nothing else in PyMC."""
    found = getattr(pm, name, None)
    if name != "Horseshoe" and not (isinstance(found, type) and issubclass(found, pm.Distribution)):
        raise ValueError(f"{name!r} is not one of PyMC's distributions.")
    prior = bmb.Prior(name)
    prior.update(**{key: np.asarray(value, dtype=float) for key, value in arguments.items()})
    return prior


def add_variable(prior: AnyPrior, name: str) -> Any:
    """Add a variable with this prior to the PyMC model being built."""
    return _add(to_bambi(prior), name)


def uncentred_priors(centred: Mapping[str, Any], centring: Floats) -> list[Any]:
    """Priors for the coefficients b, given those of the variables `centring @ b` by name."""
    moved = np.flatnonzero((centring != np.eye(len(centring))).any(axis=1))

    @lru_cache(maxsize=1)
    def coefficients(model: Any) -> list[Any]:
        """The first of a PyMC model's terms to ask adds the variables for them all."""
        values = [_add(prior, name) for name, prior in centred.items()]
        solved = pt.dot(np.linalg.inv(centring)[moved], pt.stack(values))
        for row, position in enumerate(moved):
            values[position] = solved[row]
        return values

    def build(position: int, label: str, **shown: Any) -> Any:
        return pm.Deterministic(label, coefficients(pm.modelcontext(None))[position])

    return [
        bmb.Prior(f"Centered{prior.name}", dist=partial(build, position), **prior.args)
        for position, prior in enumerate(centred.values())
    ]


def shrunk_variable(scale_prior: AnyPrior, scale_name: str, name: str) -> Any:
    """A non-centred normal variable. The first one to need its scale adds that too."""
    model = pm.modelcontext(None)
    if scale_name not in model.named_vars:
        add_variable(scale_prior, scale_name)
    scale = model[scale_name]
    return pm.Deterministic(name, scale * pm.Normal(f"{name}_offset"))


def smooth_weights(smooth: Smooth, priors: Priors, name: str, dims: Any = None) -> Any:
    """Non-centred likewise. Its scale and shapes get names that end as ours do."""
    scale, *shapes = (
        add_variable(priors.scalars[own], own.variable.replace(smooth.name, name))
        for own in smooth.summarised
    )
    raw = pm.Normal(f"{name}_raw", shape=smooth.length)
    return pm.Deterministic(name, raw * scale * smooth.relative_sds(*shapes), dims=dims)


def prior_log_density(prior: BambiPrior, values: Floats) -> Floats:
    with pm.Model() as model:
        variable = add_variable(prior, "value")
    if model.free_RVs != [variable]:
        raise ValueError(f"The prior {prior} has parts of its own, and so no density to scale.")
    return pm.logp(variable, values).eval()


def draw_prior(prior: BambiPrior, count: int, rng: np.random.Generator) -> Floats:
    with pm.Model():
        variable = add_variable(prior, "value")
    try:
        return np.asarray(pm.draw(variable, draws=count, random_seed=rng), dtype=float)
    except NotImplementedError:
        raise ValueError(f"There are no draws from {prior}; give it a proper prior.") from None


def _add(prior: Any, name: str) -> Any:
    return get_distribution_from_prior(prior)(name, **prior.args)


def _has_own_bounds(prior: Any) -> bool:
    distribution = get_distribution_from_prior(prior)
    bounded = (PositiveContinuous, UnitContinuous, BoundedContinuous)
    return not isinstance(distribution, type) or issubclass(distribution, bounded)


def _constant(name: str, value: Any, dims: Any = None) -> Any:
    return pm.Deterministic(name, pt.as_tensor(value))


def _truncated(name: str, arguments: dict[str, Any], lower: float, upper: float) -> Any:
    def build(
        label: str, lower: Any = None, upper: Any = None, dims: Any = None, **own: Any
    ) -> Any:
        return pm.Truncated(label, getattr(pm, name).dist(**own), lower=lower, upper=upper)

    bounds = {key: end for key, end in [("lower", lower), ("upper", upper)] if np.isfinite(end)}
    return bmb.Prior(f"Truncated{name}", dist=build, **arguments, **bounds)
