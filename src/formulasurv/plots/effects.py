"""Group effects, and the comparison of pooling levels."""

from collections.abc import Mapping
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from formulasurv.plots.style import (
    MODEL,
    NEW,
    legend,
    palette,
    panels,
    percent,
    plain,
    result,
    styled,
)
from formulasurv.summaries.parameters import LevelEffects

_MOST_LABELS = 40


def _height(effects: LevelEffects) -> float:
    return float(np.clip(1.2 + 0.2 * len(effects.levels), 2.8, 7.0))


@styled()
def draw_effects(versions: Mapping[str, LevelEffects], prob: float, ax: Any) -> Any:
    """The last version is the one that orders the levels and gives the population."""
    main = list(versions.values())[-1]
    count, size = len(main.levels), (5.4 if len(main.fitted) == 1 else 3.8, _height(main))
    axes = panels(ax, len(main.fitted), size, sharey=True)
    first = next(iter(main.fitted.values()))
    order = np.argsort(first[1]) if count > 10 else np.arange(count)
    colours, entries = palette(len(versions))[::-1], dict[str, Any]()
    for own, name in zip(axes, main.fitted, strict=True):
        for position, ((label, effects), colour) in enumerate(
            zip(versions.items(), colours, strict=True)
        ):
            lower, median, upper = effects.fitted[name][:, order]
            y = np.arange(count) + 0.25 * (position - (len(versions) - 1) / 2)
            own.hlines(
                y, lower, upper, color=colour, linewidth=1.4 if count <= _MOST_LABELS else 0.4
            )
            key = (
                f"{label} pooling".replace("none", "no") if label else f"median and {percent(prob)}"
            )
            (entries[key],) = own.plot(
                median, y, "o", color=colour, markersize=5 if count <= _MOST_LABELS else 1.5
            )
        lower, _, upper = main.new[name]
        entries[f"new {main.factor}, {percent(prob)}"] = own.axvspan(
            lower, upper, color=NEW, alpha=0.13, linewidth=0
        )
        own.axvline(0, color=NEW, linewidth=0.8, zorder=0)
        shown = order if count <= _MOST_LABELS else order[:0]
        own.set_yticks(range(len(shown)), [plain(main.levels[i]) for i in shown])
        own.set(xlabel=plain(name), ylim=(count - 0.4, -0.6))
    axes[0].set_ylabel(plain(main.factor))
    legend(
        axes[0],
        entries,
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=3,
        fontsize="small",
        borderaxespad=0.1,
    )
    if (box := axes[0].get_legend()) and len(axes) > 1:
        box.set_in_layout(False)
        axes[0].set_title(" ")
    return result(axes)


@styled()
def draw_pooling(
    tables: Mapping[str, pd.DataFrame], effects: Mapping[str, LevelEffects], prob: float
) -> Figure:
    main = effects["partial"]
    width = max(7.5, 3.6 * len(main.fitted))
    figure = plt.figure(figsize=(width, 2.0 + _height(main)), layout="constrained")
    top, bottom = figure.subfigures(2, 1, height_ratios=[2.0, _height(main)], squeeze=False)[:, 0]
    for ax, (title, table) in zip(
        top.subplots(1, len(tables), squeeze=False)[0], tables.items(), strict=True
    ):
        _draw_scores(ax, title, table)
    axes = bottom.subplots(1, len(main.fitted), squeeze=False, sharey=True)[0]
    draw_effects(effects, prob, axes)
    for ax in axes:
        ax.set_xlabel(f"{ax.get_xlabel()}, relative to the other levels")
    return figure


def _draw_scores(ax: Axes, title: str, table: pd.DataFrame) -> None:
    y = np.arange(len(table))
    ax.axvline(0, color=NEW, linewidth=0.8)
    ax.errorbar(
        table["elpd_diff"], y, xerr=2 * table["se_diff"], fmt="o", color=MODEL, markersize=5
    )
    ax.set_yticks(y, list(map(plain, table.index)))
    ax.set(
        xlabel="elpd difference \N{PLUS-MINUS SIGN} 2 se",
        ylabel="pooling",
        title=plain(title),
    )
    ax.set_ylim(len(table) - 0.5, -0.5)
