"""Leave-one-out cross-validation."""

import numpy as np
from arviz_stats.base import array_stats

from formulasurv.arrays import Floats
from formulasurv.evaluate import psis
from formulasurv.evaluate.pointwise import record_scores
from formulasurv.evaluate.scores import Scores
from formulasurv.posterior import Posterior
from formulasurv.predict.prediction import row_labels


def leave_one_out(posterior: Posterior) -> Scores:
    if posterior.is_prior:
        raise ValueError("These draws are from the prior. Cross-validation needs a fit.")
    description, efficiency = posterior.description, _efficiency(posterior)
    weight = description.response.records.weight
    records = np.flatnonzero(weight > 0)
    # Whole weights count individuals, who are left out one at a time.
    repeats = weight if (weight % 1 == 0).all() else np.ones(len(weight))
    parts = [
        _importance_sample(scores.T * (weight[own] / repeats[own])[:, None], efficiency)
        for own, scores in record_scores(description, posterior.draws, records)
    ]
    elpd, within, pareto_k = np.concatenate(parts, axis=1)
    labels = row_labels(description.frame).rename("row")
    return Scores(
        elpd,
        within,
        pareto_k,
        repeats[records],
        description.response.rows[records],
        labels,
        posterior.count,
    )


def _importance_sample(scores: Floats, efficiency: float) -> Floats:
    """From (things, draws): each thing's score left out, its score left in, and its Pareto k."""
    log_weights, pareto_k = psis.smooth(-scores, efficiency)
    return np.array(
        [log_sum_exp(log_weights + scores), log_sum_exp(scores) - np.log(scores.shape[1]), pareto_k]
    )


def log_sum_exp(logs: Floats) -> Floats:
    """Over the last axis. SciPy's takes several times as long."""
    peak = logs.max(axis=-1, keepdims=True)
    with np.errstate(all="ignore"):
        return (
            np.log(np.exp(logs - np.where(np.isfinite(peak), peak, 0)).sum(axis=-1))
            + np.where(np.isfinite(peak), peak, 0)[..., 0]
        )


def _efficiency(posterior: Posterior) -> float:
    """Effective draws per draw, which sets the length of the tail that is smoothed."""
    values = np.array(
        [posterior.by_chain(v) for v in posterior.columns().values() if np.ptp(v) > 0]
    )
    if len(values) == 0 or posterior.settings.draws < psis.LEAST_DRAWS:
        return 1.0
    return float(np.mean(array_stats.ess(values, method="mean")) / posterior.count)
