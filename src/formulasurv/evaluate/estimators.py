"""Distribution functions estimated without a model: Kaplan-Meier's and Turnbull's."""

import numpy as np

from formulasurv.arrays import Bools, Floats, Ints
from formulasurv.families.records import Records

_MOST_CELLS = 100
_MOST_ROUNDS = 300


def product_limit(time: Floats, event: Bools, entry: Floats, weight: Floats, at: Floats) -> Floats:
    """1 - Kaplan-Meier. A row is at risk after its entry, up to and including its time."""
    order = np.argsort(time)
    time, weight_in_order = time[order], weight[order]
    at_risk = np.cumsum(weight_in_order[::-1])[::-1]
    if np.isfinite(entry).any():
        # An event at the very moment of entry was still at risk.
        entry = np.where(
            event[order], np.minimum(entry[order], np.nextafter(time, -np.inf)), entry[order]
        )
        by_entry = np.argsort(entry)
        not_yet = np.append(np.cumsum(weight_in_order[by_entry][::-1])[::-1], 0)
        at_risk -= not_yet[np.searchsorted(entry[by_entry], time)]
    # Tied events are taken one at a time, with the rows censored at that time still at risk.
    events = weight_in_order * event[order]
    first = np.flatnonzero(np.append(True, time[1:] != time[:-1]))
    hazard = np.add.reduceat(events, first) / np.maximum(at_risk[first], 1e-300)
    survival = np.append(1.0, np.cumprod(1 - np.minimum(hazard, 1.0)))
    return 1 - survival[np.searchsorted(time[first], at, side="right")]


class Cells:
    """The line, cut at the records' bounds. Cell i is (edges[i - 1], edges[i]]; the ends are open.

    With more than a hundred bounds, only some are kept, and intervals widen to the next.
    """

    def __init__(self, records: Records) -> None:
        bounds = np.concatenate(
            [records.lower, records.upper, records.window_lower, records.window_upper]
        )
        self.edges = np.unique(bounds[np.isfinite(bounds)])
        if len(self.edges) > _MOST_CELLS:
            seen = bounds[np.isfinite(bounds)]
            self.edges = np.unique(
                np.quantile(seen, np.linspace(0, 1, _MOST_CELLS), method="nearest")
            )
        self.count = len(self.edges) + 1

    def containing(self, values: Floats) -> Ints:
        return np.searchsorted(self.edges, values)

    def spans(self, lower: Floats, upper: Floats) -> Ints:
        """Each interval as one number, made of its first cell and its last."""
        last = self.containing(upper)
        return (
            np.minimum(np.searchsorted(self.edges, lower, side="right"), last) * self.count + last
        )

    def members(self, spans: Ints) -> Floats:
        """(spans, cells): 1 where the span holds the cell."""
        first, last = np.divmod(spans[:, None], self.count)
        return ((first <= np.arange(self.count)) & (np.arange(self.count) <= last)).astype(float)

    def masses(self, spans: Ints, windows: Ints, weight: Floats) -> Floats:
        """Turnbull's estimate of the cells' probabilities, for each row of `spans`."""
        kinds, which = np.unique(spans, return_inverse=True)
        counts = np.array(
            [np.bincount(own, weight, len(kinds)) for own in which.reshape(spans.shape)]
        )
        window_kinds, which = np.unique(windows, return_inverse=True)
        window_counts = np.bincount(which, weight)
        inside, visible = self.members(kinds), self.members(window_kinds)
        masses = np.full((len(spans), self.count), 1 / self.count)
        for _ in range(_MOST_ROUNDS):
            seen = (counts / np.maximum(masses @ inside.T, 1e-300)) @ inside
            exposed = (window_counts / np.maximum(masses @ visible.T, 1e-300)) @ visible
            updated = masses * seen / np.maximum(exposed, 1e-300)
            masses, before = updated / updated.sum(axis=1, keepdims=True), masses
            if np.abs(masses - before).max() < 1e-5:
                break
        return masses


def needs_cells(records: Records) -> bool:
    """Whether the records hold more than right censoring and delayed entry."""
    is_interval = ~records.exact & np.isfinite(records.upper)
    return bool(is_interval.any() or np.isfinite(records.window_upper).any())


def observed_cdf(records: Records) -> tuple[Floats, Floats]:
    """The values at which the estimate steps, and its height there."""
    records = records[records.weight > 0]
    if needs_cells(records):
        cells = Cells(records)
        spans, windows = (
            cells.spans(records.lower, records.upper),
            cells.spans(records.window_lower, records.window_upper),
        )
        return cells.edges, np.cumsum(cells.masses(spans[None], windows, records.weight)[0])[:-1]
    values = np.unique(records.lower[np.isfinite(records.lower)])
    return values, product_limit(
        records.lower, records.exact, records.window_lower, records.weight, values
    )
