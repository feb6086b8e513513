"""Simulation-based calibration (Talts et al., 2018; Modrák et al., 2023)."""

from concurrent.futures import Executor
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from formulasurv.arrays import Floats
from formulasurv.description import Description
from formulasurv.evaluate.diagnosis import Diagnosis
from formulasurv.evaluate.fitting import fit_and_check
from formulasurv.evaluate.pointwise import total_log_likelihood
from formulasurv.families.family import Support
from formulasurv.families.records import Records
from formulasurv.posterior import Posterior
from formulasurv.predict.linear import Linear, thin
from formulasurv.predict.prior import draw_from_prior
from formulasurv.predict.simulate import simulate
from formulasurv.priors.distributions import Constant
from formulasurv.progress import run_tasks
from formulasurv.settings import Settings

RANKS = 100
"""The truth is ranked among one draw fewer than this."""
_MOST_INDIVIDUALS = 1_000_000


def calibration_ranks(
    description: Description, replicates: int, settings: Settings, executor: Executor | None
) -> tuple[pd.DataFrame, tuple[Diagnosis, ...]]:
    """Each replicate's ranks, and the checks on its fit."""
    records = description.response.records
    if replicates < 10 or settings.draws * settings.chains < RANKS:
        raise ValueError(
            f"Calibration needs at least 10 replicates, each of {RANKS} draws or more."
        )
    if (records.repeats != records.weight).any() or records.weight.sum() > _MOST_INDIVIDUALS:
        raise ValueError(
            "Calibration simulates individuals: it needs whole weights, "
            f"{_MOST_INDIVIDUALS:,} at most."
        )
    tasks = [partial(_replicate, description, settings.for_task(n)) for n in range(replicates)]
    ranks, diagnoses = zip(
        *run_tasks("Calibrating", tasks, executor, settings.progress), strict=True
    )
    return pd.DataFrame(ranks), diagnoses


def _replicate(description: Description, settings: Settings) -> tuple[dict[str, int], Diagnosis]:
    rng = np.random.default_rng(settings.seed)
    candidates = draw_from_prior(description, 20, rng, finite=True)
    truth = {name: values[:1] for name, values in candidates.items()}
    simulated = simulate_study(description, Linear.fitted(description, truth), rng)
    posterior, checks = fit_and_check(simulated, settings)
    kept = thin(posterior.count, RANKS - 1)
    both = {name: np.concatenate([truth[name], posterior.draws[name][kept]]) for name in truth}
    priors = description.priors.scalars
    columns = Posterior(description, both, settings).columns()
    quantities = {
        str(name): v for name, v in columns.items() if not isinstance(priors.get(name), Constant)
    }
    for group in description.groups:
        quantities |= {
            f"{name}[{group.factor.levels[0]}]": both[name][:, 0] for name in group.effects
        }
    # This one notices a fit that ignores the data, which the parameters' own ranks do not.
    quantities["log-likelihood"] = total_log_likelihood(simulated, both)
    ranks = {
        name: int((v[1:] < v[0]).sum() + rng.integers((v[1:] == v[0]).sum() + 1))
        for name, v in quantities.items()
    }
    return ranks, checks


def simulate_study(
    description: Description, truth: Linear, rng: np.random.Generator
) -> Description:
    """The same model and priors, with new responses that are observed as the real ones were."""
    response = description.response
    individuals = np.repeat(
        np.arange(len(response.records)), response.records.weight.astype(np.int64)
    )
    records, rows = response.records[individuals], response.rows[individuals]
    values = simulate(description.distribution, truth[rows].values(), records, rng)[0]
    support = description.distribution.family.support
    if support is Support.TIME:
        values = np.maximum(values, np.finfo(float).tiny)
    if response.totals is None:
        lower, upper = _observe(records, values, support)
    else:
        lower, upper = response.totals.inspections_around(rows, values)
    lower, upper = np.maximum(lower, records.window_lower), np.minimum(upper, records.window_upper)
    observed = replace(records, lower=lower, upper=upper, weight=np.ones(len(rows)))
    return replace(
        description, response=replace(response, records=observed, rows=rows, totals=None)
    )


def _observe(records: Records, values: Floats, support: Support) -> tuple[Floats, Floats]:
    """Each row keeps its own inspections; away from them it is exact, if any row of the data is."""
    if records.exact.all() and np.isfinite(values).all():
        return values, values
    start, stop = records.lower, records.upper
    inside = ~records.exact & (start < values) & (values <= stop)
    if not records.exact.any():
        lower = np.select([inside, values <= start], [start, -np.inf], stop)
        return lower, np.select([inside, values <= start], [stop, start], np.inf)
    # Follow-up ends where the data's did, which also keeps the cured from having a time.
    end = records.shown.max() if support is Support.TIME else np.inf
    lower = np.select([inside, values > end], [start, end], values)
    return lower, np.select([inside, values > end], [stop, np.inf], values)
