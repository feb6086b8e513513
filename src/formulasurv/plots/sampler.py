"""The draws themselves, with the divergent ones marked."""

import re
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from formulasurv.helpers.arrays import Bools
from formulasurv.plots import style
from formulasurv.plots.style import ALARM, MODEL

_MOST_POINTS = 2000
_MOST_LINES = 400


def _thinned(diverging: Bools, most: int) -> Any:
    """The positions of about `most` evenly spaced draws that did not diverge."""
    return np.flatnonzero(~diverging)[:: max(1, len(diverging) // most)]


def _limits(values: Any) -> tuple[float, float]:
    """All but the farthest draws, which would squeeze the rest into a corner."""
    low, high = np.quantile(values, [0.001, 0.999])
    margin = 0.05 * (high - low) or 1.0
    return max(low - margin, 0) if low >= 0 else low - margin, high + margin


@style.styled()
def draw_pairs(draws: pd.DataFrame, diverging: Bools) -> Figure:
    count, shown = draws.shape[1], _thinned(diverging, _MOST_POINTS)
    side = max(1.7, 4.5 / count)
    figure, axes = style.grid(count, count, (side, side))
    limits = [_limits(values) for _, values in draws.items()]
    faint = {"color": MODEL, "alpha": 0.2, "markersize": 3, "markeredgewidth": 0}
    for i, (y_name, y) in enumerate(draws.items()):
        for j, (x_name, x) in enumerate(draws.items()):
            ax = axes[i, j]
            if j > i:
                ax.remove()
                continue
            if j == i:
                ax.hist(x, 35, range=limits[j], histtype="stepfilled", color=MODEL, alpha=0.7, lw=0)
                ax.set_yticks([])
                ax.spines["left"].set_visible(False)
            else:
                ax.plot(x.iloc[shown], y.iloc[shown], ".", **faint)
                ax.plot(x[diverging], y[diverging], ".", color=ALARM, markersize=5)
                ax.set(ylim=limits[i], ylabel=_wrapped(y_name))
                ax.yaxis.set_major_locator(MaxNLocator(4))
            ax.set(xlim=limits[j], xlabel=_wrapped(x_name))
            ax.xaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10]))
            ax.label_outer()
    figure.align_labels()
    if diverging.any():
        (mark,) = axes[0, 0].plot([], [], ".", color=ALARM, markersize=8)
        figure.legend([mark], [f"{diverging.sum():,} divergent"], loc="upper right")
    return figure


def _wrapped(name: object) -> str:
    """A long name, broken before its level or its `_sigma`."""
    text = style.plain(name)
    return re.sub(r"(?=\[|_sigma)", "\n", text, count=1) if len(text) > 12 else text


@style.styled()
def draw_parallel(draws: pd.DataFrame, diverging: Bools, ax: Axes | None) -> Axes:
    ax, x = style.single(ax), np.arange(draws.shape[1])
    standard = ((draws - draws.mean()) / draws.std()).fillna(0).to_numpy()
    lines = np.stack(np.broadcast_arrays(x, standard), axis=-1)
    ordinary = list(lines[_thinned(diverging, _MOST_LINES)])
    ax.add_collection(LineCollection(ordinary, color=MODEL, alpha=0.1, linewidth=0.7))
    if diverging.any():
        marked = LineCollection(list(lines[diverging]), color=ALARM, alpha=0.7, linewidth=0.9)
        ax.add_collection(marked)
        style.legend(ax, {f"{diverging.sum():,} divergent": marked})
    ax.autoscale_view()
    ax.set_xticks(x, list(map(style.plain, draws)), rotation=40, ha="right", rotation_mode="anchor")
    ax.set_ylabel("standardised value")
    return ax


@style.styled()
def draw_trace(draws: pd.DataFrame, diverging: Bools, chains: int) -> Figure:
    figure, axes = style.grid(draws.shape[1], 2, (4.2, 1.45), width_ratios=[1, 2.2])
    place_in_chain = np.arange(len(draws)) % (len(draws) // chains)
    for (left, right), (name, values) in zip(axes, draws.items(), strict=True):
        limits, by_chain = _limits(values), values.to_numpy().reshape(chains, -1)
        for chain, colour in zip(by_chain, style.palette(chains), strict=True):
            left.hist(chain, 25, range=limits, histtype="step", color=colour, linewidth=0.9)
            right.plot(chain, color=colour, linewidth=0.4, alpha=0.7)
        right.plot(place_in_chain[diverging], values[diverging], "x", color="black", markersize=4)
        left.set(xlabel=style.plain(name), yticks=[])
        left.spines["left"].set_visible(False)
        right.margins(x=0)
    label = "draw (\N{MULTIPLICATION SIGN} divergent)" if diverging.any() else "draw"
    axes[-1, 1].set_xlabel(label)
    return figure
