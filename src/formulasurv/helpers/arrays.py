"""Names for array types, weighted quantiles, and the pieces in which large tables are worked."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

# The names tell the reader the element type; NumPy's stubs lose track of it through arithmetic.
Floats = NDArray[Any]
Ints = NDArray[Any]
Bools = NDArray[Any]

MAX_CELLS = 1_000_000_000
_CELLS_PER_CHUNK = 1 << 18


def check_cells(draws: int, count: int, things: str, advice: str) -> None:
    if draws * count > MAX_CELLS:
        raise ValueError(
            f"{draws:,} draws of {count:,} {things} would take {8e-9 * draws * count:,.0f} "
            f"GB, and the limit is {8e-9 * MAX_CELLS:,.0f} GB. {advice}"
        )


def chunks(count: int, cells_each: int) -> Iterator[slice]:
    """Split `count` items so that a piece holds about 2 MB of cells, which caches like."""
    step = max(1, _CELLS_PER_CHUNK // max(1, cells_each))
    return (slice(start, min(start + step, count)) for start in range(0, count, step))


def weighted_quantiles(values: Any, shares: Any, weight: Floats) -> Any:
    """Each is one of the values, and whole weights act as repeated rows."""
    return np.quantile(values, shares, weights=weight, method="inverted_cdf")


def at_most(counts: Floats, total: int) -> Ints:
    """Scaled down to about that total if they pass it, and rounded up."""
    return np.ceil(counts * min(1, total / counts.sum())).astype(np.int64)


def thin(count: int, wanted: int) -> Ints:
    """Evenly spaced positions among `count` draws."""
    return np.linspace(0, count - 1, min(count, wanted)).astype(np.int64)


def plotting_grid(values: Floats, most: int) -> Floats:
    """The sorted values; or if there are too many, `most` by rank and `most` evenly spaced.

    Ranks alone would leave long gaps where values are sparse. Whole numbers give a whole grid.
    """
    if len(values) <= most:
        return values
    spaced = np.linspace(values[0], values[-1], most)
    is_whole = (values % 1 == 0).all()
    return np.union1d(values[thin(len(values), most)], np.round(spaced) if is_whole else spaced)
