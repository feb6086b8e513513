"""Comparing fits, and comparing the levels of pooling in one formula."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from functools import cached_property
from typing import Any, Unpack

import pandas as pd

from formulasurv import plots
from formulasurv.api.fit import Fit
from formulasurv.api.model import Model, SamplerOptions, check_options
from formulasurv.crossval import alignment, loo, pooling, ranking
from formulasurv.crossval.units import units_of
from formulasurv.data.frames import Data
from formulasurv.predict.intervals import PROB
from formulasurv.spec import By
from formulasurv.spec.distribution_choice import FamilyChoice
from formulasurv.summaries.parameters import level_effects


def compare(
    fits: Mapping[str, Fit[Model]],
    *,
    by: By = None,
    refit: bool | int | str = "auto",
    executor: Executor | None = None,
) -> pd.DataFrame:
    """Rank fits of the same data by leave-one-out cross-validation, best first.

    The columns are `elpd, se`; `elpd_diff, se_diff` against the best; and the stacking `weight`.
    `dse` repeats `se_diff` for `az.plot_compare`. Printing the table says whether the lead is more
    than noise. The options are `Fit.loo`'s.
    """
    if not (isinstance(fits, Mapping) and fits and all(isinstance(f, Fit) for f in fits.values())):
        raise ValueError("Give a dict of named fits, such as {'gamma': first, 'weibull': second}.")
    posteriors = {name: fit._posterior for name, fit in fits.items()}
    records = alignment.align({name: posterior.spec for name, posterior in posteriors.items()})
    units = {name: units_of(posterior, by) for name, posterior in posteriors.items()}
    orders = alignment.align_units(units, records)
    scores = {
        name: loo.leave_one_out(posteriors[name], units[name], refit, executor) for name in fits
    }
    return ranking.rank(scores, orders)


class PoolingComparison:
    """The complete-, no- and partial-pooling fits of one formula, in `.fits`, and their scores."""

    def __init__(
        self, fits: dict[str, Fit[Model]], group: str, executor: Executor | None = None
    ) -> None:
        self.fits, self.group, self._executor = fits, group, executor

    def __repr__(self) -> str:
        return "\n\n".join(
            f"{title[0].upper()}{title[1:]}:\n{table!r}" for title, table in self._tables.items()
        )

    @cached_property
    def table(self) -> pd.DataFrame:
        """`compare` on the three fits: which best predicts another row of a known level?"""
        return compare(self.fits, executor=self._executor)

    @cached_property
    def group_table(self) -> pd.DataFrame:
        """Which best predicts a new level? A model with no pooling cannot, and is left out."""
        pooled = {name: fit for name, fit in self.fits.items() if name != "none"}
        return compare(pooled, by=self.group, executor=self._executor)

    @property
    def _tables(self) -> dict[str, pd.DataFrame]:
        return {
            "leaving out a row": self.table,
            f"leaving out a whole {self.group}": self.group_table,
        }

    def plot(self, *, prob: float = PROB) -> "plots.Figure":
        """Both tables' scores, and how partial pooling shrinks each level's effect."""
        unpooled, partial = (
            level_effects(self.fits[name]._posterior, self.group, prob, relative=True)
            for name in ("none", "partial")
        )
        return plots.draw_pooling(self._tables, unpooled, partial, prob)


def compare_pooling(
    formula: str | Sequence[str],
    data: Data,
    family: FamilyChoice = None,
    *,
    group: str | None = None,
    link: str | None = None,
    priors: Mapping[str, Any] | None = None,
    draws: int = 1000,
    chains: int = 4,
    seed: int | None = None,
    executor: Executor | None = None,
    **options: Unpack[SamplerOptions],
) -> PoolingComparison:
    """Fit a formula with complete, no and partial pooling of the factor `group`.

    Complete pooling drops the factor's terms. No pooling keeps them with a fixed, wide scale.
    Priors that a version has no use for are left out of it. `executor` runs any refits, and
    `options` are those of `Model.fit`.
    """
    check_options(options)
    partial = Model(formula, data, family, link=link, priors=priors)
    spec = partial._spec
    factor = pooling.choose_factor(spec, group)
    models = {
        name: Model(formulas, spec.data, family, link=link, priors=own)
        for name, (formulas, own) in pooling.versions(spec, factor).items()
    } | {"partial": partial}
    fits = {
        name: model.fit(draws=draws, chains=chains, seed=seed, **options)
        for name, model in models.items()
    }
    return PoolingComparison(fits, factor, executor)
