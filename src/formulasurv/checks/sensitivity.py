"""Power-scaling sensitivity (Kallioinen et al., 2024), through ArviZ's `psense`.

It is how far the posterior moves when the prior or the likelihood is raised to a power near 1.
"""

import warnings

import numpy as np
import pandas as pd
import xarray as xr
from arviz_stats import psense

from formulasurv.helpers.arrays import Floats
from formulasurv.inference import Posterior, bambi
from formulasurv.predict.pointwise import total_log_likelihood
from formulasurv.priors.distributions import BambiPrior, Prior

_THRESHOLD = 0.05


def sensitivity(posterior: Posterior) -> pd.DataFrame:
    if posterior.is_prior:
        raise ValueError("These draws are from the prior. Sensitivity needs a fit.")
    columns = {str(name): v for name, v in posterior.columns().items() if np.ptp(v) > 0}

    def dataset(values: Floats) -> xr.Dataset:
        shaped = posterior.by_chain(values)
        return xr.Dataset({"values": (["chain", "draw", "parameter"][: shaped.ndim], shaped)})

    groups = {
        "posterior": np.column_stack(list(columns.values())),
        "log_prior": log_prior(posterior),
        "log_likelihood": total_log_likelihood(posterior.spec, posterior.draws),
    }
    tree = xr.DataTree.from_dict({name: dataset(values) for name, values in groups.items()})
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "DataTree.ds is deprecated")  # inside ArviZ
        parts = {part: psense(tree, group=part)["values"] for part in ("prior", "likelihood")}
    table = pd.DataFrame(parts, list(columns))
    by_prior, by_likelihood = table["prior"] >= _THRESHOLD, table["likelihood"] >= _THRESHOLD
    findings = ["possible conflict between prior and data", "strong prior, weak data"]
    return table.assign(diagnosis=np.select([by_prior & by_likelihood, by_prior], findings, ""))


def log_prior(posterior: Posterior) -> Floats:
    """Up to a constant. The group effects' own distribution is part of the model, not the prior."""
    spec = posterior.spec
    priors, values = spec.priors, spec.centre(posterior.draws)
    total = np.zeros(posterior.count)
    for name, prior in priors.scalars.items():
        if isinstance(prior, Prior):
            total += prior.log_density(values[name])
        elif isinstance(prior, BambiPrior):
            total += bambi.prior_log_density(prior, values[name])
    for group in spec.groups:
        if group.correlations:  # the LKJ density is det(R)^(eta - 1)
            eta = priors.correlations[group.correlation].eta
            total += (eta - 1) * np.linalg.slogdet(group.correlation_matrix(values))[1]
    return total
