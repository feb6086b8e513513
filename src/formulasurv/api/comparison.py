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
from formulasurv.data.levels import nests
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
    """Rank fits by how well they predict, where you would otherwise compare AICs.

    Each is scored by leave-one-out cross-validation: how well it predicts each observation from all
    the others.

    Parameters
    ----------
    fits
        A dict from names to fits. They must have the same rows and the same response, though the
        rows may be in any order.
    by
        A column, or a list of them, whose groups are left out whole. That scores predictions
        for a new group. The model need not use the column.
    refit
        The most refits to make, or `False` for none. An observation or a group gets a refit
        without it if it is too influential for the usual shortcut, which reweights the draws.
        `"auto"` makes at most 20, and no more than take about a minute.
    executor
        Any `concurrent.futures.Executor`, to run the refits in parallel. It changes no result.

    Returns
    -------
    pandas.DataFrame
        A row for each fit, best first. Printing it says whether the lead is more than noise.

        - `elpd`, `se`: the total log-likelihood of the left-out data, and its standard error.
          Higher is better.
        - `elpd_diff`, `se_diff`: the difference from the best fit, and its standard error. `dse`
          repeats `se_diff`, for ArviZ's `plot_compare`.
        - `weight`: the fit's share in the mixture of fits that predicts best. It is not the
          probability that the model is true.

    Examples
    --------
    >>> import formulasurv as fs
    >>> beetles = fs.load_dataset("simulated_beetles")
    >>> exponential = fs.fit("t ~ defence + (1|trial)", beetles, "exponential", seed=1)
    >>> gamma = fs.fit("t ~ defence + (1|trial)", beetles, "gamma", seed=1)
    >>> table = fs.compare({"exponential": exponential, "gamma": gamma})
    >>> list(table.index)
    ['gamma', 'exponential']
    """
    if not (isinstance(fits, Mapping) and fits and all(isinstance(f, Fit) for f in fits.values())):
        raise ValueError("Give a dict of named fits, such as {'gamma': first, 'weibull': second}.")
    posteriors = {name: fit._posterior for name, fit in fits.items()}
    records = alignment.match_records(
        {name: posterior.spec for name, posterior in posteriors.items()}
    )
    units = {name: units_of(posterior, by) for name, posterior in posteriors.items()}
    orders = alignment.match_units(units, records)
    scores = {
        name: loo.leave_one_out(posteriors[name], units[name], refit, executor) for name in fits
    }
    return ranking.rank(scores, orders)


class PoolingComparison:
    """Three fits of one formula, which treat its groups differently. Print it for their scores.

    You get one from `compare_pooling`, and can read `fits` and `group` as its attributes.

    Parameters
    ----------
    fits
        The fits, under `"complete"` (the groups are ignored), `"none"` (each is estimated
        separately) and `"partial"` (they are random effects).
    group
        The name of the grouping factor.
    executor
        What runs any refits that the scores need.

    Examples
    --------
    >>> import formulasurv as fs
    >>> beetles = fs.load_dataset("simulated_beetles")
    >>> pooling = fs.compare_pooling("t ~ defence + (1|trial)", beetles, "gamma", seed=1)
    >>> list(pooling.fits["complete"].summary().index)
    ['Intercept', 'defence[disarm]', 'shape']
    """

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
        """Which of the three fits best predicts another row from a known group.

        Returns
        -------
        pandas.DataFrame
            The table of `compare`, best first. Under `subject()` it predicts another subject, and
            is `group_table` if the groups are the subjects.

        Examples
        --------
        >>> import formulasurv as fs
        >>> beetles = fs.load_dataset("simulated_beetles")
        >>> pooling = fs.compare_pooling("t ~ defence + (1|trial)", beetles, "gamma", seed=1)
        >>> sorted(pooling.table.index)
        ['complete', 'none', 'partial']
        """
        if self._groups_are_subjects:
            return self.group_table
        return compare(self.fits, executor=self._executor)

    @cached_property
    def group_table(self) -> pd.DataFrame:
        """Which fit best predicts a new group. The one with no pooling cannot, and is left out.

        Returns
        -------
        pandas.DataFrame
            The table of `compare`, with whole groups left out, best first.

        Examples
        --------
        >>> import formulasurv as fs
        >>> beetles = fs.load_dataset("simulated_beetles")
        >>> pooling = fs.compare_pooling("t ~ defence + (1|trial)", beetles, "gamma", seed=1)
        >>> sorted(pooling.group_table.index)
        ['complete', 'partial']
        """
        pooled = {name: fit for name, fit in self.fits.items() if name != "none"}
        return compare(pooled, by=self.group, executor=self._executor)

    @property
    def _tables(self) -> dict[str, pd.DataFrame]:
        whole = {f"leaving out a whole {self.group}": self.group_table}
        if self._groups_are_subjects:
            return whole
        unit = "row" if self.fits["partial"]._posterior.spec.outcome.subjects is None else "subject"
        return {f"leaving out a {unit}": self.table} | whole

    @property
    def _groups_are_subjects(self) -> bool:
        """A subject is left out whole, so nothing is then left of its group to predict it from."""
        spec = self.fits["partial"]._posterior.spec
        if spec.outcome.subjects is None or spec.outcome.histories is None:
            return False
        return nests(spec.design.codes[self.group], spec.outcome.histories.spells.subject)

    def plot(self, *, prob: float = PROB) -> plots.Figure:
        """Plot both tables' scores, and how partial pooling shrinks each group's effect.

        Parameters
        ----------
        prob
            The probability that each effect's interval holds.

        Returns
        -------
        matplotlib.figure.Figure
            The scores above, and the effects below.

        Examples
        --------
        >>> import formulasurv as fs
        >>> beetles = fs.load_dataset("simulated_beetles")
        >>> pooling = fs.compare_pooling("t ~ defence + (1|trial)", beetles, "gamma", seed=1)
        >>> figure = pooling.plot()
        """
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
    """Ask whether a model needs its random effects, by fitting three versions of it.

    Complete pooling ignores the groups, and drops their terms. No pooling estimates each group
    separately, by fixing the effects' standard deviation at a large value. Partial pooling is the
    formula as you wrote it. Each version uses those of your priors that apply to it.

    Parameters
    ----------
    formula
        A formula with a group term, such as `"t ~ defence + (1|trial)"`.
    data, family
        As in `formulasurv.fit`.
    group
        The grouping factor to pool. You need name it only if the formula has several.
    link, priors
        As in `formulasurv.fit`.
    draws, chains
        For each fit, the draws kept from each chain, and the number of chains.
    seed
        Any whole number, to make the result repeatable.
    executor
        Any `concurrent.futures.Executor`, to run the refits in parallel. It changes no result.
    **options
        `engine`, `method`, `warmup`, `target_accept`, `cores` and `progress`, as in `Model.fit`.

    Returns
    -------
    PoolingComparison
        Print it to see which version best predicts a left-out row, and which a left-out group.

    Examples
    --------
    >>> import formulasurv as fs
    >>> beetles = fs.load_dataset("simulated_beetles")
    >>> pooling = fs.compare_pooling("t ~ defence + (1|trial)", beetles, "gamma", seed=1)
    >>> print(pooling)
    Leaving out a row:
    ...
    Leaving out a whole trial:
    ...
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
