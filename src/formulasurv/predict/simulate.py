"""Random responses."""

from collections.abc import Sequence

import numpy as np

from formulasurv.helpers.arrays import Floats
from formulasurv.likelihood import Distribution, Records
from formulasurv.predict.elementwise import Truncated

_REJECTION_ROUNDS = 8


def simulate(
    distribution: Distribution, linear: Sequence[Floats], rows: Records, rng: np.random.Generator
) -> Floats:
    """Uncensored responses within each row's truncation, as (draws, rows); infinite for the cured.

    One that falls outside is drawn again a few times, and then by inverting the distribution
    function. It is NaN where the linear predictor gives no distribution.
    """

    @np.errstate(over="ignore", divide="ignore")
    def draw(linear: Sequence[Floats], trials: Floats) -> Floats:
        return np.array(distribution.draw(rng, trials, *distribution.natural(linear)), dtype=float)

    location = np.broadcast_arrays(*linear, rows.trials)[0]
    possible = np.isfinite(location) & ~distribution.domain.excludes(location)
    location = np.where(possible, location, 1.0)
    linear = [location, *linear[1:]]
    cells = Truncated.of(distribution, linear, rows)
    result = draw(linear, cells.trials)
    if rows.truncated.any():
        for attempt in range(_REJECTION_ROUNDS + 1):
            outside = np.nonzero((result <= cells.lower) | (result > cells.upper))
            if not len(outside[0]):
                break
            if attempt < _REJECTION_ROUNDS:
                result[outside] = draw([v[outside] for v in cells.linear], cells.trials[outside])
            else:
                result[outside] = cells[outside].quantile(rng.random(len(outside[0])))
    return np.where(possible, result, np.nan)


def running_totals(expected: Floats, size: float, rng: np.random.Generator) -> Floats:
    """How many of `size` individuals have had the event by each of some times, as (draws, times).

    The events between times are multinomial, so the totals never fall. Their means are `expected`.
    """
    cdf = np.clip(np.nan_to_num(expected / max(size, 1)), 0, 1)
    shares = np.maximum(np.diff(cdf, prepend=0, append=1), 0)
    events = rng.multinomial(int(size), shares / shares.sum(axis=1, keepdims=True))
    return np.cumsum(events[:, :-1], axis=1).astype(float)
