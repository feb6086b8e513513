"""Averages over the population of levels, and over rows, as weighted mixtures."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from formulasurv.arrays import Floats, Ints, chunks
from formulasurv.families.likelihood import Distribution
from formulasurv.predict.linear import Linear

_REACH = 5.3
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
        with np.errstate(divide="ignore"):
            return peak + np.log(
                (np.exp(logs - peak) * self.weight).sum(axis=self.axes, keepdims=True)
            )


def mixtures(linear: Linear, row_weight: Floats | None = None) -> Iterator[tuple[Ints, Mixture]]:
    """The draws in batches, each with its mixture. With `row_weight`, the rows are pooled.

    Averaged effects add one normal term to a predictor. The trapezoid rule integrates it with an
    error that falls exponentially once the nodes resolve the family's steepest change.
    """
    for part in chunks(linear.count, len(linear)):
        own = linear.at_draws(part)
        values, spreads = own.values(), own.spreads()
        halvings = _halvings(linear.description.distribution, values, spreads)
        for level in np.unique(halvings):
            chosen = np.flatnonzero(halvings == level)
            sizes = [float(spread[chosen].max()) for spread in spreads.values()]
            nodes, weight = _grid(_WIDEST_SPACING / 2**level, sizes)
            for batch in chunks(len(chosen), len(linear) * len(weight)):
                which = chosen[batch]
                moved = [v[which, None] for v in values]
                for (index, spread), steps in zip(spreads.items(), nodes, strict=True):
                    moved[index] = moved[index] + spread[which, None] * steps[:, None]
                yield part.start + which, _mixture(linear, moved, weight[None, :, None], row_weight)


def _mixture(
    linear: Linear, values: list[Floats], weight: Floats, row_weight: Floats | None
) -> Mixture:
    distribution = linear.description.distribution
    if distribution.has_wall:
        possible = values[0] > 0
        values[0] = np.where(possible, values[0], 1.0)
        with np.errstate(invalid="ignore"):
            weight = weight * possible / (weight * possible).sum(axis=1, keepdims=True)
    if row_weight is not None:
        weight = weight * (row_weight / row_weight.sum())
    return Mixture(distribution, values, weight, pooled=row_weight is not None)


def _halvings(distribution: Distribution, values: list[Floats], spreads: dict[int, Floats]) -> Ints:
    family, need = distribution.family, np.zeros(len(values[0]))
    for index, spread in spreads.items():
        if index == 0:
            spread = spread * family.steepness(
                *distribution.natural(values)[1 : 1 + len(family.parameters)]
            )
            if distribution.has_wall:
                spread = 16 * spread / np.maximum(values[0], spreads[0])
            elif distribution.link == "identity":
                continue
        need = np.maximum(need, spread.max(axis=1))
    levels = np.ceil(np.log2(np.maximum(need * _WIDEST_SPACING / 1.1, 1)))
    return np.minimum(levels, _MOST_HALVINGS[max(len(spreads) - 1, 0)]).astype(np.int64)


def _grid(spacing: float, spreads: list[float]) -> tuple[list[Floats], Floats]:
    # A mean on a log link has most of its integral near z = spread, so the grid runs on past that.
    axes = [
        spacing * np.arange(-(_REACH // spacing), (_REACH + min(spread, 10)) // spacing + 1)
        for spread in spreads
    ]
    nodes = [grid.ravel() for grid in np.meshgrid(*axes, indexing="ij")]
    weight = np.exp(-0.5 * sum((z**2 for z in nodes), np.zeros(1)))
    return nodes, weight / weight.sum()
