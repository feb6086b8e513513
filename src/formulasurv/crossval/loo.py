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
    """Some units' log predictive densities under a fit without them."""

    elpd: Floats
    pareto_k: Floats
    """How far to trust each: 0 after an exact refit, and infinite after one that failed."""
    problem: str
    """Why the fit failed its checks; empty if it passed."""


def leave_one_out(
    posterior: Posterior, units: Units, refit: bool | int | str, executor: Executor | None
) -> Scores:
    """PSIS-LOO (Vehtari et al., 2017), with refits for the units whose Pareto k is highest.

    Weighting the draws by 1 / p(y_i | draw) takes unit i out of the posterior. With those weights w
    smoothed and normalised, elpd_i = log of the sum over draws of w p(y_i | draw).
    """
    most_refits, efficiency = _most_refits(posterior, refit), relative_efficiency(posterior)

    def estimate(log_likelihood: Floats) -> list[Floats]:
        log_weights, k = psis.smooth(-log_likelihood, efficiency)
        return [psis.log_sum_exp(log_weights + log_likelihood), _log_mean(log_likelihood), k]

    everything, settings = np.arange(len(units.repeats)), posterior.settings
    elpd, lpd, pareto_k = units.reduce_log_likelihood(estimate, posterior.draws, everything)
    worst_first = np.argsort(-pareto_k, kind="stable")
    if not units.is_exact:
        pareto_k[:] = np.inf
    limit = min(units.refit_above, psis.good_k(posterior.count))
    doubtful = worst_first[pareto_k[worst_first] > limit][:most_refits].tolist()
    tasks = [
        partial(_refit_without, units, np.array([unit]), np.ones(1), settings.for_task(unit))
        for unit in doubtful
    ]
    results, failed = run_tasks("Refitting", tasks, executor, settings.progress), {}
    for unit, result in zip(doubtful, results, strict=True):
        elpd[unit], pareto_k[unit] = result.elpd[0], result.pareto_k[0]
        if result.problem:
            label = str(units.labels[units.label_codes[unit]])
            failed[f"{units.labels.name} {label!r}"] = result.problem
    return Scores(units, everything, units.repeats, elpd, lpd, pareto_k, posterior.count, failed)


def k_fold(
    posterior: Posterior, units: Units, folds: int, seed: int | None, executor: Executor | None
) -> Scores:
    if not isinstance(folds, Integral) or folds < 2:
        raise ValueError(f"k must be a whole number of folds, at least 2, not {folds!r}.")
    settings = posterior.settings if seed is None else replace(posterior.settings, seed=seed)
    counts = _deal(units.repeats.astype(np.int64), int(folds), np.random.default_rng(settings.seed))
    held_out = [np.flatnonzero(count) for count in counts]
    tasks = [
        partial(_refit_without, units, left_out, counts[fold][left_out], settings.for_task(fold))
        for fold, left_out in enumerate(held_out)
    ]
    results = run_tasks("Folds", tasks, executor, settings.progress)
    failed = {f"fold {n}": r.problem for n, r in enumerate(results, start=1) if r.problem}
    everything = np.arange(len(units.repeats))
    (lpd,) = units.reduce_log_likelihood(lambda v: [_log_mean(v)], posterior.draws, everything)
    unit = np.concatenate(held_out)
    order = np.argsort(unit, kind="stable")  # ArviZ pairs the entries by position
    unit, repeats = unit[order], np.concatenate([count[count > 0] for count in counts])[order]
    elpd, k = np.hstack([(result.elpd, result.pareto_k) for result in results])[:, order]
    return Scores(units, unit, repeats, elpd, lpd[unit], k, posterior.count, failed, len(counts))


def _deal(repeats: Ints, folds: int, rng: np.random.Generator) -> list[Ints]:
    """Each fold's number of individuals from each unit. The shuffled units are dealt like cards."""
    folds, order = min(folds, int(repeats.sum())), rng.permutation(len(repeats))
    dealt = np.empty_like(repeats)
    dealt[order] = np.cumsum(repeats[order])
    return [(dealt + fold) // folds - (dealt - repeats + fold) // folds for fold in range(folds)]


def _refit_without(units: Units, left_out: Ints, counts: Floats, settings: Settings) -> _HeldOut:
    refitted, checks = fit_and_check(units.without(left_out, counts), settings)

    def estimate(log_likelihood: Floats) -> list[Floats]:
        # A draw may give a group that it has not seen a mean below zero, and so no probability.
        logs = np.where(np.isnan(log_likelihood), -np.inf, log_likelihood)
        # Effects that were not integrated make the average itself an importance sample.
        return [_log_mean(logs), np.zeros(len(logs)) if units.is_exact else psis.smooth(logs)[1]]

    elpd, pareto_k = units.reduce_log_likelihood(estimate, refitted.draws, left_out)
    if not checks.ok:
        return _HeldOut(elpd, np.full(len(elpd), np.inf), checks.messages[0])
    return _HeldOut(elpd, np.maximum(pareto_k, refitted.details.get("pareto_k", 0.0)), "")


def _log_mean(logs: Floats) -> Floats:
    """The log of the mean over draws of exp(logs), which are (units, draws)."""
    return psis.log_sum_exp(logs) - np.log(logs.shape[1])


def _most_refits(posterior: Posterior, refit: bool | int | str) -> int:
    if refit is True or refit == "auto":
        work = engines.work(posterior, method_of(posterior).gradients(posterior))
        work += engines.SETUP_WORK[posterior.settings.engine]
        return min(_MOST_REFITS, int(_MOST_WORK / work))
    if not isinstance(refit, Integral) or int(refit) < 0:
        raise ValueError(f"refit must be 'auto', False or the most refits to make, not {refit!r}.")
    return int(refit)


def relative_efficiency(posterior: Posterior) -> float:
    """Effective draws per draw, which sets the length of the tail that is smoothed."""
    columns = posterior.columns().values()
    values = np.array([posterior.by_chain(draws) for draws in columns if np.ptp(draws) > 0])
    if len(values) == 0 or posterior.settings.draws < psis.LEAST_DRAWS:
        return 1.0
    return float(np.mean(array_stats.ess(values, method="mean")) / posterior.count)
