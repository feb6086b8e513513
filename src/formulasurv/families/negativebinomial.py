"""Counts with variance mean + mean**2 / shape."""

from formulasurv.families.counting import draw_poisson, log_inverse_factorial, summed_tails
from formulasurv.likelihood import Family, Kernel, Parameter, Point, Support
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
)
