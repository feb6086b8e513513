"""Whether values are uniform, by their ECDF and a simultaneous band (Säilynoja et al., 2022)."""

import numpy as np
import pandas as pd
from scipy import stats

from formulasurv.helpers.arrays import Floats

BINS = 50
_SIMULATIONS = 20_000


def ecdf_differences(samples: dict[str, Floats], prob: float) -> dict[str, pd.DataFrame]:
    """For samples of one size: `value`, the ECDF less the uniform's, and the band's bounds.

    With probability `prob`, uniform samples all stay inside the band along its whole length.
    At each edge the count below it is binomial, and the band cuts the same `level` off each tail.
    That level is a quantile of the smallest tail probability along simulated uniform samples.
    """
    count, edges = len(next(iter(samples.values()))), np.arange(BINS + 1) / BINS
    in_bins = np.random.default_rng(0).multinomial(count, np.diff(edges), _SIMULATIONS)
    smallest = np.ones(_SIMULATIONS)
    for edge, counts in zip(edges[1:], in_bins.cumsum(axis=1).T, strict=True):
        seen, which = np.unique(counts, return_inverse=True)
        below, above = stats.binom.cdf(seen, count, edge), stats.binom.sf(seen - 1, count, edge)
        smallest = np.minimum(smallest, np.minimum(below, above)[which])
    level = np.quantile(smallest, (1 - prob) / len(samples), method="lower") * (1 - 1e-9)
    lower, upper = stats.binom.ppf(level, count, edges), stats.binom.isf(level, count, edges)
    band = {"lower": lower / count - edges, "upper": upper / count - edges}
    tables = {}
    for name, values in samples.items():
        below = np.append(0, np.histogram(values, edges)[0].cumsum())
        tables[name] = pd.DataFrame({"value": edges, "difference": below / count - edges} | band)
    return tables


def is_inside(table: pd.DataFrame) -> bool:
    return bool(table["difference"].between(table["lower"], table["upper"]).all())
