"""The plotting methods of `Fit`. Each computes a table and hands it to `plots`."""

from collections.abc import Sequence
from typing import Any

from formulasurv import plots
from formulasurv.checks import observed, replicates
from formulasurv.checks.pit import loo_pit
from formulasurv.checks.uniformity import ecdf_differences
from formulasurv.errors import unknown
from formulasurv.inference import Posterior
from formulasurv.predict.bands import bands
from formulasurv.predict.curve_tables import curve_table, group_modes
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
    ) -> "plots.Axes | plots.Figure":
        """The data's distribution function against those of replicated data.

        Censored data are estimated by Kaplan-Meier or Turnbull, and the replicates are censored
        as they were.

        Parameters
        ----------
        diff
            Whether to subtract the replicates' median.
        by
            A column or grouping factor, or a list of them, to give each level a panel.
        kind
            `"bands"`, or `"overlay"` for single replicates.
        draws
            The number of replicates.
        ax
            With `by`, one Axes for all the levels, or one for each.

        Returns
        -------
        The Axes, or the figure if there are several.

        Examples
        --------
        >>> fit.plot_ppc_ecdf(by=["sex", "disease"], seed=1)
        """
        if kind not in ("bands", "overlay"):
            raise ValueError(unknown("kind of plot", kind, ["bands", "overlay"]))
        spec, overlay = self._posterior.spec, kind == "overlay"
        split, label = Split.of(spec, by), observed.value_label(spec)
        count = draws or (_OVERLAID_REPLICATES if overlay else None)
        parts = replicates.replicate(self._posterior, split, count, seed)
        source = "prior" if self._posterior.is_prior else "posterior"
        return plots.draw_ecdfs(parts, label, split.title, source, diff, overlay, prob, ax)

    def plot_pit(
        self, *, prob: float = PROB, seed: int | None = None, ax: "plots.Axes | None" = None
    ) -> "plots.Axes":
        """LOO-PIT: whether each observation's place in its own left-out prediction is uniform.

        A curve that rises out of the band and then falls below it means predictions that are too
        narrow; the reverse, too wide. Counts and censored rows get a random place in their range.
        Large data use fewer of the draws, but at least 1,000.
        """
        check_prob(prob)
        tables = ecdf_differences({"": loo_pit(self._posterior, seed)}, prob)
        return plots.draw_uniformity(tables, "LOO-PIT", prob, ax)

    def plot_bands(
        self,
        x: str,
        *,
        by: By = None,
        groups: str | None = None,
        predictive: bool = True,
        prob: float = PROB,
        seed: int | None = None,
        ax: "plots.Axes | None" = None,
    ) -> "plots.Axes":
        """The data along the predictor `x`, with bands for the expected value and a new one.

        Other predictors stay at their median or commonest value, which the title gives.

        Parameters
        ----------
        by
            A column or grouping factor, or a list of them, to give each level a curve.
            A grouping factor on its own also gets one for a new level.
        groups
            How to treat the factors that `by` does not name; averaged, by default.
        predictive
            Whether to draw the band of a new observation.

        Returns
        -------
        The Axes. `bands_data` gives the table.

        Examples
        --------
        >>> fit.plot_bands("age", by="sex", seed=1)
        """
        curves = bands(self._posterior.spec, self._posterior.draws, x, by, groups, prob, seed)
        return plots.draw_bands(curves, predictive, prob, ax)

    def plot_survival(
        self,
        *,
        by: By = None,
        groups: str | None = None,
        prob: float = PROB,
        ax: "plots.Axes | None" = None,
    ) -> "plots.Axes":
        """The fitted survival curve of the data's rows, over their Kaplan-Meier or Turnbull curve.

        Parameters
        ----------
        by
            A column or grouping factor, or a list of them, to give each level a curve.
            The default is the first predictor with up to six values; `[]` gives one curve.
        groups
            As in `predict`. The default is `"fitted"` for a factor whose level `by` gives, and
            `"average"` for the others, so that the band allows for the spread between groups.

        Returns
        -------
        The Axes.

        Examples
        --------
        >>> fit.plot_survival(by=["sex", "disease"])
        """
        return self._plot_curves("survival", by, groups, prob, ax)

    def plot_hazard(
        self,
        *,
        by: By = None,
        groups: str | None = None,
        prob: float = PROB,
        ax: "plots.Axes | None" = None,
    ) -> "plots.Axes":
        """The hazard of the curves that `plot_survival` draws.

        Parameters
        ----------
        by, groups
            As in `plot_survival`.

        Returns
        -------
        The Axes.

        Examples
        --------
        >>> fit.plot_hazard(by="sex")
        """
        return self._plot_curves("hazard", by, groups, prob, ax)

    def plot_hazard_ratio(
        self,
        variable: str | None = None,
        levels: Sequence[Any] | None = None,
        *,
        by: By = None,
        prob: float = PROB,
        ax: "plots.Axes | None" = None,
    ) -> "plots.Axes":
        """The hazard ratio over time, in a typical group.

        Other predictors stay at their median or commonest value, which the title gives.

        Parameters
        ----------
        variable
            By default the first in `tve()`, or else the first predictor.
        levels
            Each is set against the first. By default they are all of a category's, or a number's
            quartiles.
        by
            Another predictor, or a list of them, to give each level a curve. The default is every
            category that `variable` interacts with.

        Returns
        -------
        The Axes.

        Examples
        --------
        >>> fit.plot_hazard_ratio("age", [30, 60], by="sex")
        """
        tables, note = hazard_ratio_tables(self._posterior, variable, levels, by, prob)
        label = observed.value_label(self._posterior.spec)
        return plots.draw_curves(tables, {}, label, "hazard ratio", "", note, prob, ax)

    def _plot_curves(
        self, kind: str, by: By, groups: str | None, prob: float, ax: "plots.Axes | None"
    ) -> "plots.Axes":
        spec = self._posterior.spec
        split = Split.of(spec, observed.default_split(spec) if by is None else by)
        modes = group_modes(spec, split.names, groups)
        tables = {
            level: curve_table(self._posterior, kind, own, modes, prob)
            for level, own in observed.records_by_level(spec, split).items()
        }
        steps = observed.observed_curves(spec, split) if kind == "survival" else {}
        note = observed.truncation_note(spec, split, bool(steps))
        label = observed.value_label(spec)
        return plots.draw_curves(tables, steps, label, kind, split.title, note, prob, ax)

    def plot_groups(
        self, group: str | None = None, *, prob: float = PROB, ax: Any = None
    ) -> "plots.Axes | plots.Figure":
        """Each level's effect, over the range that a new level's would fall in.

        `group` picks the factor, by default the first. With several effects each has a panel, and
        the figure is returned.
        """
        effects = parameters.level_effects(self._posterior, group, prob)
        return plots.draw_effects({"": effects}, prob, ax)

    def plot_pairs(self, names: Sequence[str] | None = None) -> "plots.Figure":
        """A corner plot of the parameters in `names`, with divergent draws marked."""
        draws = parameters.named_draws(self._posterior, names, most=6)
        return plots.draw_pairs(draws, self._posterior.diverging)

    def plot_parallel(
        self, names: Sequence[str] | None = None, *, ax: "plots.Axes | None" = None
    ) -> "plots.Axes":
        """Each draw as a line through the standardised parameters, with divergent draws marked."""
        draws = parameters.named_draws(self._posterior, names, most=20, effects=True)
        return plots.draw_parallel(draws, self._posterior.diverging, ax)

    def plot_trace(self, names: Sequence[str] | None = None) -> "plots.Figure":
        """Each chain's distribution and its path, with divergent draws marked."""
        draws = parameters.named_draws(self._posterior, names, most=10)
        return plots.draw_trace(draws, self._posterior.diverging, self._posterior.settings.chains)
