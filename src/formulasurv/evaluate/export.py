"""The per-row arrays that ArviZ's own functions need."""

import numpy as np
import xarray as xr

from formulasurv.arrays import Floats, check_cells, chunks
from formulasurv.evaluate.pointwise import row_log_likelihood
from formulasurv.posterior import Posterior, tree_name
from formulasurv.predict.linear import Linear
from formulasurv.predict.prediction import label_draws, row_labels
from formulasurv.predict.quantities import Quantity
from formulasurv.predict.simulate import running_totals, simulate


def log_likelihood(posterior: Posterior) -> xr.DataArray:
    description = posterior.description
    check_cells(
        posterior.count, len(description.frame), "rows", "loo() never holds them all at once."
    )
    values = row_log_likelihood(description, posterior.draws)
    return label_draws(
        values, posterior.settings.chains, "log_likelihood", row_labels(description.frame)
    )


def full_tree(
    posterior: Posterior, with_log_likelihood: bool, predictive: bool, seed: int | None
) -> xr.DataTree:
    description, tree = posterior.description, posterior.tree()
    response, rows = description.response, row_labels(description.frame)
    name = tree_name(response.name) + "_data" * (response.name in ("chain", "draw", "row"))
    values = response.records.shown if response.totals is None else response.totals.count
    tree["observed_data"] = xr.Dataset({name: ("row", values)}, {"row": rows})
    if with_log_likelihood:
        tree["log_likelihood"] = log_likelihood(posterior).to_dataset(name=name)
    if predictive:
        replicates = label_draws(
            _replicates(posterior, np.random.default_rng(seed)),
            posterior.settings.chains,
            name,
            rows,
        )
        tree["prior_predictive" if posterior.is_prior else "posterior_predictive"] = (
            replicates.to_dataset()
        )
    return tree


def _replicates(posterior: Posterior, rng: np.random.Generator) -> Floats:
    """A new response for each row: within its truncation, but not censored."""
    description = posterior.description
    linear, totals = Linear.fitted(description, posterior.draws), description.response.totals
    check_cells(posterior.count, len(linear), "rows", "Pass predictive=False.")
    result = np.empty((posterior.count, len(linear)))
    if totals is None:
        for part in chunks(len(linear), posterior.count):
            result[:, part] = simulate(
                description.distribution,
                linear[part].values(),
                description.response.records[part],
                rng,
            )
        return result
    for rows in np.split(totals.order, np.flatnonzero(np.diff(totals.series[totals.order])) + 1):
        expected = Quantity.of(description, "count", totals.time[rows]).draws(
            linear[rows[:1]], rng
        )[:, 0]
        size = int(totals.size[rows[0]])
        result[:, rows] = running_totals(expected / max(size, 1), size, rng)
    return result
