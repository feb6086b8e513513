"""What cross-validation leaves out: single observations, subjects, or whole groups.

All kinds of unit have these attributes:

- `repeats`: how many alike individuals each unit stands for.
- `labels` and `label_codes`: a unit is reported under `labels[label_codes[unit]]`.
- `is_exact`: whether its log-likelihood can be computed, so that importance sampling applies.
- `refit_above`: a Pareto k past which it is refitted, even if that k would count as good.
"""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Self

import numpy as np
import pandas as pd

from formulasurv.crossval.integration import GroupIntegral
from formulasurv.data.categories import factorize
from formulasurv.errors import listing
from formulasurv.helpers.arrays import Floats, Ints, chunks
from formulasurv.helpers.threads import map_pieces
from formulasurv.inference import Posterior
from formulasurv.predict.prediction import storable_labels, unit_frame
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
        subjects = outcome.subjects  # each then has one row
        self.labels = storable_labels(spec.frame).rename("row") if subjects is None else subjects
        self._weight_of_one = outcome.records.weight[self.records] / self.repeats

    def reduce_log_likelihood(self, reduce: Reduction, draws: Draws, units: Ints) -> Floats:
        """Apply `reduce` to some units at a time, and join the results as (figures, units)."""

        linears = [Linear.fitted(part, draws) for part in self.spec.parts]

        def apply(piece: slice) -> Sequence[Floats]:
            records = self.records[units[piece]]
            parts = (
                linear.spec.outcome.likelihood(records).values(
                    linear[self.label_codes[units[piece]]].values()
                )
                for linear in linears
            )
            return reduce(self.per_individual(records, functools.reduce(operator.iadd, parts)))

        return np.concatenate(map_pieces(apply, chunks(len(units), linears[0].count)), axis=1)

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
    """A unit is all the rows that share a label. Its own group effects are integrated out."""

    refit_above = 0.5
    """A group's elpd can be 0.3 off at a Pareto k of 0.65, with few others to even it out."""

    def __init__(self, posterior: Posterior, membership: Ints, labels: pd.Index) -> None:
        self.spec, self.labels = posterior.spec, labels
        self._membership = membership[self.spec.outcome.rows]
        self.label_codes = np.unique(self._membership[self.spec.records.weight > 0])
        self.repeats = np.ones(len(self.label_codes))
        self._integrals = [GroupIntegral(p, posterior.draws, membership) for p in self.spec.parts]
        self.is_exact = all(integral.is_exact for integral in self._integrals)
        self.has_own_effects = any(integral.nested for integral in self._integrals)

    def check(self) -> Self:
        """That the others can predict each one."""
        if len(self.label_codes) < 2 and self.spec.outcome.label is None:
            raise ValueError(
                f"{self.labels.name!r} has only one value, so leaving it out leaves nothing to fit."
            )
        for own in self._integrals:
            _refuse_unpooled(own.spec, own.nested, own.membership, self.labels)
        return self

    def reduce_log_likelihood(self, reduce: Reduction, draws: Draws, units: Ints) -> Floats:
        linears = [Linear.fitted(part, draws) for part in self.spec.parts]
        rows_each = len(self._membership) // len(self.label_codes)
        pieces = chunks(len(units), max(linears[0].count // 4, 50 * rows_each))

        def apply(piece: slice) -> Sequence[Floats]:
            groups, pairs = (
                self.label_codes[units[piece]],
                zip(self._integrals, linears, strict=True),
            )
            parts = (integral.log_likelihood(linear, groups) for integral, linear in pairs)
            return reduce(functools.reduce(operator.iadd, parts) / self.repeats[units[piece], None])

        return np.concatenate(map_pieces(apply, pieces), axis=1)

    def without(self, units: Ints, counts: Floats) -> Specification:
        shares = np.ones(len(self.labels))
        shares[self.label_codes[units]] -= counts / self.repeats[units]
        weight = self.spec.records.weight * shares[self._membership]
        if self.has_own_effects:  # they keep a new group's mean positive
            return self.spec.reweighted(weight)
        return _reweighted_within_bounds(self.spec, weight)

    def of_records(self, records: Ints) -> Ints:
        return np.searchsorted(self.label_codes, self._membership[records])


class Subjects(Groups):
    """A unit is a subject's whole history.

    A whole weight stands for so many subjects, unless they would share the effects of one.
    """

    refit_above = 1.0

    def __init__(self, posterior: Posterior) -> None:
        histories = posterior.spec.outcome.histories
        assert histories is not None
        super().__init__(posterior, histories.spells.subject, unit_frame(posterior.spec).index)
        if not self.has_own_effects:
            by_subject = np.flatnonzero(histories.spells.is_first)
            self.repeats = np.maximum.reduceat(self.spec.records.repeats, by_subject)[
                self.label_codes
            ]


Units = Observations | Groups


def units_of(posterior: Posterior, by: By) -> Units:
    if posterior.is_prior:
        raise ValueError("These draws are from the prior. Cross-validation needs a fit.")
    spec, histories = posterior.spec, posterior.spec.outcome.histories
    if by is None:
        spec.outcome.require_individuals("Leaving out one at a time")
        return Observations(spec) if spec.outcome.subjects is None else Subjects(posterior).check()
    column = labels_by(spec, by)
    membership, levels = factorize(column)
    if histories and (moves := histories.changes(membership)).any():
        raise ValueError(
            f"{column.name!r} changes within {histories.name(moves.argmax())}, and a subject can "
            "only be left out whole. Use a column that is the same in all of its rows."
        )
    return Groups(posterior, membership, pd.Index(levels, name=column.name)).check()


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
