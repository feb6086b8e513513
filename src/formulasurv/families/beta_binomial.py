"""Successes whose probability varies from row to row, as beta(p kappa, (1 - p) kappa)."""

import numpy as np

from formulasurv.families.counting import log_choose, summed_tails
from formulasurv.helpers.arrays import Floats
from formulasurv.likelihood import Family, Kernel, Parameter, Point, Support
from formulasurv.native.dual import Dual, clip, constant, exp
from formulasurv.native.jit import inline
from formulasurv.native.special import log_rising

_LARGEST_LOGIT = 300.0
"""Not far beyond it, one of the beta's shapes would round to zero."""


@inline
def _kappa(log_kappa: Dual, unused: Dual) -> Dual:
    return exp(log_kappa)


@inline
def _beta_shapes(logit: Dual, kappa: Dual) -> tuple[Dual, Dual]:
    logit = clip(logit, -_LARGEST_LOGIT, _LARGEST_LOGIT)
    return kappa / (exp(-logit) + 1.0), kappa / (exp(logit) + 1.0)


@inline
def _log_mass(logit: Dual, point: Point, kappa: Dual) -> Dual:
    a, b = _beta_shapes(logit, kappa)
    # Beyond the limit, any unlikely outcome has a probability in proportion to exp(-|logit|).
    excess = logit - clip(logit, -_LARGEST_LOGIT, _LARGEST_LOGIT)
    any_success, any_failure = min(point.value, 1.0), min(point.trials - point.value, 1.0)
    return (
        excess * (-any_failure if logit.value > 0.0 else any_success)
        + log_rising(a, constant(point.value))
        + log_rising(b, constant(point.trials - point.value))
        - log_rising(kappa, constant(point.trials))
        + point.log_term
    )


@inline
def _step(y: float, logit: Dual, point: Point, kappa: Dual) -> Dual:
    a, b = _beta_shapes(logit, kappa)
    failures = point.trials - y
    return (a + y) / (b + (failures - 1.0)) * (failures / (y + 1.0))


def _draw(rng: np.random.Generator, trials: Floats, p: Floats, kappa: Floats) -> Floats:
    tiny = np.finfo(float).tiny
    own = rng.beta(np.maximum(p * kappa, tiny), np.maximum((1 - p) * kappa, tiny))
    return np.asarray(rng.binomial(trials.astype(np.int64), own), dtype=float)


BETA_BINOMIAL = Family(
    "beta_binomial",
    Support.SUCCESSES,
    location="mean probability",
    links=("logit", "probit", "cloglog"),
    parameters=(Parameter("kappa", "inv_gamma(1, 1)"),),
    mean=lambda p, kappa: p,
    draw=_draw,
    kernel=Kernel("beta_binomial", 2, log_choose, _log_mass, summed_tails(_step), constants=_kappa),
    ratio="odds",
)
