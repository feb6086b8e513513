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
from formulasurv.plots.style import ALARM, MODEL, grid, legend, palette, plain, single, styled

_MOST_POINTS = 2000
_MOST_LINES = 400


def _sample(diverging: Bools, most: int) -> Any:
    return np.flatnonzero(~diverging)[:: max(1, len(diverging) // most)]


def _limits(values: Any) -> tuple[float, float]:
    """All but the farthest draws, which would squeeze the rest into a corner."""
    low, high = np.quantile(values, [0.001, 0.999])
    margin = 0.05 * (high - low) or 1.0
    return max(low - margin, 0) if low >= 0 else low - margin, high + margin


@styled()
def draw_pairs(draws: pd.DataFrame, diverging: Bools) -> Figure:
    count, shown = draws.shape[1], _sample(diverging, _MOST_POINTS)
    side = max(1.7, 4.5 / count)
    figure, axes = grid(count, count, (side, side))
    limits = [_limits(values) for _, values in draws.items()]
    for i, (y_name, y) in enumerate(draws.items()):
        for j, (x_name, x) in enumerate(draws.items()):
            ax = axes[i, j]
            if j > i:
                ax.remove()
                continue
            if j == i:
                ax.hist(
                    x,
                    35,
                    range=limits[j],
                    color=MODEL,
                    alpha=0.7,
                    histtype="stepfilled",
                    linewidth=0,
                )
                ax.set_yticks([])
                ax.spines["left"].set_visible(False)
            else:
                ax.plot(
                    x.iloc[shown],
                    y.iloc[shown],
                    ".",
                    color=MODEL,
                    alpha=0.2,
                    markersize=3,
                    markeredgewidth=0,
                )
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
    text = plain(name)
    return re.sub(r"(?=\[|_sigma)", "\n", text, count=1) if len(text) > 12 else text


@styled()
def draw_parallel(draws: pd.DataFrame, diverging: Bools, ax: Axes | None) -> Axes:
    ax = single(ax)
    standard = ((draws - draws.mean()) / draws.std()).fillna(0).to_numpy()
    lines = np.stack(np.broadcast_arrays(np.arange(draws.shape[1]), standard), axis=-1)
    ax.add_collection(
        LineCollection(
            list(lines[_sample(diverging, _MOST_LINES)]), color=MODEL, alpha=0.1, linewidth=0.7
        )
    )
    if diverging.any():
        marked = ax.add_collection(
            LineCollection(list(lines[diverging]), color=ALARM, alpha=0.7, linewidth=0.9)
        )
        legend(ax, {f"{diverging.sum():,} divergent": marked})
    ax.autoscale_view()
    ax.set_xticks(
        range(draws.shape[1]),
        list(map(plain, draws)),
        rotation=40,
        ha="right",
        rotation_mode="anchor",
    )
    ax.set_ylabel("standardised value")
    return ax


@styled()
def draw_trace(draws: pd.DataFrame, diverging: Bools, chains: int) -> Figure:
    figure, axes = grid(draws.shape[1], 2, (4.2, 1.45), width_ratios=[1, 2.2])
    steps = np.arange(len(draws)) % (len(draws) // chains)
    for (left, right), (name, values) in zip(axes, draws.items(), strict=True):
        limits = _limits(values)
        for chain, colour in zip(
            values.to_numpy().reshape(chains, -1), palette(chains), strict=True
        ):
            left.hist(chain, 25, range=limits, histtype="step", color=colour, linewidth=0.9)
            right.plot(chain, color=colour, linewidth=0.4, alpha=0.7)
        right.plot(steps[diverging], values[diverging], "x", color="black", markersize=4)
        left.set(xlabel=plain(name), yticks=[])
        left.spines["left"].set_visible(False)
        right.margins(x=0)
    axes[-1, 1].set_xlabel("draw" + " (\N{MULTIPLICATION SIGN} divergent)" * bool(diverging.any()))
    return figure
