"""The look that all plots share. It holds only while one is being drawn."""

import math
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

DATA = "#222222"
MODEL = "#0173b2"
NEW = "#777777"
ALARM = "#d55e00"
CURVE_NAMES = {
    "cdf": "share with the event",
    "cumhaz": "cumulative hazard",
    "incidence": "cumulative incidence",
    "occupancy": "share in the state",
    "time_in_state": "mean time in the state",
    "rmst": "restricted mean time",
    "count": "mean number of events",
}
_MOST_IN_LEGEND = 14
_DISTINCT = [sns.color_palette("colorblind")[i] for i in (0, 1, 2, 3, 4, 9, 5)]
"""The colours of seaborn's palette for the colour-blind, without its pink, grey and yellow."""


@contextmanager
def styled() -> Iterator[None]:
    own: dict[Any, Any] = {
        "axes.spines.top": False,
        "axes.spines.right": False,
        "legend.frameon": False,
        "text.usetex": False,
    }
    with plt.rc_context({**sns.axes_style("ticks"), **sns.plotting_context("paper", 1.2), **own}):
        yield


def plain(text: object) -> str:
    """Users' text, which matplotlib must not read as mathematics."""
    return str(text).replace("$", r"\$")


def entry_name(entry: Mapping[str, Any]) -> str:
    """Of a cause or a state, given under that word."""
    return ", ".join(f"{word} = {label}" for word, label in entry.items())


def palette(count: int) -> list[Any]:
    return _DISTINCT[:count] if count <= len(_DISTINCT) else sns.color_palette("husl", count)


def dodged(length: int, position: int, count: int, spacing: float) -> Any:
    """Places near 0, 1, 2, ... for one of `count` series that stand side by side at each."""
    return np.arange(length) + spacing * (position - (count - 1) / 2)


def jittered(places: Any, most: float) -> Any:
    return places + np.random.default_rng(0).uniform(-most, most, len(places))


def grid(rows: int, columns: int, size: tuple[float, float], **options: Any) -> tuple[Figure, Any]:
    """A figure whose panels are each of this size, and its two-dimensional array of Axes."""
    figure = plt.figure(figsize=(size[0] * columns, size[1] * rows), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **options)


def single(ax: Axes | None) -> Axes:
    return grid(1, 1, (6.2, 4.0))[1][0, 0] if ax is None else ax


def panels(
    ax: Any, count: int, size: tuple[float, float], columns: int | None = None, **options: Any
) -> list[Axes]:
    """The user's Axes, or new ones: up to three in a row, and more in a grid up to four wide."""
    if ax is not None:
        axes = list(np.ravel(ax))
        if len(axes) < count:
            raise ValueError(
                f"This plot has {count} panels, so ax= needs {count} Axes, not {len(axes)}."
            )
        return axes[:count]
    columns = columns or (count if count <= 3 else min(math.ceil(math.sqrt(count)), 4))
    axes = list(grid(math.ceil(count / columns), columns, size, **options)[1].ravel())
    for position in range(count, len(axes)):
        axes[position].remove()
        axes[position - columns].tick_params(labelbottom=True)
    return axes[:count]


def label_outside(axes: Sequence[Axes]) -> None:
    """Keep an axis's label only where its tick labels are shown."""
    for ax in axes:
        ax.yaxis.label.set_visible(ax.yaxis.get_tick_params()["labelleft"])
        ax.xaxis.label.set_visible(ax.xaxis.get_tick_params()["labelbottom"])


def result(axes: Sequence[Axes]) -> Any:
    """What a plot returns: its one Axes, or else the figure."""
    return axes[0] if len(set(axes)) == 1 else axes[0].figure


def legend(ax: Axes, entries: Mapping[str, Any], title: str | None = None, **options: Any) -> None:
    if 0 < len(entries) <= _MOST_IN_LEGEND:
        labels, title = list(map(plain, entries)), plain(title or "")
        ax.legend(list(entries.values()), labels, title=title, alignment="left", **options)


def band_key(colour: str, opacity: float) -> Any:
    return Patch(color=colour, alpha=opacity, linewidth=0)


def censored_key(points: pd.DataFrame) -> dict[str, Any]:
    """The legend's entry for hollow points, if there are any."""
    hollow = Line2D([], [], color=DATA, marker="o", fillstyle="none", linestyle="")
    return {"censored": hollow} if points["censored"].any() else {}


def caption(ax: Axes, note: str) -> None:
    """Say above a plot whom it is for. A title of the user's own replaces this."""
    if note:
        ax.set_title(plain(textwrap.fill(note, 80)), fontsize="small")


def percent(prob: float) -> str:
    return f"{100 * prob:.4g}%"
