"""The table of parameters."""

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats

from formulasurv.arrays import Floats
from formulasurv.errors import unknown
from formulasurv.formula.coding import Name
from formulasurv.posterior import Posterior
from formulasurv.predict.intervals import interval
from formulasurv.priors.distributions import Constant

_LEAST_DRAWS = 8
_LINK_RATIOS = {"logit": "odds", "cloglog": "hazard"}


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
    for name, (kind, power) in (_ratios(posterior, ratios) if ratios else {}).items():
        columns[name], kinds[name] = np.exp(power * columns[name]), kind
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


def _ratios(posterior: Posterior, wanted: bool | str) -> dict[Name, tuple[str, Floats | float]]:
    """For each coefficient that is a log ratio: its kind, and what to multiply it by first."""
    if wanted not in (True, "time", "hazard"):
        raise ValueError(unknown("value for ratios", wanted, [True, "time", "hazard"]))
    description = posterior.description
    ratios = {0: _main_ratio(posterior, wanted)}
    for index, parameter in enumerate(description.distribution.parameters, start=1):
        if parameter.link == "logit":
            ratios[index] = ("odds", 1.0)
    # A term that also moves the baseline's shape has no one hazard ratio.
    family = description.distribution.family
    shaping = [p for i, p in description.predictors.items() if 0 < i <= len(family.parameters)]
    changing = {name for p in shaping for name in p.coding.names if family.ratio == "hazard"}
    return {
        name: ratios[index]
        for index, predictor in description.predictors.items()
        for name, is_level in zip(
            predictor.coefficients, predictor.coding.level_columns, strict=True
        )
        if index in ratios and not is_level and name not in changing
    }


def _main_ratio(posterior: Posterior, wanted: bool | str) -> tuple[str, Floats | float]:
    description = posterior.description
    family, link = description.distribution.family, description.distribution.link
    own = (family.ratio or "mean") if link == "log" else _LINK_RATIOS.get(link)
    if own is None:
        raise ValueError(f"Under the {link} link the coefficients are not the logs of ratios.")
    if wanted is True or wanted == own:
        return own, 1.0
    names = [description.constants.get(1 + i) for i in range(len(family.parameters))]
    if wanted != "hazard" or family.hazard_power is None or None in names:
        raise ValueError(
            f"This {family.name} model has no single {wanted} ratio; its coefficients are {own} "
            "ratios. Use ratios=True, or predict at chosen times."
        )
    return "hazard", family.hazard_power(*(posterior.draws[name] for name in names if name))
