"""Records for the families that only Bambi has. PyMC supplies their densities and most draws."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from threading import Lock
from typing import Any

import numpy as np

from formulasurv.arrays import Floats
from formulasurv.families.family import Family, Parameter, Support

UNSUPPORTED = ("categorical", "cumulative", "sratio", "multinomial", "dirichlet_multinomial")

LOG_MEDIAN = ("lognormal", "hurdle_lognormal")
"""Bambi calls the log of these families' medians their mean, under an identity link."""

_ONE_AT_A_TIME = Lock()
"""A PyTensor function keeps its inputs and outputs in itself, so threads cannot share it."""


def pymc_distribution(family: str, trials: Any, values: Sequence[Any]) -> Any:
    import pymc as pm
    from bambi.defaults import get_builtin_family

    theirs = get_builtin_family(family)
    location = pm.math.log(values[0]) if family in LOG_MEDIAN else values[0]
    arguments = dict(zip(theirs.likelihood.params, (location, *values[1:]), strict=True))
    if hasattr(theirs, "transform_kwargs"):
        arguments = theirs.transform_kwargs(arguments)
    if BAMBI_FAMILIES[family].support is Support.SUCCESSES:
        arguments["n"] = trials.astype("int64")
    return getattr(pm, theirs.likelihood.name).dist(**arguments)


@cache
def _compiled(family: str, draws: bool) -> Callable[..., Any]:
    """A function of flat arrays: (values or nothing, trials, parameters)."""
    import pymc as pm
    import pytensor.tensor as pt

    value, trials, *values = (
        pt.dvector() for _ in range(3 + len(BAMBI_FAMILIES[family].parameters))
    )
    distribution = pymc_distribution(family, trials, values)
    output = distribution if draws else pm.logp(distribution, value)
    return pm.pytensorf.compile([value, trials, *values], output, on_unused_input="ignore")


def _call(function: Callable[..., Any], *arrays: Floats) -> Floats:
    shape = np.broadcast_shapes(*map(np.shape, arrays))
    flat = [np.broadcast_to(array, shape).astype(float).ravel() for array in arrays]
    return np.asarray(function(*flat), dtype=float).reshape(shape)


def _log_density(family: str, *arrays: Floats) -> Floats:
    with _ONE_AT_A_TIME:
        return _call(_compiled(family, draws=False), *arrays)


def _draw(family: str, rng: np.random.Generator, trials: Floats, *values: Floats) -> Floats:
    with _ONE_AT_A_TIME:
        function: Any = _compiled(family, draws=True)
        for state in function.get_shared():
            state.set_value(np.random.default_rng(rng.integers(2**63)))
        return _call(function, trials, trials, *values)


def _draw_hurdle_poisson(
    rng: np.random.Generator, trials: Floats, mean: Floats, psi: Floats
) -> Floats:
    """PyMC rejects zeros, which fails for a small mean. Here the first event is placed within a
    unit of time, by inversion, and those that follow it are counted."""
    first = -np.log1p(rng.random(np.shape(mean)) * np.expm1(-mean))
    later = rng.poisson(np.maximum(mean - first, 0))
    return (1.0 + later) * (rng.random(np.shape(mean)) < psi)


def _draw_hurdle_negativebinomial(
    rng: np.random.Generator, trials: Floats, mean: Floats, alpha: Floats, psi: Floats
) -> Floats:
    """As for the Poisson, with a rate that is gamma and is updated by the first event."""
    any_event = -np.expm1(-alpha * np.log1p(mean / alpha))
    first = alpha * np.expm1(-np.log1p(-rng.random(np.shape(mean)) * any_event) / alpha)
    later = rng.poisson(rng.gamma(alpha + 1, np.maximum(mean - first, 0) / (alpha + first)))
    return (1.0 + later) * (rng.random(np.shape(mean)) < psi)


