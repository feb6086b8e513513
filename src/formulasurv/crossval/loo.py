"""Cross-validation: by importance sampling where that is reliable, and otherwise by refitting."""

from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import NamedTuple

import numpy as np
from arviz_stats.base import array_stats

from formulasurv.crossval.scores import Scores
from formulasurv.crossval.units import Units
from formulasurv.helpers import psis
from formulasurv.helpers.arrays import Floats, Ints
from formulasurv.helpers.progress import run_tasks
from formulasurv.inference import Posterior, Settings, engines, fit_and_check, method_of

_MOST_REFITS = 20
_MOST_WORK = 6e9
"""What the refits may cost in all, in the units of `engines.work`: about a minute on two cores."""


class _HeldOut(NamedTuple):
    """Some units' scores under a fit without them."""

    elpd: Floats
    pareto_k: Floats
    """How far to trust each score."""
    problem: str
    """Why the fit failed its checks; empty if it passed."""


def leave_one_out(
    posterior: Posterior, units: Units, refit: bool | int | str, executor: Executor | None
) -> Scores:
    budget, efficiency = _budget(posterior, refit), relative_efficiency(posterior)

    def estimate(scores: Floats) -> list[Floats]:
        log_weights, k = psis.smooth(-scores, efficiency)
        return [psis.log_sum_exp(log_weights + scores), _log_mean(scores), k]

    everything = np.arange(len(units.repeats))
    elpd, within, pareto_k = units.reduce_scores(estimate, posterior.draws, everything)

    worst_first = np.argsort(-pareto_k, kind="stable")
    if not units.is_exact:
        pareto_k[:] = np.inf
    doubtful = worst_first[
        pareto_k[worst_first] > min(units.refit_above, psis.good_k(posterior.count))
    ][:budget]
    tasks = [
        partial(
            _held_out,
            units,
            np.array([unit]),
            np.ones(1),
            posterior.settings.for_task(unit),
        )
        for unit in doubtful.tolist()
    ]
    results = run_tasks("Refitting", tasks, executor, posterior.settings.progress)
    failed = {}
    for unit, result in zip(doubtful.tolist(), results, strict=True):
        elpd[unit], pareto_k[unit] = result.elpd[0], result.pareto_k[0]
        if result.problem:
            failed[f"{units.labels.name} {str(units.labels[units.owners[unit]])!r}"] = (
                result.problem
            )
    return Scores(
        elpd,
        within,
        pareto_k,
        units.repeats,
        units.owners,
        units.labels,
        posterior.count,
        failed_refits=failed,
    )


def k_fold(
    posterior: Posterior, units: Units, folds: int, seed: int | None, executor: Executor | None
) -> Scores:
    if not isinstance(folds, Integral) or folds < 2:
        raise ValueError(f"k must be a whole number of folds, at least 2, not {folds!r}.")
    settings = posterior.settings if seed is None else replace(posterior.settings, seed=seed)
    repeats, rng = units.repeats.astype(np.int64), np.random.default_rng(settings.seed)
    folds = min(int(folds), int(repeats.sum()))
    # Individuals are dealt to the folds in turn, from the units in a shuffled order.
    order = rng.permutation(len(repeats))
    dealt = np.empty_like(repeats)
    dealt[order] = np.cumsum(repeats[order])
    counts = [(dealt + fold) // folds - (dealt - repeats + fold) // folds for fold in range(folds)]
    held = [np.flatnonzero(count) for count in counts]
    tasks = [
        partial(_held_out, units, own, counts[fold][own], settings.for_task(fold))
        for fold, own in enumerate(held)
    ]
    results = run_tasks("Folds", tasks, executor, settings.progress)
    elpd, doubt = np.hstack([(result.elpd, result.pareto_k) for result in results])
    failed = {f"fold {n}": r.problem for n, r in enumerate(results, start=1) if r.problem}
    (within,) = units.reduce_scores(
        lambda scores: [_log_mean(scores)], posterior.draws, np.arange(len(repeats))
    )
    which, times = np.concatenate(held), np.concatenate([count[count > 0] for count in counts])
    order = np.argsort(which, kind="stable")  # ArviZ pairs the scores by position
    elpd, doubt, which, times = (values[order] for values in (elpd, doubt, which, times))
    return Scores(
        elpd,
        within[which],
        doubt,
        times,
        units.owners[which],
        units.labels,
        posterior.count,
        folds,
        failed,
    )


def _held_out(units: Units, left_out: Ints, counts: Floats, settings: Settings) -> _HeldOut:
    refitted, checks = fit_and_check(units.without(left_out, counts), settings)

    def estimate(scores: Floats) -> list[Floats]:
        # A draw may give a group that it has not seen a mean below zero, and so no probability.
        scores = np.where(np.isnan(scores), -np.inf, scores)
        # Effects that were not integrated make the average itself an importance sample.
        k = np.zeros(len(scores)) if units.is_exact else psis.smooth(scores)[1]
        return [_log_mean(scores), k]

    elpd, pareto_k = units.reduce_scores(estimate, refitted.draws, left_out)
    if not checks.ok:
        return _HeldOut(elpd, np.full(len(elpd), np.inf), checks.messages[0])
    return _HeldOut(elpd, np.maximum(pareto_k, refitted.details.get("pareto_k", 0.0)), "")


def _log_mean(scores: Floats) -> Floats:
    return psis.log_sum_exp(scores) - np.log(scores.shape[1])


def _budget(posterior: Posterior, refit: bool | int | str) -> int:
    if refit is True or refit == "auto":
        work = engines.work(posterior, method_of(posterior).gradients(posterior))
        work += engines.SETUP_WORK[posterior.settings.engine]
        return min(_MOST_REFITS, int(_MOST_WORK / work))
    if not isinstance(refit, Integral) or int(refit) < 0:
        raise ValueError(f"refit must be 'auto', False or the most refits to make, not {refit!r}.")
    return int(refit)


def relative_efficiency(posterior: Posterior) -> float:
    """Effective draws per draw, which sets the length of the tail that is smoothed."""
    values = np.array(
        [posterior.by_chain(v) for v in posterior.columns().values() if np.ptp(v) > 0]
    )
    if len(values) == 0 or posterior.settings.draws < psis.LEAST_DRAWS:
        return 1.0
    return float(np.mean(array_stats.ess(values, method="mean")) / posterior.count)
