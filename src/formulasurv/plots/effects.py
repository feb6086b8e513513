"""Group effects, and the comparison of pooling levels."""

from collections.abc import Mapping
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from formulasurv.plots import style
from formulasurv.summaries.parameters import LevelEffects

_MOST_LABELS = 40
_MOST_UNSORTED = 10


def _height(effects: LevelEffects) -> float:
    return float(np.clip(1.2 + 0.2 * len(effects.levels), 2.8, 7.0))


@style.styled()
def draw_effects(versions: Mapping[str, LevelEffects], prob: float, ax: Any) -> Any:
    """A lone version needs no label. The last one orders the levels, and gives a new level."""
    main = list(versions.values())[-1]
    count, size = len(main.levels), (5.4 if len(main.fitted) == 1 else 3.8, _height(main))
    axes = style.panels(ax, len(main.fitted), size, sharey=True)
    _, medians, _ = next(iter(main.fitted.values()))
    order = np.argsort(medians) if count > _MOST_UNSORTED else np.arange(count)
    labels = [style.plain(main.levels[i]) for i in order] if count <= _MOST_LABELS else []
    line_width, dot_size = (1.4, 5) if labels else (0.4, 1.5)
    colours, entries = style.palette(len(versions))[::-1], dict[str, Any]()
    for own, name in zip(axes, main.fitted, strict=True):
        for position, (label, effects) in enumerate(versions.items()):
            lower, median, upper = effects.fitted[name][:, order]
            y, colour = style.dodged(count, position, len(versions), 0.25), colours[position]
            own.hlines(y, lower, upper, color=colour, linewidth=line_width)
            key = label or f"median and {style.percent(prob)}"
            (entries[key],) = own.plot(median, y, "o", color=colour, markersize=dot_size)
        lower, _, upper = main.new[name]
        band = own.axvspan(lower, upper, color=style.NEW, alpha=0.13, linewidth=0)
        entries[f"new {main.factor}, {style.percent(prob)}"] = band
        own.axvline(0, color=style.NEW, linewidth=0.8, zorder=0)
        own.set_yticks(range(len(labels)), labels)
        own.set(xlabel=style.plain(name), ylim=(count - 0.4, -0.6))
    axes[0].set_ylabel(style.plain(main.factor))
    above: dict[str, Any] = {"loc": "lower left", "bbox_to_anchor": (0, 1), "borderaxespad": 0.1}
    style.legend(axes[0], entries, ncols=3, fontsize="small", **above)
    if (box := axes[0].get_legend()) and len(axes) > 1:
        # The legend may run over the next panel, so a blank title keeps its room instead.
        box.set_in_layout(False)
        axes[0].set_title(" ")
    return style.result(axes)


@style.styled()
def draw_pooling(
    tables: Mapping[str, pd.DataFrame], unpooled: LevelEffects, partial: LevelEffects, prob: float
) -> Figure:
    width, heights = max(7.5, 3.6 * len(partial.fitted)), [2.0, _height(partial)]
    figure = plt.figure(figsize=(width, sum(heights)), layout="constrained")
    top, bottom = figure.subfigures(2, 1, height_ratios=heights, squeeze=False)[:, 0]
    axes = top.subplots(1, len(tables), squeeze=False)[0]
    for ax, (title, table) in zip(axes, tables.items(), strict=True):
        _draw_scores(ax, title, table)
    axes = bottom.subplots(1, len(partial.fitted), squeeze=False, sharey=True)[0]
    draw_effects({"no pooling": unpooled, "partial pooling": partial}, prob, axes)
    for ax in axes:
        ax.set_xlabel(f"{ax.get_xlabel()}, relative to the other levels")
    return figure


def _draw_scores(ax: Axes, title: str, table: pd.DataFrame) -> None:
    y, margin = np.arange(len(table)), 2 * table["se_diff"]
    ax.axvline(0, color=style.NEW, linewidth=0.8)
    ax.errorbar(table["elpd_diff"], y, xerr=margin, fmt="o", color=style.MODEL, markersize=5)
    ax.set_yticks(y, list(map(style.plain, table.index)))
    ax.set(xlabel="elpd difference \N{PLUS-MINUS SIGN} 2 se", ylabel="pooling")
    ax.set(title=style.plain(title), ylim=(len(table) - 0.5, -0.5))
