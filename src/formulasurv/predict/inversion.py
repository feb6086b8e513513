"""From probabilities back to responses: quantiles, within a window or not."""

from collections.abc import Iterator, Sequence

import numpy as np

from formulasurv.helpers.arrays import Floats, Ints
from formulasurv.likelihood import Distribution, Likelihood, Records


def score_cells(
    distribution: Distribution, linear: Sequence[Floats], **bounds: Floats | float
) -> Floats:
    """Score records that may differ in every cell of arrays which broadcast together."""
    shape = np.broadcast_shapes(*map(np.shape, [*linear, *bounds.values()]))
    records = Records.of(**{key: np.broadcast_to(value, shape) for key, value in bounds.items()})
    cells = [np.broadcast_to(values, shape).reshape(1, -1) for values in linear]
    return Likelihood(distribution, records, varying=True).values(cells).reshape(shape)


def inverse_survival(
    distribution: Distribution, linear: Sequence[Floats], log_survival: Floats
) -> Floats:
    """When the survival probability falls this far; infinite if it never does."""
    with np.errstate(all="ignore"):
        return distribution.inverse_survival(log_survival, *distribution.natural(linear))


def invert_window(
    distribution: Distribution, linear: Sequence[Floats], rows: Records, shares: Floats
) -> Floats:
    start = score_cells(distribution, linear, lower=rows.window_lower, upper=np.inf)
    inside = score_cells(distribution, linear, lower=rows.window_lower, upper=rows.window_upper)
    values = inverse_survival(
        distribution, linear, start + np.log1p(-shares * np.exp(inside - start))
    )
    return np.clip(values, rows.window_lower, rows.window_upper)


def walk_counts(
    distribution: Distribution, linear: Sequence[Floats], rows: Records, until: Floats
) -> Iterator[tuple[Ints, Floats, Floats]]:
    """Step up through each cell's window until the probability passed reaches `until`.

    Yields the cells that are still walking, their counts, and those counts' probabilities.
    """
    log_window = score_cells(
        distribution, linear, lower=rows.window_lower, upper=rows.window_upper, trials=rows.trials
    )
    cells, count = np.arange(len(rows)), np.maximum(rows.window_lower + 1, 0)
    passed, last = np.zeros(len(rows)), np.minimum(rows.window_upper, rows.trials)
    while len(cells):
        own = [values[cells] for values in linear]
        log_mass = score_cells(
            distribution, own, lower=count, upper=count, trials=rows.trials[cells]
        )
        mass = np.exp(log_mass - log_window[cells])
        yield cells, count, mass
        passed[cells] += mass
        going = (passed[cells] < until[cells]) & (count < last[cells])
        cells, count = cells[going], count[going] + 1


def invert_counts(
    distribution: Distribution, linear: Sequence[Floats], rows: Records, shares: Floats
) -> Floats:
    result = np.empty(len(rows))
    for cells, count, _ in walk_counts(distribution, linear, rows, np.minimum(shares, 1 - 1e-9)):
        result[cells] = count
    return result
