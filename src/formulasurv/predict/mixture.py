"""Averages over the population of levels, and over rows, as weighted mixtures."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from formulasurv.arrays import Floats, Ints, chunks
from formulasurv.families.likelihood import Distribution
from formulasurv.predict.linear import Linear

_REACH = 5.3
_WIDEST_SPACING = 0.75
_BIN_WIDTH = 0.4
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


def mixtures(
    linear: Linear, row_weight: Floats | None, may_merge: bool
) -> Iterator[tuple[Ints, Mixture]]:
    """The draws in batches, each with its mixture. With `row_weight`, the rows are pooled, and
    `may_merge` says that they differ in nothing but their linear predictors.

    Averaged effects add one normal term to a predictor. The trapezoid rule integrates it with an
    error that falls exponentially once the nodes resolve the family's steepest change.
    """
    for part in chunks(linear.count, len(linear)):
        own = linear.at_draws(part)
        values, spreads = own.values(), own.spreads()
        shares = (
            None
            if row_weight is None
            else np.broadcast_to(row_weight / row_weight.sum(), values[0].shape)
        )
        if shares is not None and may_merge:
            values, spreads, shares = _merge_rows(
                linear.description.distribution, values, spreads, shares
            )
        halvings = _halvings(linear.description.distribution, values, spreads)
        for level in np.unique(halvings):
            chosen = np.flatnonzero(halvings == level)
            sizes = [float(spread[chosen].max()) for spread in spreads.values()]
            nodes, weight = _grid(_WIDEST_SPACING / 2**level, sizes)
            for batch in chunks(len(chosen), values[0].shape[1] * len(weight)):
                which = chosen[batch]
                moved = [v[which, None] for v in values]
                for (index, spread), steps in zip(spreads.items(), nodes, strict=True):
                    moved[index] = moved[index] + spread[which, None] * steps[:, None]
                yield (
                    part.start + which,
                    _mixture(
                        linear,
                        moved,
                        weight[None, :, None],
                        None if shares is None else shares[which, None],
                    ),
                )


def _mixture(
    linear: Linear, values: list[Floats], weight: Floats, shares: Floats | None
) -> Mixture:
    distribution = linear.description.distribution
    if distribution.has_wall:
        possible = values[0] > 0
        values[0] = np.where(possible, values[0], 1.0)
        with np.errstate(invalid="ignore"):
            weight = weight * possible / (weight * possible).sum(axis=1, keepdims=True)
    return Mixture(
        distribution, values, weight if shares is None else weight * shares, shares is not None
    )


def _merge_rows(
    distribution: Distribution, values: list[Floats], spreads: dict[int, Floats], shares: Floats
) -> tuple[list[Floats], dict[int, Floats], Floats]:
    """Where only the location differs, stand two rows in for each narrow bin of locations.

    They have the bin's weight, mean and variance, so an average changes by about one part in 1e5.
    """
    location, rows = values[0], values[0].shape[1]
    if (
        distribution.link == "identity"
        or distribution.has_wall
        or any(v.shape[1] > 1 and np.ptp(v, axis=1).any() for v in [*values[1:], *spreads.values()])
    ):
        return values, spreads, shares
    low, span = (
        location.min(axis=1, keepdims=True),
        np.ptp(location, axis=1, keepdims=True) + 1e-300,
    )
    bins = np.ceil(np.max(span * np.maximum(_steepness(distribution, values), 1)) / _BIN_WIDTH)
    if not 4 * bins < rows:
        return values, spreads, shares
    position = (location - low) * (bins * (1 - 1e-9) / span)
    cells = (position.astype(np.int64) + int(bins) * np.arange(len(low))[:, None]).ravel()
    moments = [shares, shares * position, shares * position**2]
    weight, first, second = (
        np.bincount(cells, m.ravel(), len(low) * int(bins)).reshape(len(low), -1) for m in moments
    )
    mean = first / np.maximum(weight, 1e-300)
    sd = np.sqrt(np.maximum(second / np.maximum(weight, 1e-300) - mean**2, 0))
    merged = low + np.hstack([mean - sd, mean + sd]) * (span / bins)
    return (
        [merged, *(v[:, :1] for v in values[1:])],
        {i: s[:, :1] for i, s in spreads.items()},
        np.hstack([weight, weight]) / 2,
    )


def _steepness(distribution: Distribution, values: list[Floats]) -> Floats:
    own = distribution.natural([values[0][:, :1], *values[1:]])[
        1 : 1 + len(distribution.family.parameters)
    ]
    return distribution.family.steepness(*own)


def _halvings(distribution: Distribution, values: list[Floats], spreads: dict[int, Floats]) -> Ints:
    need = np.zeros(len(values[0]))
    for index, spread in spreads.items():
        if index == 0:
            spread = spread * _steepness(distribution, values)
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
