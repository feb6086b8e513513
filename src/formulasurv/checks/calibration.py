"""Simulation-based calibration (Talts et al., 2018; Modrák et al., 2023).

Draw true parameters from the prior, simulate a study from them, and fit it. If the fits give the
model's posterior, the truth's rank among the draws is uniform over such replicates.
"""

from concurrent.futures import Executor
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from formulasurv.helpers.progress import run_tasks
from formulasurv.inference import Diagnosis, Posterior, Settings, fit_and_check
from formulasurv.inference.methods.prior import draw_from_prior
from formulasurv.likelihood import Support
from formulasurv.predict.histories.simulate import simulate_histories, subjects_to_follow
from formulasurv.predict.pointwise import thin_draws, total_log_likelihood
from formulasurv.predict.simulate import simulate
from formulasurv.priors.distributions import Constant
from formulasurv.spec import Linear, Specification

RANKS = 100
"""The truth is ranked among one draw fewer than this."""
_MOST_INDIVIDUALS = 1_000_000
_CANDIDATES = 20


def calibration_ranks(
    spec: Specification, replicates: int, settings: Settings, executor: Executor | None
) -> tuple[pd.DataFrame, tuple[Diagnosis, ...]]:
    """Each replicate's ranks, and the checks on its fit."""
    records = spec.records
    spec.outcome.require_individuals("Calibration")
    if replicates < 10 or settings.draws * settings.chains < RANKS:
        raise ValueError(
            f"Calibration needs at least 10 replicates, each of {RANKS} draws or more."
        )
    if (records.repeats != records.weight).any() or records.weight.sum() > _MOST_INDIVIDUALS:
        raise ValueError(
            "Calibration simulates individuals: it needs whole weights, "
            f"{_MOST_INDIVIDUALS:,} at most."
        )
    tasks = [partial(_replicate, spec, settings.for_task(n)) for n in range(replicates)]
    results = run_tasks("Calibrating", tasks, executor, settings.progress)
    ranks, diagnoses = zip(*results, strict=True)
    return pd.DataFrame(ranks), diagnoses


def _replicate(spec: Specification, settings: Settings) -> tuple[dict[str, int], Diagnosis]:
    rng = np.random.default_rng(settings.seed)
    candidates = draw_from_prior(spec, _CANDIDATES, rng, finite=True)
    for i in range(_CANDIDATES):
        truth = {name: values[i : i + 1] for name, values in candidates.items()}
        simulated = simulate_study(spec, Linear.fitted(spec, truth), rng)
        # Choosing studies by their data alone leaves each one's posterior, and so its ranks, right.
        if not _is_lost_to_rounding(simulated):
            break
    posterior, checks = fit_and_check(simulated, settings)
    kept = thin_draws(posterior.draws, RANKS - 1)
    both = {name: np.concatenate([truth[name], kept[name]]) for name in truth}
    fixed = [name for name, prior in spec.priors.scalars.items() if isinstance(prior, Constant)]
    columns = Posterior(spec, both, settings).columns()
    quantities = {str(name): values for name, values in columns.items() if name not in fixed}
    for group in spec.groups:
        for name in group.effects:
            quantities[f"{name}[{group.factor.levels[0]}]"] = both[name][:, 0]
    # This one notices a fit that ignores the data, which the parameters' own ranks do not.
    quantities["log-likelihood"] = total_log_likelihood(simulated, both)
    ranks = {  # ties are broken at random
        name: int((v[1:] < v[0]).sum() + rng.integers((v[1:] == v[0]).sum() + 1))
        for name, v in quantities.items()
    }
    return ranks, checks


def _is_lost_to_rounding(study: Specification) -> bool:
    """An extreme hazard puts events so near a bound of truncation that the gap has no digits."""
    records = study.records[study.records.exact]
    is_at_bound = np.isclose(records.lower, [records.window_lower, records.window_upper], 1e-9, 0)
    return bool(is_at_bound.any()) and not study.distribution.family.support.discrete


def simulate_study(spec: Specification, truth: Linear, rng: np.random.Generator) -> Specification:
    """The same model and priors, with new responses that are observed as the real ones were."""
    outcome = spec.outcome
    if histories := outcome.compound_histories:
        real = subjects_to_follow(spec, _MOST_INDIVIDUALS)
        (spells,) = simulate_histories(spec, truth.draws, real, rng)
        return spec.with_outcome(
            replace(
                outcome,
                records=spells.records(),
                rows=spells.row,
                histories=replace(histories, spells=spells),
            )
        )
    individuals, weight = outcome.individuals(_MOST_INDIVIDUALS)
    records, rows = replace(outcome.records[individuals], weight=weight), outcome.rows[individuals]
    values, end = simulate(spec.distribution, truth[rows].values(), records, rng), np.inf
    if spec.distribution.family.support is Support.TIME:
        values = np.maximum(values, np.finfo(float).tiny)
        if not (records.exact.all() and np.isfinite(values).all()):
            # Follow-up ends where the data's did, which keeps the cured from having a time.
            end = records.representative.max()
    (seen,) = outcome.observation.observe(records, rows, values, rng, end)
    return spec.with_outcome(replace(outcome, records=seen, rows=rows, histories=None))
