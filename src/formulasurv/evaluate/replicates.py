"""The table behind `plot_ppc_ecdf`: replicates that were observed as the data were."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from formulasurv.arrays import Floats, Ints, chunks
from formulasurv.description import Description
from formulasurv.evaluate.estimators import Cells, needs_cells, product_limit
from formulasurv.evaluate.observed import as_estimated, records_by_level
from formulasurv.families.records import Records
from formulasurv.posterior import Posterior
from formulasurv.predict.intervals import check_prob, interval
from formulasurv.predict.linear import Linear, thin
from formulasurv.predict.prediction import beside
from formulasurv.predict.simulate import simulate

_MOST_VALUES = 1000
_MOST_INDIVIDUALS = 200_000
_SIMULATED_CELLS = 10_000_000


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


def ecdf_table(parts: list[Replicated], by: str | None, prob: float) -> pd.DataFrame:
    check_prob(prob)
    tables = [part.table(prob) for part in parts]
    labels = {by: [part.level for part in parts for _ in part.values]} if by else {}
    return beside(pd.DataFrame(labels), pd.concat(tables, ignore_index=True))


def replicate(
    posterior: Posterior, by: str | None, draws: int | None, seed: int | None
) -> list[Replicated]:
    if draws is not None and draws < 1:
        raise ValueError(f"draws must be at least 1, not {draws!r}.")
    description, rng = posterior.description, np.random.default_rng(seed)
    individuals, weight = individuals_of(description.response.records)
    count = draws or int(np.clip(_SIMULATED_CELLS // len(individuals), 100, 1000))
    linear = Linear.fitted(description, posterior.draws).at_draws(thin(posterior.count, count))
    parts = []
    for level, chosen in records_by_level(description, by).items():
        own = np.isin(individuals, chosen)
        study = _Study(description, linear, chosen, individuals[own], weight[own], rng)
        parts.append(Replicated(level, *study.compare()))
    return parts


def individuals_of(records: Records) -> tuple[Ints, Floats]:
    """The record that each simulated individual stands in for, and its weight."""
    weight, copies = records.weight, records.repeats
    copies = np.ceil(copies * min(1, _MOST_INDIVIDUALS / copies.sum())).astype(np.int64)
    individuals = np.repeat(np.arange(len(weight)), copies)
    return individuals, weight[individuals] / copies[individuals]


class _Study:
    """One level's individuals, and how they were observed."""

    def __init__(
        self,
        description: Description,
        linear: Linear,
        records: Ints,
        individuals: Ints,
        weight: Floats,
        rng: np.random.Generator,
    ) -> None:
        response = description.response
        self.description, self.rng = description, rng
        self.all_records = response.records[records]
        self.records = replace(response.records[individuals], weight=weight)
        self.rows, self.linear = response.rows[individuals], linear[response.rows[individuals]]
        self.seen = as_estimated(description, self.records)

    def compare(self) -> tuple[Floats, Floats, Floats]:
        pieces = [
            simulate(
                self.description.distribution,
                self.linear.at_draws(part).values(),
                self.records,
                self.rng,
            )
            for part in chunks(self.linear.count, len(self.records))
        ]
        truth = np.concatenate(pieces)
        return self._in_cells(truth) if needs_cells(self.seen) else self._by_product_limit(truth)

    def _by_product_limit(self, truth: Floats) -> tuple[Floats, Floats, Floats]:
        seen = self.seen
        values = np.unique(seen.lower[np.isfinite(seen.lower)])
        if len(values) > _MOST_VALUES:
            values = np.unique(np.quantile(values, np.linspace(0, 1, 300), method="nearest"))
        if seen.exact.all():
            # Between and beyond the data, the band needs points of its own.
            sample = truth[:, thin(truth.shape[1], 100)]
            extra = np.quantile(
                sample[np.isfinite(sample)], np.linspace(0.005, 0.995, 50), method="nearest"
            )
            values = np.union1d(values, extra)
        observed = product_limit(seen.lower, seen.exact, seen.window_lower, seen.weight, values)
        replicates = [
            product_limit(
                np.minimum(times, ends), times <= ends, seen.window_lower, seen.weight, values
            )
            for times, ends in zip(truth, self._censoring_times(len(truth)), strict=True)
        ]
        return values, observed, np.array(replicates)

    def _censoring_times(self, count: int) -> Iterator[Floats]:
        """A censored row keeps its time. For an event, one is drawn from those that came later."""
        seen = self.seen
        ends = np.append(np.unique(seen.lower[~seen.exact]), np.inf)
        # An event leaves the risk of censoring just before any censoring at the same time.
        leaves = np.where(seen.exact, np.nextafter(seen.lower, -np.inf), seen.lower)
        cdf = product_limit(leaves, ~seen.exact, seen.window_lower, seen.weight, ends[:-1])
        first = np.searchsorted(ends, seen.lower)
        passed = np.append(0.0, cdf)[first]
        for _ in range(count):
            drawn = np.searchsorted(cdf, passed + (1 - passed) * self.rng.random(len(seen)))
            yield np.where(seen.exact, ends[np.maximum(drawn, first)], seen.lower)

    def _in_cells(self, truth: Floats) -> tuple[Floats, Floats, Floats]:
        seen, cells = self.seen, Cells(self.all_records)
        spans, windows = (
            cells.spans(seen.lower, seen.upper),
            cells.spans(seen.window_lower, seen.window_upper),
        )
        masses = cells.masses(spans[None], windows, seen.weight)[0]
        if (totals := self.description.response.totals) is None:
            replicates = self._borrow_intervals(
                cells, cells.containing(truth), spans, windows, masses
            )
        else:
            replicates = cells.spans(*totals.inspections_around(self.rows, truth))
        first, last = np.divmod(replicates, cells.count)
        window_first, window_last = np.divmod(windows, cells.count)
        replicates = np.maximum(first, np.minimum(window_first, last)) * cells.count + np.minimum(
            last, np.maximum(window_last, first)
        )
        curves = np.cumsum(cells.masses(replicates, windows, seen.weight), axis=1)
        return cells.edges, np.cumsum(masses)[:-1], curves[:, :-1]

    def _borrow_intervals(
        self, cells: Cells, own: Ints, spans: Ints, windows: Ints, masses: Floats
    ) -> Ints:
        """Report each time as one of the data's intervals around it, as often as the data did.

        An interval turns up when its inspections are made and the time falls inside it, so its
        share of the data, over its probability, is the chance of those inspections.
        """
        weight = self.seen.weight
        kinds, which = np.unique(spans, return_inverse=True)
        window_kinds, which_window = np.unique(windows, return_inverse=True)
        inside, visible = cells.members(kinds), cells.members(window_kinds)
        exposed = (np.bincount(which_window, weight) / (visible @ masses)) @ visible
        chances = (
            inside
            * (np.bincount(which, weight) / (inside @ masses))[:, None]
            / np.maximum(exposed, 1e-300)
        )
        result = np.empty_like(own)
        for cell in np.unique(own):
            here = own == cell
            bounds = np.cumsum(chances[:, cell]) / max(1.0, chances[:, cell].sum())
            options = np.append(kinds, cell * cells.count + cell)
            result[here] = options[
                np.searchsorted(bounds, self.rng.random(here.sum()), side="right")
            ]
        return result
