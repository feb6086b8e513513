"""Averages over the population of levels, and over rows, as weighted mixtures.

Averaged group effects add s z to a linear predictor, where z is standard normal and s is their
spread. The trapezoid rule turns the integral over z into a finite mixture:

    E g(eta + s z) = sum of w_j g(eta + s z_j),   z_j = j h,   w_j proportional to exp(-z_j^2 / 2).

Its error falls exponentially once the spacing h resolves the steepest change in g. Several
predictors with such effects take a product grid.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from formulasurv.helpers.arrays import Floats, Ints, chunks
from formulasurv.likelihood import Distribution, Likelihood, Records
from formulasurv.predict import elementwise
from formulasurv.predict.batch import Batch
from formulasurv.predict.merging import merge_locations

_LARGEST_Z, _LARGEST_TAIL_Z = 5.3, 9.0
"""Where the nodes end. The normal's tails beyond hold about 1e-7, and 1e-19."""
_WIDEST_SPACING = 0.75
_FINEST_DIVISION = {1: 64, 2: 4, 3: 2}
"""The most that it is divided by, for each number of predictors, so that the grid stays small."""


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

    def uncured(self) -> Self:
        """Among those who will have the event, of whom each component has its own share."""
        weight = self.weight * special.expit(-self.linear[-1])
        weight = weight / weight.sum(axis=self.axes, keepdims=True)
        return type(self)(self.distribution.inner, self.linear[:-1], weight, self.pooled)

    def log_probability(self, lower: Floats | float, upper: Floats | float) -> Floats:
        """Each component's log P(lower < Y <= upper), or its log density if they are equal."""
        distribution, shape = self.distribution, self.shape
        if max(np.ndim(lower), np.ndim(upper)) == len(shape):
            return elementwise.log_probability(distribution, self.linear, lower=lower, upper=upper)
        # With the same bounds in every draw, the draws can share one set of records.
        further = self.linear[1 : 1 + len(distribution.family.parameters)]
        varying = any(values.shape[1:] != (1, 1) for values in further)
        linear = [v if v.shape[1:] == (1, 1) else np.broadcast_to(v, shape) for v in self.linear]
        linear = [values.reshape(len(values), -1) for values in linear]
        records = Records.of(np.broadcast_to(lower, shape[1:]), upper)
        return Likelihood(distribution, records, varying).values(linear).reshape(shape)

    @np.errstate(invalid="ignore")
    def average(self, values: Floats) -> Floats:
        """As (draws, 1, rows), or (draws, 1, 1) if pooled."""
        terms = np.where(self.weight == 0, 0.0, np.broadcast_to(values, self.shape) * self.weight)
        return terms.sum(axis=self.axes, keepdims=True)

    def log_average(self, logs: Floats) -> Floats:
        """log `average`(exp(logs)), without underflow."""
        if self.is_single:
            return np.where(np.isnan(self.weight), np.nan, logs)
        peak = logs.max(axis=self.axes, keepdims=True)
        peak = np.where(np.isfinite(peak), peak, 0.0)
        sums = "dcr,dcr->d" if self.pooled else "dcr,dcr->dr"
        total = np.einsum(sums, np.exp(logs - peak), self.weight)
        with np.errstate(divide="ignore"):
            return peak + np.log(total.reshape(peak.shape))


