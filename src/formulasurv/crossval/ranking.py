"""Ranks models by their cross-validation scores."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy import optimize

from formulasurv.crossval.scores import Scores, standard_error
from formulasurv.errors import warn
from formulasurv.helpers import notebook
from formulasurv.helpers.arrays import Floats, Ints

_NOTICEABLE = 4.0
"""A smaller difference in elpd means little, whatever its standard error."""


class Ranking(pd.DataFrame):
    """A table of models, best first, that also prints what it shows."""

    def _verdict(self) -> str:
        if not {"elpd_diff", "se_diff"} <= set(self.columns) or len(self) < 2:
            return ""
        ordered = self.sort_values("elpd_diff", ascending=False)
        best, second = ordered.index[:2]
        gap, se = -ordered["elpd_diff"].iloc[1], ordered["se_diff"].iloc[1]
        lead = f"{best!r} leads {second!r} by {gap:.1f} (se {se:.1f})"
        if gap <= 2 * se:
            return f"{lead}, which is within noise: there is no clear winner."
        if gap < _NOTICEABLE:
            return f"{lead}, which is too little to tell from noise: there is no clear winner."
        return f"{lead}, which is more than noise."

    def _notes(self) -> list[str]:
        return [note for note in [self._verdict(), *self.attrs.get("notes", [])] if note]

    def _shown(self) -> pd.DataFrame:
        repeated = ["dse"] if {"dse", "se_diff"} <= set(self.columns) else []
        return pd.DataFrame(self).drop(columns=repeated)

    def __repr__(self) -> str:
        return "\n".join([self._shown().to_string(float_format="{:.2f}".format), *self._notes()])

    def _repr_html_(self) -> str:
        table = self._shown().to_html(float_format="{:.2f}".format)
        return notebook.to_html(table, self._notes())


def rank(scores: Mapping[str, Scores], orders: Mapping[str, Ints]) -> Ranking:
    names = sorted(scores, key=lambda name: -scores[name].total)
    values = np.array([scores[name].elpd[orders[name]] for name in names])
    repeats = scores[names[0]].repeats[orders[names[0]]]
    table = Ranking(
        {
            "elpd": [scores[name].total for name in names],
            "se": [standard_error(elpd, repeats) for elpd in values],
            "elpd_diff": (values - values[0]) @ repeats,
            "se_diff": [standard_error(elpd - values[0], repeats) for elpd in values],
            "weight": _stacking_weights(values, repeats),
        },
        index=names,
    )
    table["dse"] = table["se_diff"]  # the name that az.plot_compare reads
    caveats = {name: scores[name].caveat for name in names}
    table.attrs["notes"] = [f"{name!r}: {caveat}" for name, caveat in caveats.items() if caveat]
    for note in table.attrs["notes"]:
        warn(note)
    return table


def _stacking_weights(values: Floats, repeats: Floats) -> Floats:
    """The mixture of the models that predicts the left-out data best (Yao et al., 2018).

    The weights w maximise the sum over individuals i of log(sum over models m of w_m exp(elpd_mi)).
    """
    densities, shares = np.exp(values - values.max(axis=0)) + 1e-300, repeats / repeats.sum()

    def loss(weights: Floats) -> tuple[float, Floats]:
        mixed = np.maximum(weights @ densities, 1e-100)
        return -float(shares @ np.log(mixed)), -densities @ (shares / mixed)

    count = len(values)
    best = optimize.minimize(
        loss,
        np.full(count, 1 / count),
        jac=True,
        method="SLSQP",
        tol=1e-12,
        bounds=[(0, 1)] * count,
        constraints=optimize.LinearConstraint(np.ones(count), 1, 1),
    )
    return best.x / best.x.sum()
