"""Survival and hazard curves."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullFormatter

from formulasurv.helpers.arrays import Floats
from formulasurv.plots import style


@style.styled()
def draw_curves(
    tables: Mapping[object, pd.DataFrame],
    observed: Mapping[object, tuple[Floats, Floats]],
    label: str,
    kind: str,
    by: str | None,
    note: str,
    prob: float,
    ax: Axes | None,
) -> Axes:
    ax, entries = style.single(ax), dict[str, Any]()
    for (level, table), colour in zip(tables.items(), style.palette(len(tables)), strict=True):
        at, name = table["at"], "fitted" if by is None else str(level)
        ax.fill_between(at, table["lower"], table["upper"], color=colour, alpha=0.22, linewidth=0)
        (entries[name],) = ax.plot(at, table["estimate"], color=colour, linewidth=1.7)
        if level in observed:
            times, cdf = observed[level]
            times, survival = np.append(at.iloc[0], times), np.append(1, 1 - cdf)
            darker = np.multiply(colour, 0.6)
            ax.step(times, survival, where="post", color=darker, linewidth=0.9)
    entries[f"{style.percent(prob)} band"] = style.band_key(style.NEW, 0.3)
    if observed:
        entries["observed"] = Line2D([], [], color="0.25", linewidth=0.9)
    ax.set(xlabel=style.plain(label), ylabel=kind)
    if kind == "hazard ratio":
        ax.axhline(1, color=style.NEW, linewidth=0.8, zorder=0)
        ax.set_yscale("log")
        low, high = ax.get_ylim()
        # Ticks at 1, 2 and 5 would crowd an axis of three or more powers of ten.
        ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if low / high > 1e-3 else (1,)))
        ax.yaxis.set_major_formatter("{x:g}")
        ax.yaxis.set_minor_formatter(NullFormatter())
    else:
        ax.set_ylim(0, 1.02 if kind == "survival" else None)
    style.caption(ax, note)
    # Several ratios' bands fill the Axes, and leave no room for their long labels.
    is_crowded = kind == "hazard ratio" and len(tables) > 1
    below = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "borderaxespad": 3.5}
    style.legend(ax, entries, by, **(below if is_crowded else {}))
    return ax
