"""Random responses, and the means of truncated ones."""

from collections.abc import Iterator, Sequence

import numpy as np

from formulasurv.arrays import Floats, Ints
from formulasurv.families.likelihood import Distribution, Likelihood
from formulasurv.families.records import Records
from formulasurv.families.standard import NODES, WEIGHTS

_REJECTION_ROUNDS = 8


def score_cells(
    distribution: Distribution, linear: Sequence[Floats], **bounds: Floats | float
) -> Floats:
    """Score records that may differ in every cell of arrays which broadcast together."""
    shape = np.broadcast_shapes(*map(np.shape, [*linear, *bounds.values()]))
    records = Records.of(**{key: np.broadcast_to(value, shape) for key, value in bounds.items()})
    cells = [np.broadcast_to(values, shape).reshape(1, -1) for values in linear]
    return Likelihood(distribution, records, varying=True).score(cells).reshape(shape)


def simulate(
    distribution: Distribution, linear: Sequence[Floats], rows: Records, rng: np.random.Generator
) -> Floats:
    """Uncensored responses in each row's window, as (draws, rows); infinite for the cured."""
    family = distribution.family
    shared = linear[1:]
    *linear, trials, low, high = np.broadcast_arrays(
        *linear, rows.trials, rows.window_lower, rows.window_upper
    )
    possible = linear[0] > 0 if distribution.has_wall else np.isfinite(linear[0])
    linear[0] = np.where(possible, linear[0], 1.0)

    def draw(own: Sequence[Floats], trials: Floats) -> Floats:
        natural = distribution.natural(own)
        with np.errstate(over="ignore", divide="ignore"):
            values = family.draw(rng, trials, *natural[: 1 + len(family.parameters)])
        cured = rng.random(np.shape(values)) < natural[-1] if distribution.cure else False
        return np.where(cured, np.inf, values).astype(float)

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
            invert = _invert_counts if family.support.discrete else _invert_window
            result[cells] = invert(distribution, own, window, rng.random(len(window)))
    return np.where(possible, result, np.nan)


def inverse_survival(
    distribution: Distribution, linear: Sequence[Floats], log_survival: Floats
) -> Floats:
    """When the survival probability falls this far; infinite if it never does."""
    natural, invert = distribution.natural(linear), distribution.family.inverse_survival
    assert invert is not None
    with np.errstate(all="ignore"):
        if not distribution.cure:
            return invert(log_survival, *natural)
        # The share of the susceptible who have had the event by then.
        share = -np.expm1(log_survival) / (1 - natural[-1])
        return np.where(
            share < 1, invert(np.log1p(-np.minimum(share, 1 - 1e-16)), *natural[:-1]), np.inf
        )


def _invert_window(
    distribution: Distribution, linear: Sequence[Floats], rows: Records, shares: Floats
) -> Floats:
    start = score_cells(distribution, linear, lower=rows.window_lower, upper=np.inf)
    inside = score_cells(distribution, linear, lower=rows.window_lower, upper=rows.window_upper)
    values = inverse_survival(
        distribution, linear, start + np.log1p(-shares * np.exp(inside - start))
    )
    return np.clip(values, rows.window_lower, rows.window_upper)


def _walk_counts(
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


def _invert_counts(
    distribution: Distribution, linear: Sequence[Floats], rows: Records, shares: Floats
) -> Floats:
    result = np.empty(len(rows))
    for cells, count, _ in _walk_counts(distribution, linear, rows, np.minimum(shares, 1 - 1e-9)):
        result[cells] = count
    return result


def mean(distribution: Distribution, linear: Sequence[Floats], rows: Records) -> Floats:
    """The mean response within each row's window. Rows run along the last axis."""
    family, natural = distribution.family, distribution.natural(linear)
    with np.errstate(all="ignore"):
        whole = family.mean(*natural[: 1 + len(family.parameters)])
    whole = whole * np.where(np.isfinite(rows.trials), rows.trials, 1.0)
    if distribution.cure:
        return np.full(np.broadcast_shapes(whole.shape, natural[-1].shape), np.inf)
    if not rows.truncated.any():
        return whole
    arrays = np.broadcast_arrays(whole, rows.window_lower, rows.window_upper, rows.trials, *linear)
    total, low, high, trials, *cells = (array.ravel() for array in arrays)
    window = Records.of(0.0, 0.0, window_lower=low, window_upper=high, trials=trials)
    if not family.support.discrete:
        quantiles = (_invert_window(distribution, cells, window, np.array(node)) for node in NODES)
        return np.reshape(sum(map(np.multiply, WEIGHTS, quantiles)), arrays[0].shape)
    return _truncated_count_mean(distribution, cells, window, total).reshape(arrays[0].shape)


def _truncated_count_mean(
    distribution: Distribution, linear: list[Floats], rows: Records, whole: Floats
) -> Floats:
    def walk(chosen: Ints, window: Records) -> Floats:
        result, own = np.zeros(len(chosen)), [values[chosen] for values in linear]
        for cells, count, mass in _walk_counts(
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
