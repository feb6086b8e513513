"""Random responses."""

from collections.abc import Sequence

import numpy as np

from formulasurv.helpers.arrays import Floats
from formulasurv.likelihood import Distribution, Records
from formulasurv.predict.inversion import invert_counts, invert_window

_REJECTION_ROUNDS = 8


def simulate(
    distribution: Distribution, linear: Sequence[Floats], rows: Records, rng: np.random.Generator
) -> Floats:
    """Uncensored responses in each row's window, as (draws, rows); infinite for the cured."""
    family = distribution.family
    shared = linear[1:]
    *linear, trials, low, high = np.broadcast_arrays(
        *linear, rows.trials, rows.window_lower, rows.window_upper
    )
    possible = np.isfinite(linear[0]) & ~distribution.domain.excludes(linear[0])
    linear[0] = np.where(possible, linear[0], 1.0)

    def draw(own: Sequence[Floats], trials: Floats) -> Floats:
        with np.errstate(over="ignore", divide="ignore"):
            return np.array(distribution.draw(rng, trials, *distribution.natural(own)), dtype=float)

    result = draw([linear[0], *shared], trials)
    for rounds_left in range(_REJECTION_ROUNDS if rows.truncated.any() else -1, -1, -1):
        cells = np.nonzero((result <= low) | (result > high))
        own = [values[cells] for values in linear]
        if len(cells[0]) and rounds_left:
            result[cells] = draw(own, trials[cells])
        elif len(cells[0]):
            window = Records.of(
                0.0, 0.0, window_lower=low[cells], window_upper=high[cells], trials=trials[cells]
            )
            invert = invert_counts if family.support.discrete else invert_window
            result[cells] = invert(distribution, own, window, rng.random(len(window)))
    return np.where(possible, result, np.nan)


def running_totals(cdf: Floats, size: int, rng: np.random.Generator) -> Floats:
    """Counts that never fall: the same individuals, seen at each of a rising set of times."""
    shares = np.maximum(np.diff(np.clip(np.nan_to_num(cdf), 0, 1), prepend=0, append=1), 0)
    new = rng.multinomial(size, shares / shares.sum(axis=1, keepdims=True))
    return np.cumsum(new[:, :-1], axis=1).astype(float)
