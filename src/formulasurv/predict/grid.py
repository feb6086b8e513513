"""Interpolates a costly prediction, for many rows that differ only in their locations.

Within a draw, the prediction is then a function of the location alone. Its log is computed at
evenly spaced nodes, and read off for each row by cubic interpolation. The spacing is halved until
that is right to about one part in 100,000.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from formulasurv.helpers.arrays import Floats, chunks
from formulasurv.helpers.threads import map_pieces
from formulasurv.predict.batch import Batch, equal_steps
from formulasurv.spec import Linear

_SPACINGS = (0.2, 0.1, 0.05)
_MOST_ROUGHNESS = 1e-3
"""The largest fourth difference of the logs. The cubic's error is about 3/128 of it."""
_MOST_CELLS = 30_000_000


@dataclass(frozen=True)
class Grid:
    low: Floats
    width: Floats
    """Each draw's lowest location, and the width of its steps."""
    logs: Floats
    """(draws, nodes, at), from one step below the lowest location to one above the highest."""

    @classmethod
    def of(cls, linear: Linear, points: int, evaluate: Callable[[Batch], Floats]) -> Self | None:
        """None if it would save little, or if the prediction is not smooth and positive."""

        def extremes(draws: slice) -> Floats:
            location = linear.at_draws(draws).values()[0]
            return np.column_stack([location.min(axis=1), location.max(axis=1)])

        @np.errstate(all="ignore")
        def fill(draws: slice) -> float:
            """Compute these draws' logs, and return their roughness."""
            nodes = low[draws] + width[draws] * np.arange(-1, logs.shape[1] - 1)
            part = logs[draws] = np.log(evaluate(Batch.of(first.at_draws(draws)).at(nodes)))
            return np.max(np.abs(np.diff(part, 4, axis=1)) / np.maximum(np.abs(part[:, 2:-2]), 1))

        low, high = np.hsplit(np.vstack(map_pieces(extremes, chunks(linear.count, len(linear)))), 2)
        first = linear[:1]
        for spacing in _SPACINGS:
            width, steps = equal_steps(high - low, Batch.of(first).steepness, spacing)
            count = max(steps + 3, 5)  # the fewest nodes that give a fourth difference
            if not count < min(len(linear) / 3, _MOST_CELLS / (linear.count * points)):
                break
            logs = np.empty((linear.count, int(count), points))
            roughness = np.max(map_pieces(fill, chunks(linear.count, 4 * int(count))))
            if roughness < _MOST_ROUGHNESS:
                return cls(low, width, logs)
            if not np.isfinite(roughness):
                break
        return None

    def read(self, location: Floats) -> Floats:
        """From (draws, rows) to (draws, rows, at), by the cubic through the four nearest nodes.

        For logs a, b, c, d there, and a location x of the way from b to c, Everett's formula is
        b + x (c - b) + x (x - 1) / 6 [(2 - x)(a - 2b + c) + (1 + x)(b - 2c + d)].
        """
        draws, nodes, points = self.logs.shape
        position = (location - self.low) * (1 / self.width)
        step = np.minimum(position.astype(np.int64), nodes - 4)
        x = (position - step)[..., None]
        step += nodes * np.arange(draws)[:, None]
        a, b, c, d = (self.logs.reshape(-1, points)[k:].take(step, axis=0) for k in range(4))
        bend = (a - 2 * b + c) * (2 - x) + (b - 2 * c + d) * (1 + x)
        return np.exp(b + x * (c - b + (x - 1) / 6 * bend))
