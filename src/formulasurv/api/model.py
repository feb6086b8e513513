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
    """A checked model that has not been sampled. Print it to see its likelihood and priors.

    Parameters
    ----------
    formula
        Such as `"count | trials(10) ~ time + (time|beaker)"`. A list adds formulas for other
        parameters: `["t ~ x", "shape ~ x", "cure ~ 1"]`.
    data
        A pandas or polars frame, or a dict of columns. Rows that lack a value which the model
        needs are dropped, with a warning.
    family
        A name, or a `Spline`. The default is binomial with `trials()`, and Weibull with a
        censoring, entry or `cumulative()` term.
    link
        The link of the main formula, if not the family's default.
    priors
        Maps parameter names to strings such as `"normal(0, 1)"` or `"between(50, 300)"`, or to
        `bambi.Prior` objects. The others get defaults that do not depend on the data's units.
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
        """The same model, as a built `bambi.Model`.

        Its `predict`, and `bambi.interpret`, take frames like the data. They take the draws of
        its own `fit()`, or the `idata` of ours.

        Examples
        --------
        >>> import bambi as bmb
        >>> import formulasurv as fs
        >>> fit = fs.fit("Surv(time, status) ~ log(age) + sex", fs.load_dataset("kidney"), seed=1)
        >>> means = bmb.interpret.predictions(fit.model.bambi, fit.idata, "sex").summary
        """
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
    ) -> "Fit[Model]":
        """Sample the posterior. Warn if the draws cannot be trusted or the data contradict a prior.

        Parameters
        ----------
        draws, chains
            The draws kept from each chain, and the number of chains.
        seed
            The same seed gives the same fit, on any number of cores.
        engine
            `"compiled"`, `"bambi"`, or `"auto"` for the compiled one wherever it covers the model.
        method
            `"nuts"`, or `"variational"` for a quicker approximation that is checked and corrected
            by importance sampling.
        warmup
            Draws spent on tuning: by default 300 on the compiled engine and 1,000 on Bambi's.
        target_accept
            By default 0.9, and the run is repeated with smaller steps if any draw diverges, or with
            longer chains if it mixes slowly. A stated value is kept, with no repeats.
        cores
            How many chains run at once; by default, as many as there are cores.
        progress
            Whether a run of over two seconds shows a bar, on standard error.
        """
        settings = Settings(
            draws, chains, fresh_seed(seed), engine, method, warmup, target_accept, cores, progress
        )
        result = Fit(self, *fit_and_check(self._spec, settings))
        diagnosis = result.diagnose()
        if diagnosis.conflicts or not diagnosis.ok:
            warn(str(diagnosis))
        return result

    def prior_predictive(self, *, draws: int = 1000, seed: int | None = None) -> "Fit[Model]":
        """A `Fit` of draws from the prior, to summarise, predict from and plot before fitting."""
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
        """Simulation-based calibration: do fits recover parameters that were drawn from the prior?

        Each replicate simulates responses for the data's rows, observes them as the data were
        observed, and fits them with the same priors, reruns and checks as `fit`. `executor` is any
        `concurrent.futures.Executor`, and changes no result. `options` are those of `fit`.
        """
        check_options(options)
        settings = Settings(draws, chains, fresh_seed(seed), **options)
        return Calibration(*calibration_ranks(self._spec, replicates, settings, executor))

    def plot_data(self, *, by: By = None, hue: By = None) -> "plots.Figure":
        """The data alone: a strip plot beside the empirical distribution function.

        `by` gives the strips, and is by default the first grouping factor. `hue` gives the colours
        and the curves. Either may be any column of the data, or a list of them.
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
) -> "Fit[Model]":
    """Build a `Model` and sample it. `options` are those of `Model.fit`."""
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
) -> "Fit[Model]":
    """Build a `Model` and draw from its prior."""
    model = Model(formula, data, family, link=link, priors=priors)
    return model.prior_predictive(draws=draws, seed=seed)


def load(path: str | PathLike[str], *, family: Family | None = None) -> "Fit[Model]":
    """A fit that `Fit.save` wrote. Nothing is sampled again, and no code in the file is run."""
    posterior = netcdf.read(Path(path), family)
    model = Model.__new__(Model)  # not built again, which could give it other default priors
    model._spec = posterior.spec
    return Fit(model, posterior)
