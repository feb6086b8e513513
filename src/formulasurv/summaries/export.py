"""The groups that ArviZ's own functions need, besides the draws."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import xarray as xr

from formulasurv.checks.sensitivity import log_prior
from formulasurv.crossval.individuals import Individuals, can_repeat
from formulasurv.crossval.units import Observations, Subjects, Units
from formulasurv.errors import warn
from formulasurv.helpers.arrays import check_cells
from formulasurv.inference import PRIOR, Posterior
from formulasurv.inference.methods.prior import draw_from_prior
from formulasurv.predict.pointwise import unit_log_likelihood
from formulasurv.predict.prediction import flat_labels, label_draws, unit_frame
from formulasurv.spec.outcome.running_totals import RunningTotals
from formulasurv.summaries.export_data import LEFT_OUT, Data, Responses, Totals, variable_name

_PRIOR_DRAWS = 1000
_MOST_REPEATED_CELLS = 100_000_000
"""Draws times individuals, in a group whose rows are repeated by weight: 0.8 GB."""


def log_likelihood(posterior: Posterior) -> xr.DataArray:
    spec = posterior.spec
    units = unit_frame(spec)
    check_cells(posterior.count, len(units), "rows", "loo() never holds them all at once.")
    values, axis = unit_log_likelihood(spec, posterior.draws), {"row": flat_labels(units)}
    return label_draws(values, posterior.settings.chains, axis).rename("log_likelihood")


def full_tree(
    posterior: Posterior, with_likelihood: bool, predictive: bool, prior: bool, seed: int | None
) -> xr.DataTree:
    spec, tree, rng = posterior.spec, posterior.tree(), np.random.default_rng(seed)
    outcome, observation = spec.outcome, spec.outcome.observation
    units = Observations(spec) if outcome.subjects is None else Subjects(posterior)
    if outcome.chained_by is not None and (with_likelihood or predictive):
        warn(
            "These rows chain into histories, and ArviZ would count each as another individual. So "
            "the tree has no log_likelihood and no responses. Add subject() to the response."
        )
        with_likelihood = False
    is_small = can_repeat(units.repeats, _MOST_REPEATED_CELLS // posterior.count)
    data: Data | None = None
    if isinstance(observation, RunningTotals):
        data = Totals(spec, observation)
    elif outcome.compound_histories:
        if predictive:
            warn(LEFT_OUT.format("histories and causes"))
    elif is_small and outcome.chained_by is None:
        data = Responses(posterior, Observations(spec))
    if not is_small and (with_likelihood or data is None):
        warn(
            f"ArviZ needs an entry for each of the {units.repeats.sum():,.0f} individuals that the "
            "rows stand for. That is too many, so the tree has no groups with such entries. Use "
            "the fit's own loo(), sensitivity() and plot_ppc_ecdf()."
        )
    if with_likelihood and not units.is_exact:
        warn("Each subject has too many effects to integrate, so the tree has no log_likelihood.")
    elif is_small and with_likelihood:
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


def _log_likelihood_of_individuals(posterior: Posterior, units: Units) -> xr.Dataset:
    """Of the same things that `loo` leaves out, so that ArviZ's leaves them out too."""
    individuals = Individuals(units.label_codes, units.repeats, units.labels)
    advice = "Pass log_likelihood=False; loo() never holds them all at once."
    check_cells(posterior.count, len(individuals.units), "rows", advice)
    distinct, copies = np.unique(individuals.units, return_inverse=True)
    (values,) = units.reduce_log_likelihood(lambda v: [v], posterior.draws, distinct)
    values = values if np.array_equal(distinct, individuals.units) else values[copies]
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
