"""`Model`, and the one-line forms that build and run one."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import fields
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, TypedDict, Unpack

from formulasurv import plots
from formulasurv.api import report
from formulasurv.api.calibration import Calibration
from formulasurv.api.fit import Fit
from formulasurv.checks.calibration import calibration_ranks
from formulasurv.checks.observed import observed_data
from formulasurv.data.frames import Data
from formulasurv.errors import unknown, warn
from formulasurv.inference import PRIOR, Settings, bambi, fit_and_check, fresh_seed
from formulasurv.inference.methods.prior import FromPrior
from formulasurv.likelihood import Family
from formulasurv.predict.responses import draw_responses
from formulasurv.spec import By
from formulasurv.spec.build import specify
from formulasurv.spec.distribution_choice import FamilyChoice
from formulasurv.spec.widening import widen_defaults
from formulasurv.storage import netcdf


class SamplerOptions(TypedDict, total=False):
    """The options of `Model.fit` that a call which makes many fits passes on to each."""

    engine: str
    method: str
    warmup: int | None
    target_accept: float | None
    cores: int | None
    progress: bool


def check_options(options: SamplerOptions) -> None:
    known = [field.name for field in fields(Settings)]
    for name in options:
        if name not in known:
            raise TypeError(unknown("sampling option", name, known))


class Model:
    """A model that has been checked against its data, but not yet fitted.

    Use it to look before you fit: print it to see its priors, plot its data, and simulate from
    it. `Model(...).fit()` is the same as `formulasurv.fit(...)`.

    Parameters
    ----------
    formula
        `"response ~ predictors"`, such as `"Surv(time, status) ~ age + (1|id)"`, or a list that
        adds formulas for other parameters. `help(formulasurv.fit)` explains this and the next four.
    data
        A pandas or polars data frame, or a dict of columns.
    family
        The distribution of the response: a name such as `"gamma"`, a `Spline`, or a `Family` of
        your own. The default is binomial with `trials()`, and Weibull with censoring, delayed entry
        or counts at inspections.
    link
        The link of the main formula, if not the family's default.
    priors
        A dict from parameters' names to distributions, such as `{"age": "normal(0, 0.05)"}`. The
        other parameters get defaults.

    Examples
    --------
    >>> import formulasurv as fs
    >>> kidney = fs.load_dataset("kidney")
    >>> model = fs.Model("Surv(time, status) ~ sex", kidney, priors={"sex": "normal(0, 1)"})
    >>> print(model)
    Formula: Surv(time, status) ~ sex
    Family:  weibull; the formula predicts log(mean time)
    Data:    76 rows: 58 events, 18 censored (18 right)
    Priors:
      Intercept ~ normal(4.087, 2.5)  (default, at the predictors' means)
      sex[male] ~ normal(0, 1)
      shape     ~ lognormal(0.25, 1)  (default)
    """

    def __init__(
        self,
        formula: str | Sequence[str],
        data: Data,
        family: FamilyChoice = None,
        *,
        link: str | None = None,
        priors: Mapping[str, Any] | None = None,
    ) -> None:
        self._spec = widen_defaults(specify(formula, data, family, link, priors))

    def __repr__(self) -> str:
        return report.model_text(self._spec)

    def __getstate__(self) -> dict[str, Any]:
        return {"_spec": self._spec}  # without `bambi`, whose functions cannot be pickled

    @cached_property
    def bambi(self) -> Any:
        """The same model in Bambi, a general package for Bayesian regression.

        Returns
        -------
        bambi.Model
            Already built. Its `predict`, and the functions in `bambi.interpret`, take frames like
            the data. Give them our draws, `fit.idata`, or those of its own `fit()`.

        Examples
        --------
        >>> import bambi as bmb
        >>> import formulasurv as fs
        >>> kidney = fs.load_dataset("kidney")
        >>> fit = fs.fit("Surv(time, status) ~ age + sex", kidney, seed=1)
        >>> means = bmb.interpret.predictions(fit.model.bambi, fit.idata, "sex").summary
        >>> list(means["sex"])
        ['female', 'male']
        """
        if self._spec.has_causes:
            raise NotImplementedError(
                "A model with cause() has a hazard for each cause, and so is no one Bambi model. "
                "Build each by itself, as in Surv(time, cause == 'death') ~ x."
            )
        return bambi.BambiModel.of(self._spec, draw_responses)

    def fit(
        self,
        *,
        draws: int = 1000,
        chains: int = 4,
        seed: int | None = None,
        engine: str = "auto",
        method: str = "nuts",
        warmup: int | None = None,
        target_accept: float | None = None,
        cores: int | None = None,
        progress: bool = True,
    ) -> Fit[Model]:
        """Fit the model, by drawing plausible values of its parameters from the posterior.

        You get a warning if the draws cannot be trusted, or if the data contradict a prior.

        Parameters
        ----------
        draws
            The number of draws to keep from each chain. Raise it if the fit warns of too few
            effective draws.
        chains
            The number of independent sequences of draws. They are compared, to check the sampling.
        seed
            Any whole number. The same seed gives the same fit, on any number of cores.
        engine
            The code that samples: `"compiled"`, our own fast one; `"bambi"`; or `"auto"`, for the
            compiled one wherever it covers the model.
        method
            `"nuts"`, the No-U-Turn sampler, or `"variational"`, a quicker approximation for a first
            look at large data.
        warmup
            The draws that each chain spends on tuning itself, which are not kept. By default there
            are 300 on the compiled engine, and 1,000 on Bambi's.
        target_accept
            The sampler's caution, between 0 and 1: nearer 1 means shorter steps. By default it is
            0.9, and a run that fails its checks is repeated with shorter steps or longer chains. If
            you state a value, there are no such reruns.
        cores
            How many chains run at once. By default, as many as there are cores.
        progress
            Whether a run of over two seconds shows a progress bar, on standard error.

        Returns
        -------
        Fit
            Print it for the estimates, and for whether sampling worked.

        Examples
        --------
        >>> import formulasurv as fs
        >>> model = fs.Model("Surv(time, status) ~ age + sex", fs.load_dataset("kidney"))
        >>> fit = model.fit(draws=2000, seed=1)
        >>> fit.diagnose().ok
        True
        """
        settings = Settings(
            draws, chains, fresh_seed(seed), engine, method, warmup, target_accept, cores, progress
        )
        result = Fit(self, *fit_and_check(self._spec, settings))
        diagnosis = result.diagnose()
        if diagnosis.conflicts or not diagnosis.ok:
            warn(str(diagnosis))
        return result

    def prior_predictive(self, *, draws: int = 1000, seed: int | None = None) -> Fit[Model]:
        """Draw from the priors alone, to see whether they allow data like yours.

        Parameters
        ----------
        draws
            The number of draws.
        seed
            Any whole number, to make the result repeatable.

        Returns
        -------
        Fit
            Its summaries, predictions and plots describe the prior. Those that need
            cross-validation do not work.

        Examples
        --------
        >>> import formulasurv as fs
        >>> model = fs.Model("Surv(time, status) ~ age + sex", fs.load_dataset("kidney"))
        >>> ax = model.prior_predictive(seed=1).plot_ppc_ecdf(seed=1)
        """
        settings = Settings(draws, 1, fresh_seed(seed), engine=PRIOR, method=PRIOR)
        return Fit(self, *FromPrior().fit(self._spec, settings))

    def calibrate(
        self,
        replicates: int = 200,
        *,
        draws: int = 1000,
        chains: int = 4,
        seed: int | None = None,
        executor: Executor | None = None,
        **options: Unpack[SamplerOptions],
    ) -> Calibration:
        """Test the software itself on your design, by simulation-based calibration.

        Each replicate draws true parameters from the prior, simulates a study like yours with the
        same kind of censoring, and fits it. If the computation is right, the true values' ranks
        among the draws are uniform. This says nothing of whether the model suits your data.

        Parameters
        ----------
        replicates
            The number of studies to simulate and fit: at least 10, and hundreds for a real test.
        draws, chains
            For each fit, the draws kept from each chain, and the number of chains.
        seed
            Any whole number, to make the result repeatable.
        executor
            Any `concurrent.futures.Executor`, to run the fits in parallel. It changes no result.
        **options
            `engine`, `method`, `warmup`, `target_accept`, `cores` and `progress`, as in
            `Model.fit`.

        Returns
        -------
        Calibration
            Print it for the verdict.

        Examples
        --------
        >>> import formulasurv as fs
        >>> model = fs.Model("t ~ defence", fs.load_dataset("simulated_beetles"), "exponential")
        >>> calibration = model.calibrate(10, seed=1)  # a real test needs hundreds
        >>> list(calibration.ranks.columns)
        ['Intercept', 'defence[disarm]', 'log-likelihood']
        """
        check_options(options)
        settings = Settings(draws, chains, fresh_seed(seed), **options)
        return Calibration(*calibration_ranks(self._spec, replicates, settings, executor))

    def plot_data(self, *, by: By = None, hue: By = None) -> plots.Figure:
        """Plot the responses alone, in strips and as empirical distribution functions (ECDFs).

        Censored rows are hollow points, and the curves allow for the censoring.

        Parameters
        ----------
        by
            A column, or a list of them, to give each level a strip. The default is the first
            grouping factor with up to 60 levels, or else `hue`.
        hue
            A column, or a list of them, to give each level a colour and a curve. The default is
            `by`.

        Returns
        -------
        matplotlib.figure.Figure
            The strips on the left, and the curves on the right.

        Examples
        --------
        >>> import formulasurv as fs
        >>> model = fs.Model("Surv(time, status) ~ age + sex", fs.load_dataset("kidney"))
        >>> figure = model.plot_data(by="disease", hue="sex")
        """
        return plots.draw_data(observed_data(self._spec, by, hue))


def fit(
    formula: str | Sequence[str],
    data: Data,
    family: FamilyChoice = None,
    *,
    link: str | None = None,
    priors: Mapping[str, Any] | None = None,
    draws: int = 1000,
    chains: int = 4,
    seed: int | None = None,
    engine: str = "auto",
    method: str = "nuts",
    warmup: int | None = None,
    target_accept: float | None = None,
    cores: int | None = None,
    progress: bool = True,
) -> Fit[Model]:
    """Fit a Bayesian mixed model of event times, counts or measurements.

    The result holds the posterior as draws, each a plausible set of values for all the parameters.
    Only `formula`, `data` and sometimes `family` are needed. The fit checks itself, and warns you
    if its draws cannot be trusted or if the data contradict a prior.

    Parameters
    ----------
    formula
        `"response ~ predictors"`. The right side is as in lme4, with terms such as `a * b`,
        `log(x)`, `offset(log(n))`, `strata(site)`, `(1|site)` and `(x|site)`. The left side is
        one of:

        - `y`: an exact time, a count or a measurement.
        - `Surv(time, status)`: `status` is 1 for an event, and 0 for a right-censored time.
        - `Surv(start, stop, status)`: the same, with delayed entry at `start`.
        - `Surv(start, stop, status) | subject(id)`: a subject's rows are its history, in which
          predictors may change and events may recur.
        - `Surv(time, cause(c))`: competing risks. `c` says what happened, or is 0 or `"censored"`.
        - `Surv(start, stop, cause(to)) | subject(id) + state(from)`: moves between states.
        - `Surv(lo, hi, type='interval2')`: an event between two times.
        - `y | trials(n)`, `cbind(y, n - y)` or `y / n | weights(n)`: `y` successes in `n` trials.
        - `y | trials(n) + cumulative(day, dish)`: running totals, in which `y` of the `n`
          individuals in a dish have had the event by that day.
        - `y | trials(n) + inspections(day, dish, lost=k)`: `y` events and `k` losses since the
          last inspection. `cumulative()` takes `lost=` too.

        After a bar you may also add `weights(w)`, `cens(c)` and `trunc(lb=, ub=)`. To let other
        parameters depend on predictors, or to add a share who never have the event, pass a list:
        `["Surv(time, status) ~ x", "shape ~ x", "cure ~ 1"]`. Likewise `"zi ~ x"` adds extra zeros,
        `"hu ~ x"` a hurdle, and `"floor ~ 1"` and `"ceiling ~ 1"` the ends of a dose-response
        curve. In any formula, `s(x)` is a smooth curve.
    data
        A pandas or polars data frame, or a dict of columns, with a row for each observation. Rows
        that lack a value which the model needs are dropped, with a warning.
    family
        The distribution of the response. The default is binomial with `trials()`, and Weibull with
        censoring, delayed entry or counts at inspections. For any other response, name one.

        - Times, where a positive coefficient means longer times, as in `survreg`: `"weibull"`,
          `"exponential"`, `"gamma"`, `"lognormal"`, `"loglogistic"` and `"gengamma"`.
        - Times, where it means a higher hazard, as in `coxph`: `"gompertz"`, and `"spline"`, which
          estimates a smooth baseline hazard. Pass a `Spline` to choose its knots.
        - Counts: `"binomial"`, `"bernoulli"`, `"beta_binomial"`, `"poisson"` and
          `"negativebinomial"`. Measurements: `"gaussian"`.
        - `"zero_inflated_poisson"`, `"hurdle_gamma"` and the like, which add `"zi ~ 1"` or
          `"hu ~ 1"`.
        - Many of Bambi's families, such as `"t"` and `"beta"`, or a `Family` of your own.
    link
        The link of the main formula, such as `"probit"` or `"identity"`. By default it is log for
        times and counts, logit for successes, and identity for `"gaussian"`.
    priors
        What is plausible before you see the data: a dict from parameters' names to distributions,
        such as `{"age": "normal(0, 0.05)", "sex": "between(0.5, 2)"}`. `between` gives a 95% range
        in natural units, here from a halving to a doubling; the others are on the link's scale.
        A number fixes the parameter, and a `bambi.Prior` works too. Parameters that you leave out
        get wide defaults, scaled to the data. `print(fit.model)` shows every name and prior.
    draws
        The number of draws to keep from each chain. Raise it if the fit warns of too few effective
        draws.
    chains
        The number of independent sequences of draws. They are compared, to check the sampling.
    seed
        Any whole number. The same seed gives the same fit, on any number of cores.
    engine
        The code that samples: `"compiled"`, our own fast one; `"bambi"`; or `"auto"`, for the
        compiled one wherever it covers the model.
    method
        `"nuts"`, the No-U-Turn sampler, or `"variational"`, a quicker approximation for a first
        look at large data.
    warmup
        The draws that each chain spends on tuning itself, which are not kept. By default there are
        300 on the compiled engine, and 1,000 on Bambi's.
    target_accept
        The sampler's caution, between 0 and 1: nearer 1 means shorter steps. By default it is 0.9,
        and a run that fails its checks is repeated with shorter steps or longer chains. If you
        state a value, there are no such reruns.
    cores
        How many chains run at once. By default, as many as there are cores.
    progress
        Whether a run of over two seconds shows a progress bar, on standard error.

    Returns
    -------
    Fit
        Print it for the estimates, and for whether sampling worked. Its methods predict, check
        and plot.

    Examples
    --------
    Times to infection, some of them censored, with a random intercept for each patient:

    >>> import formulasurv as fs
    >>> kidney = fs.load_dataset("kidney")
    >>> fit = fs.fit("Surv(time, status) ~ age + sex + (1|id)", kidney, seed=1)
    >>> print(fit)
    Formula: Surv(time, status) ~ age + sex + (1|id)
    Family:  weibull; the formula predicts log(mean time)
    Data:    76 rows: 58 events, 18 censored (18 right)
    Groups:  id (38 levels)
    ...
    >>> list(fit.summary().index)
    ['Intercept', 'age', 'sex[male]', '1|id_sigma', 'shape']

    Counts out of 10, with a random intercept and slope for each beaker:

    >>> discs = fs.load_dataset("leaf_discs")
    >>> fit = fs.fit("count | trials(10) ~ time + (time|beaker)", discs, seed=1)

    Exact times, with a family and a prior of your choice:

    >>> beetles = fs.load_dataset("simulated_beetles")
    >>> priors = {"defence": "between(0.2, 5)"}
    >>> fit = fs.fit("t ~ defence + (1|trial)", beetles, "gamma", priors=priors, seed=1)
    """
    return Model(formula, data, family, link=link, priors=priors).fit(
        draws=draws,
        chains=chains,
        seed=seed,
        engine=engine,
        method=method,
        warmup=warmup,
        target_accept=target_accept,
        cores=cores,
        progress=progress,
    )


def prior_predictive(
    formula: str | Sequence[str],
    data: Data,
    family: FamilyChoice = None,
    *,
    link: str | None = None,
    priors: Mapping[str, Any] | None = None,
    draws: int = 1000,
    seed: int | None = None,
) -> Fit[Model]:
    """Draw from a model's priors alone, to see whether they allow data like yours.

    This is short for `Model(...).prior_predictive(...)`.

    Parameters
    ----------
    formula
        `"response ~ predictors"`, such as `"Surv(time, status) ~ age + (1|id)"`, or a list that
        adds formulas for other parameters. `help(formulasurv.fit)` explains this and the next four.
    data
        A pandas or polars data frame, or a dict of columns.
    family
        The distribution of the response: a name such as `"gamma"`, a `Spline`, or a `Family` of
        your own. The default is binomial with `trials()`, and Weibull with censoring, delayed entry
        or counts at inspections.
    link
        The link of the main formula, if not the family's default.
    priors
        A dict from parameters' names to distributions, such as `{"age": "normal(0, 0.05)"}`. The
        other parameters get defaults.
    draws
        The number of draws.
    seed
        Any whole number, to make the result repeatable.

    Returns
    -------
    Fit
        Its summaries, predictions and plots describe the prior. Those that need cross-validation
        do not work.

    Examples
    --------
    >>> import formulasurv as fs
    >>> kidney = fs.load_dataset("kidney")
    >>> priors = {"sex": "between(0.1, 10)"}
    >>> prior = fs.prior_predictive("Surv(time, status) ~ sex", kidney, priors=priors, seed=1)
    >>> ax = prior.plot_ppc_ecdf(seed=1)
    """
    model = Model(formula, data, family, link=link, priors=priors)
    return model.prior_predictive(draws=draws, seed=seed)


def load(path: str | PathLike[str], *, family: Family | None = None) -> Fit[Model]:
    """Open a fit that `Fit.save` wrote, in this release or an earlier one.

    Nothing is sampled again, and no code in the file is run.

    Parameters
    ----------
    path
        The file.
    family
        Only for a fit with a `Family` of your own. A file holds no code, so define the family as it
        was, with the same name and parameters, and pass it here.

    Returns
    -------
    Fit
        With the same model, priors and draws.

    Examples
    --------
    >>> import formulasurv as fs
    >>> kidney = fs.load_dataset("kidney")
    >>> fit = fs.fit("Surv(time, status) ~ age + sex", kidney, seed=1)
    >>> fit.save("kidney.nc")
    >>> fs.load("kidney.nc").summary().equals(fit.summary())
    True
    """
    posterior = netcdf.read(Path(path), family)
    model = Model.__new__(Model)  # not built again, which could give it other default priors
    model._spec = posterior.spec
    return Fit(model, posterior)
