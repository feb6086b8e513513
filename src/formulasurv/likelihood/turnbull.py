"""Turnbull's estimate: the likeliest distribution for intervals that were seen within windows.

Turnbull's own iteration can take many thousands of rounds. Each round here first takes a step of
the iterative convex minorant algorithm, as in Wellner and Zhan's hybrid, and a few dozen suffice.
"""

import copy
from typing import Self

import numpy as np
from scipy import optimize, sparse, special

from formulasurv.errors import warn
from formulasurv.helpers.arrays import Floats, Ints, chunks, weighted_quantiles
from formulasurv.likelihood.records import Records

MOST_EDGES = 1000
"""For simulated studies, each of which needs an estimate."""
_TOLERANCE, _REPLICATE_TOLERANCE = 1e-7, 1e-3
"""The most by which a round may still multiply any cell's probability, less 1."""
_MOST_ROUNDS = 2000
_STEP_LENGTHS = (1.0, 0.5, 0.1)
_TINY = 1e-100


class Cells:
    """The line, cut at the records' bounds. Cell i is (edges[i - 1], edges[i]]; the ends are open.

    Of more than `most` bounds only that many are kept, and intervals widen to the next.
    """

    def __init__(self, records: Records, most: int | None = None) -> None:
        bounds = records.bounds.ravel()
        bounds = bounds[np.isfinite(bounds) & ~np.isin(bounds, _sparse_entries(records))]
        self.edges = np.unique(bounds)
        if most is not None and len(self.edges) > most:
            self.edges = np.unique(np.quantile(bounds, np.linspace(0, 1, most), method="nearest"))
        self.count = len(self.edges) + 1

    def containing(self, values: Floats) -> Ints:
        return np.searchsorted(self.edges, values)

    def spans(self, lower: Floats, upper: Floats) -> Ints:
        """Each interval as one number, made of its first cell and its last."""
        last = self.containing(upper)
        first = np.minimum(np.searchsorted(self.edges, lower, side="right"), last)
        return first * self.count + last


def _sparse_entries(records: Records) -> Floats:
    """The entries of the first √n individuals, but for the very first, at which they then enter.

    Otherwise, if the first to enter had the event by its next inspection, the likeliest curve would
    fall to zero before the second entered, however large the study.
    """
    if (records.exact | np.isinf(records.upper)).all():
        return np.empty(0)
    entry, repeats = records.window_lower, records.repeats
    last = weighted_quantiles(entry, repeats.sum() ** -0.5, repeats)
    return entry[(entry[repeats > 0].min() < entry) & (entry < last)]


class Tally:
    """The distinct spans of one or more studies, and the weight that each study has in each.

    Arrays have a row for each study. `survival` holds the probability of each cell and those after.
    """

    def __init__(self, cells: Cells, spans: Ints, weight: Floats) -> None:
        spans = np.atleast_2d(spans)
        self.spans, which = np.unique(spans, return_inverse=True)
        count = len(self.spans)
        studies = which.reshape(spans.shape)
        self.weight = np.array([np.bincount(study, weight, count) for study in studies])
        self.first, self.last = np.divmod(self.spans, cells.count)
        # A span's probability is the survival at its start, less that past its end.
        places = np.tile(np.arange(count), 2), np.append(self.first, self.last + 1)
        signs = np.repeat([1.0, -1.0], count)
        self._ends = sparse.csr_array((signs, places), (count, cells.count + 1))

    def __getitem__(self, studies: Ints) -> Self:
        part = copy.copy(self)
        part.weight = self.weight[studies]
        return part

    def probabilities(self, survival: Floats) -> Floats:
        return np.maximum(survival[:, self.first] - survival[:, self.last + 1], 0.0)

    def log_likelihood(self, survival: Floats) -> Floats:
        return special.xlogy(self.weight, self.probabilities(survival)).sum(axis=1)

    def per_probability(self, survival: Floats) -> Floats:
        return self.weight / np.maximum(self.probabilities(survival), _TINY)

    def slopes(self, survival: Floats) -> Floats:
        """Of the log-likelihood, by each value of `survival`."""
        return self.per_probability(survival) @ self._ends

    def curvatures(self, survival: Floats) -> Floats:
        """Minus its second derivatives, likewise."""
        probabilities = np.maximum(self.probabilities(survival), _TINY)
        return (self.weight / probabilities**2) @ abs(self._ends)

    def slopes_by_cell(self, survival: Floats) -> Floats:
        """Of the log-likelihood, by each cell's probability; exactly 0 where no span holds it."""
        holders = np.cumsum((self.weight > 0) @ self._ends, axis=1)
        return np.where(holders > 0, np.cumsum(self.slopes(survival), axis=1), 0.0)[:, :-1]


