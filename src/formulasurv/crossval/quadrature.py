"""Adaptive Gauss-Hermite quadrature over standard normal effects (Pinheiro and Bates, 1995).

Suppose that a level's log-likelihood l(u) is roughly g'u - u'Hu / 2. The posterior of its effects u
is then roughly normal, with covariance R R' = inv(I + H) and mean m = R R' g. Substituting
u = m + R z in the integral of exp(l(u)) over the prior gives

    the sum over j of  w_j |R| exp(l(u_j) + (z_j'z_j - u_j'u_j) / 2),

where z_j and w_j are the Gauss-Hermite nodes and weights. A poor approximation only makes the sum
converge more slowly.

With nested factors, the outer effects take nodes from their marginal normal, whose H is the Schur
complement. At each of those nodes, the inner effects take theirs from their conditional normal.
"""

import itertools
from collections.abc import Callable
from functools import cache

import numpy as np
from scipy import sparse

from formulasurv.helpers.arrays import Floats
from formulasurv.helpers.psis import log_sum_exp

MOST_NODES = {1: 13, 2: 7, 3: 5}
"""Along each axis, by the number of effects. With more effects than these, nodes are random."""
_WIDENING = 1.1
"""R is multiplied by this, so that the nodes reach into tails that are heavier than a normal's."""

_gauss_hermite = cache(np.polynomial.hermite_e.hermegauss)


class AdaptiveQuadrature:
    """Vectors are (draws, levels, effects, 1), and matrices (draws, levels, effects, effects).

    Each inner level has a `hessian` H and a `gradient` g. Its own `size` effects come first, and
    then its outer level's. `to_outer` sums runs of inner levels into outer ones.
    """

    def __init__(
        self, hessian: Floats, gradient: Floats, size: int, to_outer: sparse.csr_array
    ) -> None:
        def by_outer(values: Floats) -> Floats:
            return np.add.reduceat(values, to_outer.indptr[:-1], axis=1)

        self.to_outer, self.is_random = to_outer, hessian.shape[-1] not in MOST_NODES
        root, self.inner_log_det = _covariance_root(hessian[..., :size, :size])
        self.inner_root, cross = root, hessian[..., size:, :size]
        # Given outer effects v, the inner ones have the mean inner_mean - slope v.
        self.inner_mean = small_matmul(root, small_matmul(root.mT, gradient[..., :size, :]))
        self.slope = root @ (cross @ root).mT
        schur_complement = by_outer(hessian[..., size:, size:] - cross @ self.slope)
        self.outer_root, self.outer_log_det = _covariance_root(schur_complement)
        outer_gradient = by_outer(gradient[..., size:, :] - cross @ self.inner_mean)
        self.outer_mean = self.outer_root @ (self.outer_root.mT @ outer_gradient)

    def log_integrals(
        self, log_likelihood: Callable[[Floats], Floats], count: int, rng: np.random.Generator
    ) -> Floats:
        """(outer levels, draws), with `count` nodes along each axis.

        `log_likelihood` takes each inner level's effects u to its l(u), as (inner levels, draws).
        """
        outer_terms = []
        for z, log_weight in self._nodes(self.outer_mean.shape, count, rng):
            outer, log_outer = _place(z, self.outer_mean, self.outer_root, self.outer_log_det)
            outer = np.repeat(outer, np.diff(self.to_outer.indptr), axis=1)
            inner_mean, terms = self.inner_mean - self.slope @ outer, []
            for inner_z, inner_log_weight in self._nodes(inner_mean.shape, count, rng):
                inner, log_inner = _place(inner_z, inner_mean, self.inner_root, self.inner_log_det)
                effects = np.concatenate([inner, outer], axis=2)
                terms.append(log_likelihood(effects) + (log_inner + inner_log_weight).T)
            given_outer = self.to_outer @ log_sum_exp(np.array(terms), 0)
            outer_terms.append(given_outer + (log_outer + log_weight).T)
        return log_sum_exp(np.array(outer_terms), 0)

    def _nodes(
        self, shape: tuple[int, ...], count: int, rng: np.random.Generator
    ) -> list[tuple[Floats, float]]:
        """Each z_j with its log w_j, for effects of this shape."""
        size = shape[-2]
        if size and self.is_random:
            return [(rng.standard_normal(shape), -np.log(count)) for _ in range(count)]
        points, weights = _gauss_hermite(count)
        logs = np.log(weights / weights.sum())
        grid = map(list, itertools.product(range(count), repeat=size))
        return [(points[index][:, None], logs[index].sum()) for index in grid]


def _place(z: Floats, mean: Floats, root: Floats, log_det: Floats) -> tuple[Floats, Floats]:
    """u = m + R z, and the log of the factor |R| exp((z'z - u'u) / 2)."""
    u = mean + small_matmul(root, _WIDENING * z)
    squares = (z**2).sum(axis=(-2, -1)) - (u**2).sum(axis=(-2, -1))
    return u, squares / 2 + log_det + root.shape[-1] * np.log(_WIDENING)


def _covariance_root(hessian: Floats) -> tuple[Floats, Floats]:
    """R, where R R' = inv(I + H), and log |R|."""
    factor = np.linalg.cholesky(hessian + np.eye(hessian.shape[-1]))
    return np.linalg.inv(factor).mT, -np.log(np.diagonal(factor, axis1=-2, axis2=-1)).sum(axis=-1)


def small_matmul(matrices: Floats, vectors: Floats) -> Floats:
    """The same as `@`, but faster for great numbers of tiny matrices."""
    return np.einsum("...ab,...bc->...ac", matrices, vectors)
