"""A costly prediction for many rows that differ only in their locations, read from a grid.

The grid is refined until cubics through its logs are right to about one part in 100,000.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from formulasurv.arrays import Floats, chunks
from formulasurv.predict.batch import Batch, divide
from formulasurv.predict.linear import Linear
from formulasurv.threads import map_pieces

_SPACINGS = (0.2, 0.1, 0.05)
_MOST_ROUGHNESS = 1e-3
"""The largest fourth difference. A cubic's error is a fortieth of that."""


@dataclass(frozen=True)
class Grid:
    low: Floats
    width: Floats
    """Each draw's lowest location, and the width of its steps."""
    cubics: Floats
    """Each step's coefficients, highest power first, as (4, draws, steps, at)."""

    @classmethod
    def of(cls, linear: Linear, evaluate: Callable[[Batch], Floats]) -> Self | None:
        """None if it would save little, or if the prediction is not smooth and positive."""

        def extremes(draws: slice) -> Floats:
            location = linear.at_draws(draws).values()[0]
            return np.column_stack([location.min(axis=1), location.max(axis=1)])

        def at_nodes(draws: slice) -> Floats:
            nodes = low[draws] + width[draws] * np.arange(-1, steps + 2)
            return evaluate(Batch.of(first.at_draws(draws)).at(nodes))

        low, high = np.hsplit(np.vstack(map_pieces(extremes, chunks(linear.count, len(linear)))), 2)
        first = linear[:1]
        for spacing in _SPACINGS:
            width, steps = divide(low, high, Batch.of(first).steepness, spacing)
            steps = max(steps, 2)  # the least that gives a fourth difference
            if not 3 * (steps + 3) < len(linear):
                break
            with np.errstate(all="ignore"):
                logs = np.log(np.vstack(map_pieces(at_nodes, chunks(linear.count, 4 * int(steps)))))
            if not np.isfinite(logs).all():
                break
            slope, second, third, fourth = (np.diff(logs, order, axis=1) for order in range(1, 5))
            if (np.abs(fourth) < _MOST_ROUGHNESS * np.maximum(np.abs(logs[:, 2:-2]), 1)).all():
                cubic, square = third / 6, second[:, :-1] / 2
                terms = [cubic, square, slope[:, 1:-1] - square - cubic, logs[:, 1:-2]]
                return cls(low, width, np.array(terms))
        return None

    def read(self, location: Floats) -> Floats:
        """From (draws, rows) to (draws, rows, at)."""
        _, draws, steps, points = self.cubics.shape
        position = (location - self.low) * (1 / self.width)
        step = np.minimum(position.astype(np.int64), steps - 1)
        position = (position - step)[..., None]
        step += steps * np.arange(draws)[:, None]
        result = np.zeros((*location.shape, points))
        for coefficients in self.cubics:
            result *= position
            result += coefficients.reshape(-1, points).take(step, axis=0)
        return np.exp(result, out=result)
