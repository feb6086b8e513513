"""Comparing fits, and comparing the levels of pooling in one formula."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from formulasurv import plots
from formulasurv.errors import warn
from formulasurv.evaluate import loo, parameters, pooling, ranking
from formulasurv.fitted import Fit
from formulasurv.formula.frames import Data
from formulasurv.model import Model
from formulasurv.predict.intervals import PROB

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def compare(fits: Mapping[str, Fit]) -> pd.DataFrame:
    """Rank fits of the same data by leave-one-out cross-validation, best first.

    The columns are `elpd, se`; `elpd_diff, se_diff` against the best; and the stacking `weight`.
    """
    if (
        not isinstance(fits, Mapping)
        or not fits
        or not all(isinstance(f, Fit) for f in fits.values())
    ):
        raise ValueError("Give a dict of named fits, such as {'gamma': first, 'weibull': second}.")
    descriptions = {name: fit._posterior.description for name, fit in fits.items()}
    orders = ranking.align(descriptions)
    scores = {name: loo.leave_one_out(fit._posterior) for name, fit in fits.items()}
    aligned = {}
    for name, description in descriptions.items():
        counted = description.response.records.weight > 0
        order = (np.cumsum(counted) - 1)[orders[name][counted[orders[name]]]]
        aligned[name], repeats = scores[name].elpd[order], scores[name].repeats[order]
    table = ranking.rank(scores, aligned, repeats)
    for note in table.attrs["notes"]:
        warn(note)
    return table


class PoolingComparison:
    """The complete-, no- and partial-pooling fits of one formula, in `.fits`, and their scores."""

    def __init__(self, fits: dict[str, Fit], group: str) -> None:
        self.fits, self.group = fits, group

    def __repr__(self) -> str:
        return f"Pooling of {self.group}, leaving out one row at a time:\n{self.table!r}"

    @cached_property
    def table(self) -> pd.DataFrame:
        """`compare` on the three fits."""
        return compare(self.fits)

    def plot(self, *, prob: float = PROB) -> "Figure":
        """The scores, and how partial pooling shrinks each level's effect."""
        effects = {
            name: parameters.level_effects(
                self.fits[name]._posterior, self.group, prob, relative=True
            )
            for name in ("none", "partial")
        }
        return plots.draw_pooling({"leaving out a row": self.table}, effects, prob)


def compare_pooling(
    formula: str | Sequence[str],
    data: Data,
    family: str | None = None,
    *,
    group: str | None = None,
    link: str | None = None,
    priors: Mapping[str, Any] | None = None,
    **options: Any,
) -> PoolingComparison:
    """Fit a formula with complete, no and partial pooling of the factor `group`.

    Complete pooling drops the factor's terms. No pooling keeps them with a fixed, wide scale.
    Priors that a version has no use for are left out of it. `options` are those of `Model.fit`.
    """
    partial = Model(formula, data, family, link=link, priors=priors)
    description = partial._description
    factor = pooling.choose_factor(description, group)
    models = {
        name: Model(formulas, description.data, family, link=link, priors=own)
        for name, (formulas, own) in pooling.versions(description, factor).items()
    } | {"partial": partial}
    return PoolingComparison({name: model.fit(**options) for name, model in models.items()}, factor)