def tallies(cells: Cells, records: Records) -> tuple[Tally, Tally]:
    """Of the records' intervals, and of their windows."""
    intervals = Tally(cells, cells.spans(records.lower, records.upper), records.weight)
    windows = Tally(cells, cells.spans(records.window_lower, records.window_upper), records.weight)
    return intervals, windows


def estimate(seen: Tally, windows: Tally, cells: Cells) -> Floats:
    """For one study, the probability of each cell and those after it: (1, cells + 1)."""
    survival, is_settled = _maximise(seen, windows, cells, _TOLERANCE)
    if not is_settled:
        warn(
            "Turnbull's estimate of the data's own curve did not settle, as can happen where few "
            "rows are at risk together. Take that curve as rough."
        )
    return survival


def replicate_estimates(spans: Ints, weight: Floats, windows: Tally, cells: Cells) -> Floats:
    """`estimate` for each row of `spans`, to the precision that a band needs."""
    parts = [
        _maximise(Tally(cells, spans[part], weight), windows, cells, _REPLICATE_TOLERANCE)[0]
        for part in chunks(len(spans), spans.shape[1] + cells.count)
    ]
    return np.concatenate(parts)


def cdf_at_edges(survival: Floats) -> Floats:
    return 1 - survival[:, 1:-1]


def _maximise(seen: Tally, windows: Tally, cells: Cells, tolerance: float) -> tuple[Floats, bool]:
    result = np.tile(np.linspace(1, 0, cells.count + 1), (len(seen.weight), 1))
    going = np.arange(len(result))
    for _ in range(_MOST_ROUNDS):
        survival = _minorant_step(seen, windows, result[going])
        # Turnbull's step. At the maximum no cell would gain from it.
        gains = seen.slopes_by_cell(survival) / np.maximum(windows.slopes_by_cell(survival), _TINY)
        masses = np.maximum(-np.diff(survival) * gains, 0.0)
        tails = np.cumsum(masses[:, ::-1], axis=1)[:, ::-1]
        result[going, :-1] = tails / tails[:, :1]
        unsettled = np.flatnonzero(gains.max(axis=1) > 1 + tolerance)
        if not len(unsettled):
            return result, True
        going, seen = going[unsettled], seen[unsettled]
    return result, False


def _minorant_step(seen: Tally, windows: Tally, survival: Floats) -> Floats:
    """Newton's step for each value alone, put back in order, and taken as far as it helps."""
    curvatures = seen.curvatures(survival)[:, 1:-1] + 1e-9 * seen.weight.sum(axis=1, keepdims=True)
    slopes = seen.slopes(survival) - windows.slopes(survival)
    wanted = survival[:, 1:-1] + slopes[:, 1:-1] / curvatures
    target = survival.copy()
    for own, values, weights in zip(target, wanted, curvatures, strict=True):
        own[1:-1] = optimize.isotonic_regression(values, weights=weights, increasing=False).x
    change = np.clip(target, 0, 1) - survival

    def log_likelihood(values: Floats) -> Floats:
        with np.errstate(invalid="ignore"):
            return seen.log_likelihood(values) - windows.log_likelihood(values)

    best, highest = survival, log_likelihood(survival)
    for length in _STEP_LENGTHS:
        trial = survival + length * change
        height = log_likelihood(trial)
        is_better = height > highest
        best, highest = np.where(is_better[:, None], trial, best), np.fmax(height, highest)
    return best
