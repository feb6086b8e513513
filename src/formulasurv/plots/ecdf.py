"""The data's distribution function against replicates."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from formulasurv.checks.replicates import Replicated
from formulasurv.plots import style

_INNER_SHARE = 0.5 / 0.95
"""The inner band's probability over the outer one's: a 50% band lies inside a 95% one."""


@style.styled()
def draw_ecdfs(
    parts: list[Replicated],
    kind: str,
    label: str,
    by: str | None,
    source: str,
    diff: bool,
    overlay: bool,
    prob: float,
    ax: Any,
) -> Any:
    """Levels, causes and states get a panel each or, if they are given one Axes, a colour each."""
    is_split = by is not None or bool(parts[0].entry)
    has_panels = is_split and not isinstance(ax, Axes)
    is_coloured = is_split and not has_panels
    if has_panels:
        # Causes may differ widely in how common they are.
        shared = {"sharex": True, "sharey": not parts[0].entry}
        columns = len({str(part.entry) for part in parts}) if by and parts[0].entry else None
        axes = style.panels(ax, len(parts), (3.4, 2.8), columns, **shared)
    else:
        axes = [style.single(ax)] * len(parts)
    colours = style.palette(len(parts)) if is_coloured else [style.MODEL] * len(parts)
    y_label = style.CURVE_NAMES.get(kind, kind)
    if diff:
        y_label = f"{kind} \N{MINUS SIGN} predictive median"
    entries: dict[str, Any] = {}
    for part, own, colour in zip(parts, axes, colours, strict=True):
        base = part.table(prob)["median"].to_numpy() if diff else 0.0
        y, ink = part.observed - base, colour if is_coloured else style.DATA
        (line,) = own.step(part.values, y, where="post", color=ink, linewidth=1.6, zorder=3)
        drawn = _draw_replicates(own, part, base, colour, source, overlay, prob)
        names = ({by: part.level} if by else {}) | part.entry
        key = ", ".join(map(str, names.values()))
        entries |= {key: line} if is_coloured else {"observed": line} | drawn
        own.set(xlabel=style.plain(label), ylabel=y_label)
        if has_panels:
            own.set_title(style.plain(style.entry_name(names)))
        _choose_scale(own, np.concatenate([part.values for part in parts]))
    if ax is None:
        style.label_outside(axes)
    size = "x-small" if has_panels else "medium"
    style.legend(axes[0], entries, by if is_coloured else None, fontsize=size)
    return style.result(axes)


def _draw_replicates(
    ax: Axes, part: Replicated, base: Any, colour: Any, source: str, overlay: bool, prob: float
) -> dict[str, Any]:
    """Draw them less `base`, and return their entries in the legend."""
    x = part.values
    if overlay:
        curves = (part.replicates - base).T
        lines = ax.step(x, curves, where="post", color=colour, alpha=0.25, linewidth=0.7)
        return {f"{source} replicates": lines[0]}
    (median,) = ax.step(x, part.table(prob)["median"] - base, where="post", color=colour)
    entries: dict[str, Any] = {f"{source} predictive median": median}
    for share, opacity in [(prob * _INNER_SHARE, 0.3), (prob, 0.18)]:
        table = part.table(share)
        lower, upper = table["lower"] - base, table["upper"] - base
        ribbon = ax.fill_between(x, lower, upper, step="post", color=colour, alpha=opacity, lw=0)
        entries[f"{style.percent(share)} band"] = ribbon
    return entries


def _choose_scale(ax: Axes, values: Any) -> None:
    """A log scale if the largest value is over 30 times the median, as under wide priors."""
    if values.min() > 0 and values.max() > 30 * np.median(values):
        ax.set_xscale("log")
    elif values.min() == 0 and values.max() > 30 * max(np.median(values), 1):
        ax.set_xscale("symlog", linthresh=1)  # linear below 1, so that zero has a place
