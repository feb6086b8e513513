"""Records for the families that only Bambi has. PyMC supplies their densities and most draws."""

from collections.abc import Callable

import numpy as np

from formulasurv.families import bambi
from formulasurv.helpers.arrays import Floats
from formulasurv.likelihood import Family, Parameter, Support

UNSUPPORTED = ("categorical", "cumulative", "sratio", "multinomial", "dirichlet_multinomial")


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
    def log_density(*arrays: Floats) -> Floats:
        return bambi.log_density(name, *arrays)

    draw = draw or (lambda *arguments: bambi.draw(name, *arguments))
    return Family(name, support, location, links, mean, draw, parameters, log_density=log_density)


def _scale(name: str, unit_power: int = 1) -> Parameter:
    return Parameter(name, "exponential(1)", unit_power=unit_power)


def _inflated(mean: Floats, *others: Floats) -> Floats:
    return mean * others[-1]


_REAL, _POSITIVE, _SHARE = ("identity", "log"), ("log", "identity"), ("logit", "probit", "cloglog")
_PSI = Parameter("psi", "beta(2, 2)", "logit")
_ALPHA = Parameter("alpha", "inv_gamma(1, 0.5)")
_KAPPA = Parameter("kappa", "inv_gamma(1, 1)")
_PART = "mean of the count part"

BAMBI_FAMILIES = [
    _family(
        "t",
        Support.REAL,
        _REAL,
        (_scale("sigma"), Parameter("nu", "gamma(2, 0.1)")),
        lambda mu, sigma, nu: np.where(nu > 1, mu, np.nan),
        "centre",
        # PyMC's draw divides by zero where a prior allows a tiny nu.
        lambda rng, trials, mu, sigma, nu: mu + sigma * rng.standard_t(nu, np.shape(mu)),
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
