"""The plotting methods of `Fit`. Each computes a table and hands it to `plots`."""

from collections.abc import Sequence
from typing import Any

from formulasurv import plots
from formulasurv.checks import observed
from formulasurv.checks.curves import curves_of
from formulasurv.checks.pit import pit_tables
from formulasurv.checks.predictive import replicate
from formulasurv.data.frames import Data
from formulasurv.errors import unknown
from formulasurv.inference import Posterior
from formulasurv.predict.bands import bands
from formulasurv.predict.hazard_ratios import hazard_ratio_tables
from formulasurv.predict.intervals import PROB, check_prob
from formulasurv.spec import By, Split
from formulasurv.summaries import parameters

_OVERLAID_REPLICATES = 50


class FitPlots:
    """Plots draw on `ax` or on a new figure, and change no global style."""

    _posterior: Posterior

    def plot_ppc_ecdf(
        self,
        *,
        diff: bool = False,
        by: By = None,
        kind: str = "bands",
        draws: int | None = None,
        prob: float = PROB,
        seed: int | None = None,
        ax: Any = None,
    ) -> plots.Axes | plots.Figure:
        """Plot whether data simulated from the fit look like the real data.

        This posterior predictive check compares empirical cumulative distribution functions
        (ECDFs); for times, that is one minus the survival curve. Look for long stretches where the
        data leave the band. The simulated data sets, or replicates, are censored as the data were,
        and both are estimated by Kaplan-Meier, or by Turnbull's equivalent for intervals.
        Histories are compared by each cause's incidence, the mean count of recurrent events, or
        each state's occupancy.

        Parameters
        ----------
        diff
            Whether to subtract the replicates' median, which makes small departures easier to see.
        by
            A column, or a list of them, to give each level a panel.
        kind
            `"bands"`, or `"overlay"` for a line for each replicate.
        draws
            The number of replicates. By default 50 for an overlay, and 100 to 1,000 for bands.
        prob
            The probability that the outer band holds, at each value separately. The inner band
            holds about half as much.
        seed
            Any whole number, to make the result repeatable.
        ax
            The matplotlib Axes to draw on. With `by`, pass one for all the levels, or one for each.
            By default a new figure is made.

        Returns
        -------
        matplotlib.axes.Axes or matplotlib.figure.Figure
            The Axes, or the figure if there are several panels. `ppc_ecdf_data` gives the numbers.

        Examples
        --------
        >>> import formulasurv as fs
        >>> kidney = fs.load_dataset("kidney")
        >>> fit = fs.fit("Surv(time, status) ~ age + sex", kidney, seed=1)
        >>> ax = fit.plot_ppc_ecdf(seed=1)
        >>> figure = fit.plot_ppc_ecdf(by="sex", diff=True, seed=1)
        """
        if kind not in ("bands", "overlay"):
            raise ValueError(unknown("kind of plot", kind, ["bands", "overlay"]))
        spec, overlay = self._posterior.spec, kind == "overlay"
        split, label = Split.of(spec, by), observed.value_label(spec)
        count = draws or (_OVERLAID_REPLICATES if overlay else None)
        parts, curve = replicate(self._posterior, split, count, seed)
        source = "prior" if self._posterior.is_prior else "posterior"
        return plots.draw_ecdfs(parts, curve, label, split.title, source, diff, overlay, prob, ax)

    def plot_pit(
        self, *, prob: float = PROB, seed: int | None = None, ax: Any = None
    ) -> plots.Axes | plots.Figure:
        """Plot whether each observation agrees with its prediction from all the others.

        The predicted probability of a value below the observed one is called the probability
        integral transform (PIT). If the model is right these are uniform, and the curve stays in
        the band. A curve that rises above the band and then falls below it means that predictions
        are too narrow; the reverse, too wide. Large data use fewer draws, but at least 1,000.
        A subject's value is that of its first event, and each cause gets a panel.

        Parameters
        ----------
        prob
            The probability that the band holds the whole curve.
        seed
            Any whole number, to make the result repeatable. A count or a censored row has a range
            of PIT values, and gets a random one from it.
        ax
            The matplotlib Axes to draw on. By default a new figure is made.

        Returns
        -------
        matplotlib.axes.Axes or matplotlib.figure.Figure
            The Axes, or the figure if there are several causes. A curve is orange if it leaves
            the band.

        Examples
        --------
        >>> import formulasurv as fs
        >>> kidney = fs.load_dataset("kidney")
        >>> fit = fs.fit("Surv(time, status) ~ age + sex", kidney, seed=1)
        >>> ax = fit.plot_pit(seed=1)
        """
        check_prob(prob)
        return plots.draw_uniformity(pit_tables(self._posterior, prob, seed), "LOO-PIT", prob, ax)

    def plot_bands(
        self,
        x: str,
        *,
        by: By = None,
        groups: str | None = None,
        predictive: bool = True,
        prob: float = PROB,
        seed: int | None = None,
        ax: plots.Axes | None = None,
    ) -> plots.Axes:
        """Plot the data against a predictor, with bands for the expected value and a new one.

        Other predictors are held at their median or commonest value, which the title gives.

        Parameters
        ----------
        x
            The name of the predictor, which may be a number or a category.
        by
            A column, or a list of them, to give each level a curve. A grouping factor on its own
            also gets a curve for a new group.
        groups
            As in `predict`, for the grouping factors that `by` does not name. The default is
            `"average"`.
        predictive
            Whether to draw the fainter band, in which a new observation should fall.
        prob
            The probability that each band holds.
        seed
            Any whole number, to make the result repeatable.
        ax
            The matplotlib Axes to draw on. By default a new figure is made.

        Returns
        -------
        matplotlib.axes.Axes
            The plot. `bands_data` gives its numbers.

        Examples
        --------
        >>> import formulasurv as fs
        >>> discs = fs.load_dataset("leaf_discs")
        >>> fit = fs.fit("count | trials(10) ~ time + (1|beaker)", discs, seed=1)
        >>> ax = fit.plot_bands("time", by="beaker", seed=1)
        """
        curves = bands(self._posterior.spec, self._posterior.draws, x, by, groups, prob, seed)
        return plots.draw_bands(curves, predictive, prob, ax)

    def plot_curve(
        self,
        kind: str,
        *,
        by: By = None,
        newdata: Data = None,
        groups: str | None = None,
        prob: float = PROB,
        ax: Any = None,
    ) -> plots.Axes | plots.Figure:
        """Plot any fitted curve over time, over the data's own estimate of it.

        That estimate is Kaplan-Meier's, Turnbull's, Aalen-Johansen's or Nelson-Aalen's, as suits
        the curve; hazards and mean times have none. Each fitted curve is averaged over its level's
        subjects. Where predictors change, it comes instead from the mean hazard of those at risk.

        Parameters
        ----------
        kind
            `"survival"`, `"cdf"`, `"hazard"`, `"cumhaz"`, `"rmst"`, `"incidence"`, `"occupancy"`,
            `"time_in_state"` or `"count"`, as in `predict`.
        by
            A column, or a list of them, to give each level a curve. The default is the first
            constant predictor with up to six values, and `[]` gives a single curve.
        newdata
            In place of `by`, rows or paths as in `predict`. Each gets a fitted curve alone.
        groups
            As in `predict`. The default is `"fitted"` if `by` identifies the group, or if the curve
            follows those at risk. Otherwise it is `"average"`.
        prob
            The probability that each band holds.
        ax
            The matplotlib Axes to draw on, one for each panel. By default a new figure is made.

        Returns
        -------
        matplotlib.axes.Axes or matplotlib.figure.Figure
            The Axes; or the figure, if there are several levels and each cause or state has a
            panel. `curve_data` gives the numbers.

        Examples
        --------
        >>> import formulasurv as fs
        >>> kidney = fs.load_dataset("kidney")
        >>> fit = fs.fit("Surv(time, status) ~ age + sex", kidney, seed=1)
        >>> ax = fit.plot_curve("cumhaz", by="sex")
        >>> ax = fit.plot_curve("cdf", newdata={"age": [30, 60], "sex": "male"})
        """
        curves = curves_of(self._posterior, kind, by, newdata, groups, prob)
        return plots.draw_curves(curves, prob, ax)

    def plot_survival(
        self,
        *,
        by: By = None,
        groups: str | None = None,
        prob: float = PROB,
        ax: plots.Axes | None = None,
    ) -> plots.Axes:
        """Plot fitted survival curves over the data's Kaplan-Meier curves.

        Each fitted curve is averaged over its level's rows. Interval-censored data get Turnbull's
        curve instead of Kaplan-Meier's. With delayed entry, curves start at the first entry.

        Parameters
        ----------
        by
            A column, or a list of them, to give each level a curve. The default is the first
            predictor with up to six values, and `[]` gives a single curve.
        groups
            As in `predict`. The default is `"fitted"` if `by` identifies the group. Otherwise it is
            `"average"`, so that the band allows for the variation between groups.
        prob
            The probability that each band holds.
        ax
            The matplotlib Axes to draw on. By default a new figure is made.

        Returns
        -------
        matplotlib.axes.Axes
            The plot, to which you can add labels or limits of your own.

        Examples
        --------
        >>> import formulasurv as fs
        >>> kidney = fs.load_dataset("kidney")
        >>> fit = fs.fit("Surv(time, status) ~ age + sex", kidney, seed=1)
        >>> ax = fit.plot_survival(by="sex")
        >>> label = ax.set_xlabel("days to infection")
        """
        curves = curves_of(self._posterior, "survival", by, None, groups, prob)
        return plots.draw_curves(curves, prob, ax)

    def plot_hazard(
        self,
        *,
        by: By = None,
        groups: str | None = None,
        prob: float = PROB,
        ax: Any = None,
    ) -> plots.Axes | plots.Figure:
        """Plot the hazard: the rate of the event among those who have not yet had it.

        These are the hazards of the fitted curves that `plot_survival` draws.

        Parameters
        ----------
        by
            A column, or a list of them, to give each level a curve. The default is the first
            predictor with up to six values, and `[]` gives a single curve.
        groups
            As in `predict`. The default is `"fitted"` if `by` identifies the group. Otherwise it is
            `"average"`, so that the band allows for the variation between groups.
        prob
            The probability that each band holds.
        ax
            The matplotlib Axes to draw on. By default a new figure is made.

        Returns
        -------
        matplotlib.axes.Axes or matplotlib.figure.Figure
            The Axes; or the figure, if there are several levels and each cause has a panel.

        Examples
        --------
        >>> import formulasurv as fs
        >>> kidney = fs.load_dataset("kidney")
        >>> fit = fs.fit("Surv(time, status) ~ age + sex", kidney, seed=1)
        >>> ax = fit.plot_hazard(by="sex")
        """
        return self.plot_curve("hazard", by=by, groups=groups, prob=prob, ax=ax)

    def plot_hazard_ratio(
        self,
        variable: str | None = None,
        levels: Sequence[Any] | None = None,
        *,
        by: By = None,
        prob: float = PROB,
        ax: Any = None,
    ) -> plots.Axes | plots.Figure:
        """Plot a hazard ratio over time, in a group whose effects are zero.

        Other predictors are held at their median or commonest value, which the title gives.

        Parameters
        ----------
        variable
            The name of the predictor. By default it is the first whose effect can change with time,
            as in `tve()`, or else the first of all.
        levels
            Two or more of its values, each of which is compared with the first. By default they are
            all of a category's levels, or a number's lower and upper quartiles.
        by
            Another predictor, or a list of them, to give each level a curve. The default is every
            category that `variable` interacts with.
        prob
            The probability that each band holds.
        ax
            The matplotlib Axes to draw on. By default a new figure is made.

        Returns
        -------
        matplotlib.axes.Axes or matplotlib.figure.Figure
            The plot, on a log scale; or the figure, with a panel for each cause. Proportional
            hazards give a flat line.

        Examples
        --------
        >>> import formulasurv as fs
        >>> kidney = fs.load_dataset("kidney")
        >>> fit = fs.fit("Surv(time, status) ~ tve(sex)", kidney, "spline", seed=1)
        >>> ax = fit.plot_hazard_ratio("sex", ["female", "male"])
        """
        tables, note = hazard_ratio_tables(self._posterior, variable, levels, by, prob)
        label = observed.value_label(self._posterior.spec)
        return plots.draw_ratios(tables, label, note, prob, ax)

    def plot_groups(
        self, group: str | None = None, *, prob: float = PROB, ax: Any = None
    ) -> plots.Axes | plots.Figure:
        """Plot each group's effect with its interval, like `dotplot(ranef())` in lme4.

        A grey band shows the range expected for a new group.

        Parameters
        ----------
        group
            The name of the grouping factor. The default is the first.
        prob
            The probability that each interval holds, with equal tails on either side.
        ax
            The matplotlib Axes to draw on, one for each effect. By default a new figure is made.

        Returns
        -------
        matplotlib.axes.Axes or matplotlib.figure.Figure
            The Axes; or the figure if there are several effects, such as an intercept and a slope,
            which get a panel each.

        Examples
        --------
        >>> import formulasurv as fs
        >>> beetles = fs.load_dataset("simulated_beetles")
        >>> fit = fs.fit("t ~ defence + (1|trial)", beetles, "gamma", seed=1)
        >>> ax = fit.plot_groups("trial")
        """
        effects = parameters.level_effects(self._posterior, group, prob)
        return plots.draw_effects({"": effects}, prob, ax)

    def plot_pairs(self, names: Sequence[str] | None = None) -> plots.Figure:
        """Plot the draws of each pair of parameters, to see which are hard to tell apart.

        Divergent draws, where the sampler lost accuracy, are orange.

        Parameters
        ----------
        names
            Up to 40 parameters, named as in `summary`. The default is the first 6 that vary.

        Returns
        -------
        matplotlib.figure.Figure
            A scatter plot for each pair, and a histogram for each parameter.

        Examples
        --------
        >>> import formulasurv as fs
        >>> kidney = fs.load_dataset("kidney")
        >>> fit = fs.fit("Surv(time, status) ~ age + sex", kidney, seed=1)
        >>> figure = fit.plot_pairs(["Intercept", "age"])
        """
        draws = parameters.named_draws(self._posterior, names, most=6)
        return plots.draw_pairs(draws, self._posterior.diverging)

    def plot_parallel(
        self, names: Sequence[str] | None = None, *, ax: plots.Axes | None = None
    ) -> plots.Axes:
        """Plot each draw as a line through the parameters, to see where the sampler had trouble.

        Divergent draws, where it lost accuracy, are orange. Look for a parameter at which they
        bunch together.

        Parameters
        ----------
        names
            Up to 40 parameters, named as in `summary`. The default is the first 20 that vary,
            group effects included.
        ax
            The matplotlib Axes to draw on. By default a new figure is made.

        Returns
        -------
        matplotlib.axes.Axes
            The plot, with each parameter scaled to a mean of 0 and a standard deviation of 1.

        Examples
        --------
        >>> import formulasurv as fs
        >>> beetles = fs.load_dataset("simulated_beetles")
        >>> fit = fs.fit("t ~ defence + (1|trial)", beetles, "gamma", seed=1)
        >>> ax = fit.plot_parallel()
        """
        draws = parameters.named_draws(self._posterior, names, most=20, effects=True)
        return plots.draw_parallel(draws, self._posterior.diverging, ax)

    def plot_trace(self, names: Sequence[str] | None = None) -> plots.Figure:
        """Plot each chain's draws in order, to see whether the chains agree.

        They should overlap, with no trends and no flat stretches. Crosses mark divergent draws,
        where the sampler lost accuracy.

        Parameters
        ----------
        names
            Up to 40 parameters, named as in `summary`. The default is the first 10 that vary.

        Returns
        -------
        matplotlib.figure.Figure
            A row for each parameter: the chains' histograms, and then their paths.

        Examples
        --------
        >>> import formulasurv as fs
        >>> kidney = fs.load_dataset("kidney")
        >>> fit = fs.fit("Surv(time, status) ~ age + sex", kidney, seed=1)
        >>> figure = fit.plot_trace(["age", "shape"])
        """
        draws = parameters.named_draws(self._posterior, names, most=10)
        return plots.draw_trace(draws, self._posterior.diverging, self._posterior.settings.chains)
