"""A Gaussian fitted in the whitened space, so that the whitening serves as a normalising flow."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from formulasurv.helpers.arrays import Floats, chunks
from formulasurv.helpers.progress import progress_bar
from formulasurv.inference import importance
from formulasurv.inference.compiled.approximation import WhitenedDensity
from formulasurv.inference.posterior import Trace
from formulasurv.inference.settings import Settings

_FULL_RANK = 150
"""The most dimensions in which the Gaussian has a full covariance matrix."""
_PAIRS = 12
"""Pairs of antithetic draws in each step."""
_STEPS = np.geomspace(0.4, 0.02, 100)
_ROWS_WORTH_THREADS = 5000


class _Gaussian:
    """x = mean + L e. L is dense in the last `shared` columns, and diagonal in the others.

    A small model shares all its coordinates. In a large one the whitening has already parted the
    levels, so each of their effects depends only on the coefficients, scales and correlations.
    """

    def __init__(self, mean: Floats, scale: Floats, shared: int) -> None:
        self.mean, self.split = mean, len(mean) - shared
        self.diagonal = scale[: self.split]
        self.columns = np.vstack([np.zeros((self.split, shared)), np.diag(scale[self.split :])])

    def at(self, noise: Floats) -> Floats:
        return self.mean + self._times(noise)

    def _times(self, noise: Floats) -> Floats:
        """L e, for each row e."""
        moved = noise[:, self.split :] @ self.columns.T
        moved[:, : self.split] += noise[:, : self.split] * self.diagonal
        return moved

    def improve(self, noise: Floats, gradients: Floats, step: float) -> None:
        """A natural-gradient step on the ELBO, in the coordinates e of `noise`.

        With g = e + L' gradient, the mean moves by step L mean(g), and L by step L mean(g e'),
        where that matrix's diagonal blocks are symmetrised and halved. Clipping keeps one wild draw
        from wrecking the fit.
        """
        split = self.split
        # What is left of the gradient once a standard normal's is taken away is nearly noiseless.
        by_noise = np.hstack([gradients[:, :split] * self.diagonal, gradients @ self.columns])
        misfit = np.clip(noise + by_noise, -10, 10)
        self.mean = self.at(step * misfit.mean(axis=0, keepdims=True))[0]
        slopes = np.clip(step * misfit.T @ noise[:, split:] / len(noise), -0.5, 0.5)
        corner = (slopes[split:] + slopes[split:].T) / 4
        corner /= max(1.0, 2 * np.linalg.norm(corner, 2))
        self.columns = self.columns + self._times(np.vstack([slopes[:split], corner]).T).T
        log_growth = step * (misfit * noise)[:, :split].mean(axis=0) / 2
        self.diagonal = self.diagonal * np.exp(np.clip(log_growth, -0.5, 0.5))


def variational_fit(density: WhitenedDensity, theta: Floats, settings: Settings) -> Trace:
    layout, rng = density.layout, np.random.default_rng(settings.seed)
    with ThreadPoolExecutor(settings.threads) as pool:
        mapper: Callable[..., Any] = pool.map if len(layout.records) > _ROWS_WORTH_THREADS else map
        gaussian = _first_guess(density, theta)
        heavy = len(theta) + min(len(layout.coefficients), importance.FEW)
        noise, log_proposal = importance.proposals(settings, layout.dimension, heavy, rng)
        evaluations = 2 * _PAIRS * len(_STEPS) + len(noise)
        with progress_bar("Fitting", evaluations, settings.progress) as bar:
            for step in _STEPS:
                half = rng.standard_normal((_PAIRS, layout.dimension))
                batch = np.vstack([half, -half])
                values, gradients, _ = density.evaluate(gaussian.at(batch), mapper)
                if (possible := np.isfinite(values + gradients.sum(axis=1))).any():
                    gaussian.improve(batch[possible], gradients[possible], step)
                bar.update(len(batch))
            parts = []
            for part in chunks(len(noise), max(layout.dimension, len(layout.records) // 10)):
                values, _, draws = density.evaluate(gaussian.at(noise[part]), mapper)
                parts.append((values, draws))
                bar.update(part.stop - part.start)
    log_density, draws = map(np.concatenate, zip(*parts, strict=True))
    return importance.resample({"values": draws}, log_density - log_proposal, settings, rng)


def _first_guess(density: WhitenedDensity, theta: Floats) -> _Gaussian:
    """z is about standard normal already. Each of theta gets a variance of 1 / curvature.

    That is found by central differences, and taken to be at least 2.
    """
    layout = density.layout
    mean, scale = np.append(np.zeros(layout.unknowns), theta), np.ones(layout.dimension)
    for i in range(layout.unknowns, layout.dimension):
        pair = np.tile(mean, (2, 1))
        pair[:, i] += [-0.1, 0.1]
        below, above = density.evaluate(pair)[1][:, i]
        scale[i] = np.fmax((below - above) / 0.2, 2.0) ** -0.5
    shared = layout.dimension - (layout.dense_start if layout.dimension > _FULL_RANK else 0)
    return _Gaussian(mean, scale, shared)
