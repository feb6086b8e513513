"""The bases of s(). In each, the integral of the squared second derivative is proportional to the
sum of the squared weights, so that independent normal weights are the usual penalty.

Neither uses eigenvectors, whose signs differ between machines: saved weights must keep their
meaning when the basis is built again.
"""

from abc import ABC, abstractmethod

import numpy as np
from scipy import fft, linalg
from scipy.interpolate import BSpline

from formulasurv.data.natural_spline import straight_beyond_ends
from formulasurv.helpers.arrays import Floats

_DECIMALS = 10
"""Positions that agree to this many decimals differ only by rounding."""


class Basis(ABC):
    """Over the distinct values of x, its columns are orthogonal to what is not penalised, and
    weights with an sd of 1 give a curve whose mean square is 1.

    Each value counts once, so that neither weights nor splitting a row can change the basis.
    """

    def __init__(self, x: Floats) -> None:
        self.distinct = np.unique(self._positions(x).round(_DECIMALS))

    def learn(self, k: int) -> None:
        """`k` is at least 3, and at most the number of distinct values."""
        self._choose_functions(k)
        wiggles, free = self._wiggles(self.distinct), self._unpenalised(self.distinct)
        self._projection = np.linalg.lstsq(free, wiggles)[0]
        self._size = np.linalg.norm(wiggles - free @ self._projection) / np.sqrt(len(free))

    def columns(self, x: Floats) -> Floats:
        positions = self._positions(x)
        free = self._unpenalised(positions) @ self._projection
        return (self._wiggles(positions) - free) / self._size

    @abstractmethod
    def _positions(self, x: Floats) -> Floats:
        """Free of units: the data's lie from 0 to 1."""

    @abstractmethod
    def _choose_functions(self, k: int) -> None: ...

    @abstractmethod
    def _wiggles(self, positions: Floats) -> Floats: ...

    @abstractmethod
    def _unpenalised(self, positions: Floats) -> Floats: ...


class CubicBasis(Basis):
    """The natural cubic splines with k knots at quantiles of the distinct values."""

    def __init__(self, x: Floats) -> None:
        self._origin, self._span = x.min(), np.ptp(x) or 1.0
        super().__init__(x)

    def _positions(self, x: Floats) -> Floats:
        return (x - self._origin) / self._span

    def _choose_functions(self, k: int) -> None:
        """The second derivative is linear between knots, and zero at both ends. With values g at
        the inner knots, its square integrates to g'Rg, where R is `penalty`."""
        knots = np.quantile(self.distinct, np.linspace(0, 1, k))
        gaps = np.diff(knots)
        beside = np.diag(gaps[1:-1], 1) / 6
        penalty = np.diag(gaps[:-1] + gaps[1:]) / 3 + beside + beside.T
        # Any rotation gives the same prior. Sines make the columns nearly orthogonal.
        rotation = fft.dst(np.eye(k - 2), type=1, norm="ortho")
        curvatures = linalg.solve_triangular(linalg.cholesky(penalty), rotation)
        padded = np.pad(knots, 1, mode="edge"), np.pad(curvatures, [(1, 1), (0, 0)])
        self._spline = BSpline(*padded, k=1).antiderivative(2)

    def _wiggles(self, positions: Floats) -> Floats:
        return straight_beyond_ends(self._spline, positions)

    def _unpenalised(self, positions: Floats) -> Floats:
        return np.vander(positions, 2)


class CyclicBasis(Basis):
    """The first harmonics of the period: with the constant, at most k functions."""

    def __init__(self, x: Floats, period: float) -> None:
        self._period = period
        super().__init__(x)

    def _positions(self, x: Floats) -> Floats:
        # A position just short of 1 is the same as 0.
        return (x / self._period % 1).round(_DECIMALS) % 1

    def _choose_functions(self, k: int) -> None:
        self._harmonics = np.arange(1, (k + 1) // 2)

    def _wiggles(self, positions: Floats) -> Floats:
        angles = 2 * np.pi * np.outer(positions, self._harmonics)
        return np.hstack([np.sin(angles), np.cos(angles)]) / np.tile(self._harmonics**2, 2)

    def _unpenalised(self, positions: Floats) -> Floats:
        return np.ones((len(positions), 1))
