"""A hurdle: the response is zero with the chance hu, and is otherwise the family's, given Y > 0."""

import numpy as np

from formulasurv.helpers.arrays import Floats
from formulasurv.likelihood.blocks import BELOW, BETWEEN, EXACT, Bounds, Rows, log_probability
from formulasurv.likelihood.distribution import Distribution, Modifier
from formulasurv.likelihood.family import Family, Parameter, Support
from formulasurv.likelihood.modifiers.extra_zeros import mix_in_zeros
from formulasurv.native.elementary import log1mexp_and_slope
from formulasurv.native.memory import Matrix


def _with_hurdle(
    rows: Rows, depth: int, bounds: Bounds, parameters: Matrix, out: Matrix, spare: Matrix
) -> None:
    kind, start, count, lower, upper = bounds
    own, is_count = rows.width + depth, len(rows.zero) > 0
    above_zero = Bounds(BETWEEN, start, count, rows.zero, upper)
    wanted = above_zero if is_count and kind == BELOW else bounds
    log_probability(rows, depth, wanted, parameters, out, spare)
    if is_count:
        # Divide by P(Y > 0) = 1 - P(0). A mass needs no room to work in.
        at_zero = Bounds(EXACT, start, count, rows.zero, rows.zero)
        log_probability(rows, depth, at_zero, parameters, spare, spare)
        for i in range(count):
            log_above, spare[0, i] = log1mexp_and_slope(spare[0, i])
            out[0, i] -= log_above
        for p in range(1, 1 + own):
            for i in range(count):
                out[p, i] -= spare[0, i] * spare[p, i] if spare[0, i] != 0.0 else 0.0
    if kind in (EXACT, BELOW):
        highest = (upper if kind == BELOW else lower)[0, start:]
        for i in range(count):
            out[0, i] = -np.inf if highest[i] == 0.0 else out[0, i]
    mix_in_zeros(own, bounds, parameters, out, spare)


class Hurdle(Modifier):
    parameters = (Parameter("hu", "beta(1, 1)", "logit"),)
    formula_describes = "past the hurdle"
    predictions_describe = "zeros included"
    log_probability = staticmethod(_with_hurdle)
    is_linear = True
    needs_mass_at_zero = True

    def suits(self, family: Family) -> bool:
        return family.above_zero is not None

    def mean(self, inner: Distribution, *values: Floats) -> Floats:
        assert inner.family.above_zero is not None
        above = inner.family.above_zero.probability(*values[:-1])
        # As a count's mean goes to zero, all that is left above zero is a count of 1.
        return (1 - values[-1]) * np.where(above == 0, 1.0, inner.mean(*values[:-1]) / above)

    def draw(
        self, inner: Distribution, rng: np.random.Generator, trials: Floats, *values: Floats
    ) -> Floats:
        assert inner.family.above_zero is not None
        positive = inner.family.above_zero.draw(rng, trials, *values[:-1])
        if inner.family.support is Support.NON_NEGATIVE:  # a tiny gamma draw can round to zero
            positive = np.maximum(positive, np.finfo(float).tiny)
        return np.where(rng.random(np.shape(positive)) < values[-1], 0.0, positive)

    def inverse_survival(
        self, inner: Distribution, log_survival: Floats, *values: Floats
    ) -> Floats:
        inner_log_survival = log_survival - np.log1p(-values[-1])
        positive = inner.inverse_survival(np.minimum(inner_log_survival, -1e-300), *values[:-1])
        return np.where(inner_log_survival < 0, positive, 0.0)


HURDLE = Hurdle()
