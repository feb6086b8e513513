"""The table behind `plot_ppc_ecdf`: replicates that were observed as the data were."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from formulasurv.checks.observed import records_by_level, records_to_estimate
from formulasurv.helpers.arrays import Floats, Ints, chunks, plotting_grid, thin
from formulasurv.inference import Posterior
from formulasurv.likelihood import Records, turnbull
from formulasurv.likelihood.estimators import needs_turnbull, product_limit
from formulasurv.predict.intervals import check_prob, interval
from formulasurv.predict.pointwise import thin_draws
from formulasurv.predict.prediction import beside
from formulasurv.predict.simulate import simulate
from formulasurv.spec import Linear, Split

_MOST_VALUES = 1000
MOST_INDIVIDUALS = 200_000
_SIMULATED_CELLS = 10_000_000
_ESTIMATED_CELLS = 100_000
"""Turnbull's estimate is found by iteration, so with many bounds there are fewer replicates."""


@dataclass(frozen=True)
class Replicated:
    """The estimated distribution function of one level's data, and of each replicate of them."""

    level: object
    values: Floats
    observed: Floats
    replicates: Floats
    entry: dict[str, Any] = field(default_factory=dict)
    """Its cause or its state, under that word, if the model has several."""

    def table(self, prob: float) -> pd.DataFrame:
        lower, median, upper = interval(self.replicates, prob, attained=True)
        columns = self.entry | {"value": self.values, "observed": self.observed}
        return pd.DataFrame(columns | {"lower": lower, "median": median, "upper": upper})


def ecdf_table(parts: list[Replicated], split: Split, prob: float) -> pd.DataFrame:
    check_prob(prob)
    tables = [part.table(prob) for part in parts]
    codes = [split.levels.index(part.level) for part in parts]
    labels = split.values.iloc[np.repeat(codes, [len(table) for table in tables])]
    return beside(labels.reset_index(drop=True), pd.concat(tables, ignore_index=True))


def replicated_ecdfs(
    posterior: Posterior, split: Split, draws: int | None, rng: np.random.Generator
) -> list[Replicated]:
    spec = posterior.spec
    individuals, weight = spec.outcome.individuals(MOST_INDIVIDUALS)
    seen = records_to_estimate(spec)
    count = draws or _replicate_count(seen, len(individuals))
    linear = Linear.fitted(spec, thin_draws(posterior.draws, count))
    parts = []
    for level, chosen in records_by_level(spec, split).items():
        here = np.isin(individuals, chosen)
        members = individuals[here]
        real = replace(seen[members], weight=weight[here])
        rows, truth = spec.outcome.rows[members], _simulate(linear, members, rng)
        replicates = spec.outcome.observation.observe(real, rows, truth, rng, end=np.inf)
        if needs_turnbull(seen[chosen]):
            cells = turnbull.Cells(seen[chosen], turnbull.MOST_EDGES)
            parts.append(Replicated(level, *_by_turnbull(real, replicates, cells)))
        else:
            parts.append(Replicated(level, *_by_product_limit(real, replicates, truth)))
    return parts


def _replicate_count(seen: Records, individuals: int) -> int:
    affordable = _SIMULATED_CELLS // individuals
    if needs_turnbull(seen):
        cells = turnbull.Cells(seen, turnbull.MOST_EDGES)
        affordable = min(affordable, _ESTIMATED_CELLS // cells.count)
    return int(np.clip(affordable, 100, 1000))


def _simulate(linear: Linear, individuals: Ints, rng: np.random.Generator) -> Floats:
    """Uncensored values, as (draws, individuals)."""
    outcome = linear.spec.outcome
    linear, records = linear[outcome.rows[individuals]], outcome.records[individuals]
    parts = (linear.at_draws(part).values() for part in chunks(linear.count, len(records)))
    return np.concatenate([simulate(outcome.distribution, part, records, rng) for part in parts])


def _by_product_limit(
    real: Records, replicates: Iterable[Records], truth: Floats
) -> tuple[Floats, Floats, Floats]:
    """Kaplan-Meier's estimates: some values, the data's curve at them, and the replicates'."""
    values = np.unique(real.lower[np.isfinite(real.lower)])
    if len(values) > _MOST_VALUES:
        values = plotting_grid(values, 300)
    if real.exact.all():
        # Between and beyond the data, the band needs points of its own.
        sample, shares = truth[:, thin(len(real), 100)], np.linspace(0.005, 0.995, 50)
        extra = np.quantile(sample[np.isfinite(sample)], shares, method="nearest")
        values = np.union1d(values, extra)

    def estimate(study: Records) -> Floats:
        return product_limit(study.lower, study.exact, study.window_lower, study.weight, values)

    return values, estimate(real), np.array(list(map(estimate, replicates)))


def _by_turnbull(
    real: Records, replicates: Iterable[Records], cells: turnbull.Cells
) -> tuple[Floats, Floats, Floats]:
    """The same by Turnbull's estimate, for data that Kaplan-Meier's cannot take."""
    intervals, windows = turnbull.tallies(cells, real)
    observed = turnbull.estimate(intervals, windows, cells)
    spans = np.array([cells.spans(study.lower, study.upper) for study in replicates])
    curves = turnbull.replicate_estimates(spans, real.weight, windows, cells)
    return cells.edges, turnbull.cdf_at_edges(observed)[0], turnbull.cdf_at_edges(curves)
