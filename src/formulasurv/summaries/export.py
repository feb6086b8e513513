"""The groups that ArviZ's own functions need, besides the draws."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import xarray as xr

from formulasurv.checks.sensitivity import log_prior
from formulasurv.crossval.individuals import Individuals, can_repeat
from formulasurv.crossval.units import Observations
from formulasurv.errors import warn
from formulasurv.helpers.arrays import check_cells
from formulasurv.inference import PRIOR, Posterior
from formulasurv.inference.methods.prior import draw_from_prior
from formulasurv.predict.pointwise import row_log_likelihood
from formulasurv.predict.prediction import label_draws, row_labels
from formulasurv.spec.outcome.running_totals import RunningTotals
from formulasurv.summaries.export_data import Data, Responses, Totals, variable_name

_PRIOR_DRAWS = 1000
_MOST_REPEATED_CELLS = 100_000_000
"""Draws times individuals, in a group whose rows are repeated by weight: 0.8 GB."""


def log_likelihood(posterior: Posterior) -> xr.DataArray:
    spec = posterior.spec
    check_cells(posterior.count, len(spec.frame), "rows", "loo() never holds them all at once.")
    values = row_log_likelihood(spec, posterior.draws)
    axis = {"row": row_labels(spec.frame)}
    return label_draws(values, posterior.settings.chains, axis).rename("log_likelihood")


def full_tree(
    posterior: Posterior, with_likelihood: bool, predictive: bool, prior: bool, seed: int | None
) -> xr.DataTree:
    spec, tree, rng = posterior.spec, posterior.tree(), np.random.default_rng(seed)
    units, observation = Observations(spec), spec.outcome.observation
    is_small = can_repeat(units.repeats, _MOST_REPEATED_CELLS // posterior.count)
    data: Data | None = None
    if isinstance(observation, RunningTotals):
        data = Totals(spec, observation)
    elif is_small:
        data = Responses(posterior, units)
    if not is_small and (with_likelihood or data is None):
        warn(
            f"ArviZ needs an entry for each of the {units.repeats.sum():,.0f} individuals that the "
            "rows stand for. That is too many, so the tree has no groups with such entries. Use "
            "the fit's own loo(), sensitivity() and plot_ppc_ecdf()."
        )
    if is_small and with_likelihood:
        tree["log_likelihood"] = _log_likelihood_of_individuals(posterior, units)
    if data:
        for group, variables in data.groups().items():
            tree[group] = variables
    replicated = data if predictive else None
    if replicated:
        group = "prior_predictive" if posterior.is_prior else "posterior_predictive"
        tree[group] = replicated.replicates(posterior, rng)
        if replicated.caveat:
            warn(replicated.caveat)
    if prior and not posterior.is_prior:
        _add_prior_groups(tree, posterior, replicated, rng)
    return tree


def _log_likelihood_of_individuals(posterior: Posterior, units: Observations) -> xr.Dataset:
    """Of the same things that `loo` leaves out, so that ArviZ's leaves them out too."""
    individuals = Individuals(units.label_codes, units.repeats, units.labels)
    advice = "Pass log_likelihood=False; loo() never holds them all at once."
    check_cells(posterior.count, len(individuals.units), "rows", advice)
    (values,) = units.reduce_log_likelihood(lambda v: [v], posterior.draws, individuals.units)
    # For running totals it is the likelihood of each individual's time, not of the count.
    name = variable_name(posterior.spec.outcome.observation.measured)
    return xr.Dataset({name: individuals.label(values.T, posterior.settings.chains)})


def _add_prior_groups(
    tree: xr.DataTree, posterior: Posterior, data: Data | None, rng: np.random.Generator
) -> None:
    """Also `prior_predictive`, if there are `data` to replicate."""
    with _if_possible("log_prior"):
        total = label_draws(log_prior(posterior), posterior.settings.chains, {})
        tree["log_prior"] = total.to_dataset(name="total")
    with _if_possible("draws from the prior"):
        draws = draw_from_prior(posterior.spec, _PRIOR_DRAWS, rng)
        settings = replace(posterior.settings, draws=_PRIOR_DRAWS, chains=1, method=PRIOR)
        prior = Posterior(posterior.spec, draws, settings)
        tree["prior"] = prior.tree()["prior"].to_dataset()
        if data:
            with _if_possible("prior_predictive"):
                tree["prior_predictive"] = data.replicates(prior, rng)


@contextmanager
def _if_possible(what: str) -> Iterator[None]:
    """A prior that is improper, or too wide to simulate from, still has a posterior to export."""
    try:
        yield
    except ValueError as error:
        warn(f"The tree has no {what}. {str(error).splitlines()[0]}")
