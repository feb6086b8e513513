"""Chooses the times through which a prediction steps, by trying them on a few draws."""

from collections.abc import Callable, Iterator

import numpy as np

from formulasurv.helpers.arrays import Floats, thin
from formulasurv.predict.histories.courses import Courses
from formulasurv.predict.histories.expectation import Expectation
from formulasurv.predict.histories.kinds import KINDS, Parameter, Quantile
from formulasurv.predict.histories.low_rank import far_apart
from formulasurv.predict.quantities import Quantity

_PILOT_DRAWS, _PILOT_SUBJECTS = 8, 8
_STEP_COUNTS = (0, 4, 6, 9, 14, 21, 32, 48, 72, 108, 162, 243)
_QUANTILE_COUNTS = (24, 32, 48, 72, 108, 162, 324, 648, 1296)
_FEW_CELLS = 20_000
_TOLERANCE, _TOLERANCE_IF_FEW = 8e-5, 8e-7
"""Of the largest value. Few means that many draws times subjects, and no average over groups."""
_SHARE_OF_SD = 0.002
"""Unless they are few, that is good enough too. Draws from a prior need no more."""
_LOOSER_FOR_QUANTILES = 5


def expectation_for(quantity: Quantity, courses: Courses, is_averaged: bool) -> Expectation:
    """With the coarsest grid that agrees with the next finer one."""
    kind, times = KINDS.get(quantity.kind, Parameter), np.unique(quantity.points)
    start = courses.given.min()
    if kind is not Quantile and not (kind.takes_steps and times[-1] > start):
        return Expectation(kind(quantity, times))
    subjects = far_apart(courses, _PILOT_SUBJECTS)
    if is_averaged:
        subjects = np.union1d(subjects, thin(len(courses), _PILOT_SUBJECTS))
    pilot = courses[subjects].at_draws(thin(courses.count, _PILOT_DRAWS))

    def tried(grid: Floats) -> Floats:
        own = Expectation(kind(quantity, grid))
        if is_averaged:
            return own.of_all(own.sums(pilot, np.ones((len(pilot), 1))), pilot.given)
        return own.of_each(pilot)

    is_few = courses.count * len(courses) <= _FEW_CELLS and not courses.are_averaged
    tolerance, share_of_sd = (_TOLERANCE_IF_FEW, 0.0) if is_few else (_TOLERANCE, _SHARE_OF_SD)
    if kind is Quantile:
        grids, tolerance = _for_quantiles(courses, tried), _LOOSER_FOR_QUANTILES * tolerance
    else:
        grids = _for_steps(pilot, start, times)
    grid = next(grids)
    before = tried(grid)
    for finer in grids:
        values = np.nan_to_num(tried(finer), posinf=0)
        error = np.abs(values - np.nan_to_num(before, posinf=0))
        largest = np.abs(values).max(axis=2, keepdims=True)
        if (error <= np.maximum(tolerance * largest, share_of_sd * values.std(axis=0))).all():
            break
        grid, before = finer, values
    return Expectation(kind(quantity, grid))


def _for_steps(pilot: Courses, start: float, times: Floats) -> Iterator[Floats]:
    """Ever finer grids, whose steps are even in a mix of time and the cumulative hazards."""
    table = start + (times[-1] - start) * np.exp(-np.geomspace(100, 0.01, 120))
    table = np.unique(np.append(table, times[-1]))
    _, cells = next(pilot.at_draws(slice(1)).cells(1))
    with np.errstate(all="ignore"):
        risen = np.log1p(np.nan_to_num(cells().cumulative(table)[0])).mean(axis=-1)
    progress = (table - start) / (times[-1] - start)
    progress += (risen / np.maximum(risen[:, -1:], 1e-300)).mean(axis=0)
    for count in _STEP_COUNTS:
        # Squaring makes the first steps short, where a hazard may be infinite.
        marks = progress[-1] * np.linspace(0, 1, count + 1)[1:-1] ** 2
        yield np.union1d(np.exp(np.interp(marks, progress, np.log(table))), times)


def _for_quantiles(courses: Courses, tried: Callable[[Floats], Floats]) -> Iterator[Floats]:
    """Ever finer grids of log times: close around the quantiles, and far apart beyond."""
    start, records = courses.given.min(), courses.linears[0].spec.records
    corners = np.unique(courses.paths.start[courses.paths.start > start])

    def around(times: Floats, count: int) -> Floats:
        logs = np.log(times[(times > 0) & np.isfinite(times)])
        centre, spread = (np.median(logs), max(logs.std(), 0.15)) if len(logs) else (0, 10)
        reach = np.arcsinh(40 / spread)
        since = np.exp(centre + spread * np.sinh(np.linspace(-reach, reach, count)))
        return np.union1d(start + np.append(0, since), corners if len(corners) < count else [])

    rough = tried(around(records.lower, _QUANTILE_COUNTS[0])) - start
    return (around(rough, count) for count in _QUANTILE_COUNTS)