def _family(
    name: str,
    support: Support,
    links: tuple[str, ...],
    parameters: tuple[Parameter, ...],
    mean: Callable[..., Floats] = lambda location, *others: location,
    location: str = "mean",
    draw: Callable[..., Floats] | None = None,
) -> Family:
    return Family(
        name,
        support,
        location,
        links,
        mean,
        draw or partial(_draw, name),
        parameters,
        log_density=partial(_log_density, name),
    )


def _scale(name: str, unit_power: int = 1) -> Parameter:
    return Parameter(name, "exponential(1)", unit_power=unit_power)


def _inflated(mean: Floats, *others: Floats) -> Floats:
    return mean * others[-1]


_REAL, _POSITIVE, _SHARE = ("identity", "log"), ("log", "identity"), ("logit", "probit", "cloglog")
_PSI = Parameter("psi", "beta(2, 2)", "logit")
_ALPHA = Parameter("alpha", "inv_gamma(1, 0.5)")
_KAPPA = Parameter("kappa", "inv_gamma(1, 1)")
_PART = "mean of the count part"

BAMBI_FAMILIES = {
    family.name: family
    for family in [
        _family(
            "t",
            Support.REAL,
            _REAL,
            (_scale("sigma"), Parameter("nu", "gamma(2, 0.1)")),
            lambda mu, sigma, nu: np.where(nu > 1, mu, np.nan),
            "centre",
        ),
        _family("laplace", Support.REAL, _REAL, (_scale("b"),)),
        _family(
            "asymmetriclaplace",
            Support.REAL,
            _REAL,
            (
                Parameter("b", "exponential(0.1)", unit_power=-1),
                Parameter("kappa", "lognormal(0, 1)"),
            ),
            lambda mu, b, kappa: mu - (kappa - 1 / kappa) / b,
            "mode",
        ),
        _family(
            "exgaussian",
            Support.REAL,
            _REAL,
            (_scale("sigma"), _scale("nu")),
            lambda mu, sigma, nu: mu + nu,
            "mean of the normal part",
        ),
        _family(
            "vonmises",
            Support.ANGLE,
            ("identity",),
            (_KAPPA,),
            lambda mu, kappa: np.angle(np.exp(1j * mu)),
            "mean direction",
        ),
        _family("beta", Support.PROPORTION, _SHARE, (_KAPPA,)),
        _family(
            "wald",
            Support.TIME,
            ("inverse_squared", "inverse", *_POSITIVE),
            (Parameter("lam", "exponential(0.05)", unit_power=1),),
        ),
        _family("zero_inflated_poisson", Support.COUNT, _POSITIVE, (_PSI,), _inflated, _PART),
        _family(
            "zero_inflated_negativebinomial",
            Support.COUNT,
            _POSITIVE,
            (_ALPHA, _PSI),
            _inflated,
            _PART,
        ),
        _family(
            "zero_inflated_binomial",
            Support.SUCCESSES,
            _SHARE,
            (_PSI,),
            _inflated,
            "probability in the count part",
        ),
        _family(
            "hurdle_poisson",
            Support.COUNT,
            _POSITIVE,
            (_PSI,),
            lambda mu, psi: psi * mu / -np.expm1(-mu),
            _PART,
            _draw_hurdle_poisson,
        ),
        _family(
            "hurdle_negativebinomial",
            Support.COUNT,
            _POSITIVE,
            (_ALPHA, _PSI),
            lambda mu, alpha, psi: psi * mu / -np.expm1(-alpha * np.log1p(mu / alpha)),
            _PART,
            _draw_hurdle_negativebinomial,
        ),
        _family(
            "hurdle_gamma",
            Support.NON_NEGATIVE,
            _POSITIVE,
            (_ALPHA, _PSI),
            _inflated,
            "mean of the positive part",
        ),
        _family(
            "hurdle_lognormal",
            Support.NON_NEGATIVE,
            ("log",),
            (_scale("sigma", 0), _PSI),
            lambda median, sigma, psi: psi * median * np.exp(sigma**2 / 2),
            "median of the positive part",
        ),
    ]
}
