"""Checks that a dose-response curve can end where its controls are."""

import numpy as np

from formulasurv.errors import DataError, counted
from formulasurv.helpers.arrays import Floats
from formulasurv.likelihood import LOCATION, Records
from formulasurv.spec.specification import Specification

_CLEAR = 3.0
"""A trend with a z score this large says which way the curve runs."""


def check_controls(spec: Specification) -> None:
    """At a dose of 0 the probability is 0 or 1, unless the model has a floor or a ceiling."""
    coding, rows = spec.predictors[LOCATION].population.coding, spec.outcome.rows
    counts = (spec.records.weight > 0) & (spec.records.trials > 0)
    for node, is_control in coding.controls(spec.frame).items():
        chosen = is_control[rows] & counts
        if not chosen.any():
            continue
        controls, dosed = spec.records[chosen], ~chosen & counts & spec.records.exact
        log_dose = coding.numeric_variables(spec.frame)[node][rows, 0]
        trend = _trend(spec.records[dosed], log_dose[dosed])
        # Extra zeros can account for a control with no successes.
        has_successes = controls.lower + ~controls.exact > 0
        has_failures = (controls.upper < controls.trials) & (
            has_successes | ("zi" not in spec.predictors)
        )
        misfits = {"floor": has_successes, "ceiling": has_failures}
        misfits = {end: own & (end not in spec.predictors) for end, own in misfits.items()}
        end, other = ("floor", "ceiling") if trend >= 0 else ("ceiling", "floor")
        if misfits[end].any() and (abs(trend) > _CLEAR or misfits[other].any()):
            label = spec.frame.index[rows[chosen][misfits[end].argmax()]]
            which, runs, limit = (
                ("successes", "rises", 0) if end == "floor" else ("failures", "falls", 1)
            )
            raise DataError(
                f"A dose of 0 in {node} is a control, where a curve that {runs} with the dose has "
                f"a probability of {limit}. But there are {which} in "
                f"{counted(int(misfits[end].sum()), 'control')}, the first in row {label}. Add the "
                f"formula '{end} ~ 1' to estimate the response without treatment."
            )


def _trend(records: Records, x: Floats) -> float:
    """The z score of Cochran and Armitage's test for a trend in proportions."""
    trials, successes = records.weight * records.trials, records.weight * records.lower
    if not trials.any():
        return 0.0
    share, deviations = successes.sum() / trials.sum(), x - np.average(x, weights=trials)
    variance = share * (1 - share) * trials @ deviations**2
    return float(successes @ deviations / np.sqrt(variance)) if variance > 0 else 0.0
