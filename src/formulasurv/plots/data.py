"""The data alone."""

import numpy as np
from matplotlib.figure import Figure

from formulasurv.checks.observed import Observed
from formulasurv.plots import style


@style.styled()
def draw_data(observed: Observed) -> Figure:
    count, label = len(observed.strips), style.plain(observed.label)
    figure, ((strips, curves),) = style.grid(1, 2, (4.6, max(3.6, 0.2 * count)), sharex=True)
    points = observed.points.assign(y=style.jittered(observed.points["strip"], 0.18))
    colours, entries = style.palette(len(observed.curves)), {}
    for (level, (values, cdf)), colour in zip(observed.curves.items(), colours, strict=True):
        own = points[points["hue"].isin([level])]
        hollow, filled = (0, 0, 0, 0), (*colour, 0.75)  # red, green, blue and opacity
        faces = np.where(own[["censored"]], hollow, filled)
        strips.scatter(own["value"], own["y"], s=24, c=faces, edgecolors=[colour], linewidths=0.7)
        values, cdf = np.append(values[:1], values), np.append(0, cdf)
        (entries[str(level)],) = curves.step(values, cdf, where="post", color=colour)
    strips.set_yticks(range(count), ["" if s is None else style.plain(s) for s in observed.strips])
    strips.set(xlabel=label, ylabel=style.plain(observed.by or ""), ylim=(count - 0.5, -0.5))
    curves.set(xlabel=label, ylabel="ECDF", ylim=(0, 1.02))
    if observed.hue is not None:
        style.legend(curves, entries, observed.hue)
    style.legend(strips, style.censored_key(points))
    return figure
