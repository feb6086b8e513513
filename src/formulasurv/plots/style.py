"""The look that all plots share. It holds only while one is being drawn."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

DATA = "#222222"
MODEL = "#0173b2"
NEW = "#777777"
ALARM = "#d55e00"
MOST_IN_LEGEND = 14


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


def palette(count: int) -> list[Any]:
    colours = sns.color_palette("colorblind")
    return (
        [colours[i] for i in (0, 1, 2, 3, 4, 9, 5)][:count]
        if count <= 7
        else sns.color_palette("husl", count)
    )


def grid(rows: int, columns: int, size: tuple[float, float], **options: Any) -> tuple[Figure, Any]:
    """A figure whose panels are each of this size, and its two-dimensional array of Axes."""
    return plt.subplots(
        rows,
        columns,
        figsize=(size[0] * columns, size[1] * rows),
        layout="constrained",
        squeeze=False,
        **options,
    )


def single(ax: Axes | None) -> Axes:
    return grid(1, 1, (6.2, 4.0))[1][0, 0] if ax is None else ax


def panels(ax: Any, count: int, size: tuple[float, float], **options: Any) -> list[Axes]:
    """The user's Axes, or new ones in rows of up to three or four."""
    if ax is not None:
        axes = list(np.ravel(ax))
        if len(axes) < count:
            raise ValueError(
                f"This plot has {count} panels, so ax= needs {count} Axes, not {len(axes)}."
            )
        return axes[:count]
    columns = count if count <= 3 else 2 if count == 4 else 3 if count <= 9 else 4
    axes = list(grid(-(-count // columns), columns, size, **options)[1].ravel())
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
    if 0 < len(entries) <= MOST_IN_LEGEND:
        ax.legend(
            list(entries.values()),
            list(map(plain, entries)),
            title=title and plain(title),
            alignment="left",
            **options,
        )


def caption(ax: Axes, note: str) -> None:
    """Say above a plot whom it is for. A title of the user's own replaces this."""
    if note:
        ax.set_title(plain(textwrap.fill(note, 80)), fontsize="small")


def percent(prob: float) -> str:
    return f"{100 * prob:.4g}%"
