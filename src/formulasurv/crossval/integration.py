"""The marginal likelihood of whole groups: their effects are integrated out, for each draw.

Write a level's effects as b = L u, where L L' is their covariance and u is standard normal. They
add Z b to the linear predictors eta of its records. `quadrature.py` integrates over u, and needs a
quadratic approximation to the log-likelihood to place its nodes. For one record that is

    t'eta - eta'W eta / 2,   with t = U + W eta0,

where the slope U, the curvature W and eta0 are averages over a few pilot draws. Summed over a
level's records, it has the Hessian H = L'Z'W Z L in u, and at u = 0 the slope g = L'Z'(t - W eta).
"""

import itertools
from dataclasses import replace

import numpy as np
from scipy.linalg import block_diag
from scipy.sparse import csr_array

from formulasurv.crossval.quadrature import MOST_NODES, AdaptiveQuadrature, small_matmul
from formulasurv.data.levels import nests
from formulasurv.helpers.arrays import Floats, Ints, chunks
from formulasurv.helpers.threads import map_pieces
from formulasurv.likelihood import Likelihood
from formulasurv.likelihood.curvature import row_derivatives
from formulasurv.predict.pointwise import thin_draws
from formulasurv.spec import Draws, Linear, Specification
from formulasurv.spec.terms.group import Group

_RANDOM_NODES = 8
_PILOT_DRAWS = 32
_TOLERANCE = 1e-3
"""How far fewer nodes may move a group's log-likelihood."""


class GroupIntegral:
    """`membership` gives each row's group.

    The `nested` factors are those whose levels each lie within one group, the finest first. Of
    these `integrated` has the first, and the second if the first is nested in it and their effects
    are few.
    """

    def __init__(self, spec: Specification, draws: Draws, membership: Ints) -> None:
        self.spec, self.membership, codes = spec, membership, spec.design.codes
        self.nested = [name for name in codes if nests(codes[name], membership)]
        self.nested.sort(key=lambda name: -codes[name].max())
        pair = self.nested[:2]
        takes_both = len(pair) == 2 and nests(codes[pair[0]], codes[pair[1]])
        self.integrated = pair if takes_both and self._size(pair) in MOST_NODES else pair[:1]
        has_few_effects = self._size(self.integrated) <= max(MOST_NODES)
        self.is_exact = self.integrated == self.nested and has_few_effects
        """Otherwise some effects are left at random draws, and only a refit can score a group."""
        self._pilot_draws = thin_draws(draws, _PILOT_DRAWS)
        counted = np.flatnonzero(spec.records.weight > 0)
        groups = membership[spec.outcome.rows[counted]]
        self._records = csr_array(
            (np.ones(len(counted)), (groups, counted)), (membership.max() + 1, len(spec.records))
        )
        """Which records each group has."""

    def log_likelihood(self, linear: Linear, groups: Ints) -> Floats:
        """(groups, draws), for group numbers in rising order. `linear` has all the data's rows."""
        result = np.zeros((len(groups), linear.count))
        # A group may never have been at risk of this transition.
        if (has_records := self._records.indptr[groups + 1] > self._records.indptr[groups]).any():
            result[has_records] = self._of_groups_with_records(linear, groups[has_records])
        return result

    def _of_groups_with_records(self, linear: Linear, groups: Ints) -> Floats:
        records, sums = self._sorted_records(groups)
        outcome = self.spec.outcome
        linear, likelihood = linear[outcome.rows[records]], outcome.likelihood(records)
        if not self.integrated:
            pieces, weight = chunks(linear.count, len(records)), likelihood.records.weight
            parts = (likelihood.values(linear.at_draws(piece).values()) for piece in pieces)
            return np.hstack([sums[0] @ (part * weight).T for part in parts])
        pilot = replace(linear, draws=self._pilot_draws)
        integrand = _Integrand(likelihood, pilot, self._terms(self.integrated), sums)
        count = integrand.enough_nodes(self._pilot_draws)

        def integrate(piece: slice) -> Floats:
            return integrand.log_integrals(linear.at_draws(piece).draws, count, seed=piece.start)

        pieces = chunks(linear.count, len(records) + 4 * integrand.hessian.size)
        return np.hstack(map_pieces(integrate, pieces))

    def _terms(self, factors: list[str]) -> list[Group]:
        return [term for name in factors for term in self.spec.groups if term.factor.name == name]

    def _size(self, factors: list[str]) -> int:
        return sum(len(term.effects) for term in self._terms(factors))

    def _sorted_records(self, groups: Ints) -> tuple[Ints, list[csr_array]]:
        """The groups' records, sorted by group, outer level and inner level; and three matrices.

        These sum records into inner levels, those into outer levels, and those into groups. Where
        there is no such factor, its levels are the groups.
        """
        rows, records = self.spec.outcome.rows, self._records[groups].indices
        tiers = [self.spec.design.codes[name] for name in self.integrated] + 3 * [self.membership]
        keys = np.array([codes[rows[records]] for codes in tiers[:3]])
        order = np.lexsort(keys)
        starts = [np.flatnonzero(np.diff(key, prepend=-1)) for key in keys[:, order]]
        sums = [_summing(starts[0], len(records))]
        sums += [_summing(np.searchsorted(a, b), len(a)) for a, b in itertools.pairwise(starts)]
        return records[order], sums


