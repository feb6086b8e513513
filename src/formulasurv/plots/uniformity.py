"""Values that should be uniform."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from formulasurv.checks.uniformity import is_inside
from formulasurv.plots import style


@style.styled()
def draw_uniformity(tables: Mapping[str, pd.DataFrame], label: str, prob: float, ax: Any) -> Any:
    if len(tables) == 1:
        axes = [style.single(ax)]
    else:
        axes = style.panels(ax, len(tables), (2.9, 2.1), sharex=True, sharey=True)
    for own, (name, table) in zip(axes, tables.items(), strict=True):
        x, lower, upper = table["value"], table["lower"], table["upper"]
        band = own.fill_between(x, lower, upper, color=style.MODEL, alpha=0.18, linewidth=0)
        own.axhline(0, color=style.MODEL, linewidth=0.7)
        colour = style.DATA if is_inside(table) else style.ALARM
        own.plot(x, table["difference"], color=colour, linewidth=1.4)
        own.set(xlabel=label, ylabel="ECDF \N{MINUS SIGN} uniform", xlim=(0, 1))
        own.set_title(style.plain(name))
    if len(axes) == 1:
        style.legend(axes[0], {f"{style.percent(prob)} simultaneous band": band}, loc="upper left")
        axes[0].set_ylim(top=1.15 * axes[0].get_ylim()[1])  # room for the legend
    else:
        style.label_outside(axes)
    return style.result(axes)
