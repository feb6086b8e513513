"""Shortens a prediction for many subjects, by computing it for most of them at a few draws only.

A table of draws by subjects is smooth in both, and so nearly of low rank. A few subjects who differ
widely are computed at every draw. A pivoted QR decomposition then picks the draws of which all the
others are nearly linear combinations, and those combinations carry over to the other subjects. The
draws that would have been picked next test that, and whatever fails is computed in full.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg

from formulasurv.helpers.arrays import Bools, Floats, Ints, thin
from formulasurv.predict.histories.courses import Courses

_SUBJECTS = {24: 48, 96: 500}
"""How many to compute at every draw, and above how many in all that is worth trying."""
_TESTED_DRAWS = 8
_RANK_PER_SUBJECT = 4
_NEGLIGIBLE = 3e-5
"""Of the largest singular value."""
_TOLERANCE = 0.01
"""In posterior standard deviations."""


def samples(courses: Courses) -> Iterator[Ints]:
    """Ever more subjects to compute at every draw, while that could save most of the work."""
    for count, least in _SUBJECTS.items():
        if len(courses) > least and courses.count > 6 * _RANK_PER_SUBJECT * count:
            yield far_apart(courses, count)


def far_apart(courses: Courses, count: int) -> Ints:
    """Some subjects, each the furthest from those before in its linear predictors and its start."""
    draws, first = thin(courses.count, 4), courses.paths.edges[:-1]
    features = [courses.given, *(courses.paths.state == s for s in np.unique(courses.paths.state))]
    for linear in courses.linears:
        for values in linear.at_draws(draws).values():
            if values.shape[1] > 1:
                features += [values[0, first], *np.diff(values[:, first], axis=0)]
    points = np.array(features, dtype=float)
    points /= np.maximum(np.ptp(points, axis=1, keepdims=True), 1e-12)
    chosen, distance = [0], np.full(len(courses), np.inf)
    for _ in range(count - 1):
        distance = np.minimum(distance, ((points - points[:, chosen[-1:]]) ** 2).sum(axis=0))
        chosen.append(int(distance.argmax()))
    return np.unique(chosen)


@dataclass(frozen=True)
class LowRank:
    draws: Ints
    """Those to compute: the ones that were picked, and then the ones to test."""
    combinations: Floats
    """(all draws, picked draws). Each row sums to 1, so sums of probabilities are kept."""

    @classmethod
    def of(cls, table: Floats, subjects: int) -> Self | None:
        """From so many subjects' results, as (draws, kinds of result, results of that kind)."""
        if not np.isfinite(table).all():
            return None
        spread = table.std(axis=0)
        # Results that hardly vary, such as those far in a tail, are skewed and would cost rank.
        spread += spread.max(axis=1, keepdims=True) / 20 + 1e-9 * np.abs(table[0]) + 1e-300
        table = ((table - table.mean(axis=0)) / spread).reshape(len(table), -1)
        if table.shape[1] > (most := _RANK_PER_SUBJECT * subjects):
            table = table @ np.random.default_rng(0).standard_normal((table.shape[1], most))
        constant = np.full(len(table), 1 + np.abs(table).max(initial=0))
        r, order = linalg.qr(np.vstack([constant, table.T]), mode="r", pivoting=True)
        rank = int(np.sum(np.abs(r.diagonal()) > _NEGLIGIBLE * abs(r[0, 0])))
        combinations = linalg.solve_triangular(r[:rank, :rank], r[:rank]).T[order.argsort()]
        combinations += (1 - combinations.sum(axis=1, keepdims=True)) / rank
        return cls(order[: rank + _TESTED_DRAWS], combinations)

    @property
    def tested(self) -> Ints:
        return self.draws[self.combinations.shape[1] :]

    def extend(self, values: Floats) -> Floats:
        """From results at `draws`, along the first axis, to those at all draws."""
        return np.tensordot(self.combinations, values[: self.combinations.shape[1]], axes=1)

    @np.errstate(all="ignore")
    def holds(self, computed: Floats, extended: Floats) -> Bools:
        """For each subject. Both are (draws, subjects, results), at `draws` and at all of them."""
        error = np.abs(extended[self.tested] - computed[-len(self.tested) :]).max(axis=0)
        is_close = error <= _TOLERANCE * extended[::8].std(axis=0) + 1e-12 * np.abs(computed[0])
        keeps_sign = (extended.min(axis=0) >= 0) | (computed.min(axis=0) < 0)
        return (is_close & keeps_sign).all(axis=-1)