class _Integrand:
    """Some sorted records' likelihood, as a function of the effects of `terms`: inner, then outer.

    In subscripts, p and q are linear predictors, a and b are effects, and n is a record.
    """

    def __init__(
        self, likelihood: Likelihood, pilot: Linear, terms: list[Group], sums: list[csr_array]
    ) -> None:
        self.likelihood, self.terms, self.sums = likelihood, terms, sums
        self.level = np.repeat(np.arange(sums[0].shape[0]), np.diff(sums[0].indptr))
        factors = [term.factor.name for term in terms]
        self.without_effects = replace(pilot, modes=pilot.modes | dict.fromkeys(factors, "typical"))
        self.inner_size = sum(len(t.effects) for t in terms if t.factor.name == factors[0])
        self.z = z = np.concatenate([_design(pilot, term) for term in terms], axis=1)
        eta = np.array(np.broadcast_arrays(*pilot.values()))
        slope, w, _ = row_derivatives(likelihood, list(eta), pilot.spec.priors.plausible_changes)
        t = slope.mean(axis=1) + np.einsum("pqn,qn->pn", w, eta.mean(axis=1))
        self.zt, self.zw = np.einsum("pan,pn->an", z, t), np.einsum("pan,pqn->aqn", z, w)
        zwz = np.einsum("aqn,qbn->nab", self.zw, z)
        self.hessian = (sums[0] @ zwz.reshape(len(zwz), -1)).reshape(-1, *zwz.shape[1:])
        """Z'W Z for each inner level."""

    def enough_nodes(self, draws: Draws) -> int:
        """The fewest that agree with the most. Large groups are nearly normal, and need few."""
        if (most := MOST_NODES.get(self.z.shape[1])) is None:
            return _RANDOM_NODES
        best = self.log_integrals(draws, most)
        for count in range(3, most, 2):
            if np.abs(self.log_integrals(draws, count) - best).max() < _TOLERANCE:
                return count
        return most

    def log_integrals(self, draws: Draws, count: int, seed: int = 0) -> Floats:
        """(groups, draws), with `count` nodes along each axis."""
        eta = replace(self.without_effects, draws=draws).values()
        slope = self.zt[:, None] - sum(self.zw[:, p, None] * v for p, v in enumerate(eta))
        slope = np.moveaxis(self._by_level(slope), 0, -1)[..., None]
        root = block_diag(*(term.covariance_factor(draws) for term in self.terms))[:, None]
        hessian, to_outer, to_groups = root.mT @ self.hessian @ root, self.sums[1], self.sums[2]
        quadrature = AdaptiveQuadrature(hessian, root.mT @ slope, self.inner_size, to_outer)

        def log_likelihood(u: Floats) -> Floats:
            return self._log_likelihood(eta, small_matmul(root, u)[..., 0])

        rng = np.random.default_rng(seed)
        return to_groups @ quadrature.log_integrals(log_likelihood, count, rng)

    def _log_likelihood(self, eta: list[Floats], effects: Floats) -> Floats:
        """Each inner level's, at eta + Z b, as (levels, draws). `effects` are (draws, levels, a).

        This runs once for each node, so it works in place and skips any multiplication by ones.
        """
        eta, weight = list(eta), self.likelihood.records.weight
        for p, a in np.argwhere(self.z.any(axis=2)):
            shift = effects[:, :, a].take(self.level, axis=1)
            if (self.z[p, a] != 1).any():
                shift *= self.z[p, a]
            eta[p] = np.add(shift, eta[p], out=shift)
        values = self.likelihood.values(eta)
        totals = self._by_level(values if (weight == 1).all() else values * weight)
        return np.fmax(totals, -1e300).T  # a node that is impossible, or NaN, adds nothing

    def _by_level(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self.sums[0].indptr[:-1], axis=-1)


def _design(linear: Linear, term: Group) -> Floats:
    """The term's part of Z, as (predictors, effects, records): zero but in its own predictor."""
    has_term = [term in predictor.groups for predictor in linear.spec.predictors.values()]
    return np.multiply.outer(has_term, linear.design.columns[term].T, order="C")


def _summing(starts: Ints, count: int) -> csr_array:
    """The matrix that sums runs of `count` rows, which begin at `starts`."""
    return csr_array((np.ones(count), np.arange(count), np.append(starts, count)))
