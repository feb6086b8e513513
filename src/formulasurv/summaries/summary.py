"""The table of parameters."""

import numpy as np
import pandas as pd

from formulasurv.inference import Posterior, method_of
from formulasurv.predict.intervals import interval
from formulasurv.summaries.ratios import coefficient_ratios


def summarise(posterior: Posterior, prob: float, groups: bool, ratios: bool | str) -> pd.DataFrame:
    columns = posterior.columns(effects=groups)
    kinds = {}
    for part in posterior.parts if ratios else ():
        for name, (kind, power) in coefficient_ratios(part, ratios).items():
            kinds[name] = kind
            if power is not None:
                columns[name] = np.exp(power * columns[name])
    values = np.column_stack(list(columns.values()))
    lower, median, upper = interval(values, prob)
    with np.errstate(all="ignore"):
        mean = values.mean(axis=0)
        sd = np.sqrt(((values - mean) ** 2).sum(axis=0) / (len(values) - 1))
    figures = {"mean": mean, "sd": sd, "lower": lower, "median": median, "upper": upper}
    convergence = method_of(posterior).convergence(posterior, columns)
    table = pd.DataFrame(figures, index=list(map(str, columns))).join(convergence)
    return table.assign(ratio=[kinds.get(name, "") for name in columns]) if ratios else table
