"""The observed data and their replicates for ArviZ, in a form that it does not misread."""

import numpy as np
import xarray as xr

from formulasurv.crossval.individuals import Individuals
from formulasurv.crossval.units import Observations
from formulasurv.helpers.arrays import check_cells, chunks, thin
from formulasurv.inference import Posterior
from formulasurv.inference.posterior import tree_name
from formulasurv.likelihood import Records, Support
from formulasurv.likelihood.modifiers.cure import CURE
from formulasurv.predict.intervals import NEGLIGIBLE_SHARE
from formulasurv.predict.prediction import label_draws, row_labels
from formulasurv.predict.quantities import Quantity
from formulasurv.predict.responses import as_integers
from formulasurv.predict.simulate import running_totals, simulate
from formulasurv.spec import Linear, Specification
from formulasurv.spec.outcome.running_totals import RunningTotals

LEFT_OUT = (
    "ArviZ's predictive checks would misread {}, so the tree has no observed_data. Check this "
    "model with plot_ppc_ecdf() and plot_pit()."
)
# By default that plot drops the replicates' late times and rescales, so its curves fall to zero.
_ONE_CHECK = (
    "Of ArviZ's predictive checks, only plot_ppc_censored(tree, extrapolation_factor=None) allows "
    "for the censored times. Without that option its curves fall too fast, and the other checks "
    "take every time for an event."
)


def variable_name(column: str) -> str:
    is_a_dimension = column in ("chain", "draw", "row", "individual")
    return f"{column}_data" if is_a_dimension else tree_name(column)


class Responses:
    """One response for each individual.

    `caveat` is what a user of ArviZ's predictive checks must know about them, if anything.
    """

    def __init__(self, posterior: Posterior, units: Observations) -> None:
        self._spec = spec = units.spec
        self._name = variable_name(spec.outcome.name)
        self._individuals = Individuals(units.label_codes, units.repeats, units.labels)
        self._rows = units.label_codes[self._individuals.units]
        self._records = spec.records[units.records[self._individuals.units]]
        self._unreadable = _unreadable(posterior, self._records)
        self.caveat = ""
        if self._unreadable:
            self.caveat = LEFT_OUT.format(self._unreadable)
        elif not self._records.exact.all():
            self.caveat = _ONE_CHECK

    def groups(self) -> dict[str, xr.Dataset]:
        records, name = self._records, self._name
        support = self._spec.distribution.family.support
        observed, constant = {}, {}
        if self._unreadable:
            # A record leaves out its lower bound, so a censored count starts one higher.
            lower = records.lower + (support.discrete & ~records.exact)
            least = -np.inf if support is Support.REAL else 0
            constant = {f"{name}_lower": np.maximum(lower, least), f"{name}_upper": records.upper}
        else:
            observed[name] = as_integers(records.lower) if support.discrete else records.lower
            if support is Support.TIME:
                constant[name] = records.exact.astype(np.int64)
        return {
            group: xr.Dataset({key: self._individuals.label(v) for key, v in variables.items()})
            for group, variables in [("observed_data", observed), ("constant_data", constant)]
            if variables
        }

    def replicates(self, posterior: Posterior, rng: np.random.Generator) -> xr.Dataset:
        """Within each row's truncation, but not censored."""
        spec, count = self._spec, len(self._rows)
        check_cells(posterior.count, count, "individuals", "Pass predictive=False.")
        linear = Linear.fitted(spec, posterior.draws)
        values = np.empty((posterior.count, count))
        for part in chunks(count, posterior.count):
            predictors = linear[self._rows[part]].values()
            values[:, part] = simulate(spec.distribution, predictors, self._records[part], rng)
        if spec.distribution.family.support.discrete:
            values = as_integers(values)
        return xr.Dataset({self._name: self._individuals.label(values, posterior.settings.chains)})


class Totals:
    """The counts stay as the data give them, so that no inspection passes for an event."""

    def __init__(self, spec: Specification, totals: RunningTotals) -> None:
        self._spec, self._totals = spec, totals
        self._name = variable_name(spec.outcome.name)
        self._labels, weights = row_labels(spec.frame), spec.outcome.left.weights
        is_weighted = weights and np.ptp(spec.evaluator.numbers(weights, spec.frame))
        self.caveat = LEFT_OUT.format("weighted series") if is_weighted else ""

    def groups(self) -> dict[str, xr.Dataset]:
        totals = self._totals
        counts = as_integers(totals.count if totals.is_cumulative else totals.events)
        group = "constant_data" if self.caveat else "observed_data"
        return {group: xr.Dataset({self._name: ("row", counts)}, {"row": self._labels})}

    def replicates(self, posterior: Posterior, rng: np.random.Generator) -> xr.Dataset:
        spec, totals = self._spec, self._totals
        linear = Linear.fitted(spec, posterior.draws)
        check_cells(posterior.count, len(linear), "rows", "Pass predictive=False.")
        values = np.empty((posterior.count, len(linear)))
        retention = totals.retention
        for rows in totals.rows_by_series:
            quantity = Quantity.of(spec, "count", totals.time[rows])
            expected = quantity.draws(linear[rows[:1]], rng)[:, 0]
            # An event is counted only if its individual has not been lost.
            seen = np.cumsum(np.diff(expected, prepend=0) * retention[rows], axis=1)
            counts = running_totals(seen, totals.size[rows[0]], rng)
            values[:, rows] = counts if totals.is_cumulative else np.diff(counts, prepend=0)
        draws = label_draws(as_integers(values), posterior.settings.chains, {"row": self._labels})
        return draws.to_dataset(name=self._name)


Data = Responses | Totals


def _unreadable(posterior: Posterior, records: Records) -> str:
    """What ArviZ cannot allow for. Its one estimator is Kaplan-Meier, with all at risk from 0."""
    distribution = posterior.spec.distribution
    # ArviZ's curves of the replicates take all infinite times for a single one.
    if CURE in distribution.modifiers or _share_with_no_event(posterior) > NEGLIGIBLE_SHARE:
        return "a share that never has the event"
    if np.ptp(records.weight / records.repeats):
        return "weights that are not whole numbers"
    if records.exact.all():
        return ""
    if distribution.family.support is not Support.TIME:
        return "censored counts or measurements"
    if not (records.exact | records.right_censored).all():
        return "left- or interval-censored times"
    return "censored times with delayed entry or truncation" if records.truncated.any() else ""


def _share_with_no_event(posterior: Posterior) -> float:
    """Roughly, from some draws and rows. A Gompertz hazard that falls leaves such a share."""
    spec = posterior.spec
    if spec.distribution.family.support is not Support.TIME:
        return 0.0
    rows = thin(len(spec.frame), 100)
    linear = Linear.fitted(spec, posterior.draws)[rows].at_draws(thin(posterior.count, 200))
    records, rng = spec.records[rows], np.random.default_rng(0)
    return float(np.isinf(simulate(spec.distribution, linear.values(), records, rng)).mean())
