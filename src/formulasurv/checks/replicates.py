"""The table behind `plot_ppc_ecdf`: replicates that were observed as the data were."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from formulasurv.checks.observed import records_by_level, records_to_estimate
from formulasurv.helpers.arrays import Bools, Floats, Ints, chunks, thin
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

    def table(self, prob: float) -> pd.DataFrame:
        lower, median, upper = interval(self.replicates, prob, attained=True)
        columns = {"value": self.values, "observed": self.observed}
        return pd.DataFrame(columns | {"lower": lower, "median": median, "upper": upper})


def ecdf_table(parts: list[Replicated], split: Split, prob: float) -> pd.DataFrame:
    check_prob(prob)
    tables = [part.table(prob) for part in parts]
    codes = [split.levels.index(part.level) for part in parts]
    labels = split.values.iloc[np.repeat(codes, [len(table) for table in tables])]
    return beside(labels.reset_index(drop=True), pd.concat(tables, ignore_index=True))


def replicated_ecdfs(
    posterior: Posterior, split: Split, draws: int | None, seed: int | None
) -> list[Replicated]:
    if draws is not None and draws < 1:
        raise ValueError(f"draws must be at least 1, not {draws!r}.")
    spec, rng = posterior.spec, np.random.default_rng(seed)
    individuals, weight = spec.outcome.individuals(MOST_INDIVIDUALS)
    seen = records_to_estimate(spec)
    count = draws or _replicate_count(seen, len(individuals))
    linear = Linear.fitted(spec, thin_draws(posterior.draws, count))
    parts = []
    for level, chosen in records_by_level(spec, split).items():
        here = np.isin(individuals, chosen)
        real, replicates = _replicate_level(linear, seen, individuals[here], weight[here], rng)
        if needs_turnbull(seen[chosen]):
            cells = turnbull.Cells(seen[chosen], turnbull.MOST_EDGES)
            parts.append(Replicated(level, *_by_turnbull(real, replicates, cells)))
        else:
            parts.append(Replicated(level, *_by_product_limit(real, replicates)))
    return parts


def _replicate_count(seen: Records, individuals: int) -> int:
    affordable = _SIMULATED_CELLS // individuals
    if needs_turnbull(seen):
        cells = turnbull.Cells(seen, turnbull.MOST_EDGES)
        affordable = min(affordable, _ESTIMATED_CELLS // cells.count)
    return int(np.clip(affordable, 100, 1000))


def _replicate_level(
    linear: Linear, seen: Records, individuals: Ints, weight: Floats, rng: np.random.Generator
) -> tuple[Records, Records]:
    """These individuals' records, and what would have been recorded of them under each draw."""
    outcome = linear.spec.outcome
    rows, records = outcome.rows[individuals], outcome.records[individuals]
    linear, real = linear[rows], replace(seen[individuals], weight=weight)
    parts = (linear.at_draws(part).values() for part in chunks(linear.count, len(records)))
    values = np.concatenate([simulate(outcome.distribution, part, records, rng) for part in parts])
    return real, outcome.observation.observe(real, rows, values, rng, end=np.inf)


def _by_product_limit(real: Records, replicates: Records) -> tuple[Floats, Floats, Floats]:
    """Kaplan-Meier's estimates: some values, the data's curve at them, and the replicates'."""
    values = np.unique(real.lower[np.isfinite(real.lower)])
    if len(values) > _MOST_VALUES:
        values = np.unique(np.quantile(values, np.linspace(0, 1, 300), method="nearest"))
    if real.exact.all():
        # Between and beyond the data, the band needs points of its own.
        sample, shares = replicates.lower[:, thin(len(real), 100)], np.linspace(0.005, 0.995, 50)
        extra = np.quantile(sample[np.isfinite(sample)], shares, method="nearest")
        values = np.union1d(values, extra)

    def estimate(times: Floats, is_event: Bools) -> Floats:
        return product_limit(times, is_event, real.window_lower, real.weight, values)

    curves = np.array(list(map(estimate, replicates.lower, replicates.exact)))
    return values, estimate(real.lower, real.exact), curves


def _by_turnbull(
    real: Records, replicates: Records, cells: turnbull.Cells
) -> tuple[Floats, Floats, Floats]:
    """The same by Turnbull's estimate, for data that Kaplan-Meier's cannot take."""
    intervals, windows = turnbull.tallies(cells, real)
    observed = turnbull.estimate(intervals, windows, cells)
    spans = cells.spans(replicates.lower, replicates.upper)
    curves = turnbull.replicate_estimates(spans, real.weight, windows, cells)
    return cells.edges, turnbull.cdf_at_edges(observed)[0], turnbull.cdf_at_edges(curves)
