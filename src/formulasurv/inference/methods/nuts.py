"""The No-U-Turn sampler: run, check, and rerun if need be."""

from dataclasses import replace

import numpy as np

from formulasurv.inference import engines
from formulasurv.inference.diagnosis import MIN_ESS, Diagnosis
from formulasurv.inference.methods.method import Method
from formulasurv.inference.methods.nuts_checks import MAX_R_HAT, check_sampling, shortfall
from formulasurv.inference.posterior import Posterior, Run
from formulasurv.inference.settings import Effort, Settings
from formulasurv.spec import Specification

_MOST_RUNS = 4
_MOST_WORK = 4e9
"""What a rerun may cost, in the units of `engines.work`: about a minute on two cores."""
_THINNING = 4


class Nuts(Method):
    label = "NUTS"

    def fit(self, spec: Specification, settings: Settings) -> tuple[Posterior, Diagnosis]:
        """The best run, with a record of them all."""
        engine = engines.prepare(spec, settings)
        effort: Effort | None = Effort(settings.target_accept or Effort.target_accept)
        runs: list[Run] = []
        best: tuple[int, Posterior, Diagnosis] | None = None
        while effort is not None and len(runs) < _MOST_RUNS:
            posterior = engine.sample(effort)
            checks = self.diagnose(posterior)
            if best is None or shortfall(checks) < shortfall(best[2]):
                best = len(runs), posterior, checks
            runs.append(Run(effort, checks.divergences, checks.max_r_hat, checks.min_ess))
            affordable_multiple = _MOST_WORK / engines.work(posterior, self.gradients(posterior))
            effort = _next_effort(effort, posterior, checks, affordable_multiple)

        assert best is not None
        kept, posterior, checks = best
        if len(runs) == 1:
            return posterior, checks
        runs[kept] = replace(runs[kept], is_kept=True)
        posterior = replace(posterior, runs=tuple(runs))
        return posterior, self.diagnose(posterior)

    def diagnose(self, posterior: Posterior) -> Diagnosis:
        return check_sampling(posterior, self.convergence(posterior, posterior.columns()))

    def gradients(self, posterior: Posterior) -> float:
        return float(posterior.statistics["n_steps"].sum())


def smaller_steps(effort: Effort, posterior: Posterior) -> Effort:
    # Past 0.99 a higher target barely shortens nutpie's steps, so they are capped outright. The
    # density that keeps a mean positive has kinks, and there 0.99 would shorten them far too much.
    step_size = float(np.median(posterior.statistics["step_size"]))
    target = effort.target_accept if posterior.spec.distribution.domain.is_bounded else 0.99
    return replace(effort, target_accept=target, max_step_size=step_size / 2)


def longer_chains(effort: Effort) -> Effort:
    return replace(effort, thinning=effort.thinning * _THINNING)


def _next_effort(
    effort: Effort, posterior: Posterior, checks: Diagnosis, affordable_multiple: float
) -> Effort | None:
    """How to repeat a run that failed its checks, if that is ours to decide and affordable."""
    if checks.ok or posterior.settings.target_accept is not None:
        return None
    if checks.divergences:
        return smaller_steps(effort, posterior) if affordable_multiple >= 2 else None
    is_slow = checks.max_r_hat > MAX_R_HAT or checks.min_ess < MIN_ESS
    # Someone who asks for few draws wants a quick look, and would fail the checks in any case.
    has_enough_draws = posterior.count >= 5 * MIN_ESS
    if is_slow and has_enough_draws and affordable_multiple >= 2 * _THINNING:
        return longer_chains(effort)
    return None
