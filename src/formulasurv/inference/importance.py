"""Corrects draws from a variational approximation by Pareto-smoothed importance resampling."""

import numpy as np
from scipy import stats

from formulasurv.helpers import psis
from formulasurv.helpers.arrays import Floats
from formulasurv.inference.posterior import Trace
from formulasurv.inference.settings import Settings

FEW = 6
"""How many coordinates can have heavy tails at little cost in effective draws."""
_TAIL_DEGREES = 5
_LEAST_USEFUL_DRAWS = 100
_SMALL = 500


def proposals(
    settings: Settings, size: int, heavy: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Standardised draws and their log density. The last `heavy` coordinates get Student-t tails.

    A Gaussian fit is too narrow for the long tail of a log scale, and weights cannot repair that.
    """
    count = max(settings.draws * settings.chains * (3 if size <= _SMALL else 1), psis.LEAST_DRAWS)
    noise = rng.standard_normal((count, size))
    light = size - heavy
    noise[:, light:] = rng.standard_t(_TAIL_DEGREES, (count, heavy))
    log_density = -0.5 * np.einsum("ij,ij->i", noise[:, :light], noise[:, :light])
    return noise, log_density + stats.t.logpdf(noise[:, light:], _TAIL_DEGREES).sum(axis=1)


def resample(
    variables: dict[str, Floats], log_ratios: Floats, settings: Settings, rng: np.random.Generator
) -> Trace:
    count, possible = settings.draws * settings.chains, np.isfinite(log_ratios)
    if possible.sum() < psis.LEAST_DRAWS:
        raise ValueError(
            "The variational fit failed: its draws have no probability. Use method='nuts'."
        )
    log_weights, k = psis.smooth(log_ratios[None, possible])
    weights = np.exp(log_weights[0])
    ess = 1 / np.sum(weights**2)
    # Resampling by weights this uneven would leave copies of a few draws, and hide all spread.
    is_useful = ess >= min(_LEAST_USEFUL_DRAWS, count / 10)
    if not is_useful:
        weights = np.full(len(weights), 1 / len(weights))
    marks = (np.arange(count) + rng.random()) / count
    chosen = np.minimum(np.searchsorted(np.cumsum(weights), marks), len(weights) - 1)
    kept = np.flatnonzero(possible)[rng.permutation(chosen)]
    ess = min(ess, count**2 / np.sum(np.bincount(chosen) ** 2))
    details = {"pareto_k": float(k[0]), "ess": float(ess), "resampled": float(is_useful)}
    return Trace({name: values[kept] for name, values in variables.items()}, {}, details)
