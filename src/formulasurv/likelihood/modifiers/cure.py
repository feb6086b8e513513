"""A share who never have the event: S(t) = cure + (1 - cure) S_inner(t)."""

import numpy as np

from formulasurv.helpers.arrays import Floats
from formulasurv.likelihood.blocks import ABOVE, Bounds, Rows, log_probability
from formulasurv.likelihood.distribution import Distribution, Modifier
from formulasurv.likelihood.family import Family, Parameter, Support
from formulasurv.likelihood.modifiers.point_mass import mix_in_point_mass
from formulasurv.native.memory import Matrix


def _with_cure(
    rows: Rows, depth: int, bounds: Bounds, parameters: Matrix, out: Matrix, spare: Matrix
) -> None:
    log_probability(rows, depth, bounds, parameters, out, spare)
    for i in range(bounds.size):
        spare[0, i] = 1.0
    may_be_cured = bounds.kind == ABOVE  # only if right-censored
    mix_in_point_mass(rows.width + depth, bounds.size, may_be_cured, spare[0], parameters, out)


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
