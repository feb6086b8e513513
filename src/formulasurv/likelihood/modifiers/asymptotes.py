"""A probability that runs between two others: p = floor + (ceiling - floor) F.

F is the inverse link of the main predictor. With a floor alone this is Abbott's formula.
"""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from formulasurv.helpers.arrays import Floats
from formulasurv.likelihood.blocks import Bounds, Rows, log_probability
from formulasurv.likelihood.distribution import Distribution, Modifier
from formulasurv.likelihood.family import Family, Parameter
from formulasurv.native.dual import Dual, softplus
from formulasurv.native.jit import helper, inline
from formulasurv.native.memory import Matrix

_ABSENT = 1e300
"""The logit of a ceiling that the model does not have, and minus that of a floor."""


@inline
def _log_both(logit: Dual) -> tuple[Dual, Dual]:
    """log p and log(1 - p). Neither is taken from the other where that would cancel."""
    size = logit * (1.0 if logit.value > 0.0 else -1.0)
    log_larger, above = -softplus(-size), 1.0 if logit.value > 0.0 else 0.0
    return log_larger - size * (1.0 - above), log_larger - size * above


@inline
def _log_sum(a: Dual, b: Dual) -> Dual:
    first = 1.0 if a.value > b.value else 0.0
    return a * first + b * (1.0 - first) + softplus((b - a) * (2.0 * first - 1.0))


@helper
def _between(
    rows: Rows,
    depth: int,
    bounds: Bounds,
    parameters: Matrix,
    out: Matrix,
    spare: Matrix,
    kept: Matrix,
    has_floor: bool,
    has_ceiling: bool,
) -> None:
    """Move the location to logit(p), evaluate the inner distribution there, and move it back.

    Meanwhile `kept` holds the location, and the three slopes of logit(p).
    """
    count, inner_depth = bounds.size, depth - int(has_floor and has_ceiling)
    floor_row, ceiling_row = rows.width + inner_depth, rows.width + depth
    for i in range(count):
        floor = parameters[floor_row, i] if has_floor else -_ABSENT
        ceiling = parameters[ceiling_row, i] if has_ceiling else _ABSENT
        log_risen, log_rest = _log_both(Dual(parameters[0, i], 1.0, 0.0, 0.0))
        log_floor, log_not_floor = _log_both(Dual(floor, 0.0, 1.0, 0.0))
        log_ceiling, log_not_ceiling = _log_both(Dual(ceiling, 0.0, 0.0, 1.0))
        success = _log_sum(log_floor + log_rest, log_ceiling + log_risen)
        logit = success - _log_sum(log_not_floor + log_rest, log_not_ceiling + log_risen)
        kept[0, i], kept[1, i] = parameters[0, i], logit.d0
        kept[2, i], kept[3, i] = logit.d1, logit.d2
        parameters[0, i] = logit.value
    log_probability(rows, inner_depth, bounds, parameters, out, spare)
    for i in range(count if has_floor else 0):
        out[1 + floor_row, i] = out[1, i] * kept[2, i]
    for i in range(count if has_ceiling else 0):
        out[1 + ceiling_row, i] = out[1, i] * kept[3, i]
    for i in range(count):
        parameters[0, i] = kept[0, i]
        out[1, i] *= kept[1, i]


def _with_floor(
    rows: Rows, depth: int, bounds: Bounds, parameters: Matrix, out: Matrix, spare: Matrix
) -> None:
    _between(rows, depth, bounds, parameters, out, spare, np.empty((4, bounds.size)), True, False)


def _with_ceiling(
    rows: Rows, depth: int, bounds: Bounds, parameters: Matrix, out: Matrix, spare: Matrix
) -> None:
    _between(rows, depth, bounds, parameters, out, spare, np.empty((4, bounds.size)), False, True)


def _with_both(
    rows: Rows, depth: int, bounds: Bounds, parameters: Matrix, out: Matrix, spare: Matrix
) -> None:
    _between(rows, depth, bounds, parameters, out, spare, np.empty((4, bounds.size)), True, True)


class Asymptotes(Modifier):
    parameters: ClassVar[tuple[Parameter, ...]] = (
        Parameter("floor", "beta(1, 3)", "logit"),
        Parameter("ceiling", "beta(3, 1)", "logit"),
    )
    formula_describes = "from the floor to the ceiling"
    predictions_describe = "floor and ceiling included"
    log_probability = staticmethod(_with_both)
    is_linear = may_vanish = True

    def suits(self, family: Family) -> bool:
        return family.support.has_trials and family.links[0] == "logit"

    def mean(self, inner: Distribution, *values: Floats) -> Floats:
        return inner.mean(*self._inner_values(values))

    def draw(
        self, inner: Distribution, rng: np.random.Generator, trials: Floats, *values: Floats
    ) -> Floats:
        return inner.draw(rng, trials, *self._inner_values(values))

    def _inner_values(self, values: Sequence[Floats]) -> list[Floats]:
        count = len(self.parameters)
        own = dict(zip(self.names, values[-count:], strict=True))
        floor, ceiling = own.get("floor", 0.0), own.get("ceiling", 1.0)
        return [np.minimum(floor * (1 - values[0]) + ceiling * values[0], 1), *values[1:-count]]


class Floor(Asymptotes):
    parameters = Asymptotes.parameters[:1]
    formula_describes = "above the floor"
    log_probability = staticmethod(_with_floor)


class Ceiling(Asymptotes):
    parameters = Asymptotes.parameters[1:]
    formula_describes = "under the ceiling"
    log_probability = staticmethod(_with_ceiling)


FLOOR, CEILING, FLOOR_AND_CEILING = Floor(), Ceiling(), Asymptotes()
