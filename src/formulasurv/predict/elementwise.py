"""Probabilities, quantiles and means for arrays of linear predictors, allowing for truncation.

The arrays broadcast together. Each of their cells, such as one draw of one row, is a distribution
of its own, with survival function S.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from formulasurv.families.standard import NODES, WEIGHTS
from formulasurv.helpers.arrays import Floats, Ints
from formulasurv.likelihood import Distribution, Likelihood, Records, Support

_NEARLY_ALL = 1 - 1e-9
"""The share of the probability at which a sum over counts stops."""


def log_probability(
    distribution: Distribution, linear: Sequence[Floats], **fields: Floats | float
) -> Floats:
    """The log-likelihood of a record in each cell. `fields` are those of `Records.of`."""
    shape = np.broadcast_shapes(*map(np.shape, [*linear, *fields.values()]))
    records = Records.of(**{key: np.broadcast_to(value, shape) for key, value in fields.items()})
    cells = [np.broadcast_to(values, shape).reshape(1, -1) for values in linear]
    return Likelihood(distribution, records, varying=True).values(cells).reshape(shape)


@np.errstate(all="ignore")
def inverse_survival(distribution: Distribution, linear: Sequence[Floats], log_s: Floats) -> Floats:
    """The time at which log S falls to `log_s`; infinite if it never does."""
    return distribution.inverse_survival(log_s, *distribution.natural(linear))


def mean(distribution: Distribution, linear: Sequence[Floats], rows: Records) -> Floats:
    """The mean response within each row's truncation. Rows run along the last axis."""
    with np.errstate(all="ignore"):
        untruncated = distribution.mean(*distribution.natural(linear))
    untruncated = untruncated * np.where(np.isfinite(rows.trials), rows.trials, 1.0)
    if not rows.truncated.any():
        return untruncated
    cells = Truncated.of(distribution, linear, rows)
    if distribution.family.support.discrete:
        return cells.mean_count(untruncated)
    # The mean is the integral of the quantile function over (0, 1), here by the tanh-sinh rule.
    # Under a hurdle that function is 0 at first, and the rule must start where it rises.
    zeros = cells.share_of_zeros()
    nodes = (zeros + (1 - zeros) * p for p in NODES)
    return (1 - zeros) * sum(w * cells.quantile(p) for p, w in zip(nodes, WEIGHTS, strict=True))


@dataclass(frozen=True)
class Truncated:
    """Each cell's distribution, given a response in (lower, upper]. Indexing picks cells."""

    distribution: Distribution
    linear: Sequence[Floats]
    lower: Floats
    upper: Floats
    trials: Floats

    @classmethod
    def of(cls, distribution: Distribution, linear: Sequence[Floats], rows: Records) -> Self:
        limits = rows.window_lower, rows.window_upper, rows.trials
        *linear, lower, upper, trials = np.broadcast_arrays(*linear, *limits)
        return cls(distribution, linear, lower, upper, trials)

    def __getitem__(self, cells: Ints | tuple[Ints, ...]) -> Self:
        limits = self.lower[cells], self.upper[cells], self.trials[cells]
        return type(self)(self.distribution, [values[cells] for values in self.linear], *limits)

    def quantile(self, p: Floats) -> Floats:
        """Solves S(y) = S(lower) - p P(lower < Y <= upper). Counts need flat arrays."""
        if self.distribution.family.support.discrete:
            result = np.empty(len(p))
            for cells, count, _ in self._counts(np.minimum(p, _NEARLY_ALL)):
                result[cells] = count
            return result
        log_above = self._log_between(self.lower, np.inf)
        log_inside = self._log_between(self.lower, self.upper)
        log_s = log_above + np.log1p(-p * np.exp(log_inside - log_above))
        values = inverse_survival(self.distribution, self.linear, log_s)
        return np.clip(values, self.lower, self.upper)

    def share_of_zeros(self) -> Floats:
        """Of a response that is otherwise continuous."""
        if self.distribution.family.support is not Support.NON_NEGATIVE:
            return np.zeros(1)
        log_zero = log_probability(self.distribution, self.linear, lower=0.0, upper=0.0)
        return np.exp(log_zero - self._log_between(self.lower, self.upper)) * (self.lower < 0)

    def mean_count(self, untruncated: Floats) -> Floats:
        """The sum of y P(y) over the counts. With no upper bound, a shorter sum gives

            E(Y | Y > lower) = (E(Y) - (1 - S) E(Y | Y <= lower)) / S,   where S = S(lower),

        unless S is so small that the difference cancels.
        """
        above = np.exp(self._log_between(self.lower, np.inf))
        by_difference = np.isinf(self.upper) & (above > 1e-4)
        result = untruncated / np.where(by_difference, above, 1.0)
        if (cut := by_difference & (self.lower > 0)).any():
            below = replace(self[cut], lower=np.full(cut.sum(), -np.inf), upper=self.lower[cut])
            result[cut] -= below._summed_mean() * (1 / above[cut] - 1)
        if not by_difference.all():
            result[~by_difference] = self[~by_difference]._summed_mean()
        return result

    def _summed_mean(self) -> Floats:
        result = np.zeros(len(self.lower))
        for cells, count, probability in self._counts(np.full(len(result), _NEARLY_ALL)):
            result[cells] += count * probability
        return result

    def _counts(self, until: Floats) -> Iterator[tuple[Ints, Floats, Floats]]:
        """Go up through the counts of each cell, until their probabilities add up to `until`.

        Yields the cells that have not yet stopped, the count that each is at, and its probability.
        """
        log_inside = self._log_between(self.lower, self.upper)
        cells, count = np.arange(len(until)), np.maximum(self.lower + 1, 0)
        total, last = np.zeros(len(until)), np.minimum(self.upper, self.trials)
        while len(cells):
            linear = [values[cells] for values in self.linear]
            fields = {"lower": count, "upper": count, "trials": self.trials[cells]}
            log_mass = log_probability(self.distribution, linear, **fields)
            probability = np.exp(log_mass - log_inside[cells])
            yield cells, count, probability
            total[cells] += probability
            goes_on = (total[cells] < until[cells]) & (count < last[cells])
            cells, count = cells[goes_on], count[goes_on] + 1

    def _log_between(self, lower: Floats, upper: Floats | float) -> Floats:
        """log P(lower < Y <= upper), before truncation."""
        fields = {"lower": lower, "upper": upper, "trials": self.trials}
        return log_probability(self.distribution, self.linear, **fields)
