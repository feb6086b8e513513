"""Data along a predictor, with the bands of the expected value and of a new observation."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from formulasurv.plots import style
from formulasurv.plots.style import DATA, MODEL, NEW
from formulasurv.predict.bands import Bands

_PREDICTED_OPACITY = 0.14


@style.styled()
def draw_bands(bands: Bands, predictive: bool, prob: float, ax: Axes | None) -> Axes:
    ax, entries, count = style.single(ax), dict[str, Any](), len(bands.curves)
    if bands.has_new_level:
        colours = [*style.palette(count - 1), NEW]
    else:
        colours = style.palette(count) if bands.by else [MODEL]
    # Overlapping bands add up, so each is fainter the more there are.
    opacity = _PREDICTED_OPACITY / count**0.5 if predictive else 0.0
    for position, (level, curve) in enumerate(bands.curves.items()):
        colour, points = colours[position], bands.observed[bands.observed["level"].isin([level])]
        if bands.categorical:
            spacing = 0.8 / count
            x = style.dodged(len(bands.grid), position, count, spacing)
            at_category = x[pd.Index(bands.grid).get_indexer(points["x"])]
            points = points.assign(x=style.jittered(at_category, spacing / 4))
            entries[str(level)] = _draw_intervals(ax, x, curve, colour, predictive)
        else:
            is_new = bands.has_new_level and position == count - 1
            entries[str(level)] = _draw_ribbons(ax, bands.grid, curve, colour, opacity, is_new)
        _draw_points(ax, points, colour if bands.by else DATA)
    if bands.categorical:
        ax.set_xticks(range(len(bands.grid)), list(map(style.plain, bands.grid)))
    ax.set(xlabel=style.plain(bands.x_label), ylabel=style.plain(bands.y_label))
    style.caption(ax, bands.note)
    style.legend(ax, (entries if bands.by else {}) | _key(bands, predictive, prob), bands.by)
    return ax


def _draw_points(ax: Axes, points: pd.DataFrame, colour: Any) -> None:
    """Censored observations are hollow."""
    look = {"s": 16, "edgecolors": colour, "alpha": 0.85, "linewidths": 0.6, "zorder": 4}
    for own, face in [(points[~points["censored"]], colour), (points[points["censored"]], "none")]:
        ax.scatter(own["x"], own["y"], facecolors=face, **look)


def _draw_ribbons(
    ax: Axes, x: Any, curve: pd.DataFrame, colour: Any, opacity: float, is_new: bool
) -> Any:
    """`opacity` is that of the band for a new observation. A new level is dashed, and behind."""
    fill = {"color": colour, "linewidth": 0, "zorder": 1 if is_new else 2}
    if opacity > 0:
        lower, upper = curve["predicted_lower"], curve["predicted_upper"]
        ax.fill_between(x, lower, upper, alpha=opacity, **fill)
    if is_new:
        ax.plot(x, curve[["lower", "upper"]], ":", color=colour, linewidth=0.9)
    else:
        ax.fill_between(x, curve["lower"], curve["upper"], alpha=0.3, **fill)
    dashes = "--" if is_new else "-"
    return ax.plot(x, curve["estimate"], dashes, color=colour, linewidth=1.6, zorder=3)[0]


def _draw_intervals(ax: Axes, x: Any, curve: pd.DataFrame, colour: Any, predictive: bool) -> Any:
    bar = {"color": colour, "linewidth": 9}
    if predictive:
        ax.vlines(x, curve["predicted_lower"], curve["predicted_upper"], alpha=0.15, **bar)
    ax.vlines(x, curve["lower"], curve["upper"], alpha=0.45, **bar)
    return ax.plot(x, curve["estimate"], "_", color=colour, markersize=16, markeredgewidth=2)[0]


def _key(bands: Bands, predictive: bool, prob: float) -> dict[str, Any]:
    colour = NEW if bands.by else MODEL
    entries = {f"expected, {style.percent(prob)}": style.band_key(colour, 0.4)}
    if predictive:
        entries[f"predicted, {style.percent(prob)}"] = style.band_key(colour, _PREDICTED_OPACITY)
    return entries | style.censored_key(bands.observed)
