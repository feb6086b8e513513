"""In an average over rows that differ only in their locations, a few dozen can stand in for all.

That changes it by about one part in 100,000. Arrays are (draws, rows).
"""

import numpy as np

from formulasurv.helpers.arrays import Floats, chunks
from formulasurv.predict.batch import Batch, divide
from formulasurv.spec import Linear

_BIN_WIDTH = 0.5


def merge_rows(linear: Linear, shares: Floats) -> tuple[Batch, Floats]:
    """`merge_locations` for all the draws, without holding all of their rows at once."""
    parts = []
    for part in chunks(linear.count, len(linear)):
        batch = Batch.of(linear.at_draws(part))
        own = np.broadcast_to(shares, batch.values[0].shape)
        parts.append((part, *merge_locations(batch.values[0], own, batch.steepness)))
    # A part with fewer bins than the others repeats its first, with no share.
    location = np.empty((linear.count, max(own.shape[1] for *_, own in parts)))
    merged = np.zeros_like(location)
    for part, points, own in parts:
        location[part] = points[:, :1]
        location[part, : own.shape[1]], merged[part, : own.shape[1]] = points, own
    return Batch.of(linear[:1]).at(location), merged


def merge_locations(location: Floats, shares: Floats, steepness: Floats) -> tuple[Floats, Floats]:
    """Two locations for each narrow bin, with its share and its three moments."""
    draws, rows = location.shape
    low = location.min(axis=1, keepdims=True)
    width, bins = divide(low, location.max(axis=1, keepdims=True), steepness, _BIN_WIDTH)
    if not 4 * bins < rows:
        return location, shares
    bins = int(bins)
    position = (location - low) * (1 / width)
    own_bin = position.astype(np.int64)
    position -= own_bin
    own_bin += bins * np.arange(draws)[:, None]
    term, sums = np.array(shares), []
    for _ in range(4):
        sums.append(np.bincount(own_bin.ravel(), term.ravel(), draws * bins).reshape(draws, bins))
        term *= position
    mean, second, third = np.array(sums[1:]) / np.maximum(sums[0], 1e-300)
    # Gauss's two-point rule. Rounding in a bin of one location must not throw a point out of it.
    variance = np.maximum(second - mean**2, 1e-14)
    lean = np.clip((third - mean * (3 * second - 2 * mean**2)) / (2 * variance), -0.5, 0.5)
    reach = np.sqrt(lean**2 + variance)
    points = np.tile(np.arange(bins) + mean + lean, 2) + np.hstack([-reach, reach])
    parts = np.hstack([1 + lean / reach, 1 - lean / reach]) / 2
    return low + points * width, np.tile(sums[0], 2) * parts
