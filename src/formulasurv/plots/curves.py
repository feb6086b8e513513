"""Curves over time."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullFormatter

from formulasurv.checks.curves import Curve, Curves
from formulasurv.plots import style

_PANEL = (3.7, 3.1)
_WITHIN_ONE = ("survival", "cdf", "occupancy")


@style.styled()
def draw_curves(curves: Curves, prob: float, ax: Any) -> Any:
    """Causes or states get a colour each; or a panel each, if levels need the colours."""
    panels: dict[str, list[Curve]] = {}
    has_levels = len({str(curve.level) for curve in curves.curves}) > 1
    for curve in curves.curves:
        panels.setdefault(style.entry_name(curve.entry) if has_levels else "", []).append(curve)
    axes = _axes(ax, len(panels))
    for own, (title, chosen) in zip(axes, panels.items(), strict=True):
        entry = {} if has_levels else chosen[0].entry
        names = [str(next(iter(c.entry.values())) if entry else c.level) for c in chosen]
        names = ["fitted"] if curves.by is None and not entry else names
        key = _draw_panel(own, dict(zip(names, chosen, strict=True)), prob)
        own.set(
            xlabel=style.plain(curves.x_label),
            ylabel=style.CURVE_NAMES.get(curves.kind, curves.kind),
        )
        own.set_ylim(0, 1.02 if curves.kind in _WITHIN_ONE and not title else None)
        own.set_title(style.plain(title))
        if own is axes[0]:
            style.legend(
                own, key, next(iter(entry), curves.by), fontsize="small" if title else "medium"
            )
    _caption(axes, curves.note, are_ours=ax is None)
    return style.result(axes)


@style.styled()
def draw_ratios(
    causes: Mapping[str, Mapping[str, pd.DataFrame]], label: str, note: str, prob: float, ax: Any
) -> Any:
    axes = _axes(ax, len(causes), sharey=True)
    for own, (cause, tables) in zip(axes, causes.items(), strict=True):
        key = _draw_panel(own, {name: Curve(name, {}, {}, t) for name, t in tables.items()}, prob)
        own.set(xlabel=style.plain(label), ylabel="hazard ratio", title=style.plain(cause))
        own.axhline(1, color=style.NEW, linewidth=0.8, zorder=0)
        own.set_yscale("log")
        low, high = own.get_ylim()
        # Ticks at 1, 2 and 5 would crowd an axis of three or more powers of ten.
        own.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if low / high > 1e-3 else (1,)))
        own.yaxis.set_major_formatter("{x:g}")
        own.yaxis.set_minor_formatter(NullFormatter())
    _caption(axes, note, are_ours=ax is None)
    # Several ratios' bands fill the Axes, and leave no room for their long labels.
    below = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "borderaxespad": 3.5}
    style.legend(axes[-1], key, "", **(below if len(tables) > 1 else {}))
    return style.result(axes)


def _axes(ax: Any, count: int, **options: Any) -> list[Axes]:
    return (
        style.panels(ax, count, _PANEL, sharex=True, **options) if count > 1 else [style.single(ax)]
    )


def _caption(axes: list[Axes], note: str, are_ours: bool) -> None:
    if are_ours:
        style.label_outside(axes)
    if len(axes) == 1:
        style.caption(axes[0], note)
    elif note and are_ours:
        axes[0].figure.suptitle(style.plain(note), fontsize="small")


def _draw_panel(ax: Axes, curves: Mapping[str, Curve], prob: float) -> dict[str, Any]:
    """Returns the legend's entries."""
    key: dict[str, Any] = {}
    colours: Sequence[Any] = style.palette(len(curves))
    for (name, curve), colour in zip(curves.items(), colours, strict=True):
        at, table = curve.fitted["at"], curve.fitted
        ax.fill_between(at, table["lower"], table["upper"], color=colour, alpha=0.22, linewidth=0)
        (key[name],) = ax.plot(at, table["estimate"], color=colour, linewidth=1.7)
        if curve.observed is not None:
            ax.step(*curve.observed, where="post", color=np.multiply(colour, 0.6), linewidth=0.9)
    key[f"{style.percent(prob)} band"] = style.band_key(style.NEW, 0.3)
    if any(curve.observed is not None for curve in curves.values()):
        key["observed"] = Line2D([], [], color="0.25", linewidth=0.9)
    return key
