"""`Fit`: draws, and all that can be read from them."""

from collections.abc import Sequence
from concurrent.futures import Executor
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from formulasurv.api import report
from formulasurv.api.fit_plots import FitPlots
from formulasurv.checks import replicates
from formulasurv.checks.conflict import add_conflicts
from formulasurv.checks.sensitivity import sensitivity
from formulasurv.crossval import loo
from formulasurv.crossval.units import units_of
from formulasurv.data.frames import Data
from formulasurv.inference import Diagnosis, Posterior, method_of
from formulasurv.predict.bands import bands
from formulasurv.predict.contrast import contrast
from formulasurv.predict.intervals import PROB
from formulasurv.predict.prediction import Prediction, flat_labels
from formulasurv.predict.quantities import Quantity
from formulasurv.spec import By, Split
from formulasurv.storage import netcdf
from formulasurv.summaries import export
from formulasurv.summaries.summary import summarise

Points = float | Sequence[float] | None


# `Model` is a type parameter here, and not the class, because model.py imports this module.
class Fit[Model](FitPlots):
    """Draws from a model's posterior, or from its prior. Print it for the summary and diagnosis.

    Intervals are central and hold `prob` of the draws. No returned number is rounded.
    """

    def __init__(
        self, model: Model, posterior: Posterior, sampling_checks: Diagnosis | None = None
    ) -> None:
        self.model = model
        self._posterior = posterior
        self._sampling_checks = sampling_checks

    def __repr__(self) -> str:
        return report.fit_text(self._posterior, self.summary(), self.diagnose())

    def _repr_html_(self) -> str:
        return report.fit_html(self._posterior, self.summary(), self.diagnose())

    @property
    def engine(self) -> str:
        """`"compiled"` or `"bambi"`; `"prior"` for prior draws, which need neither."""
        return self._posterior.settings.engine

    @cached_property
    def idata(self) -> xr.DataTree:
        """ArviZ's tree: `posterior` and `sample_stats`, or `prior`."""
        return self._posterior.tree()

    def to_arviz(
        self,
        *,
        log_likelihood: bool = True,
        predictive: bool = True,
        prior: bool = True,
        seed: int | None = None,
    ) -> xr.DataTree:
        """`idata`, with the data and the groups that ArviZ's own LOO and checks need.

        ArviZ knows no weights, so a row with a whole weight is repeated that many times. Data that
        its checks would misread, such as intervals or censored times with delayed entry, come as
        bounds in `constant_data`, with no `observed_data`.

        Parameters
        ----------
        log_likelihood
            Whether to add `log_likelihood`, with an entry for each thing that `loo` leaves out.
        predictive
            Whether to add `posterior_predictive` and `prior_predictive`: a new response for each
            observed one, within its truncation but not censored.
        prior
            Whether to add `log_prior`, and 1,000 draws in `prior` and `prior_predictive`.
        seed
            For the new responses and the prior's draws.

        Returns
        -------
        xarray.DataTree
            A new tree. For event times, `constant_data` holds 1 for an event and 0 for a
            censored time, under the response's name.

        Examples
        --------
        >>> import arviz as az
        >>> import formulasurv as fs
        >>> fit = fs.fit("Surv(time, status) ~ age + sex", fs.load_dataset("kidney"), seed=1)
        >>> plots = az.plot_prior_posterior(fit.to_arviz(predictive=False, seed=1))
        """
        return export.full_tree(self._posterior, log_likelihood, predictive, prior, seed)

    def save(self, path: str | PathLike[str], *, columns: Sequence[str] = ()) -> None:
        """Write the formulas, priors, data and draws to one netCDF file, for `load`.

        The file holds the rows' labels and the columns that the model reads. Other columns may be
        private, so name in `columns` any that are wanted later, such as for `loo(by=)`.
        """
        names = [columns] if isinstance(columns, str) else columns
        netcdf.write(self._posterior, Path(path), names)

    def summary(
        self, *, prob: float = PROB, groups: bool = False, ratios: bool | str = False
    ) -> pd.DataFrame:
        """A row for each parameter: `mean, sd, lower, median, upper, ess_bulk, ess_tail, r_hat`.

        Parameters
        ----------
        groups
            Whether to add each level's effect.
        ratios
            `True`, `"time"` or `"hazard"`, to turn the coefficients into ratios.

        Returns
        -------
        The table. With `ratios`, a `ratio` column says what each row is a ratio of, and for whom.
        Where it is blank, as for an intercept, the row is unchanged.

        Examples
        --------
        >>> fit.summary(ratios="hazard")
        """
        return summarise(self._posterior, prob, groups, ratios)

    def diagnose(self) -> Diagnosis:
        """Whether the draws can be trusted (`.ok`), any prior `.conflicts`, and what to do."""
        return self._diagnosis

    @cached_property
    def _diagnosis(self) -> Diagnosis:
        checks = self._sampling_checks or method_of(self._posterior).diagnose(self._posterior)
        return add_conflicts(checks, self._posterior)

    def predict(
        self,
        kind: str = "mean",
        newdata: Data = None,
        *,
        at: Points = None,
        groups: str | None = None,
        given: float | str | None = None,
        standardize: bool = False,
        prob: float = PROB,
        allow_new_levels: bool = False,
        seed: int | None = None,
    ) -> pd.DataFrame:
        """Predictions for rows, with their intervals.

        Parameters
        ----------
        kind
            `"mean"`, `"response"` (a new observation), `"linear"`, or a parameter's name. Time
            families add `"survival"`, `"cdf"`, `"hazard"`, `"cumhaz"`, `"rmst"` and `"quantile"`;
            binomial ones `"probability"`; and running totals `"count"`.
        newdata
            The rows to predict for; by default, the data.
        at
            Times, or probabilities for `"quantile"`.
        groups
            `"fitted"` (each row's own level), `"typical"` (effects at zero), `"new"` (a fresh level
            for each draw) or `"average"` (over the population of levels). The default is
            `"fitted"` for a factor that the rows name, and `"average"` for one that they do not.
        given
            A time that is known to have been survived, or a column that has one for each row.
        standardize
            Whether to average over the rows, giving one curve for all of them. The model's weights
            apply if the rows have their column, and `groups="new"` puts all rows in one new level.
        allow_new_levels
            Whether labels that the data lacked get fresh effects, and not an error.

        Returns
        -------
        A long table: the predictors, `given` and `at` if any, `estimate` (the median), `lower` and
        `upper`. Its index is the rows' own labels, repeated for each `at`.

        Examples
        --------
        >>> data["p"] = fit.predict("survival", at=30)["estimate"]
        >>> fit.predict("survival", data[data.status == 0], at=365, given="time")
        """
        quantity = Quantity.of(self._posterior.spec, kind, at, given)
        prediction = Prediction.of(
            quantity, self._posterior.draws, newdata, groups, standardize, allow_new_levels, seed
        )
        return prediction.table(prob)

    def predict_draws(
        self,
        kind: str = "mean",
        newdata: Data = None,
        *,
        at: Points = None,
        groups: str | None = None,
        given: float | str | None = None,
        standardize: bool = False,
        allow_new_levels: bool = False,
        seed: int | None = None,
    ) -> xr.DataArray:
        """The draws behind `predict`, whose parameters it takes.

        Returns
        -------
        An array of `(chain, draw, row)`, and `at` if any. `row` holds the rows' own labels.

        Examples
        --------
        >>> fit.predict_draws("survival", at=30).mean(["chain", "draw"])
        """
        quantity = Quantity.of(self._posterior.spec, kind, at, given)
        prediction = Prediction.of(
            quantity, self._posterior.draws, newdata, groups, standardize, allow_new_levels, seed
        )
        return prediction.array(self._posterior.settings.chains)

    def contrast(
        self,
        kind: str,
        variable: str,
        levels: Sequence[Any],
        *,
        at: Points = None,
        scale: str = "difference",
        newdata: Data = None,
        groups: str = "average",
        given: float | str | None = None,
        prob: float = PROB,
        seed: int | None = None,
    ) -> pd.DataFrame:
        """The second of two `levels` of `variable` against the first.

        Every row of the data, or of `newdata`, is given each level in turn. The prediction of this
        `kind` is averaged over the rows, by their weights, and the two compared for each draw.

        Parameters
        ----------
        levels
            The reference, and then the other.
        scale
            `"difference"` or `"ratio"`.
        groups
            As in `predict`. `"new"` is one new level, the same for both of `levels`.
        kind, at, newdata, given
            As in `predict`.

        Returns
        -------
        A table of `level, reference`, `given` and `at` if any, and `estimate, lower, upper`. A
        contrast that has no value, such as one of two infinite means, is NaN, with a warning.

        Examples
        --------
        >>> fit.contrast("rmst", "sex", ["female", "male"], at=365)
        """
        quantity = Quantity.of(self._posterior.spec, kind, at, given)
        return contrast(
            quantity, self._posterior.draws, variable, levels, scale, newdata, groups, prob, seed
        )

    def log_likelihood(self) -> xr.DataArray:
        """Each row's log-likelihood as `(chain, draw, row)`, with its constants and its weight."""
        labels = flat_labels(self._posterior.spec.frame)
        return export.log_likelihood(self._posterior).assign_coords(row=labels)

    def loo(
        self,
        *,
        by: By = None,
        refit: bool | int | str = "auto",
        executor: Executor | None = None,
    ) -> Any:
        """Leave-one-out cross-validation by PSIS, as ArviZ's `ELPDData`.

        Its `elpd_i` and `pareto_k` have an entry for each individual that a row stands for.

        Parameters
        ----------
        by
            A column or grouping factor whose levels are left out whole, to score a new group. The
            model need not use it. With a list of them, a group is a combination of their values.
        refit
            The most exact refits to make where Pareto k is high, or `False`. `"auto"` makes at most
            20, and fewer for a large model: about a minute's work, counted in gradients. A refitted
            score has a k of 0, or an infinite one if the refit failed a fit's checks.
        executor
            Any `concurrent.futures.Executor` to run the refits on. It changes no result.
        """
        units = units_of(self._posterior, by)
        return loo.leave_one_out(self._posterior, units, refit, executor).to_arviz()

    def kfold(
        self,
        k: int = 10,
        *,
        by: By = None,
        executor: Executor | None = None,
        seed: int | None = None,
    ) -> Any:
        """K-fold cross-validation by refitting, as ArviZ's `ELPDData`.

        The folds hold rows, or with `by` whole groups. Fits of the same rows get the same folds
        from the same `seed`, which is by default the fit's own.
        """
        units = units_of(self._posterior, by)
        return loo.k_fold(self._posterior, units, k, seed, executor).to_arviz()

    def sensitivity(self) -> pd.DataFrame:
        """How much each parameter depends on the `prior` and the `likelihood`, by power-scaling.

        A value of 0.05 or more is sensitive, and `diagnosis` says what that suggests.
        """
        return sensitivity(self._posterior)

    def ppc_ecdf_data(
        self,
        *,
        by: By = None,
        draws: int | None = None,
        prob: float = PROB,
        seed: int | None = None,
    ) -> pd.DataFrame:
        """The table behind `plot_ppc_ecdf`, whose parameters it takes.

        Returns
        -------
        The columns in `by`, and `value, observed, lower, median, upper`.

        Examples
        --------
        >>> fit.ppc_ecdf_data(by=["sex", "disease"], seed=1)
        """
        split = Split.of(self._posterior.spec, by)
        parts = replicates.replicate(self._posterior, split, draws, seed)
        return replicates.ecdf_table(parts, split, prob)

    def bands_data(
        self,
        x: str,
        *,
        by: By = None,
        groups: str | None = None,
        prob: float = PROB,
        seed: int | None = None,
    ) -> pd.DataFrame:
        """The table behind `plot_bands`, whose parameters it takes.

        Returns
        -------
        The columns in `by`, `x`, and the values at which other predictors are held. Then
        `estimate, lower, upper` for the expected value, and `predicted_lower, predicted_upper` for
        a new observation.

        Examples
        --------
        >>> fit.bands_data("age", by="sex", seed=1)
        """
        return bands(self._posterior.spec, self._posterior.draws, x, by, groups, prob, seed).table
