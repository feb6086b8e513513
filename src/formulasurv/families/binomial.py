"""Successes in a number of trials, or in one."""

from dataclasses import replace
from typing import Any

import numpy as np

from formulasurv.families.counting import log_choose, summed_tails
from formulasurv.families.family import Family, Support
from formulasurv.families.kernel import Kernel, Point
from formulasurv.native.dual import Dual, exp, softplus
from formulasurv.native.jit import inline


@inline
def _log_mass(logit: Dual, point: Point, constants: Any) -> Dual:
    return point.value * logit - point.trials * softplus(logit) + point.log_term


@inline
def _step(y: float, logit: Dual, point: Point, constants: Any) -> Dual:
    return exp(logit) * ((point.trials - y) / (y + 1.0))


BINOMIAL = Family(
    "binomial",
    Support.SUCCESSES,
    location="probability",
    links=("logit", "probit", "cloglog"),
    mean=lambda p: p,
    draw=lambda rng, trials, p: rng.binomial(trials.astype(np.int64), p),
    kernel=Kernel("binomial", 1, log_choose, _log_mass, summed_tails(_step)),
    ratio="odds",
)
BERNOULLI = replace(BINOMIAL, name="bernoulli", support=Support.BINARY)
