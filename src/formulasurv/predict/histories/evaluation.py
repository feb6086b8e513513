"""The draws of a prediction about histories, for each subject or for their average."""

import math
from collections.abc import Callable

import numpy as np

from formulasurv.helpers.arrays import Floats, thin
from formulasurv.predict.histories.courses import Courses
from formulasurv.predict.histories.low_rank import LowRank, samples
from formulasurv.predict.histories.time_grid import expectation_for
from formulasurv.predict.quantities import Quantity

_RESULTS_PER_SUBJECT = 4
_TRIED_SUBJECTS = 32
_ENOUGH_SHARE = 0.85


def for_each(quantity: Quantity, courses: Courses) -> Callable[[slice], Floats]:
    """A function that gives some of the subjects' draws, as (draws, subjects, entries * at)."""
    of_each = expectation_for(quantity, courses, is_averaged=False).of_each
    shortcut = _shortcut_for_each(of_each, courses)
    if shortcut is None:
        return lambda subjects: of_each(courses[subjects])
    at_few = of_each(courses.at_draws(shortcut.draws))

    def evaluate(subjects: slice) -> Floats:
        values = shortcut.extend(at_few[:, subjects])
        if len(failed := np.flatnonzero(~shortcut.holds(at_few[:, subjects], values))):
            values[:, failed] = of_each(courses[subjects.start + failed])
        return values

    return evaluate


def _shortcut_for_each(of_each: Callable[[Courses], Floats], courses: Courses) -> LowRank | None:
    """The first that holds for most of some other subjects."""
    for sample in samples(courses):
        if shortcut := LowRank.of(of_each(courses[sample]).mT, len(sample)):
            tried = of_each(courses[thin(len(courses), _TRIED_SUBJECTS)].at_draws(shortcut.draws))
            if shortcut.holds(tried, shortcut.extend(tried)).mean() >= _ENOUGH_SHARE:
                return shortcut
    return None


def averaged(quantity: Quantity, courses: Courses, weight: Floats) -> Floats:
    """As (draws, 1, entries * at)."""
    expectation, given = expectation_for(quantity, courses, is_averaged=True), courses.given
    weights = weight[:, None].astype(float)
    for sample in samples(courses):
        # Subjects with many results each are added up in sets, to keep the table small.
        sets = len(sample) * _RESULTS_PER_SUBJECT // len(expectation.kind.averaged_at)
        sets = min(max(sets, 2), len(sample))
        table = expectation.sums(courses[sample], np.eye(sets)[np.arange(len(sample)) % sets])
        table = table.reshape(len(table), -1, math.prod(table.shape[-2:]))
        if shortcut := LowRank.of(table, len(sample)):
            sums = expectation.sums(courses.at_draws(shortcut.draws), weights)
            values = expectation.of_all(shortcut.extend(sums), given)
            if shortcut.holds(expectation.of_all(sums, given), values).all():
                return values
    return expectation.of_all(expectation.sums(courses, weights), given)
