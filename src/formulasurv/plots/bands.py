"""Data along a predictor, with the bands of the expected value and of a new observation."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from formulasurv.plots.style import (
    DATA,
    MODEL,
    NEW,
    caption,
    legend,
    palette,
    percent,
    plain,
    single,
    styled,
)
from formulasurv.predict.bands import Bands


@styled()
def draw_bands(bands: Bands, predictive: bool, prob: float, ax: Axes | None) -> Axes:
    ax, entries = single(ax), dict[str, Any]()
    levels = list(bands.curves)
    colours = (
        palette(len(levels) - bands.has_new_level) + [NEW] * bands.has_new_level
        if bands.by
        else [MODEL]
    )
    for position, (level, colour) in enumerate(zip(levels, colours, strict=True)):
        is_new = bands.has_new_level and position == len(levels) - 1
        curve, points = bands.curves[level], bands.observed[bands.observed["level"].isin([level])]
        x, point_x = bands.grid, points["x"]
        if bands.categorical:
            step = 0.8 / len(levels)
            x = np.arange(len(x)) + step * (position - (len(levels) - 1) / 2)
            jitter = np.random.default_rng(0).uniform(-step / 4, step / 4, len(points))
            point_x = x[pd.Index(bands.grid).get_indexer(point_x)] + jitter
            entries[str(level)] = _draw_intervals(ax, x, curve, colour, predictive)
        else:
            entries[str(level)] = _draw_ribbons(
                ax, x, curve, colour, predictive * 0.14 / len(levels) ** 0.5, is_new
            )
        ink = colour if bands.by else DATA
        for censored, own in [
            (False, ~points["censored"].to_numpy()),
            (True, points["censored"].to_numpy()),
        ]:
            face = "none" if censored else ink
            ax.scatter(
                point_x[own],
                points["y"][own],
                16,
                facecolors=face,
                edgecolors=ink,
                alpha=0.85,
                linewidths=0.6,
                zorder=4,
            )
    if bands.categorical:
        ax.set_xticks(range(len(bands.grid)), list(map(plain, bands.grid)))
    ax.set(xlabel=plain(bands.x_label), ylabel=plain(bands.y_label))
    caption(ax, bands.note)
    legend(ax, (entries if bands.by else {}) | _key(bands, predictive, prob), bands.by)
    return ax


def _draw_ribbons(
    ax: Axes, x: Any, curve: pd.DataFrame, colour: Any, faint: float, is_new: bool
) -> Any:
    """`faint` is the opacity of the predictive band."""
    fill = {"color": colour, "linewidth": 0, "zorder": 1 if is_new else 2}
    if faint:
        ax.fill_between(x, curve["predicted_lower"], curve["predicted_upper"], alpha=faint, **fill)
    if is_new:
        ax.plot(x, curve[["lower", "upper"]], color=colour, linewidth=0.9, linestyle=":")
    else:
        ax.fill_between(x, curve["lower"], curve["upper"], alpha=0.3, **fill)
    return ax.plot(
        x,
        curve["estimate"],
        color=colour,
        linewidth=1.6,
        linestyle="--" if is_new else "-",
        zorder=3,
    )[0]


def _draw_intervals(ax: Axes, x: Any, curve: pd.DataFrame, colour: Any, predictive: bool) -> Any:
    if predictive:
        ax.vlines(
            x,
            curve["predicted_lower"],
            curve["predicted_upper"],
            color=colour,
            alpha=0.15,
            linewidth=9,
        )
    ax.vlines(x, curve["lower"], curve["upper"], color=colour, alpha=0.45, linewidth=9)
    return ax.plot(x, curve["estimate"], "_", color=colour, markersize=16, markeredgewidth=2)[0]


def _key(bands: Bands, predictive: bool, prob: float) -> dict[str, Any]:
    colour = NEW if bands.by else MODEL
    entries: dict[str, Any] = {
        f"expected, {percent(prob)}": Patch(color=colour, alpha=0.4, linewidth=0)
    }
    if predictive:
        entries[f"predicted, {percent(prob)}"] = Patch(color=colour, alpha=0.14, linewidth=0)
    if bands.observed["censored"].any():
        entries["censored"] = Line2D([], [], color=DATA, marker="o", fillstyle="none", linestyle="")
    return entries
