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
from formulasurv.checks.curves import curves_of
from formulasurv.checks.predictive import replicate
from formulasurv.checks.sensitivity import sensitivity
from formulasurv.crossval import loo
from formulasurv.crossval.units import units_of
from formulasurv.data.frames import Data
from formulasurv.inference import Diagnosis, Posterior, method_of
from formulasurv.predict.bands import bands
from formulasurv.predict.contrast import contrast
from formulasurv.predict.intervals import PROB
from formulasurv.predict.prediction import Prediction
from formulasurv.predict.quantities import Quantity
from formulasurv.spec import By, Split
from formulasurv.storage import netcdf
from formulasurv.summaries import export
from formulasurv.summaries.summary import summarise

Points = float | Sequence[float] | None


# `Model` is a type parameter here, and not the class, because model.py imports this module.
class Fit[Model](FitPlots):
    """A fitted model. Print it for the estimates, and for whether sampling worked.

    It holds draws from the posterior, each a plausible set of values for all the parameters. You
    get one from `formulasurv.fit`, `Model.fit` or `load`, or one of draws from the prior from
    `prior_predictive`. You never need to build one yourself.

    - Report: `summary`, `predict`, `contrast`, `plot_curve`, `plot_bands`, `plot_groups`.
    - Check: `diagnose`, `plot_ppc_ecdf`, `plot_pit`, `sensitivity`, `loo`.
    - Keep: `save`, `to_arviz`.

    No returned number is rounded, and no plot changes matplotlib's global style.

    Parameters
    ----------
    model
        The `Model` that was fitted, which is kept as `fit.model`. Print it to see the priors.
    posterior, sampling_checks
        The package's own records of the draws, and of any checks already made on them.

    Examples
    --------
    >>> import formulasurv as fs
    >>> kidney = fs.load_dataset("kidney")
    >>> fit = fs.fit("Surv(time, status) ~ age + sex", kidney, seed=1)
    >>> print(fit)
    Formula: Surv(time, status) ~ age + sex
    ...
    Sampling went well: no divergences, ...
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
        """The code that made the draws.

        Returns
        -------
        str
            `"compiled"` or `"bambi"`; or `"prior"` for draws from the prior, which need neither.

        Examples
        --------
        >>> import formulasurv as fs
        >>> kidney = fs.load_dataset("kidney")
        >>> fit = fs.fit("Surv(time, status) ~ age + sex", kidney, seed=1)
        >>> fit.engine
        'compiled'
        """
        return self._posterior.settings.engine

    @cached_property
    def idata(self) -> xr.DataTree:
        """The draws themselves, in the form that the diagnostics package ArviZ reads.

        Returns
        -------
        xarray.DataTree
            `posterior` has an array for each parameter, by chain and draw, and `sample_stats` has
            the sampler's statistics. Draws from the prior are in `prior` instead.

        Examples
        --------
        The probability that men's times to infection are shorter than women's:

        >>> import formulasurv as fs
        >>> kidney = fs.load_dataset("kidney")
        >>> fit = fs.fit("Surv(time, status) ~ age + sex", kidney, seed=1)
        >>> draws = fit.idata.posterior["sex"]
        >>> round(float((draws < 0).mean()), 1)
        1.0
        """
        return self._posterior.tree()

    def to_arviz(
        self,
        *,
        log_likelihood: bool = True,
        predictive: bool = True,
        prior: bool = True,
        seed: int | None = None,
    ) -> xr.DataTree:
        """The draws, with all else that ArviZ needs for its own cross-validation and checks.

        ArviZ knows no weights, so a row with a whole weight is repeated that many times. Data that
        its checks would misread, such as intervals or censored times with delayed entry, come as
        bounds in `constant_data`, with no `observed_data`. You are warned of each such limit.

        Parameters
        ----------
        log_likelihood
            Whether to add `log_likelihood`, with an entry for each thing that `loo` leaves out.
        predictive
            Whether to add `posterior_predictive` and `prior_predictive`: a simulated response for
            each observed one, within its truncation but not censored.
        prior
            Whether to add `log_prior`, and 1,000 draws in `prior` and `prior_predictive`.
        seed
            Any whole number, to make the result repeatable.

        Returns
        -------
        xarray.DataTree
            A new tree, with what `idata` has as well. For event times, `constant_data` holds 1 for
            an event and 0 for a censored time, under the response's name.

        Examples
        --------
        >>> import arviz as az
        >>> import formulasurv as fs
        >>> beetles = fs.load_dataset("simulated_beetles")
        >>> fit = fs.fit("t ~ defence + (1|trial)", beetles, "gamma", seed=1)
        >>> tree = fit.to_arviz(seed=1)
        >>> plots = az.plot_prior_posterior(tree, var_names=["shape"])
        """
        return export.full_tree(self._posterior, log_likelihood, predictive, prior, seed)

    def save(self, path: str | PathLike[str], *, columns: Sequence[str] = ()) -> None:
        """Write the formulas, priors, data and draws to one netCDF file, which `load` opens.

        Parameters
        ----------
        path
            The file to write. Any earlier file of that name is replaced, unless the save fails.
        columns
            Further columns of the data to keep, say for `loo(by=)` later. The others may be
            private, so the file holds only the data's index and the columns that the model uses.

        Returns
        -------
        None
            The result is the file. It holds no code, so a fit with a `Family` of your own must be
            opened with `load(path, family=)`.

        Examples
        --------
        >>> import formulasurv as fs
        >>> kidney = fs.load_dataset("kidney")
        >>> fit = fs.fit("Surv(time, status) ~ age + sex", kidney, seed=1)
        >>> fit.save("kidney.nc", columns=["disease"])
        >>> ax = fs.load("kidney.nc").plot_survival(by="disease")
        """
        names = [columns] if isinstance(columns, str) else columns
        netcdf.write(self._posterior, Path(path), names)

    def summary(
        self, *, prob: float = PROB, groups: bool = False, ratios: bool | str = False
    ) -> pd.DataFrame:
        """The table of estimates, with a row for each parameter.

        Parameters
        ----------
        prob
            The probability that each interval holds, with equal tails on either side.
        groups
            Whether to add each group's effects, like `ranef()` in lme4.
        ratios
            `True` turns the coefficients into time, hazard, odds or rate ratios, as suits the
            family. For exponential and Weibull models you can choose `"time"` or `"hazard"`. The
            ratios compare subjects in the same group.

        Returns
        -------
        pandas.DataFrame
            Its index is the parameters' names.

            - `mean`, `median`, `sd`: read them as the estimate and its standard error.
            - `lower`, `upper`: the credible interval. Given the model, the parameter lies in it
              with probability `prob`.
            - `ess_bulk`, `ess_tail`: how many independent draws these are worth, for the median and
              for the interval's ends. They should be at least 400.
            - `r_hat`: close to 1 when the chains agree. It should be at most 1.01.
            - `ratio`, with `ratios`: what each row is a ratio of. Where it is blank, as for an
              intercept, the row is unchanged.

        Examples
        --------
        >>> import formulasurv as fs
        >>> kidney = fs.load_dataset("kidney")
        >>> fit = fs.fit("Surv(time, status) ~ age + sex", kidney, seed=1)
        >>> list(fit.summary().columns)
        ['mean', 'sd', 'lower', 'median', 'upper', 'ess_bulk', 'ess_tail', 'r_hat']

        Men's times to infection are about 0.4 of women's:

        >>> fit.summary(ratios="time").loc[["age", "sex[male]"], ["median", "ratio"]].round(1)
                   median ratio
        age           1.0  time
        sex[male]     0.4  time
        """
        return summarise(self._posterior, prob, groups, ratios)

    def diagnose(self) -> Diagnosis:
        """Whether the draws can be trusted, like the convergence checks in lme4.

        Returns
        -------
        Diagnosis
            `ok` says whether sampling worked, and `conflicts` names any priors that the data
            contradict. Print it to see what to do.

        Examples
        --------
        >>> import formulasurv as fs
        >>> kidney = fs.load_dataset("kidney")
        >>> fit = fs.fit("Surv(time, status) ~ age + sex", kidney, seed=1)
        >>> fit.diagnose()
        Sampling went well: no divergences, ...
        """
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
        along: str | None = None,
        uncured: bool = False,
        standardize: bool = False,
        prob: float = PROB,
        allow_new_levels: bool = False,
        seed: int | None = None,
    ) -> pd.DataFrame:
        """Predict means, survival probabilities, median times and more, each with its interval.

        Parameters
        ----------
        kind
            What to predict.

            - `"mean"`: the expected response. On running totals, the count at each row's time.
            - `"mean_time"`: the mean time to the event, on running totals too.
            - `"response"`: a new observation, whose interval is a prediction interval.
            - `"linear"`: the linear predictor, on the scale of the link.
            - `"survival"`, `"cdf"`: the chance of no event, or of an event, by each time in `at`.
            - `"hazard"`, `"cumhaz"`: the hazard or cumulative hazard at each time in `at`.
            - `"rmst"`: the restricted mean survival time, or mean event-free time up to `at`.
            - `"quantile"`: the time by which the share `at` have had the event.
            - `"probability"`: the chance of success, for binomial families.
            - `"effective_dose"`: the value of `along` at which that chance has gone the share `at`
              of its way from the curve's start to its end, such as an LC50 or an ET50.
            - `"count"`: for running totals or recurrent events, the expected number by `at`.
            - `"incidence"`: with `cause()`, the chance of having had each cause by `at`.
            - `"occupancy"`, `"time_in_state"`: with `cause()`, the chance of being in each state
              at `at`, and the mean time spent there up to `at`.
            - A parameter's name, such as `"shape"`, `"cure"` or `"zi"`: its value in each row.
        newdata
            The rows to predict for, as a data frame or a dict of columns, in which a single value
            is repeated for every row. By default, the fitted rows. Under `subject()`, rows that
            have the subject, start and stop columns are a path of predictors for each subject.
        at
            A time or a list of times; for `"quantile"` and `"effective_dose"`, shares such as 0.5.
        groups
            Which group the prediction is for, like `re.form` in lme4. The default is `"fitted"` if
            the rows have the grouping column, and `"average"` if they do not.

            - `"fitted"`: the row's own group, with its estimated effects.
            - `"typical"`: a group whose effects are zero, like `re.form = NA`.
            - `"new"`: one unseen group, so the interval includes the variation between groups.
            - `"average"`: the whole population of groups, which is the marginal prediction.
        given
            A time that the subjects are known to have survived to, or the name of a column with one
            for each row. Times are still measured from 0.
        along
            For `"effective_dose"`, the predictor that is the dose. `newdata` need not have it.
        uncured
            In a cure model, whether to describe only those who will have the event.
        standardize
            Whether to average over the rows, which gives one result for a population with their mix
            of predictors. The model's weights apply if the rows have that column, and
            `groups="new"` puts all the rows in one new group.
        prob
            The probability that each interval holds, with equal tails on either side.
        allow_new_levels
            Whether a group that was not in the data gets simulated effects, instead of an error.
        seed
            Any whole number, to make new observations and new groups repeatable.

        Returns
        -------
        pandas.DataFrame
            The predictors; `given` and `at`, if you used them; `estimate`, the median over the
            draws; and `lower` and `upper`. Each row is repeated for every value of `at`, and keeps
            its index, so you can assign a prediction to the frame that it came from. A subject has
            its own label instead. With `cause()` there is a `cause` or `state` column too, but
            survival, its quantiles and `"rmst"` are of the first event of any kind.

        Examples
        --------
        The chance of no infection by day 30, for a woman and a man of 45:

        >>> import formulasurv as fs
        >>> kidney = fs.load_dataset("kidney")
        >>> fit = fs.fit("Surv(time, status) ~ age + sex", kidney, seed=1)
        >>> table = fit.predict("survival", {"age": 45, "sex": ["female", "male"]}, at=30)
        >>> table.round(1)
           age     sex    at  estimate  lower  upper
        0   45  female  30.0       0.8    ...
        1   45    male  30.0       0.6    ...

        Every row's median time, and each censored row's chance of reaching day 365:

        >>> kidney["median"] = fit.predict("quantile", at=0.5)["estimate"]
        >>> table = fit.predict("survival", kidney[kidney.status == 0], at=365, given="time")
        """
        quantity = Quantity.of(self._posterior.spec, kind, at, given, along, uncured)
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
        along: str | None = None,
        uncured: bool = False,
        standardize: bool = False,
        allow_new_levels: bool = False,
        seed: int | None = None,
    ) -> xr.DataArray:
        """The prediction under every draw, from which to compute results of your own.

        Parameters
        ----------
        kind
            What to predict, such as `"mean"` or `"survival"`. `predict` lists the kinds.
        newdata
            The rows to predict for. By default, the fitted rows.
        at
            A time or a list of times; for `"quantile"` and `"effective_dose"`, shares such as 0.5.
        groups, given, along, uncured, standardize, allow_new_levels, seed
            As in `predict`.

        Returns
        -------
        xarray.DataArray
            Its dimensions are `chain`, `draw`, `row`, any `cause` or `state` and, if you used it,
            `at`. `row` holds the rows' own index, or the subjects' labels.

        Examples
        --------
        >>> import formulasurv as fs
        >>> kidney = fs.load_dataset("kidney")
        >>> fit = fs.fit("Surv(time, status) ~ age + sex", kidney, seed=1)
        >>> draws = fit.predict_draws("survival", at=[30, 180])
        >>> dict(draws.sizes)
        {'chain': 4, 'draw': 1000, 'row': 76, 'at': 2}

        For each row, the probability that survival to day 30 is above 75%:

        >>> chance = (draws.sel(at=30) > 0.75).mean(["chain", "draw"])
        """
        quantity = Quantity.of(self._posterior.spec, kind, at, given, along, uncured)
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
        along: str | None = None,
        uncured: bool = False,
        prob: float = PROB,
        seed: int | None = None,
    ) -> pd.DataFrame:
        """How the whole population would fare under one level of a variable rather than another.

        Every row is given the first level, and the predictions are averaged over the rows, by their
        weights. The same is done for the second level, and the averages are compared in each draw.

        Parameters
        ----------
        kind
            What to compare, such as `"mean"`, `"survival"` or `"rmst"`. `predict` lists the kinds.
        variable
            The name of the predictor to change.
        levels
            Two of its values: the reference, and then the other.
        at
            A time or a list of times; for `"quantile"` and `"effective_dose"`, shares such as 0.5.
        scale
            `"difference"` for the other minus the reference, or `"ratio"` for the other divided
            by it.
        newdata
            The rows to average over. By default, the fitted rows.
        groups
            As in `predict`, but by default the whole population of groups. `"new"` is one unseen
            group, the same under both levels.
        given
            A time that the subjects are known to have survived to, or the name of a column of them.
        along, uncured
            As in `predict`. The ratio of two effective doses is a relative potency.
        prob
            The probability that each interval holds, with equal tails on either side.
        seed
            Any whole number, to make new observations and new groups repeatable.

        Returns
        -------
        pandas.DataFrame
            `level` and `reference`; `given` and `at`, if you used them; and `estimate`, `lower` and
            `upper`. An undefined contrast, such as that of two infinite means, is NaN, with a
            warning.

        Examples
        --------
        Men's chance of no infection by day 30 is about 0.2 below women's:

        >>> import formulasurv as fs
        >>> kidney = fs.load_dataset("kidney")
        >>> fit = fs.fit("Surv(time, status) ~ age + sex", kidney, seed=1)
        >>> fit.contrast("survival", "sex", ["female", "male"], at=30).round(1)
          level reference    at  estimate  lower  upper
        0  male    female  30.0      -0.2    ...

        Infection-free days in the first year, at age 60 as a share of those at age 30:

        >>> table = fit.contrast("rmst", "age", [30, 60], at=365, scale="ratio")
        """
        quantity = Quantity.of(self._posterior.spec, kind, at, given, along, uncured)
        return contrast(
            quantity, self._posterior.draws, variable, levels, scale, newdata, groups, prob, seed
        )

    def log_likelihood(self) -> xr.DataArray:
        """Each row's log-likelihood under every draw, given its group's effects.

        Returns
        -------
        xarray.DataArray
            Its dimensions are `chain`, `draw` and `row`. The values include the density's
            constants, and are multiplied by any weights. Under `subject()`, `row` holds the
            subjects, and each value is that of a whole history.

        Examples
        --------
        >>> import formulasurv as fs
        >>> kidney = fs.load_dataset("kidney")
        >>> fit = fs.fit("Surv(time, status) ~ age + sex", kidney, seed=1)
        >>> dict(fit.log_likelihood().sizes)
        {'chain': 4, 'draw': 1000, 'row': 76}
        """
        return export.log_likelihood(self._posterior)

    def loo(
        self,
        *,
        by: By = None,
        refit: bool | int | str = "auto",
        executor: Executor | None = None,
    ) -> Any:
        """Score how well the model predicts each observation from all the others.

        This is leave-one-out cross-validation. To imitate a fit without each observation, it
        reweights the draws (Pareto-smoothed importance sampling). A high Pareto k shows where that
        is unreliable, and the model is then refitted. To rank several fits, use `compare`.

        Parameters
        ----------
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
        arviz.ELPDData
            `elpd` is the total log-likelihood of the left-out data, so higher is better, and `se`
            is its standard error. `elpd_i` and `pareto_k` have an entry for each individual that a
            row stands for, or each subject or group. After a refit k is 0, or infinite if the
            refit failed its checks.

        Examples
        --------
        >>> import formulasurv as fs
        >>> beetles = fs.load_dataset("simulated_beetles")
        >>> fit = fs.fit("t ~ defence + (1|trial)", beetles, "gamma", seed=1)
        >>> fit.loo().elpd_i.size  # another beetle in a known trial
        30
        >>> fit.loo(by="trial").elpd_i.size  # a new trial
        6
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
        """Score the model's predictions by refitting it without each of `k` parts of the data.

        This is slower than `loo`, but does not rely on reweighting the draws.

        Parameters
        ----------
        k
            The number of parts, or folds.
        by
            A column, or a list of them, whose groups are left out whole. That scores predictions
            for a new group.
        executor
            Any `concurrent.futures.Executor`, to run the refits in parallel. It changes no result.
        seed
            Fits of the same rows get the same folds from the same seed. By default it is the
            fit's own.

        Returns
        -------
        arviz.ELPDData
            `elpd` is the total log-likelihood of the left-out data, so higher is better, and `se`
            is its standard error.

        Examples
        --------
        >>> import formulasurv as fs
        >>> kidney = fs.load_dataset("kidney")
        >>> fit = fs.fit("Surv(time, status) ~ age + sex", kidney, seed=1)
        >>> print(fit.kfold(5, seed=1))
        Computed from 5-fold cross validation.
        ...
        """
        units = units_of(self._posterior, by)
        return loo.k_fold(self._posterior, units, k, seed, executor).to_arviz()

    def sensitivity(self) -> pd.DataFrame:
        """How much each estimate depends on the priors, and how much on the data.

        The prior, and then the likelihood, is made a little stronger and weaker by raising it to a
        power near 1 (power-scaling). Nothing is refitted.

        Returns
        -------
        pandas.DataFrame
            A row for each parameter. `prior` and `likelihood` say how far it moved: 0.05 or more in
            `prior` means that the prior affects the estimate. `diagnosis` then says what that
            suggests, and is otherwise blank.

        Examples
        --------
        >>> import formulasurv as fs
        >>> kidney = fs.load_dataset("kidney")
        >>> fit = fs.fit("Surv(time, status) ~ age + sex", kidney, seed=1)
        >>> table = fit.sensitivity()
        >>> list(table.index[table["prior"] >= 0.05])  # here no estimate depends on the priors
        []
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
        """The numbers behind `plot_ppc_ecdf`, for a plot of your own.

        Parameters
        ----------
        by
            A column, or a list of them, to give each level its own rows.
        draws
            The number of data sets to simulate. By default 1,000, or as few as 100 for large data.
        prob
            The probability that each band holds.
        seed
            Any whole number, to make the result repeatable.

        Returns
        -------
        pandas.DataFrame
            The columns in `by`; `value`, a value of the response; `observed`, the data's estimated
            share at or below it; and `lower`, `median` and `upper`, for the simulated data sets.

        Examples
        --------
        >>> import formulasurv as fs
        >>> kidney = fs.load_dataset("kidney")
        >>> fit = fs.fit("Surv(time, status) ~ age + sex", kidney, seed=1)
        >>> list(fit.ppc_ecdf_data(by="sex", seed=1).columns)
        ['sex', 'value', 'observed', 'lower', 'median', 'upper']
        """
        split = Split.of(self._posterior.spec, by)
        parts, _ = replicate(self._posterior, split, draws, seed)
        return replicates.ecdf_table(parts, split, prob)

    def curve_data(
        self,
        kind: str,
        *,
        by: By = None,
        newdata: Data = None,
        groups: str | None = None,
        prob: float = PROB,
    ) -> pd.DataFrame:
        """The numbers behind `plot_curve`, `plot_survival` and `plot_hazard`.

        Parameters
        ----------
        kind, by, newdata, groups, prob
            As in `plot_curve`.

        Returns
        -------
        pandas.DataFrame
            The columns in `by`, or those of `newdata`; any `cause` or `state`; `at`; `estimate`,
            `lower` and `upper` for the fitted curve; and `observed`, where the data have an
            estimate of their own.

        Examples
        --------
        >>> import formulasurv as fs
        >>> kidney = fs.load_dataset("kidney")
        >>> fit = fs.fit("Surv(time, status) ~ age + sex", kidney, seed=1)
        >>> list(fit.curve_data("survival", by="sex").columns)
        ['sex', 'at', 'estimate', 'lower', 'upper', 'observed']
        """
        return curves_of(self._posterior, kind, by, newdata, groups, prob).table

    def bands_data(
        self,
        x: str,
        *,
        by: By = None,
        groups: str | None = None,
        prob: float = PROB,
        seed: int | None = None,
    ) -> pd.DataFrame:
        """The numbers behind `plot_bands`, for a plot of your own.

        Parameters
        ----------
        x
            The name of the predictor to vary.
        by
            A column, or a list of them, to give each level its own rows.
        groups
            As in `predict`, for the grouping factors that `by` does not name. The default is
            `"average"`.
        prob
            The probability that each band holds.
        seed
            Any whole number, to make the result repeatable.

        Returns
        -------
        pandas.DataFrame
            The columns in `by`, `x`, and the values at which other predictors are held. Then
            `estimate`, `lower` and `upper` for the expected value, and `predicted_lower` and
            `predicted_upper` for a new observation.

        Examples
        --------
        >>> import formulasurv as fs
        >>> kidney = fs.load_dataset("kidney")
        >>> fit = fs.fit("Surv(time, status) ~ age + sex", kidney, seed=1)
        >>> list(fit.bands_data("age", by="sex", seed=1).columns)
        ['sex', 'age', 'estimate', 'lower', 'upper', 'predicted_lower', 'predicted_upper']
        """
        return bands(self._posterior.spec, self._posterior.draws, x, by, groups, prob, seed).table
