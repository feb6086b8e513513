"""The likelihood of whole groups, with their own effects integrated out, for each draw.

The quadrature is adaptive: its nodes follow the Gaussian approximation to the effects' posterior
given the draw's other parameters. One factor may be nested in another.
"""

import itertools
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

import numpy as np
from scipy import linalg, sparse

from formulasurv.crossval.quadrature import Rule, times
from formulasurv.data.levels import nests
from formulasurv.helpers.arrays import Floats, Ints, chunks, thin
from formulasurv.helpers.psis import log_sum_exp
from formulasurv.helpers.threads import map_pieces
from formulasurv.likelihood.curvature import row_derivatives
from formulasurv.spec import Draws, Linear, Specification
from formulasurv.spec.terms.group import Group

_NODES = {1: 13, 2: 7, 3: 5}
"""The most Gauss-Hermite nodes along each axis, by the number of axes."""
_RANDOM_NODES = 8
_SITE_DRAWS = 32
_TOLERANCE = 1e-3

_gauss_hermite = cache(np.polynomial.hermite_e.hermegauss)


class GroupIntegral:
    """`membership` gives each row's group. A factor is a group's own if it is nested in them."""

    def __init__(self, spec: Specification, draws: Draws, membership: Ints) -> None:
        self.spec, self.membership = spec, membership
        codes = spec.design.codes
        self.own = [name for name in codes if nests(codes[name], membership)]
        self.own.sort(key=lambda name: -codes[name].max())
        self.inner, self.outer = self.own[:1], self.own[1:2]
        if self.outer and not (
            nests(codes[self.inner[0]], codes[self.outer[0]]) and self._axes in _NODES
        ):
            self.outer = []
        self.is_exact = len(self.own) == len(self.inner + self.outer) and self._axes <= max(_NODES)
        """Otherwise only a refit can score a group: some effects are left at random draws."""
        self._site_draws = {name: v[thin(len(v), _SITE_DRAWS)] for name, v in draws.items()}

    def _groups(self, factors: list[str]) -> list[Group]:
        return [group for group in self.spec.groups if group.factor.name in factors]

    @property
    def _axes(self) -> int:
        return sum(len(group.effects) for group in self._groups(self.inner + self.outer))

    def scores(self, draws: Draws, groups: Ints) -> Floats:
        """(groups, draws), for group numbers in rising order."""
        spec = self.spec
        outcome, codes = spec.outcome, spec.design.codes
        records = np.flatnonzero(
            np.isin(self.membership[outcome.rows], groups) & (outcome.records.weight > 0)
        )
        keys = [codes[name][outcome.rows[records]] for name in self.inner + self.outer]
        keys = [*keys, *[self.membership[outcome.rows[records]]] * (3 - len(keys))]
        order = np.lexsort(keys)
        records, keys = records[order], [key[order] for key in keys]
        rows, likelihood = outcome.rows[records], spec.outcome.likelihood(records)
        # Each matrix sums one step up the hierarchy: records, inner levels, outer levels, groups.
        starts = [np.flatnonzero(np.append(True, np.diff(key) != 0)) for key in keys]
        sums = [_summing(starts[0], len(records))]
        sums += [_summing(np.searchsorted(a, b), len(a)) for a, b in itertools.pairwise(starts)]

        linear = Linear.fitted(spec, draws)[rows]
        linear = replace(
            linear, modes=linear.modes | dict.fromkeys(self.inner + self.outer, "typical")
        )
        weight = likelihood.records.weight
        if not self.own:
            parts = (
                likelihood.values(linear.at_draws(p).values())
                for p in chunks(linear.count, len(records))
            )
            return np.hstack([sums[0] @ (scores * weight).T for scores in parts])

        loadings = self._loadings(rows)
        near = np.array(np.broadcast_arrays(*Linear.fitted(spec, self._site_draws)[rows].values()))
        gradient, curvature, _ = row_derivatives(
            likelihood, list(near), spec.priors.plausible_changes
        )
        # The site: a record's log-likelihood is about target . eta - eta' curvature eta / 2.
        target = gradient.mean(axis=1) + np.einsum("pqn,qn->pn", curvature, near.mean(axis=1))
        weighted = np.einsum("pan,pqn->aqn", loadings, curvature)
        blocks = np.einsum("aqn,qbn->nab", weighted, loadings)
        hessian = (sums[0] @ blocks.reshape(len(records), -1)).reshape(-1, *blocks.shape[1:])
        pull = np.einsum("pan,pn->an", loadings, target)

        inner_size = sum(len(group.effects) for group in self._groups(self.inner))
        level = np.repeat(np.arange(len(starts[0])), np.diff(sums[0].indptr))

        def by_level(values: Floats) -> Floats:
            return np.add.reduceat(values, starts[0], axis=-1)

        def score_levels(values: list[Floats], effects: Floats) -> Floats:
            """(levels, draws), with each level's effects added to its records' predictors."""
            moved = list(values)
            for p, a in np.argwhere(loadings.any(axis=2)):
                shift = effects[:, :, a].take(level, axis=1)
                if (loadings[p, a] != 1).any():
                    shift *= loadings[p, a]
                moved[p] = np.add(shift, moved[p], out=shift)
            scores = likelihood.values(moved)
            return np.fmax(by_level(scores if (weight == 1).all() else scores * weight), -1e300).T

        def integrate(own: Linear, count: int, seed: int = 0) -> Floats:
            rng = np.random.default_rng(seed)
            values = own.values()
            pulls = pull[:, None] - sum(
                weighted[:, p, None] * value for p, value in enumerate(values)
            )
            level_pulls = np.moveaxis(by_level(pulls), 0, -1)[..., None]
            spread = self._spread(own.draws)[:, None]
            rule = Rule(spread.mT @ hessian @ spread, spread.mT @ level_pulls, inner_size, sums[1])
            outer_terms = []
            for outer_node, outer_weight in self._nodes(
                self._axes - inner_size, count, rule.outer_mean.shape, rng
            ):
                outer, inner_mean, log_ratio = rule.place_outer(outer_node)
                terms = []
                for node, log_weight in self._nodes(inner_size, count, inner_mean.shape, rng):
                    inner, inner_ratio = rule.place_inner(inner_mean, node)
                    effects = times(spread, np.concatenate([inner, outer], axis=2))[..., 0]
                    terms.append(score_levels(values, effects) + (inner_ratio + log_weight).T)
                outer_terms.append(
                    sums[1] @ log_sum_exp(np.array(terms), 0) + (log_ratio + outer_weight).T
                )
            return sums[2] @ log_sum_exp(np.array(outer_terms), 0)

        count = self._enough_nodes(partial(integrate, replace(linear, draws=self._site_draws)))
        pieces = chunks(linear.count, len(records) + 4 * hessian.size)
        return np.hstack(
            map_pieces(lambda p: integrate(linear.at_draws(p), count, p.start), pieces)
        )

    def _enough_nodes(self, integrate: Callable[[int], Floats]) -> int:
        """Large groups are nearly Gaussian, and a few nodes then agree with the most."""
        if self._axes not in _NODES:
            return _RANDOM_NODES
        most = _NODES[self._axes]
        best = integrate(most)
        close = (n for n in range(3, most, 2) if np.abs(integrate(n) - best).max() < _TOLERANCE)
        return next(close, most)

    def _loadings(self, rows: Ints) -> Floats:
        """(predictors, effects, records): how each effect moves each linear predictor."""
        spec, parts = self.spec, []
        for group in self._groups(self.inner) + self._groups(self.outer):
            part = np.zeros((len(spec.predictors), len(group.effects), len(rows)))
            is_its_own = [group in predictor.groups for predictor in spec.predictors.values()]
            part[is_its_own] = spec.design.columns[group][rows].T
            parts.append(part)
        return np.concatenate(parts, axis=1)

    def _spread(self, draws: Draws) -> Floats:
        groups = self._groups(self.inner) + self._groups(self.outer)
        return linalg.block_diag(*(group.covariance_factor(draws) for group in groups))

    def _nodes(
        self, size: int, count: int, shape: tuple[int, ...], rng: np.random.Generator
    ) -> list[tuple[Floats, float]]:
        """Standard normal nodes with their log weights; random ones if there are many axes."""
        if size and self._axes not in _NODES:
            return [(rng.standard_normal(shape), -np.log(count)) for _ in range(count)]
        points, weights = _gauss_hermite(count)
        logs = np.log(weights / weights.sum())
        grid = map(list, itertools.product(range(len(points)), repeat=size))
        return [(points[index][:, None], logs[index].sum()) for index in grid]


def _summing(starts: Ints, count: int) -> sparse.csr_array:
    """The matrix that sums runs of `count` rows, which begin at `starts`."""
    return sparse.csr_array((np.ones(count), np.arange(count), np.append(starts, count)))
