"""The table of parameters."""

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats

from formulasurv.arrays import Floats
from formulasurv.evaluate.ratios import coefficient_ratios
from formulasurv.formula.coding import Name
from formulasurv.posterior import Posterior
from formulasurv.predict.intervals import interval
from formulasurv.priors.distributions import Constant

_LEAST_DRAWS = 8


def convergence(posterior: Posterior, columns: dict[Name, Floats]) -> pd.DataFrame:
    """Bulk and tail ESS and rank-normalised split R-hat, for the parameters that are not fixed."""
    priors = posterior.description.priors.scalars
    free = [name for name in columns if not isinstance(priors.get(name), Constant)]
    table = pd.DataFrame(
        np.nan, index=list(map(str, free)), columns=["ess_bulk", "ess_tail", "r_hat"]
    )
    if not free or posterior.settings.draws < _LEAST_DRAWS:
        return table
    if posterior.settings.method == "variational":
        return table.assign(ess_bulk=posterior.details["ess"], ess_tail=posterior.details["ess"])
    values = np.array([posterior.by_chain(columns[name]) for name in free])
    # ArviZ's R-hat wants two chains, so a single one is compared with its own second half.
    pairs = (
        values
        if values.shape[1] > 1
        else values[:, 0, : values.shape[2] // 2 * 2].reshape(len(free), 2, -1)
    )
    with np.errstate(all="ignore"):
        table["ess_bulk"] = array_stats.ess(values, method="bulk")
        table["ess_tail"] = array_stats.ess(values, method="tail", prob=(0.05, 0.95))
        table["r_hat"] = array_stats.rhat(pairs)
    return table


def summarise(posterior: Posterior, prob: float, groups: bool, ratios: bool | str) -> pd.DataFrame:
    columns = posterior.columns(effects=groups)
    kinds = {}
    for name, (kind, power) in (coefficient_ratios(posterior, ratios) if ratios else {}).items():
        kinds[name] = kind
        if power is not None:
            columns[name] = np.exp(power * columns[name])
    values = np.column_stack(list(columns.values()))
    lower, median, upper = interval(values, prob)
    with np.errstate(all="ignore"):
        mean = values.mean(axis=0)
        sd = np.sqrt(((values - mean) ** 2).sum(axis=0) / (len(values) - 1))
    table = pd.DataFrame(
        {"mean": mean, "sd": sd, "lower": lower, "median": median, "upper": upper},
        index=list(map(str, columns)),
    ).join(convergence(posterior, columns))
    return table.assign(ratio=[kinds.get(name, "") for name in columns]) if ratios else table
