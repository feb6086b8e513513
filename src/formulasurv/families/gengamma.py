"""Prentice's generalised gamma: Weibull at Q = 1, gamma at Q = sigma, lognormal at Q = 0."""

import numpy as np
from scipy import special

from formulasurv.families.log_gamma import LOG_GAMMA, shape_of, standardise
from formulasurv.families.standard import time_family
from formulasurv.helpers.arrays import Floats
from formulasurv.likelihood import Parameter


def _mean(scale: Floats, sigma: Floats, q: Floats) -> Floats:
    near_normal = np.abs(q) < 1e-4
    safe_q = np.where(near_normal, 1.0, q)
    k, power = 1 / safe_q**2, sigma / safe_q
    log_moment = np.where(
        near_normal,
        sigma**2 / 2 - q * sigma * (3 + sigma**2) / 6,
        special.gammaln(k + power) - special.gammaln(k) - power * np.log(k),
    )
    return np.where(sigma * q > -1, scale * np.exp(log_moment), np.inf)


GENGAMMA = time_family(
    "gengamma",
    LOG_GAMMA,
    constants=shape_of,
    standardise=standardise,
    time_at=lambda w, scale, sigma, q: scale * np.exp(sigma * w),
    standard_shape=lambda scale, sigma, q: (q,),
    location="time scale",
    links=("log",),
    parameters=(Parameter("sigma", "exponential(1)"), Parameter("Q", "normal(0, 1.5)", "identity")),
    mean=_mean,
    ratio="time",
    steepness=lambda sigma, q: np.maximum(1, np.abs(q)) / sigma,
)
