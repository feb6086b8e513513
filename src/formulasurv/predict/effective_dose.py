"""Where a probability has gone some share of its way along a predictor: LC50, ED10, ET50.

A curve runs from one end, where the inverse link F of the main predictor is 0, to the other, where
it is 1. So the share is F for a rising curve and 1 - F for a falling one, whatever the floor, the
ceiling or the extra zeros. The predictors are evaluated on a grid, and are straight between its
points. That is exact for a term such as x or log(x).
"""

import warnings
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from formulasurv.errors import FormulasurvWarning, warn
from formulasurv.helpers.arrays import Floats, chunks
from formulasurv.helpers.threads import map_pieces
from formulasurv.likelihood import LINKS
from formulasurv.predict.batch import Batch
from formulasurv.predict.dose_axis import Axis
from formulasurv.predict.intervals import NEGLIGIBLE_SHARE
from formulasurv.predict.mixture import mixtures
from formulasurv.predict.quantities import parameter_values
from formulasurv.spec import Design, Linear

_END = 500.0
"""A linear predictor at which every link has reached its end."""
_ROUNDS, _TOLERANCE = 30, 1e-6
_UNSURE = 0.025


@dataclass(frozen=True)
class _Curves:
    """Some rows' predictors along the grid. Arrays are (draws, rows, grid), or (draws, 1, 1)."""

    batch: Batch
    shares: Floats | None
    """Present if the rows are averaged into one curve."""

    @classmethod
    def of(cls, linear: Linear, shape: tuple[int, int], shares: Floats | None) -> Self:
        def shaped(values: Floats) -> Floats:
            return values.reshape(len(values), *(shape if values.shape[1] > 1 else (1, 1)))

        batch = Batch.of(linear)
        spreads = {index: shaped(own) for index, own in batch.spreads.items()}
        return cls(Batch(batch.distribution, list(map(shaped, batch.values)), spreads), shares)

    def height(self, step: Floats | None = None, fraction: Floats | float = 0.0) -> Floats:
        """The link of F, at every grid point, or else this far from one to the next."""

        def at(values: Floats) -> Floats:
            if step is None or values.shape[2] == 1:
                return values
            first, second = (np.take_along_axis(values, step + i, axis=2) for i in (0, 1))
            return first + fraction * (second - first)

        batch = self.batch
        if self.shares is None and 0 not in batch.spreads:
            return at(batch.values[0])
        values, spreads = list(map(at, batch.values)), {i: at(s) for i, s in batch.spreads.items()}
        plain = replace(batch.distribution, modifiers=())
        main = {i: own for i, own in spreads.items() if i == 0}
        risen = _mean_probability(Batch(plain, values[: len(plain.links)], main))
        if self.shares is not None:
            weight = self.shares[:, None] * np.ones((1, 1, 1))
            if batch.distribution.modifiers:  # a row counts by how far its own curve rises
                others = {i: own for i, own in spreads.items() if i}
                low, high = (
                    _mean_probability(
                        Batch(batch.distribution, [np.full_like(risen, end), *values[1:]], others)
                    )
                    for end in (-_END, _END)
                )
                weight = weight * np.abs(high - low)
            risen = (weight * risen).sum(axis=1, keepdims=True) / weight.sum(axis=1, keepdims=True)
        return LINKS[plain.link].apply(risen.clip(1e-15, 1 - 1e-15))


def _mean_probability(batch: Batch) -> Floats:
    """Over any averaged groups, for arrays of three dimensions."""
    shape, distribution = batch.values[0].shape, batch.distribution

    def flat(values: Floats) -> Floats:
        is_shared = values.shape[1:] == (1, 1)
        return (values if is_shared else np.broadcast_to(values, shape)).reshape(shape[0], -1)

    # Far out, a group slope's spread would ask for needlessly many nodes.
    shrink = 1 / np.maximum(batch.spreads.get(0, np.zeros(1)) / 20, 1)
    values = [flat(batch.values[0] * shrink), *map(flat, batch.values[1:])]
    spreads = {i: flat(own if i else own * shrink) for i, own in batch.spreads.items()}
    result = np.empty((shape[0], shape[1] * shape[2]))
    for which, mixture in mixtures(Batch(distribution, values, spreads), None, False, False):
        probability = parameter_values(distribution, mixture.linear, "probability")
        result[which] = mixture.average(probability)[:, 0]
    return result.reshape(shape)


