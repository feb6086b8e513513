"""Pareto-smoothed importance sampling (Vehtari et al., 2024), for many sets of ratios at once.

It follows ArviZ's, which works through the sets one by one and refuses a constant one.
"""

import math

import numpy as np
from scipy import special

from formulasurv.helpers.arrays import Floats

LEAST_DRAWS = 25


def good_k(draws: int) -> float:
    """The largest Pareto k at which this many draws give a reliable estimate."""
    return min(1 - 1 / np.log10(draws), 0.7)


def smooth(log_ratios: Floats, efficiency: float = 1.0) -> tuple[Floats, Floats]:
    """Normalised log weights in the shape of the ratios, (sets, draws), and each set's Pareto k."""
    draws = log_ratios.shape[1]
    if draws < LEAST_DRAWS:
        raise ValueError(f"Importance sampling needs at least {LEAST_DRAWS} draws, not {draws}.")
    size = int(3 * np.sqrt(draws / efficiency)) if draws * efficiency > 225 else draws // 5
    with np.errstate(all="ignore"):
        logs = np.ascontiguousarray(log_ratios - log_ratios.max(axis=1, keepdims=True))
        top = np.argpartition(logs, draws - size - 1, axis=1)[:, -size - 1 :]
        top = np.take_along_axis(top, np.take_along_axis(logs, top, axis=1).argsort(axis=1), axis=1)
        cutoff, tail = np.hsplit(np.exp(np.take_along_axis(logs, top, axis=1)), [1])
        k, sigma = _fit_pareto(tail - cutoff)
        log_above = np.log1p(-(np.arange(size) + 0.5) / size)
        smoothed = np.minimum(cutoff + sigma * np.expm1(-k * log_above) / k, 1.0)
        log_tail = np.log(np.where(np.isfinite(smoothed), smoothed, tail))
        np.put_along_axis(logs, top[:, 1:], log_tail, axis=1)
        logs -= np.log(np.exp(logs).sum(axis=1, keepdims=True))
    # No tail can be fitted to ties. That is harmless if they tie at the top, and else a bad sign.
    unfitted = np.where(cutoff[:, 0] > 0.5, 0.0, np.inf)
    return logs, np.where(np.isfinite(k[:, 0]), k[:, 0], unfitted)


def _fit_pareto(excess: Floats) -> tuple[Floats, Floats]:
    """Zhang and Stephens' (2009) estimate for each sorted row, with k drawn weakly towards 0.5."""
    count = excess.shape[1]
    points = 30 + int(np.sqrt(count))
    quartile = excess[:, [int(count / 4 - 0.5)]]
    grid = 1 / excess[:, -1:] + (1 - np.sqrt(points / (np.arange(points) + 0.5))) / (3 * quartile)
    # Most of the time would go on these logs, so each serves a product of four terms.
    fours = np.pad(excess, [(0, 0), (0, -count % 4)]).reshape(len(excess), 4, 1, -1)
    product = math.prod(1 - grid[:, :, None] * fours[:, i] for i in range(4))
    shapes = np.log(product).sum(axis=2) / count
    plausibility = special.softmax(count * (np.log(-grid / shapes) - shapes), axis=1)
    best = (grid * plausibility).sum(axis=1, keepdims=True)
    k = np.log1p(-best * excess).mean(axis=1, keepdims=True)
    return (count * k + 5) / (count + 10), -k / best


def log_sum_exp(logs: Floats, axis: int = -1) -> Floats:
    """SciPy's takes several times as long."""
    peak = logs.max(axis=axis, keepdims=True)
    peak = np.where(np.isfinite(peak), peak, 0.0)
    with np.errstate(divide="ignore"):
        return np.log(np.exp(logs - peak).sum(axis=axis)) + peak.squeeze(axis)
