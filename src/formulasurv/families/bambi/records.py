"""Records for the families that only Bambi has. PyMC supplies their densities and most draws."""

from collections.abc import Callable

import numpy as np

from formulasurv.families import bambi
from formulasurv.helpers.arrays import Floats
from formulasurv.likelihood import Family, Parameter, Support

UNSUPPORTED = ("categorical", "cumulative", "sratio", "multinomial", "dirichlet_multinomial")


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


def _scale(name: str) -> Parameter:
    return Parameter(name, "exponential(1)", unit_power=1)


_REAL, _POSITIVE, _SHARE = ("identity", "log"), ("log", "identity"), ("logit", "probit", "cloglog")
_KAPPA = Parameter("kappa", "inv_gamma(1, 1)")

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
]
