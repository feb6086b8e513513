"""Shortens an average over rows that differ only in their locations, by matching moments.

The locations are sorted into narrow bins. Each bin is replaced by the two weighted points that have
its total weight, mean m, variance v and third central moment k (the two-point Gauss rule):

    m + s - r with weight (1 + s / r) / 2,   and   m + s + r with weight (1 - s / r) / 2,

where s = k / (2 v) and r = sqrt(s^2 + v). That is exact for a cubic, and changes an average by
about one part in 100,000. Arrays are (draws, rows).
"""

import numpy as np

from formulasurv.helpers.arrays import Floats, chunks
from formulasurv.predict.batch import Batch, equal_steps
from formulasurv.spec import Linear

_BIN_WIDTH = 0.5


def merge_rows(linear: Linear, shares: Floats) -> tuple[Batch, Floats]:
    """`merge_locations` for all the draws, without holding all of their rows at once."""
    parts = []
    for part in chunks(linear.count, len(linear)):
        batch = Batch.of(linear.at_draws(part))
        row_shares = np.broadcast_to(shares, batch.values[0].shape)
        parts.append((part, *merge_locations(batch.values[0], row_shares, batch.steepness)))
    # A part with fewer points than the others is padded with its first, at no weight.
    location = np.empty((linear.count, max(points.shape[1] for _, points, _ in parts)))
    merged = np.zeros_like(location)
    for part, points, weights in parts:
        location[part] = points[:, :1]
        location[part, : points.shape[1]], merged[part, : points.shape[1]] = points, weights
    return Batch.of(linear[:1]).at(location), merged


def merge_locations(location: Floats, shares: Floats, steepness: Floats) -> tuple[Floats, Floats]:
    """The points and their weights; or the rows as they are, if that would not halve them."""
    draws, rows = location.shape
    low = location.min(axis=1, keepdims=True)
    width, bins = equal_steps(location.max(axis=1, keepdims=True) - low, steepness, _BIN_WIDTH)
    if not 4 * bins < rows:
        return location, shares
    bins = int(bins)
    position = (location - low) * (1 / width)
    bin_code = position.astype(np.int64)
    position -= bin_code
    bin_code += bins * np.arange(draws)[:, None]
    term, sums = np.array(shares), []
    for _ in range(4):  # each bin's sums of share * position^j, for j from 0 to 3
        sums.append(np.bincount(bin_code.ravel(), term.ravel(), draws * bins).reshape(draws, bins))
        term *= position
    mean, second, third = np.array(sums[1:]) / np.maximum(sums[0], 1e-300)
    # Where a bin has one location, v and k are rounding error. The limits keep its points nearby.
    variance = np.maximum(second - mean**2, 1e-14)
    shift = np.clip((third - mean * (3 * second - 2 * mean**2)) / (2 * variance), -0.5, 0.5)
    radius = np.sqrt(shift**2 + variance)
    points = np.tile(np.arange(bins) + mean + shift, 2) + np.hstack([-radius, radius])
    parts = np.hstack([1 + shift / radius, 1 - shift / radius]) / 2
    return low + points * width, np.tile(sums[0], 2) * parts
