"""The one way to fit, for a user's model and for every refit: run, check, and rerun if need be."""

from dataclasses import replace

import numpy as np

from formulasurv.description import Description
from formulasurv.engines import choice
from formulasurv.evaluate.diagnosis import MAX_R_HAT, MIN_ESS, Diagnosis, check_sampling, shortfall
from formulasurv.posterior import Posterior, Run
from formulasurv.settings import Effort, Settings

_MOST_RUNS = 4
_MOST_WORK = 4e9
"""What a rerun may cost, in the units of `choice.work`: about a minute on two cores."""
_THINNING = 4


def fit_and_check(description: Description, settings: Settings) -> tuple[Posterior, Diagnosis]:
    """The best run, with a record of them all, and the checks on its sampling."""
    sample = choice.prepare(description, settings)
    effort: Effort | None = Effort(settings.target_accept) if settings.target_accept else Effort()
    runs: list[Run] = []
    best: tuple[int, Posterior, Diagnosis] | None = None
    while effort is not None and len(runs) < _MOST_RUNS:
        posterior = sample(effort)
        checks = check_sampling(posterior)
        if best is None or shortfall(checks) < shortfall(best[2]):
            best = len(runs), posterior, checks
        runs.append(Run(effort, checks.divergences, checks.max_r_hat, checks.min_ess))
        effort = _next_effort(effort, posterior, checks)
    assert best is not None
    kept, posterior, checks = best
    if len(runs) == 1:
        return posterior, checks
    runs[kept] = replace(runs[kept], is_kept=True)
    posterior = replace(posterior, runs=tuple(runs))
    return posterior, check_sampling(posterior)


def smaller_steps(effort: Effort, posterior: Posterior) -> Effort:
    # Past 0.99 a higher target barely shortens nutpie's steps, so they are capped outright. The
    # density that keeps a mean positive has kinks, and there 0.99 would shorten them far too much.
    step_size = float(np.median(posterior.statistics["step_size"]))
    target = effort.target_accept if posterior.description.distribution.has_wall else 0.99
    return replace(effort, target_accept=target, max_step_size=step_size / 2)


def longer_chains(effort: Effort) -> Effort:
    return replace(effort, thinning=effort.thinning * _THINNING)


def _next_effort(effort: Effort, posterior: Posterior, checks: Diagnosis) -> Effort | None:
    """How to repeat a run that failed its checks, if that is ours to decide and affordable."""
    settings = posterior.settings
    if checks.ok or settings.method != "nuts" or settings.target_accept is not None:
        return None
    affordable_multiple = _MOST_WORK / choice.work(posterior)
    if checks.divergences:
        return smaller_steps(effort, posterior) if affordable_multiple >= 2 else None
    is_slow = checks.max_r_hat > MAX_R_HAT or checks.min_ess < MIN_ESS
    # Someone who asks for few draws wants a quick look, and would fail the checks in any case.
    has_enough_draws = posterior.count >= 5 * MIN_ESS
    if is_slow and has_enough_draws and affordable_multiple >= 2 * _THINNING:
        return longer_chains(effort)
    return None
