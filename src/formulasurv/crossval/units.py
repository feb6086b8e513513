"""What cross-validation leaves out: single observations, or whole groups."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from formulasurv.crossval.integration import GroupIntegral
from formulasurv.data.levels import factorize
from formulasurv.errors import listing
from formulasurv.helpers.arrays import Floats, Ints, chunks
from formulasurv.helpers.threads import map_pieces
from formulasurv.inference import Posterior
from formulasurv.predict.pointwise import map_records
from formulasurv.predict.prediction import storable_labels
from formulasurv.priors.distributions import Constant
from formulasurv.spec import By, Draws, Specification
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
        self.owners = outcome.rows[self.records]
        self.labels = storable_labels(spec.frame).rename("row")
        self._weight_of_one = outcome.records.weight[self.records] / self.repeats

    def reduce_scores(self, reduce: Reduction, draws: Draws, units: Ints) -> Floats:
        """Reduce the units' log-likelihoods, some units at a time, and join the results."""
        parts = map_records(
            lambda own, _, scores: reduce(self.of_one(own, scores)),
            self.spec,
            draws,
            self.records[units],
        )
        return np.concatenate(parts, axis=1)

    def of_one(self, records: Ints, scores: Floats) -> Floats:
        """From these records' unweighted scores, those of one individual each: (units, draws)."""
        return np.multiply(scores.T, self._weight_of_one[self.of_records(records), None], order="C")

    def without(self, units: Ints, counts: Floats) -> Specification:
        weight = self.spec.records.weight.copy()
        weight[self.records[units]] -= counts * self._weight_of_one[units]
        return _reweighted_within_bounds(self.spec, weight)

    def of_records(self, records: Ints) -> Ints:
        return np.searchsorted(self.records, records)


class Groups:
    """A unit is all the rows that share a value of one column, or a level of one factor."""

    refit_above = 0.5
    """A group's score can be 0.3 off at a Pareto k of 0.65, with few others to even it out."""

    def __init__(self, posterior: Posterior, by: str | Sequence[str]) -> None:
        self.spec = spec = posterior.spec
        rows, weight = spec.outcome.rows, spec.records.weight
        column = labels_by(spec, by)
        membership, levels = factorize(column)
        self.labels = pd.Index(levels, name=column.name)
        self._membership = membership[rows]
        self.owners = np.unique(self._membership[weight > 0])
        self.repeats = np.ones(len(self.owners))
        if len(self.owners) < 2:
            raise ValueError(
                f"{column.name!r} has only one value, so leaving it out leaves nothing to fit."
            )
        self._integral = GroupIntegral(spec, posterior.draws, membership)
        self.is_exact = self._integral.is_exact
        _refuse_unpooled(spec, self._integral.own, membership, self.labels)

    def reduce_scores(self, reduce: Reduction, draws: Draws, units: Ints) -> Floats:
        rows_each = len(self._membership) // len(self.owners)
        parts = map_pieces(
            lambda part: reduce(self._integral.scores(draws, self.owners[units[part]])),
            chunks(len(units), max(len(next(iter(draws.values()))) // 4, 50 * rows_each)),
        )
        return np.concatenate(parts, axis=1)

    def without(self, units: Ints, counts: Floats) -> Specification:
        weight = self.spec.records.weight
        weight = weight * ~np.isin(self._membership, self.owners[units])
        if self._integral.own:  # its own effects keep a new group's mean positive
            return self.spec.reweighted(weight)
        return _reweighted_within_bounds(self.spec, weight)

    def of_records(self, records: Ints) -> Ints:
        return np.searchsorted(self.owners, self._membership[records])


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
    spec: Specification, own_factors: list[str], membership: Ints, labels: pd.Index
) -> None:
    """A model cannot predict a new group if each group has a parameter to itself."""
    priors, by = spec.priors, labels.name
    scales = [n for g in spec.groups if g.factor.name in own_factors for n in g.scales]
    is_left_free = any(
        isinstance(prior := priors.scalars[name], Constant)
        and prior.value >= 0.999 * priors.unpooled_scales[name]
        for name in scales
    )
    sole_holders = {}
    for term in (predictor.population for predictor in spec.predictors.values()):
        for name, column in zip(term.coefficients, spec.design.columns[term].T, strict=True):
            if len(holders := np.unique(membership[column != 0])) == 1:
                sole_holders[name] = labels[holders[0]]
    are_all_held = len(set(sole_holders.values())) >= len(labels) - 1
    if are_all_held and own_factors and not is_left_free:
        raise ValueError(
            f"Only one {by!r} informs {listing(sole_holders, 3)}, so the model cannot predict that "
            "one from the others. Drop the term, or leave out rows and not groups."
        )
    if are_all_held or is_left_free:
        raise ValueError(
            f"This model does not pool the levels of {by!r}: each has parameters that only its "
            f"own rows inform, so it cannot predict a new one. Use (1|{by}), or leave out rows."
        )
