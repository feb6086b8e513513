"""Zero inflation: a count is an extra zero with the chance zi, and is otherwise the family's."""

import numpy as np

from formulasurv.helpers.arrays import Floats
from formulasurv.likelihood.blocks import BELOW, EXACT, Bounds, Rows, log_probability
from formulasurv.likelihood.distribution import Distribution, Modifier
from formulasurv.likelihood.family import Family, Parameter, Support
from formulasurv.native.dual import Dual, softplus
from formulasurv.native.jit import helper
from formulasurv.native.memory import Matrix


@helper
def mix_in_zeros(own: int, bounds: Bounds, parameters: Matrix, out: Matrix, spare: Matrix) -> None:
    """Change the probability P in `out` to (1 - z) P, plus z where the bounds include zero.

    Row `own` of `parameters` has the logit of z.
    """
    logit, count, inner_share = parameters[own], bounds.size, spare[0]
    if bounds.kind in (EXACT, BELOW):
        is_below = bounds.kind == BELOW
        values = (bounds.upper if is_below else bounds.lower)[0, bounds.start :]
        for i in range(count):
            # z + (1 - z) P = (1 - z) (odds of z + P)
            excess = softplus(Dual(out[0, i] - logit[i], 1.0, 0.0, 0.0))
            has_zero = is_below or values[i] == 0.0
            out[0, i] = logit[i] + excess.value if has_zero else out[0, i]
            inner_share[i] = excess.d0 if has_zero else 1.0
        for p in range(1, 1 + own):
            for i in range(count):
                out[p, i] = out[p, i] * inner_share[i] if inner_share[i] != 0.0 else 0.0
    else:
        for i in range(count):
            inner_share[i] = 1.0
    for i in range(count):
        log_rest = -softplus(Dual(logit[i], 1.0, 0.0, 0.0))
        out[0, i] += log_rest.value
        out[1 + own, i] = log_rest.d0 + (1.0 - inner_share[i])


def _with_extra_zeros(
    rows: Rows, depth: int, bounds: Bounds, parameters: Matrix, out: Matrix, spare: Matrix
) -> None:
    log_probability(rows, depth, bounds, parameters, out, spare)
    mix_in_zeros(rows.width + depth, bounds, parameters, out, spare)


class ExtraZeros(Modifier):
    parameters = (Parameter("zi", "beta(1, 1)", "logit"),)
    formula_describes = "apart from the extra zeros"
    predictions_describe = "extra zeros included"
    log_probability = staticmethod(_with_extra_zeros)
    is_linear = may_vanish = True

    def suits(self, family: Family) -> bool:
        return family.support in (Support.COUNT, Support.SUCCESSES)

    def mean(self, inner: Distribution, *values: Floats) -> Floats:
        return (1 - values[-1]) * inner.mean(*values[:-1])

    def draw(
        self, inner: Distribution, rng: np.random.Generator, trials: Floats, *values: Floats
    ) -> Floats:
        counts = inner.draw(rng, trials, *values[:-1])
        return np.where(rng.random(np.shape(counts)) < values[-1], 0.0, counts)


EXTRA_ZEROS = ExtraZeros()
