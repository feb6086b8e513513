"""One transition's hazard, for some rows under some draws, at some nodes of the group effects."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from formulasurv.helpers.arrays import Floats, Ints
from formulasurv.likelihood import Distribution
from formulasurv.predict.mixture import Mixture

_LARGEST = 1e150
"""Of a cumulative hazard, so that differences and products stay finite."""


@dataclass(frozen=True)
class Hazard:
    """Methods take `times`, and the `rows` that hold then, which broadcast to (times, subjects).

    They return (draws, times, cells). A cell is a subject at a node; the first node's come first.
    """

    distribution: Distribution
    linear: list[Floats]
    """Each broadcasts to (draws, nodes, rows)."""
    nodes: int = 1

    @cached_property
    def as_multiples(self) -> tuple[Self, Floats] | None:
        """If within each draw all are multiples of one baseline: that, and the multiples."""
        distribution, location = self.distribution, self.linear[0]
        power = distribution.family.hazard_power
        has_one_shape = all((values == values[:, :1, :1]).all() for values in self.linear[1:])
        if (
            power is None
            or distribution.link != "log"
            or distribution.modifiers
            or not has_one_shape
        ):
            return None
        baseline = [
            location.mean(axis=(1, 2), keepdims=True),
            *(v[:, :1, :1] for v in self.linear[1:]),
        ]
        logs = power(*distribution.natural(baseline)[1:]) * (location - baseline[0])
        return type(self)(distribution, baseline), np.minimum(np.exp(logs), _LARGEST)

    def cumulative(self, times: Floats, rows: Ints) -> Floats:
        return self._evaluate(Hazard._cumulative, times, rows)

    def rate(self, times: Floats, rows: Ints) -> Floats:
        return self._evaluate(Hazard._rate, times, rows)

    def by_cell(self, values: Floats, rows: Ints) -> Floats:
        """From (draws, nodes, rows). What is the same in every cell stays one."""
        if values.shape[1:] == (1, 1):
            return values
        picked = values.take(rows if values.shape[2] > 1 else 0 * rows, axis=2)
        picked = np.broadcast_to(picked, (len(values), self.nodes, *rows.shape))
        return picked.transpose(0, 2, 1, 3).reshape(len(values), len(rows), -1)

    def _evaluate(self, method: Callable[..., Floats], times: Floats, rows: Ints) -> Floats:
        """A baseline is evaluated once at each distinct time."""
        if self.as_multiples is None:
            return method(self, times, rows)
        baseline, multiples = self.as_multiples
        distinct, which = np.unique(times, return_inverse=True)
        values = method(baseline, distinct[:, None], rows)[..., 0].take(which, axis=1)
        return self._tiled(values) * self.by_cell(multiples, rows)

    def _cumulative(self, times: Floats, rows: Ints) -> Floats:
        return np.minimum(-self._log_probability(times, rows, is_density=False), _LARGEST)

    def _rate(self, times: Floats, rows: Ints) -> Floats:
        log_density = self._log_probability(times, rows, is_density=True)
        log_survival = self._log_probability(times, rows, is_density=False)
        return np.where(log_survival == -np.inf, np.inf, np.exp(log_density - log_survival))

    def _tiled(self, values: Floats) -> Floats:
        """From subjects to cells, along the last axis."""
        return np.tile(values, self.nodes) if values.shape[-1] > 1 and self.nodes > 1 else values

    def _log_probability(self, times: Floats, rows: Ints, is_density: bool) -> Floats:
        times, linear = self._tiled(times), [self.by_cell(values, rows) for values in self.linear]
        mixture = Mixture(self.distribution, linear, np.ones((1, *times.shape)), pooled=False)
        return mixture.log_probability(times, times if is_density else np.inf)
