"""Averages over the population of levels, and over rows, as weighted mixtures."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from formulasurv.helpers.arrays import Floats, Ints, chunks
from formulasurv.likelihood import Distribution
from formulasurv.predict.batch import Batch
from formulasurv.predict.merging import merge_locations

_REACH, _TAIL_REACH = 5.3, 9.0
_WIDEST_SPACING = 0.75
_MOST_HALVINGS = (6, 2, 1, 0)
"""By the number of predictors that are integrated over, so that their grid stays small."""


@dataclass(frozen=True)
class Mixture:
    """Each row's distribution under some draws. Arrays broadcast to (draws, components, rows)."""

    distribution: Distribution
    linear: list[Floats]
    weight: Floats
    pooled: bool
    """Whether the rows, too, are components of one distribution."""

    @property
    def shape(self) -> tuple[int, ...]:
        return np.broadcast_shapes(self.weight.shape, *(values.shape for values in self.linear))

    @property
    def axes(self) -> tuple[int, ...]:
        return (1, 2) if self.pooled else (1,)

    @property
    def is_single(self) -> bool:
        return all(self.shape[axis] == 1 for axis in self.axes)

    def average(self, values: Floats) -> Floats:
        """As (draws, 1, rows), or (draws, 1, 1) if pooled."""
        with np.errstate(invalid="ignore"):
            terms = np.where(
                self.weight == 0, 0.0, np.broadcast_to(values, self.shape) * self.weight
            )
        return terms.sum(axis=self.axes, keepdims=True)

    def log_average(self, logs: Floats) -> Floats:
        if self.is_single:
            return logs + 0 * self.weight
        peak = logs.max(axis=self.axes, keepdims=True)
        peak = np.where(np.isfinite(peak), peak, 0.0)
        total = np.einsum("dcr,dcr->d" + "r" * (not self.pooled), np.exp(logs - peak), self.weight)
        with np.errstate(divide="ignore"):
            return peak + np.log(total.reshape(peak.shape))


def mixtures(
    batch: Batch, shares: Floats | None, may_merge: bool, for_tails: bool
) -> Iterator[tuple[Ints, Mixture]]:
    """The draws in parts, each with its mixture. With `shares`, the rows are pooled, and
    `may_merge` says that they differ in nothing but their locations.

    Averaged effects add one normal term to a predictor. The trapezoid rule integrates it with an
    error that falls exponentially once the nodes resolve the family's steepest change. Small tail
    probabilities come from a narrow range of far levels, so `for_tails` takes more nodes.
    """
    if shares is not None:
        shares = np.broadcast_to(shares, batch.values[0].shape)
    merges_nodes = may_merge and list(batch.spreads) == [0]
    halvings = _halvings(batch, 0.35 if for_tails else 1.1)
    for level in np.unique(halvings):
        chosen = np.flatnonzero(halvings == level)
        # A mean on a log link has most of its integral near z = spread, so nodes run on past that.
        ranges = [
            (-_TAIL_REACH, _TAIL_REACH)
            if for_tails and index == 0
            else (-_REACH, _REACH + min(spread[chosen].max(), 10))
            for index, spread in batch.spreads.items()
        ]
        nodes, weight = _nodes(_WIDEST_SPACING / 2**level, ranges)
        size = batch.values[0].shape[1] * len(weight)
        # Merged parts shrink, so they can start larger.
        for part in chunks(len(chosen), size // 8 if merges_nodes else size):
            which = chosen[part]
            moved = [values[which, None] for values in batch.values]
            for (index, spread), steps in zip(batch.spreads.items(), nodes, strict=True):
                moved[index] = moved[index] + spread[which, None] * steps[:, None]
            moved[0], own = batch.distribution.domain.restrict(moved[0], weight[None, :, None])
            if shares is not None:
                own = own * shares[which, None]
            if merges_nodes:
                location, own = (array.reshape(len(which), -1) for array in (moved[0], own))
                location, own = merge_locations(location, own, batch.steepness[which])
                moved[0], own = location[:, None], own[:, None]
            yield which, Mixture(batch.distribution, moved, own, shares is not None)


def _halvings(batch: Batch, widest: float) -> Ints:
    """For each draw, how often to halve the spacing until a step moves no predictor by `widest`."""
    distribution, location = batch.distribution, batch.values[0]
    need = np.zeros(len(location))
    for index, spread in batch.spreads.items():
        if index == 0:
            spread = spread * batch.steepness
            if distribution.domain.is_bounded:
                # The log of the mean changes fastest, and ends, where the mean is near zero.
                spread = 16 * spread / np.maximum(location, batch.spreads[0])
            elif distribution.link == "identity":
                continue
        need = np.maximum(need, spread.max(axis=1))
    levels = np.ceil(np.log2(np.maximum(need * _WIDEST_SPACING / widest, 1)))
    return np.minimum(levels, _MOST_HALVINGS[max(len(batch.spreads) - 1, 0)]).astype(np.int64)


def _nodes(spacing: float, ranges: list[tuple[float, float]]) -> tuple[list[Floats], Floats]:
    axes = [spacing * np.arange(-(-low // spacing), high // spacing + 1) for low, high in ranges]
    nodes = [grid.ravel() for grid in np.meshgrid(*axes, indexing="ij")]
    weight = np.exp(-0.5 * sum((z**2 for z in nodes), np.zeros(1)))
    return nodes, weight / weight.sum()
