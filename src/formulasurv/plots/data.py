"""The data alone."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from formulasurv.checks.observed import Observed
from formulasurv.plots.style import DATA, grid, legend, palette, plain, styled


@styled()
def draw_data(observed: Observed) -> Figure:
    figure, ((strips, curves),) = grid(
        1, 2, (4.6, max(3.6, 0.2 * len(observed.strips))), sharex=True
    )
    points, entries = observed.points, {}
    height = points["strip"] + np.random.default_rng(0).uniform(-0.18, 0.18, len(points))
    for (level, (values, cdf)), colour in zip(
        observed.curves.items(), palette(len(observed.curves)), strict=True
    ):
        own = points["hue"].isin([level])
        fills = np.where(points["censored"][own].to_numpy()[:, None], (0, 0, 0, 0), (*colour, 0.75))
        strips.scatter(
            points["value"][own], height[own], 24, fills, edgecolors=[colour], linewidths=0.7
        )
        (entries[str(level)],) = curves.step(
            np.append(values[:1], values), np.append(0, cdf), where="post", color=colour
        )
    strips.set_yticks(
        range(len(observed.strips)), ["" if s is None else plain(s) for s in observed.strips]
    )
    strips.set(
        xlabel=plain(observed.label),
        ylabel=plain(observed.by or ""),
        ylim=(len(observed.strips) - 0.5, -0.5),
    )
    curves.set(xlabel=plain(observed.label), ylabel="ECDF", ylim=(0, 1.02))
    if observed.hue is not None:
        legend(curves, entries, observed.hue)
    if points["censored"].any():
        legend(
            strips,
            {"censored": Line2D([], [], color=DATA, marker="o", fillstyle="none", linestyle="")},
        )
    return figure
