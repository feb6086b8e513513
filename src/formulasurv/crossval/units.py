"""What cross-validation leaves out: single observations, or whole groups.

Both kinds of unit have these attributes:

- `repeats`: how many alike individuals each unit stands for.
- `labels` and `label_codes`: a unit is reported under `labels[label_codes[unit]]`.
- `is_exact`: whether its log-likelihood can be computed, so that importance sampling applies.
- `refit_above`: a Pareto k past which it is refitted, even if that k would count as good.
"""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from formulasurv.crossval.integration import GroupIntegral
from formulasurv.data.levels import factorize
from formulasurv.errors import listing
from formulasurv.helpers.arrays import Floats, Ints, chunks
from formulasurv.helpers.threads import map_pieces
from formulasurv.inference import Posterior
from formulasurv.likelihood import Likelihood
from formulasurv.predict.pointwise import map_records
from formulasurv.predict.prediction import storable_labels
from formulasurv.priors.distributions import Constant
from formulasurv.spec import By, Draws, Linear, Specification
from formulasurv.spec.splits import labels_by

Reduction = Callable[[Floats], Sequence[Floats]]
"""From log-likelihoods as (units, draws) to a few figures for each unit."""


class Observations:
    """A unit is a record, which may stand for several individuals who are left out one by one."""

    is_exact = True
    refit_above = 1.0

    def __init__(self, spec: Specification) -> None:
        self.spec, outcome = spec, spec.outcome
        self.records = np.flatnonzero(outcome.records.weight > 0)
        self.repeats = outcome.records.repeats[self.records]
        self.label_codes = outcome.rows[self.records]
        self.labels = storable_labels(spec.frame).rename("row")
        self._weight_of_one = outcome.records.weight[self.records] / self.repeats

    def reduce_log_likelihood(self, reduce: Reduction, draws: Draws, units: Ints) -> Floats:
        """Apply `reduce` to some units at a time, and join the results as (figures, units)."""

        def apply(records: Ints, likelihood: Likelihood, values: list[Floats]) -> Sequence[Floats]:
            return reduce(self.per_individual(records, likelihood.values(values)))

        parts = map_records(apply, Linear.fitted(self.spec, draws), self.records[units])
        return np.concatenate(parts, axis=1)

    def per_individual(self, records: Ints, unweighted: Floats) -> Floats:
        """From the records' log-likelihoods, that of one individual in each: (units, draws)."""
        weight = self._weight_of_one[self.of_records(records), None]
        return np.multiply(unweighted.T, weight, order="C")

    def without(self, units: Ints, counts: Floats) -> Specification:
        """The model with `counts` of these units' individuals left out."""
        weight = self.spec.records.weight.copy()
        weight[self.records[units]] -= counts * self._weight_of_one[units]
        return _reweighted_within_bounds(self.spec, weight)

    def of_records(self, records: Ints) -> Ints:
        """The unit that each record is in."""
        return np.searchsorted(self.records, records)


class Groups:
    """A unit is all the rows that share a value of one column, or a level of one factor."""

    refit_above = 0.5
    """A group's elpd can be 0.3 off at a Pareto k of 0.65, with few others to even it out."""

    def __init__(self, posterior: Posterior, by: str | Sequence[str]) -> None:
        self.spec = spec = posterior.spec
        rows, weight = spec.outcome.rows, spec.records.weight
        column = labels_by(spec, by)
        membership, levels = factorize(column)
        self.labels = pd.Index(levels, name=column.name)
        self._membership = membership[rows]
        self.label_codes = np.unique(self._membership[weight > 0])
        self.repeats = np.ones(len(self.label_codes))
        if len(self.label_codes) < 2:
            raise ValueError(
                f"{column.name!r} has only one value, so leaving it out leaves nothing to fit."
            )
        self._integral = GroupIntegral(spec, posterior.draws, membership)
        self.is_exact = self._integral.is_exact
        _refuse_unpooled(spec, self._integral.nested, membership, self.labels)

    def reduce_log_likelihood(self, reduce: Reduction, draws: Draws, units: Ints) -> Floats:
        linear, groups = Linear.fitted(self.spec, draws), self.label_codes[units]
        rows_each = len(self._membership) // len(self.label_codes)
        pieces = chunks(len(units), max(linear.count // 4, 50 * rows_each))
        integrate = self._integral.log_likelihood
        parts = map_pieces(lambda piece: reduce(integrate(linear, groups[piece])), pieces)
        return np.concatenate(parts, axis=1)

    def without(self, units: Ints, counts: Floats) -> Specification:
        is_left_out = np.isin(self._membership, self.label_codes[units])
        weight = np.where(is_left_out, 0.0, self.spec.records.weight)
        if self._integral.nested:  # its own effects keep a new group's mean positive
            return self.spec.reweighted(weight)
        return _reweighted_within_bounds(self.spec, weight)

    def of_records(self, records: Ints) -> Ints:
        return np.searchsorted(self.label_codes, self._membership[records])


Units = Observations | Groups


def units_of(posterior: Posterior, by: By) -> Units:
    if posterior.is_prior:
        raise ValueError("These draws are from the prior. Cross-validation needs a fit.")
    return Observations(posterior.spec) if by is None else Groups(posterior, by)


def _reweighted_within_bounds(spec: Specification, weight: Floats) -> Specification:
    """The model keeps the mean positive in every row, and so must a refit without some responses.

    Otherwise it would be another model than the one whose draws are reweighted for the other rows.
    """
    least = spec.distribution.domain.least_weight * (spec.records.weight > 0)
    return spec.reweighted(np.maximum(weight, least))


def _refuse_unpooled(
    spec: Specification, nested: list[str], membership: Ints, labels: pd.Index
) -> None:
    """A model cannot predict a new group if each group has a parameter to itself."""
    priors, by = spec.priors, labels.name
    scales = [n for g in spec.groups if g.factor.name in nested for n in g.scales]
    has_fixed_wide_scale = any(
        isinstance(prior := priors.scalars[name], Constant)
        and prior.value >= 0.999 * priors.unpooled_scales[name]
        for name in scales
    )
    sole_group = {}  # for each coefficient whose column is zero outside one group
    for term in (predictor.population for predictor in spec.predictors.values()):
        for name, column in zip(term.coefficients, spec.design.columns[term].T, strict=True):
            if len(groups := np.unique(membership[column != 0])) == 1:
                sole_group[name] = labels[groups[0]]
    each_has_coefficient = len(set(sole_group.values())) >= len(labels) - 1
    if each_has_coefficient and nested and not has_fixed_wide_scale:
        raise ValueError(
            f"Only one {by!r} informs {listing(sole_group, 3)}, so the model cannot predict that "
            "one from the others. Drop the term, or leave out rows and not groups."
        )
    if each_has_coefficient or has_fixed_wide_scale:
        raise ValueError(
            f"This model does not pool the levels of {by!r}: each has parameters that only its "
            f"own rows inform, so it cannot predict a new one. Use (1|{by}), or leave out rows."
        )
