"""Values that should be uniform."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from formulasurv.checks.uniformity import is_inside
from formulasurv.plots.style import (
    ALARM,
    DATA,
    MODEL,
    label_outside,
    legend,
    panels,
    percent,
    plain,
    result,
    single,
    styled,
)


@styled()
def draw_uniformity(tables: Mapping[str, pd.DataFrame], label: str, prob: float, ax: Any) -> Any:
    axes = (
        [single(ax)]
        if len(tables) == 1
        else panels(ax, len(tables), (2.9, 2.1), sharex=True, sharey=True)
    )
    for own, (name, table) in zip(axes, tables.items(), strict=True):
        band = own.fill_between(
            table["value"], table["lower"], table["upper"], color=MODEL, alpha=0.18, linewidth=0
        )
        own.axhline(0, color=MODEL, linewidth=0.7)
        own.plot(
            table["value"],
            table["difference"],
            color=DATA if is_inside(table) else ALARM,
            linewidth=1.4,
        )
        own.set(title=plain(name), xlabel=label, ylabel="ECDF \N{MINUS SIGN} uniform", xlim=(0, 1))
    if len(axes) == 1:
        legend(axes[0], {f"{percent(prob)} simultaneous band": band}, loc="upper left")
        axes[0].set_ylim(top=1.15 * axes[0].get_ylim()[1])
    else:
        label_outside(axes)
    return result(axes)
