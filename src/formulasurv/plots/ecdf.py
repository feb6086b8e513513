"""The data's distribution function against replicates."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from formulasurv.checks.replicates import Replicated
from formulasurv.plots.style import (
    DATA,
    MODEL,
    label_outside,
    legend,
    palette,
    panels,
    percent,
    plain,
    result,
    single,
    styled,
)


@styled()
def draw_ecdfs(
    parts: list[Replicated],
    label: str,
    by: str | None,
    source: str,
    diff: bool,
    overlay: bool,
    prob: float,
    ax: Any,
) -> Any:
    shared = by is None or isinstance(ax, Axes)
    axes = (
        [single(ax)] * len(parts)
        if shared
        else panels(ax, len(parts), (3.4, 2.8), sharex=True, sharey=True)
    )
    is_coloured = shared and by is not None
    colours = palette(len(parts)) if is_coloured else [MODEL] * len(parts)
    entries: dict[str, Any] = {}
    for part, own, colour in zip(parts, axes, colours, strict=True):
        drawn = _draw_one(
            own, part, colour, colour if is_coloured else DATA, source, diff, overlay, prob
        )
        entries |= {str(part.level): drawn["observed"]} if is_coloured else drawn
        own.set(
            xlabel=plain(label), ylabel="ECDF \N{MINUS SIGN} predictive median" if diff else "ECDF"
        )
        if not shared:
            own.set_title(plain(f"{by} = {part.level}"))
        _choose_scale(own, np.concatenate([part.values for part in parts]))
    if ax is None:
        label_outside(axes)
    legend(
        axes[0], entries, by if is_coloured else None, fontsize="medium" if shared else "x-small"
    )
    return result(axes)


def _draw_one(
    ax: Axes,
    part: Replicated,
    colour: Any,
    ink: Any,
    source: str,
    diff: bool,
    overlay: bool,
    prob: float,
) -> dict[str, Any]:
    table, entries = part.table(prob), dict[str, Any]()
    values = part.values
    base = table["median"].to_numpy() if diff else np.zeros(len(values))
    (entries["observed"],) = ax.step(
        values, part.observed - base, where="post", color=ink, linewidth=1.6, zorder=3
    )
    if overlay:
        lines = ax.step(
            values,
            (part.replicates - base).T,
            where="post",
            color=colour,
            alpha=0.25,
            linewidth=0.7,
        )
        return entries | {f"{source} replicates": lines[0]}
    (entries[f"{source} predictive median"],) = ax.step(
        values, table["median"] - base, where="post", color=colour
    )
    for share, alpha in [(prob * 10 / 19, 0.3), (prob, 0.18)]:
        band = part.table(share)
        entries[f"{percent(share)} band"] = ax.fill_between(
            values,
            band["lower"] - base,
            band["upper"] - base,
            step="post",
            color=colour,
            alpha=alpha,
            linewidth=0,
        )
    return entries


def _choose_scale(ax: Axes, values: Any) -> None:
    """Wide priors spread replicates over orders of magnitude."""
    if values.min() >= 0 and values.max() > 30 * max(np.median(values), float(values.min() == 0)):
        if values.min() > 0:
            ax.set_xscale("log")
        else:
            ax.set_xscale("symlog", linthresh=1)