def mixtures(
    batch: Batch, shares: Floats | None, may_merge: bool, for_tails: bool
) -> Iterator[tuple[Ints, Mixture]]:
    """The draws in parts: the positions of each part's draws, and its mixture.

    With `shares`, the rows are pooled with those weights, and `may_merge` says that they differ
    only in their locations. Small tail probabilities come from a narrow range of far levels, so
    `for_tails` takes nodes that are closer together and go further out.
    """
    if shares is not None:
        shares = np.broadcast_to(shares, batch.values[0].shape)
    domain, merges_nodes = batch.distribution.domain, may_merge and list(batch.spreads) == [0]
    spacings = _spacings(batch, 0.35 if for_tails else 1.1)
    for spacing in np.unique(spacings):
        chosen = np.flatnonzero(spacings == spacing)
        # A mean on a log link has most of its integral near z = spread, so nodes run on past that.
        ranges = [
            (-_LARGEST_TAIL_Z, _LARGEST_TAIL_Z)
            if for_tails and index == 0
            else (-_LARGEST_Z, _LARGEST_Z + min(spread[chosen].max(), 10))
            for index, spread in batch.spreads.items()
        ]
        nodes, z_weight = _nodes(spacing, ranges)
        size = batch.values[0].shape[1] * len(z_weight)
        # Merged parts shrink, so they can start larger.
        for part in chunks(len(chosen), size // 8 if merges_nodes else size):
            draws = chosen[part]
            linear = [values[draws, None] for values in batch.values]
            for (index, spread), z in zip(batch.spreads.items(), nodes, strict=True):
                linear[index] = linear[index] + spread[draws, None] * z[:, None]
            linear[0], weight = domain.restrict(linear[0], z_weight[None, :, None])
            if shares is not None:
                weight = weight * shares[draws, None]
            if merges_nodes:
                location, weight = linear[0].reshape(len(draws), -1), weight.reshape(len(draws), -1)
                location, weight = merge_locations(location, weight, batch.steepness[draws])
                linear[0], weight = location[:, None], weight[:, None]
            yield draws, Mixture(batch.distribution, linear, weight, shares is not None)


def with_mean_shares(batch: Batch) -> Batch:
    """Each linear modifier's share, such as zi, averaged over its own groups beforehand.

    The formulas' effects are independent, so this gives what the product grid would, far sooner.
    """
    names, values, spreads = list(batch.distribution.links), list(batch.values), dict(batch.spreads)
    linear = [name for own in batch.distribution.modifiers if own.is_linear for name in own.names]
    for index in [index for index in spreads if names[index] in linear]:
        spread = spreads.pop(index)
        spacing = max(_WIDEST_SPACING / max(spread.max(), 1), _WIDEST_SPACING / _FINEST_DIVISION[1])
        (nodes,), weight = _nodes(spacing, [(-_LARGEST_TAIL_Z, _LARGEST_TAIL_Z)])
        pairs = zip(nodes, weight, strict=True)
        share = sum(w * special.expit(values[index] + spread * z) for z, w in pairs)
        values[index] = special.logit(np.clip(share, 1e-300, 1 - 1e-16))
    return Batch(batch.distribution, values, spreads)


def _spacings(batch: Batch, largest_change: float) -> Floats:
    """Each draw's h: the widest, halved until h * spread * steepness is within `largest_change`.

    Halving leaves few distinct values, so that many draws share their nodes.
    """
    distribution, location = batch.distribution, batch.values[0]
    rate = np.zeros(len(location))
    for index, spread in batch.spreads.items():
        if index == 0:
            spread = spread * batch.steepness
            if distribution.domain.is_bounded:
                # The log of the mean changes fastest, and ends, where the mean is near zero.
                spread = 16 * spread / np.maximum(location, batch.spreads[0])
            elif distribution.link == "identity":
                continue
        rate = np.maximum(rate, spread.max(axis=1))
    division = 2 ** np.ceil(np.log2(np.maximum(rate * _WIDEST_SPACING / largest_change, 1)))
    return _WIDEST_SPACING / np.minimum(division, _FINEST_DIVISION.get(len(batch.spreads), 1))


def _nodes(spacing: float, ranges: list[tuple[float, float]]) -> tuple[list[Floats], Floats]:
    """Each predictor's z at every point of the product grid, and the points' weights."""
    axes = [spacing * np.arange(np.ceil(a / spacing), b // spacing + 1) for a, b in ranges]
    nodes = [grid.ravel() for grid in np.meshgrid(*axes, indexing="ij")]
    weight = np.exp(-0.5 * sum((z**2 for z in nodes), np.zeros(1)))
    return nodes, weight / weight.sum()