def effective_doses(axis: Axis, linear: Linear, at: Floats, weight: Floats | None) -> Floats:
    """As (draws, rows, at). With `weight`, it is that of the rows' average curve."""
    shares, size = None if weight is None else weight / weight.sum(), len(axis.grid)
    parts = [slice(None)] if weight is not None else chunks(len(linear), 64 * size)
    found = np.concatenate([_of_rows(axis, linear[rows], at, shares) for rows in parts], axis=1)
    doses, rises = found[..., :-1], found[..., -1]
    ranges = axis.tested_range(linear.frame)
    if weight is not None:
        ranges = np.array([[ranges.min(), ranges.max()]])
    _warn_of_doubts(axis, doses, rises.mean(axis=0), ranges)
    return axis.natural(doses)


def _of_rows(axis: Axis, linear: Linear, at: Floats, shares: Floats | None) -> Floats:
    """The position on the axis for each share, and after those whether the curve rises."""
    shape = len(linear), len(axis.grid)
    repeated = linear.design[np.repeat(np.arange(shape[0]), shape[1])]
    frame = repeated.frame.assign(**{axis.name: np.tile(axis.natural(axis.grid), shape[0])})
    # Splines warn of the grid's far points. Only a result that lies there matters.
    with warnings.catch_warnings(action="ignore", category=FormulasurvWarning):
        along = replace(linear, design=Design.of(linear.spec.predictors, frame, repeated.codes))
    link, (first, last) = LINKS[linear.spec.distribution.link], axis.tested_ends

    @np.errstate(all="ignore")
    def of_draws(draws: slice) -> Floats:
        curves = _Curves.of(along.at_draws(draws), shape, shares)
        heights = curves.height()
        rises = heights[..., [last]] >= heights[..., [first]]
        found = [
            _solve(axis, curves, heights, link.apply(np.where(rises, share, 1 - share)), rises)
            for share in at
        ]
        return np.concatenate([*found, rises], axis=2)

    return np.concatenate(map_pieces(of_draws, chunks(linear.count, len(frame))))


def _solve(axis: Axis, curves: _Curves, heights: Floats, target: Floats, rises: Floats) -> Floats:
    """The first crossing above the lowest tested value; or if that is past it, the last below.

    It is infinite where there is none. Within its step it is found by the Illinois method.
    """
    grid, first = axis.grid, axis.tested_ends[0]
    is_past = np.where(rises, heights >= target, heights <= target)
    starts_past, crosses = is_past[..., [first]], ~is_past[..., :-1] & is_past[..., 1:]
    steps = np.arange(len(grid) - 1)
    crosses &= starts_past == (steps < first)
    step = np.where(crosses, np.abs(steps - first), len(grid)).argmin(axis=2, keepdims=True)
    exists = crosses.any(axis=2, keepdims=True)

    other, other_gap = np.zeros(step.shape), np.take_along_axis(heights, step, 2) - target
    fraction, gap = np.ones(step.shape), np.take_along_axis(heights, step + 1, 2) - target
    for _ in range(_ROUNDS):
        goes_on = exists & (np.abs(gap) > _TOLERANCE)
        if not goes_on.any():
            break
        new = np.where(goes_on, (other * gap - fraction * other_gap) / (gap - other_gap), fraction)
        new_gap = curves.height(step, new) - target
        has_crossed = new_gap * gap < 0
        other = np.where(has_crossed, fraction, other)
        other_gap, fraction, gap = np.where(has_crossed, gap, other_gap / 2), new, new_gap
    position = grid[step] + fraction * (grid[step + 1] - grid[step])
    return np.where(exists, position, np.where(starts_past, -np.inf, np.inf))


def _warn_of_doubts(axis: Axis, positions: Floats, rising: Floats, ranges: Floats) -> None:
    name = repr(axis.name)
    if (never := np.isinf(positions).mean(axis=0).max()) > NEGLIGIBLE_SHARE:
        warn(
            f"In up to {never:.0%} of the draws the curve never reaches that share along {name}. "
            "They count as lying beyond every value, so an interval may have no end."
        )
    if (unsure := np.minimum(rising, 1 - rising).max()) > _UNSURE:
        warn(
            f"It is not clear that the probability changes with {name}: in {unsure:.0%} of the "
            "draws the curve runs the other way. The effective dose then means little."
        )
    medians = axis.natural(np.quantile(positions, 0.5, axis=0, method="nearest"))
    is_outside = (medians < ranges[:, :1]) | (medians > ranges[:, 1:])
    if is_outside.any():
        row, column = np.argwhere(is_outside)[0]
        warn(
            f"An effective dose of {medians[row, column]:.4g} lies outside the tested range of "
            f"{name}, {ranges[row, 0]:.4g} to {ranges[row, 1]:.4g}. It is an extrapolation."
        )
