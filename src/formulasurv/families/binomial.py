"""Successes in a number of trials, or in one."""

from dataclasses import replace
from typing import Any

import numpy as np

from formulasurv.families.counting import log_choose, summed_tails
from formulasurv.likelihood import Family, Kernel, Point, Support
from formulasurv.native.dual import Dual, exp, softplus
from formulasurv.native.jit import inline


@inline
def _log_mass(logit: Dual, point: Point, constants: Any) -> Dual:
    # y logit - n softplus(logit) would cancel where the logit is huge, as under cloglog.
    is_likely = logit.value > 0.0
    size = logit * (1.0 if is_likely else -1.0)
    surprises = point.trials - point.value if is_likely else point.value
    return point.log_term - surprises * size - point.trials * softplus(-size)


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
