"""Mean responses, allowing for truncation."""

from collections.abc import Sequence

import numpy as np

from formulasurv.families.standard import NODES, WEIGHTS
from formulasurv.helpers.arrays import Floats, Ints
from formulasurv.likelihood import Distribution, Records
from formulasurv.predict.inversion import invert_window, score_cells, walk_counts


def mean(distribution: Distribution, linear: Sequence[Floats], rows: Records) -> Floats:
    """The mean response within each row's window. Rows run along the last axis."""
    with np.errstate(all="ignore"):
        whole = distribution.mean(*distribution.natural(linear))
    whole = whole * np.where(np.isfinite(rows.trials), rows.trials, 1.0)
    if not rows.truncated.any():
        return whole
    arrays = np.broadcast_arrays(whole, rows.window_lower, rows.window_upper, rows.trials, *linear)
    total, low, high, trials, *cells = (array.ravel() for array in arrays)
    window = Records.of(0.0, 0.0, window_lower=low, window_upper=high, trials=trials)
    if not distribution.family.support.discrete:
        quantiles = (invert_window(distribution, cells, window, np.array(node)) for node in NODES)
        return np.reshape(sum(map(np.multiply, WEIGHTS, quantiles)), arrays[0].shape)
    return _truncated_count_mean(distribution, cells, window, total).reshape(arrays[0].shape)


def _truncated_count_mean(
    distribution: Distribution, linear: list[Floats], rows: Records, whole: Floats
) -> Floats:
    def walk(chosen: Ints, window: Records) -> Floats:
        result, own = np.zeros(len(chosen)), [values[chosen] for values in linear]
        for cells, count, mass in walk_counts(
            distribution, own, window, np.full(len(chosen), 1 - 1e-9)
        ):
            result[cells] += count * mass
        return result

    inside = np.exp(
        score_cells(distribution, linear, lower=rows.window_lower, upper=np.inf, trials=rows.trials)
    )
    # With no upper bound it is shorter to take away what lies below, unless little would be left.
    by_removal = np.isinf(rows.window_upper) & (inside > 1e-4)
    result = whole / np.where(by_removal, inside, 1.0)
    if len(cut := np.flatnonzero(by_removal & (rows.window_lower > 0))):
        below = Records.of(0.0, 0.0, window_upper=rows.window_lower[cut], trials=rows.trials[cut])
        result[cut] -= walk(cut, below) * (1 / inside[cut] - 1)
    if len(direct := np.flatnonzero(~by_removal)):
        result[direct] = walk(direct, rows[direct])
    return result
