"""A Gaussian fitted in the whitened space, where the change of variables acts as a flow."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from formulasurv.helpers.arrays import Floats, chunks
from formulasurv.helpers.progress import progress_bar
from formulasurv.inference import importance
from formulasurv.inference.compiled.approximation import Whitened
from formulasurv.inference.posterior import Trace
from formulasurv.inference.settings import Settings

_FULL_RANK = 150
_PAIRS = 12
_STEPS = np.geomspace(0.4, 0.02, 100)
_ROWS_WORTH_THREADS = 5000


class _Gaussian:
    """x = mean + L e. L is dense in the last `shared` columns, and diagonal in the others.

    A small model shares all its coordinates. In a large one the whitening has already parted the
    levels, so each of their effects depends only on the coefficients, scales and correlations.
    """

    def __init__(self, mean: Floats, scale: Floats, shared: int) -> None:
        self.mean, self.split = mean, len(mean) - shared
        self.own = scale[: self.split]
        self.columns = np.vstack([np.zeros((self.split, shared)), np.diag(scale[self.split :])])

    def move(self, noise: Floats) -> Floats:
        moved = noise[:, self.split :] @ self.columns.T
        moved[:, : self.split] += noise[:, : self.split] * self.own
        return moved

    def improve(self, noise: Floats, gradients: Floats, step: float) -> None:
        """A natural-gradient step on the evidence bound, in the coordinates of `noise`."""
        split = self.split
        # What is left of the gradient once a standard normal's is taken away is nearly noiseless.
        misfit = noise + np.hstack([gradients[:, :split] * self.own, gradients @ self.columns])
        misfit = np.clip(misfit, -10, 10)
        self.mean = self.mean + self.move(step * misfit.mean(axis=0, keepdims=True))[0]
        slopes = np.clip(step * misfit.T @ noise[:, split:] / len(noise), -0.5, 0.5)
        corner = (slopes[split:] + slopes[split:].T) / 4
        corner /= max(1.0, 2 * np.linalg.norm(corner, 2))
        self.columns = self.columns + self.move(np.vstack([slopes[:split], corner]).T).T
        self.own = self.own * np.exp(
            np.clip(step * (misfit * noise)[:, :split].mean(axis=0) / 2, -0.5, 0.5)
        )


def variational_fit(whitened: Whitened, theta: Floats, settings: Settings) -> Trace:
    layout, rng = whitened.layout, np.random.default_rng(settings.seed)
    with ThreadPoolExecutor(settings.threads) as pool:
        spread: Callable[..., Any] = pool.map if len(layout.records) > _ROWS_WORTH_THREADS else map
        gaussian = _first_guess(whitened, theta)
        heavy = len(theta) + min(len(layout.coefficients), importance.FEW)
        noise, log_proposal = importance.proposals(settings, layout.dimension, heavy, rng)
        with progress_bar(
            "Fitting", 2 * _PAIRS * len(_STEPS) + len(noise), settings.progress
        ) as bar:
            for step in _STEPS:
                half = rng.standard_normal((_PAIRS, layout.dimension))
                batch = np.vstack([half, -half])
                values, gradients, _ = whitened.evaluate(
                    gaussian.mean + gaussian.move(batch), spread
                )
                if (possible := np.isfinite(values + gradients.sum(axis=1))).any():
                    gaussian.improve(batch[possible], gradients[possible], step)
                bar.update(len(batch))
            parts = []
            for part in chunks(len(noise), max(layout.dimension, len(layout.records) // 10)):
                parts.append(
                    whitened.evaluate(gaussian.mean + gaussian.move(noise[part]), spread)[::2]
                )
                bar.update(part.stop - part.start)
    log_density, draws = map(np.concatenate, zip(*parts, strict=True))
    return importance.resample({"values": draws}, log_density - log_proposal, settings, rng)


def _first_guess(whitened: Whitened, theta: Floats) -> _Gaussian:
    """The whitened coordinates are about standard already; the others go by their curvature."""
    layout = whitened.layout
    mean, scale = np.append(np.zeros(layout.unknowns), theta), np.ones(layout.dimension)
    for i in range(layout.unknowns, layout.dimension):
        pair = np.tile(mean, (2, 1))
        pair[:, i] += [-0.1, 0.1]
        below, above = whitened.evaluate(pair)[1][:, i]
        scale[i] = np.fmax((below - above) / 0.2, 2.0) ** -0.5
    shared = layout.dimension - (layout.border if layout.dimension > _FULL_RANK else 0)
    return _Gaussian(mean, scale, shared)
