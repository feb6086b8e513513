"""Zero inflation: a count is an extra zero with the chance zi, and is otherwise the family's."""

import numpy as np

from formulasurv.helpers.arrays import Floats
from formulasurv.likelihood.blocks import BELOW, EXACT, Bounds, Rows, log_probability
from formulasurv.likelihood.distribution import Distribution, Modifier
from formulasurv.likelihood.family import Family, Parameter, Support
from formulasurv.likelihood.modifiers.point_mass import mix_in_point_mass
from formulasurv.native.jit import helper
from formulasurv.native.memory import Matrix


@helper
def mix_in_zeros(own: int, bounds: Bounds, parameters: Matrix, out: Matrix, spare: Matrix) -> None:
    """`mix_in_point_mass` at zero."""
    may_be_zero, is_below = bounds.kind in (EXACT, BELOW), bounds.kind == BELOW
    if may_be_zero:
        values = (bounds.upper if is_below else bounds.lower)[0, bounds.start :]
        for i in range(bounds.size):
            spare[0, i] = 1.0 if is_below or values[i] == 0.0 else 0.0
    mix_in_point_mass(own, bounds.size, may_be_zero, spare[0], parameters, out)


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
