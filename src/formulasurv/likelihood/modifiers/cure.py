"""A share who never have the event: S(t) = cure + (1 - cure) S_inner(t)."""

import numpy as np

from formulasurv.helpers.arrays import Floats
from formulasurv.likelihood.blocks import ABOVE, Bounds, Rows, log_probability
from formulasurv.likelihood.distribution import Distribution, Modifier
from formulasurv.likelihood.family import Family, Parameter, Support
from formulasurv.native.dual import Dual, softplus
from formulasurv.native.memory import Matrix


def _with_cure(
    rows: Rows, depth: int, bounds: Bounds, parameters: Matrix, out: Matrix, spare: Matrix
) -> None:
    log_probability(rows, depth, bounds, parameters, out, spare)
    own, count = rows.width + depth, bounds.size
    logit, uncured_given_bounds = parameters[own], spare[0]
    for i in range(count):
        log_uncured = -softplus(Dual(logit[i], 1.0, 0.0, 0.0))
        spare[1, i], out[1 + own, i] = log_uncured.value, log_uncured.d0
    if bounds.kind == ABOVE:
        # Only a right-censored row can be cured: (1 - cure) (odds of cure + S_inner).
        for i in range(count):
            excess = softplus(Dual(out[0, i] - logit[i], 1.0, 0.0, 0.0))
            out[0, i], uncured_given_bounds[i] = logit[i] + excess.value, excess.d0
            out[1 + own, i] += 1.0 - excess.d0
        for p in range(1, 1 + own):
            for i in range(count):
                share = uncured_given_bounds[i]
                out[p, i] = out[p, i] * share if share != 0.0 else 0.0
    for i in range(count):
        out[0, i] += spare[1, i]


class Cure(Modifier):
    parameters = (Parameter("cure", "beta(1, 1)", "logit"),)
    formula_describes = "among the uncured"
    predictions_describe = "cured and uncured together"
    log_probability = staticmethod(_with_cure)
    is_linear = True

    def suits(self, family: Family) -> bool:
        return family.support is Support.TIME

    def mean(self, inner: Distribution, *values: Floats) -> Floats:
        return np.full(np.broadcast_shapes(*map(np.shape, values)), np.inf)

    def draw(
        self, inner: Distribution, rng: np.random.Generator, trials: Floats, *values: Floats
    ) -> Floats:
        times = inner.draw(rng, trials, *values[:-1])
        return np.where(rng.random(np.shape(times)) < values[-1], np.inf, times)

    def inverse_survival(
        self, inner: Distribution, log_survival: Floats, *values: Floats
    ) -> Floats:
        inner_cdf = -np.expm1(log_survival) / (1 - values[-1])
        times = inner.inverse_survival(np.log1p(-np.minimum(inner_cdf, 1 - 1e-16)), *values[:-1])
        return np.where(inner_cdf < 1, times, np.inf)


CURE = Cure()
