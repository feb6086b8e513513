"""The plotting methods of `Fit`. Each computes a table and hands it to `plots`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from formulasurv import plots
from formulasurv.errors import unknown
from formulasurv.evaluate import observed, parameters, replicates
from formulasurv.evaluate.pit import loo_pit
from formulasurv.evaluate.uniformity import ecdf_differences
from formulasurv.posterior import Posterior
from formulasurv.predict.bands import bands
from formulasurv.predict.curve_tables import curve_table, hazard_ratio_tables
from formulasurv.predict.intervals import PROB, check_prob

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_OVERLAID = 50


class FitPlots:
    """Plots draw on `ax` or on a new figure, and change no global style."""

    _posterior: Posterior

    def plot_ppc_ecdf(
        self,
        *,
        diff: bool = False,
        by: str | None = None,
        kind: str = "bands",
        draws: int | None = None,
        prob: float = PROB,
        seed: int | None = None,
        ax: Any = None,
    ) -> "Axes | Figure":
        """The data's distribution function against those of replicated data.

        Censored data are estimated by Kaplan-Meier or Turnbull, and the replicates are censored
        as they were. `diff` subtracts the replicates' median, and `kind="overlay"` draws single
        replicates in place of bands. `by` gives each level a panel and returns the figure; `ax`
        is then one Axes for them all, or one for each.
        """
        if kind not in ("bands", "overlay"):
            raise ValueError(unknown("kind of plot", kind, ["bands", "overlay"]))
        description, overlay = self._posterior.description, kind == "overlay"
        parts = replicates.replicate(
            self._posterior, by, draws or (_OVERLAID if overlay else None), seed
        )
        source = "prior" if self._posterior.is_prior else "posterior"
        return plots.draw_ecdfs(
            parts, observed.value_label(description), by, source, diff, overlay, prob, ax
        )

    def plot_pit(
        self, *, prob: float = PROB, seed: int | None = None, ax: "Axes | None" = None
    ) -> "Axes":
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
        by: str | None = None,
        groups: str | None = None,
        predictive: bool = True,
        prob: float = PROB,
        seed: int | None = None,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """The data along the predictor `x`, with bands for the expected value and a new one.

        With `by` there is a curve for each level and, if it is a grouping factor, one for a new
        level. Other predictors stay at their median or commonest value, and other factors are
        treated as `groups` says: averaged, by default.
        """
        posterior = self._posterior
        return plots.draw_bands(
            bands(posterior.description, posterior.draws, x, by, groups, prob, seed),
            predictive,
            prob,
            ax,
        )

    def plot_survival(
        self,
        *,
        by: str | None = None,
        groups: str | None = None,
        prob: float = PROB,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """The fitted survival curve of the data's rows, over their Kaplan-Meier or Turnbull curve.

        `by` is any column, and by default the first predictor with up to six values.
        """
        return self._plot_curves("survival", by, groups, prob, ax)

    def plot_hazard(
        self,
        *,
        by: str | None = None,
        groups: str | None = None,
        prob: float = PROB,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """The hazard of the curves that `plot_survival` draws."""
        return self._plot_curves("hazard", by, groups, prob, ax)

    def plot_hazard_ratio(
        self,
        variable: str | None = None,
        levels: Sequence[Any] | None = None,
        *,
        prob: float = PROB,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """The hazard ratio over time, within a group and with other predictors at typical values.

        `variable` is by default the first in `tve()`. Each of `levels` is set against the first;
        by default they are all of a category's, or a number's quartiles.
        """
        tables = hazard_ratio_tables(self._posterior, variable, levels, prob)
        label = observed.value_label(self._posterior.description)
        return plots.draw_curves(tables, {}, label, "hazard ratio", "", prob, ax)

    def _plot_curves(
        self, kind: str, by: str | None, groups: str | None, prob: float, ax: "Axes | None"
    ) -> "Axes":
        description = self._posterior.description
        by = by or observed.default_split(description)
        levels = observed.records_by_level(description, by)
        tables = {
            level: curve_table(self._posterior, kind, own, groups, prob)
            for level, own in levels.items()
        }
        steps = observed.observed_curves(description, by) if kind == "survival" else {}
        return plots.draw_curves(
            tables, steps, observed.value_label(description), kind, by, prob, ax
        )

    def plot_groups(
        self, group: str | None = None, *, prob: float = PROB, ax: Any = None
    ) -> "Axes | Figure":
        """Each level's effect, over the range that a new level's would fall in.

        `group` picks the factor, by default the first. With several effects each has a panel, and
        the figure is returned.
        """
        effects = parameters.level_effects(self._posterior, group, prob)
        return plots.draw_effects({"": effects}, prob, ax)

    def plot_pairs(self, names: Sequence[str] | None = None) -> "Figure":
        """A corner plot of the parameters in `names`, with divergent draws marked."""
        return plots.draw_pairs(
            parameters.named_draws(self._posterior, names, 6), self._posterior.diverging
        )

    def plot_parallel(
        self, names: Sequence[str] | None = None, *, ax: "Axes | None" = None
    ) -> "Axes":
        """Each draw as a line through the standardised parameters, with divergent draws marked."""
        draws = parameters.named_draws(self._posterior, names, 20, effects=True)
        return plots.draw_parallel(draws, self._posterior.diverging, ax)

    def plot_trace(self, names: Sequence[str] | None = None) -> "Figure":
        """Each chain's distribution and its path, with divergent draws marked."""
        posterior = self._posterior
        return plots.draw_trace(
            parameters.named_draws(posterior, names, 10),
            posterior.diverging,
            posterior.settings.chains,
        )
