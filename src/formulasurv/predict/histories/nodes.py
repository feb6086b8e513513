"""Quadrature over several standard normal effects, with as few nodes as each draw allows.

A state's probability depends on every transition's group effects at once, so the nodes of each
multiply. A spread here is an effect's standard deviation on the log of a cumulative hazard.
"""

from collections.abc import Iterator
from functools import cache, reduce

import numpy as np
from scipy import special, stats

from formulasurv.helpers.arrays import Floats, Ints

_LARGEST_SPREADS = np.array([0.12, 0.28, 0.45, 0.75, 1.2, 2.4, 4.8])
_COUNTS = np.array([3, 5, 7, 11, 19, 41, 91, 181])
"""The nodes that keep a probability right to a few parts in 100,000, up to each spread."""
_MOST_FOR_HERMITE = 19
"""Past this, evenly spaced nodes resolve a steep curve sooner than Gauss-Hermite's do."""
_FEWEST_FOR_TAILS = 19
"""These reach far enough for small probabilities too, which a lone effect can afford."""
_MOST_COARSENING = 2
"""So many places down the counts, a product rule is still as good as Sobol's points."""


def rules(spreads: Floats, for_tails: bool, most: int) -> Iterator[tuple[Ints, Floats, Floats]]:
    """From (draws, effects): some draws, their nodes as (effects, nodes), and the weights."""
    places = np.searchsorted(_LARGEST_SPREADS, np.nan_to_num(spreads))
    for _ in range(_MOST_COARSENING):
        is_over = _COUNTS[places].prod(axis=1, dtype=float) > most
        places[is_over] = np.maximum(places[is_over] - 1, 0)
    counts = np.maximum(_COUNTS[places], _FEWEST_FOR_TAILS if for_tails else 0)
    counts[counts.prod(axis=1, dtype=float) > most] = 0
    distinct, which = np.unique(counts, axis=0, return_inverse=True)
    for code, own in enumerate(distinct):
        yield np.flatnonzero(which == code), *_product_rule(tuple(own), most)


@cache
def _product_rule(counts: tuple[int, ...], most: int) -> tuple[Floats, Floats]:
    """Counts of 0 ask for Sobol's points, whose number does not grow with the effects'."""
    if not counts:
        return np.empty((0, 1)), np.ones(1)
    if not all(counts):
        half = special.ndtri(stats.qmc.Sobol(len(counts), rng=0).random(most // 2)).T
        return np.hstack([half, -half]), np.full(most, 1 / most)
    axes, weights = zip(*map(_rule, counts), strict=True)
    nodes = np.array([grid.ravel() for grid in np.meshgrid(*axes, indexing="ij")])
    weight = reduce(np.multiply.outer, weights).ravel()
    kept = (weight > 1e-8) | (len(counts) == 1)  # the corners of a product add nothing
    return nodes[:, kept], weight[kept] / weight[kept].sum()


def _rule(count: int) -> tuple[Floats, Floats]:
    if count <= _MOST_FOR_HERMITE:
        nodes, weights = np.polynomial.hermite_e.hermegauss(count)
    else:
        # A mean count has most of its integral near z = spread, so the nodes run on past that.
        nodes = np.linspace(-6, 7 + count**0.5 / 3, count)
        weights = np.exp(-(nodes**2) / 2)
    return nodes, weights / weights.sum()
