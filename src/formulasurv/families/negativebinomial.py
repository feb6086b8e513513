"""Counts with variance mean + mean**2 / shape."""

import numpy as np

from formulasurv.families.counting import draw_poisson, log_inverse_factorial, summed_tails
from formulasurv.helpers.arrays import Floats
from formulasurv.likelihood import Family, Kernel, Parameter, Point, Support
from formulasurv.likelihood.family import AboveZero
from formulasurv.native.dual import Dual, constant, exp, softplus
from formulasurv.native.jit import inline
from formulasurv.native.special import log_rising


@inline
def _constants(log_shape: Dual, unused: Dual) -> tuple[Dual, Dual]:
    return exp(log_shape), log_shape


@inline
def _log_mass(log_mean: Dual, point: Point, constants: tuple[Dual, ...]) -> Dual:
    shape, log_shape = constants
    logit = log_mean - log_shape
    return (
        log_rising(shape, constant(point.value))
        + point.value * logit
        - (shape + point.value) * softplus(logit)
        + point.log_term
    )


@inline
def _step(y: float, log_mean: Dual, point: Point, constants: tuple[Dual, ...]) -> Dual:
    shape, log_shape = constants
    return (shape + y) * (1.0 / (y + 1.0)) * (1.0 / (exp(log_shape - log_mean) + 1.0))


def _any_event(mean: Floats, shape: Floats) -> Floats:
    return -np.expm1(-shape * np.log1p(mean / shape))


def _draw_above_zero(
    rng: np.random.Generator, trials: Floats, mean: Floats, shape: Floats
) -> Floats:
    """As for the Poisson, with a rate that is gamma and is updated by the first event."""
    share = rng.random(np.shape(mean)) * _any_event(mean, shape)
    first = np.minimum(shape * np.expm1(-np.log1p(-share) / shape), np.finfo(float).max)
    return 1.0 + draw_poisson(
        rng, rng.gamma(shape + 1, np.maximum(mean - first, 0) / (shape + first))
    )


NEGATIVE_BINOMIAL = Family(
    "negativebinomial",
    Support.COUNT,
    location="mean count",
    links=("log", "identity"),
    parameters=(Parameter("shape", "inv_gamma(0.5, 0.2)"),),
    mean=lambda mean, shape: mean,
    draw=lambda rng, trials, mean, shape: draw_poisson(rng, rng.gamma(shape, mean / shape)),
    kernel=Kernel(
        "negativebinomial", 2, log_inverse_factorial, _log_mass, summed_tails(_step), _constants
    ),
    ratio="rate",
    above_zero=AboveZero(_any_event, _draw_above_zero),
)
