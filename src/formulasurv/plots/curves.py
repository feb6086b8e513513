"""Survival and hazard curves."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import LogLocator, NullFormatter

from formulasurv.helpers.arrays import Floats
from formulasurv.plots.style import NEW, caption, legend, palette, percent, plain, single, styled


@styled()
def draw_curves(
    tables: Mapping[object, pd.DataFrame],
    steps: Mapping[object, tuple[Floats, Floats]],
    label: str,
    kind: str,
    by: str | None,
    note: str,
    prob: float,
    ax: Axes | None,
) -> Axes:
    ax, entries = single(ax), dict[str, Any]()
    for (level, table), colour in zip(tables.items(), palette(len(tables)), strict=True):
        ax.fill_between(
            table["at"], table["lower"], table["upper"], color=colour, alpha=0.22, linewidth=0
        )
        (entries["fitted" if by is None else str(level)],) = ax.plot(
            table["at"], table["estimate"], color=colour, linewidth=1.7
        )
        if level in steps:
            times, cdf = steps[level]
            start = table["at"].iloc[0]
            ax.step(
                np.append(start, times),
                np.append(1, 1 - cdf),
                where="post",
                color=np.multiply(colour, 0.6),
                linewidth=0.9,
            )
    entries[f"{percent(prob)} band"] = Patch(color=NEW, alpha=0.3, linewidth=0)
    if steps:
        entries["observed"] = Line2D([], [], color="0.25", linewidth=0.9)
    ax.set(xlabel=plain(label), ylabel=kind)
    if kind == "hazard ratio":
        ax.axhline(1, color=NEW, linewidth=0.8, zorder=0)
        ax.set_yscale("log")
        ax.yaxis.set_major_locator(
            LogLocator(subs=(1, 2, 5) if np.divide(*ax.get_ylim()) > 1e-3 else (1,))
        )
        ax.yaxis.set_major_formatter("{x:g}")
        ax.yaxis.set_minor_formatter(NullFormatter())
    else:
        ax.set_ylim(0, 1.02 if kind == "survival" else None)
    caption(ax, note)
    # Several ratios' bands fill the Axes, and leave no room for their long labels.
    is_crowded = kind == "hazard ratio" and len(tables) > 1
    below = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "borderaxespad": 3.5}
    legend(ax, entries, by, **(below if is_crowded else {}))
    return ax
