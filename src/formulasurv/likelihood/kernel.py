"""Turns a family's few scalar functions into one compiled loop over a block of rows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
from numba import types

from formulasurv.helpers.arrays import Floats
from formulasurv.native.dual import Dual, chain, constant, log
from formulasurv.native.elementary import log1mexp_and_slope
from formulasurv.native.jit import entry_point, inline
from formulasurv.native.memory import Matrix, native_type

DENSITY, UPPER_TAIL, LOWER_TAIL = range(3)

SIGNATURE = types.void(*map(native_type, (int, Matrix, int, int, int, Matrix, Matrix)))


class Point(NamedTuple):
    """A value of the response, or a bound on it."""

    value: float
    log_term: float
    """What depends on the data alone: the log of a time, or a count's normalising constant."""
    trials: float


class Series(NamedTuple):
    """Tails that must be summed term by term. Only that sum is left out of the vectorised loop."""

    tail_ratio: Callable[[Dual, Point, Any], Dual]
    """P(Y > value) over the density; or, where that is less accurate, -P(Y <= value) over it."""


Tails = Callable[[Dual, Point, Any, bool], Dual] | Series
"""A function gives log P(Y > value) if its flag is set, and else log P(Y <= value)."""


@inline
def _no_constants(second: Dual, third: Dual) -> Dual:
    return second


@inline
def _unchanged(location: Dual, point: Point, constants: Any) -> tuple[Dual, Dual]:
    return location, constant(0.0)


class BlockKernel(Protocol):
    """What the row likelihood needs of a family. `Kernel` builds one from scalar functions."""

    @property
    def width(self) -> int: ...
    @property
    def address(self) -> int: ...
    def points(self, values: Floats, trials: Floats) -> Floats: ...


@dataclass(frozen=True)
class Kernel:
    """A family's log density and log tail probabilities, as `@inline` functions of duals."""

    name: str
    width: int
    """The number of parameters, with the location."""
    log_term: Callable[[Floats, Floats], Floats]
    """`Point.log_term`, in NumPy, from values and trials."""
    log_density: Callable[[Dual, Point, Any], Dual]
    tails: Tails
    constants: Callable[[Dual, Dual], Any] = _no_constants
    """Whatever depends only on the second and third parameters; computed outside the loop."""
    standardise: Callable[[Dual, Point, Any], tuple[Dual, Dual]] = _unchanged
    """The first argument of the density and tails, and the log of its slope in the response."""

    def points(self, values: Floats, trials: Floats) -> Floats:
        """The fields of `Point`, one to a row."""
        return np.stack([values, self.log_term(values, trials), trials])

    @cached_property
    def address(self) -> int:
        """Where the compiled loop is.

        It reads `count` points from `start`, and the first `count` columns of `parameters`. It
        writes the values to the first row of `out` and their derivatives to the next rows. All
        parameters but the location are taken to be equal within each `run` of columns: 1, or all.
        """
        width, constants, standardise = self.width, self.constants, self.standardise
        log_density, is_series = self.log_density, isinstance(self.tails, Series)
        tail: Any = self.tails.tail_ratio if isinstance(self.tails, Series) else self.tails

        def loop(
            what: int,
            points: Matrix,
            start: int,
            count: int,
            run: int,
            parameters: Matrix,
            out: Matrix,
        ) -> None:
            offset = np.uint64(start)  # unsigned indices need no test for wrapping around
            ratios = np.empty((4, count)) if is_series else out
            for first in range(0, count, run):
                shared = constants(
                    Dual(parameters[min(1, width - 1), first], 0.0, 1.0, 0.0),
                    Dual(parameters[min(2, width - 1), first], 0.0, 0.0, 1.0),
                )
                rows = range(np.uint64(first), np.uint64(first + run))
                if what == DENSITY:
                    for i in rows:
                        location, point = _read(parameters, points, offset, i)
                        z, log_slope = standardise(location, point, shared)
                        _write(out, i, width, log_density(z, point, shared) + log_slope)
                elif is_series:
                    for i in rows:
                        location, point = _read(parameters, points, offset, i)
                        z, _ = standardise(location, point, shared)
                        _write(ratios, i, width, tail(z, point, shared))
                    for i in rows:
                        location, point = _read(parameters, points, offset, i)
                        z, _ = standardise(location, point, shared)
                        ratio = Dual(ratios[0, i], ratios[1, i], ratios[2, i], ratios[3, i])
                        density = log_density(z, point, shared)
                        _write(out, i, width, _log_tail(ratio, density, what == UPPER_TAIL))
                elif what == UPPER_TAIL:
                    for i in rows:
                        location, point = _read(parameters, points, offset, i)
                        z, _ = standardise(location, point, shared)
                        _write(out, i, width, tail(z, point, shared, True))
                else:
                    for i in rows:
                        location, point = _read(parameters, points, offset, i)
                        z, _ = standardise(location, point, shared)
                        _write(out, i, width, tail(z, point, shared, False))

        # Cached closures that share a name can be linked in each other's place.
        loop.__qualname__ = f"{self.name}_loop"
        return entry_point(loop, SIGNATURE, f"the {self.name} family").address


@inline
def _read(parameters: Matrix, points: Matrix, offset: Any, i: Any) -> tuple[Dual, Point]:
    row = offset + i
    point = Point(points[0, row], points[1, row], points[2, row])
    return Dual(parameters[0, i], 1.0, 0.0, 0.0), point


@inline
def _write(out: Matrix, i: Any, width: int, result: Dual) -> None:
    out[0, i] = result.value
    out[1, i] = result.d0
    if width > 1:
        out[2, i] = result.d1
    if width > 2:
        out[3, i] = result.d2


@inline
def _log_tail(ratio: Dual, log_density: Dual, upper: bool) -> Dual:
    """From a `Series`' ratio, the tail that is wanted."""
    is_upper = ratio.value >= 0.0
    summed = log_density + log(ratio * (1.0 if is_upper else -1.0))
    value, slope = log1mexp_and_slope(summed.value)
    # A choice between numbers vectorises, and one between duals does not.
    is_wanted = is_upper == upper
    return chain(summed, summed.value if is_wanted else value, 1.0 if is_wanted else slope)
