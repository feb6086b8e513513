"""Places quadrature nodes along the Gaussian approximation to each level's effects."""

import numpy as np
from scipy import sparse

from formulasurv.helpers.arrays import Floats

_WIDENING = 1.1


class Rule:
    """Places nodes for standardised effects, as (draws, levels, effects, 1).

    Each placement comes with the log of the prior's density over the approximation's.
    """

    def __init__(
        self, hessian: Floats, pull: Floats, size: int, to_outer: sparse.csr_array
    ) -> None:
        def summed(values: Floats) -> Floats:
            return np.add.reduceat(values, to_outer.indptr[:-1], axis=1)

        self.children = np.diff(to_outer.indptr)
        self.inner_root, self.inner_log_scale = _covariance_root(hessian[..., :size, :size])
        self.inner_mean = times(self.inner_root, times(self.inner_root.mT, pull[..., :size, :]))
        cross = hessian[..., size:, :size]
        self.slope = self.inner_root @ (cross @ self.inner_root).mT
        self.outer_root, self.outer_log_scale = _covariance_root(
            summed(hessian[..., size:, size:] - cross @ self.slope)
        )
        outer_pull = summed(pull[..., size:, :] - cross @ self.inner_mean)
        self.outer_mean = self.outer_root @ (self.outer_root.mT @ outer_pull)

    def place_outer(self, node: Floats) -> tuple[Floats, Floats, Floats]:
        """The outer effects for each inner level, the inner means given them, and the log ratio."""
        outer, log_ratio = _place(self.outer_mean, self.outer_root, self.outer_log_scale, node)
        outer = np.repeat(outer, self.children, axis=1)
        return outer, self.inner_mean - self.slope @ outer, log_ratio

    def place_inner(self, mean: Floats, node: Floats) -> tuple[Floats, Floats]:
        return _place(mean, self.inner_root, self.inner_log_scale, node)


def _place(mean: Floats, root: Floats, log_scale: Floats, node: Floats) -> tuple[Floats, Floats]:
    effects = mean + times(root, _WIDENING * node)
    squares = (node**2).sum(axis=(-2, -1)) - (effects**2).sum(axis=(-2, -1))
    return effects, squares / 2 + log_scale + root.shape[-1] * np.log(_WIDENING)


def _covariance_root(hessian: Floats) -> tuple[Floats, Floats]:
    """A root of the inverse of I + hessian, and the log of its determinant."""
    factor = np.linalg.cholesky(hessian + np.eye(hessian.shape[-1]))
    return np.linalg.inv(factor).mT, -np.log(np.diagonal(factor, axis1=-2, axis2=-1)).sum(axis=-1)


def times(matrices: Floats, vectors: Floats) -> Floats:
    """`@`, which is slow for great numbers of tiny matrices."""
    return np.einsum("...ab,...bc->...ac", matrices, vectors)
