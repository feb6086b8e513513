"""What default priors learn from the data: the response's size, and each predictor's."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from formulasurv.formula.syntax import Node, columns_of
from formulasurv.helpers.arrays import Bools, Floats, weighted_quantiles
from formulasurv.likelihood import LINKS, Distribution, Records, Support
from formulasurv.spec.coding import Coding

_FAR = 7.5
"""In median distances from the median: 5 standard deviations, for a normal variable."""


@dataclass(frozen=True)
class ResponseScale:
    centre: float
    """A crude estimate of the main predictor."""
    change: float
    """A change in the main predictor that is large but plausible."""
    unit: float
    """The size of the response's own unit: its spread, or a typical time."""


def response_scale(distribution: Distribution, records: Records, events: float) -> ResponseScale:
    records = records[records.weight > 0]
    support, weight = distribution.family.support, records.weight
    floor = -np.inf if support is Support.REAL else 0.0
    bounds = np.stack([np.maximum(records.lower, floor), records.upper])
    known = np.isfinite(bounds)
    value = np.where(known, bounds, 0.0).sum(axis=0) / np.maximum(known.sum(axis=0), 1)
    crude = float(np.average(value, weights=weight))
    unit = float(np.sqrt(np.average((value - crude) ** 2, weights=weight))) or abs(crude) or 1.0
    if support in (Support.TIME, Support.NON_NEGATIVE):
        positive = value > 0
        if positive.any():
            unit = float(np.exp(np.average(np.log(value[positive]), weights=weight[positive])))
        # About the total time over the events, as for an exponential, with 1 added to each count.
        crude = unit * (weight.sum() + 1) / (events + 1)
        if distribution.family.ratio == "hazard":
            crude = 1 / crude
    elif support is Support.COUNT:
        crude += 0.5 / weight.sum()
    elif support.discrete:
        crude = (weight @ value + 0.5) / (weight @ records.trials + 1)
    elif distribution.link != "identity" and crude <= 0:
        crude = unit
    centre = float(LINKS[distribution.link].apply(np.array(crude)))
    if distribution.domain.is_bounded:
        return ResponseScale(centre, centre / 2.5, unit)
    return ResponseScale(centre, unit if distribution.link == "identity" else 1.0, unit)


def one_sided(support: Support, records: Records) -> Bools:
    """The records that only bound their predictor: censored times, zeros and full counts."""
    is_lowest = records.upper == 0 if support.discrete else False
    is_highest = records.lower >= records.trials
    return is_lowest | is_highest | records.right_censored | (records.lower <= support.floor)


def _is_two_valued(columns: Floats) -> Bools:
    return ((columns == columns.min(axis=0)) | (columns == columns.max(axis=0))).all(axis=0)


def _spread(columns: Floats, weight: Floats) -> Floats:
    deviations = columns - np.average(columns, axis=0, weights=weight)
    sd = np.sqrt(np.average(deviations**2, axis=0, weights=weight))
    spread = np.where(_is_two_valued(columns), np.ptp(columns, axis=0), sd)
    size = np.abs(columns).max(axis=0)
    return np.where(spread > 0, spread, np.where(size > 0, size, 1.0))


def _from_centre(columns: Floats, weight: Floats) -> Floats:
    mean = np.average(columns, axis=0, weights=weight)
    return columns - np.where(_is_two_valued(columns), columns.min(axis=0), mean)


@dataclass(frozen=True)
class ColumnScales:
    spread: Floats
    """A standard deviation of each column's variables, or their range if they have two values."""
    centring: Floats
    """Takes coefficients to their values at the centre of the numeric variables."""
    is_trimmed: bool
    """Whether far-out rows were left out of both."""


def _without_far_rows(
    variables: Iterable[Floats], weight: Floats, is_one_sided: Bools
) -> Floats | None:
    """Weights without the far-out rows that say little, if they more than double some spread.

    At a dose that kills every animal, a ten times higher one says no more about the slope.
    """
    is_left_out = np.zeros(len(weight), dtype=bool)
    for values in variables if is_one_sided.any() else ():
        if values.shape[1] > 1 or _is_two_valued(values)[0]:
            continue
        distances = np.abs(values[:, 0] - _median(values[:, 0], weight))
        is_far = is_one_sided & (distances > _FAR * _median(distances, weight * (distances > 0)))
        rest = ~is_far
        is_varied = np.ptp(values[rest]) > 0
        if is_varied and _spread(values, weight) > 2 * _spread(values[rest], weight[rest]):
            is_left_out |= is_far
    return weight * ~is_left_out if is_left_out.any() and not is_left_out.all() else None


def _median(values: Floats, weight: Floats) -> float:
    return float(weighted_quantiles(values, 0.5, weight))


def _apart_from_simpler(
    variables: Mapping[Node, Floats], weight: Floats
) -> tuple[dict[Node, Floats], dict[Node, int]]:
    """Each variable less its regression on simpler ones of the same data, and its degree.

    Beside x, all that I(x**2) adds is its curvature, which does not depend on the origin of x.
    """
    apart, degrees = dict(variables), dict.fromkeys(variables, 1)
    single = [n for n, v in variables.items() if v.shape[1] == 1 and not _is_two_valued(v)[0]]
    single.sort(key=lambda node: (len(str(node)), str(node)))
    for position, node in enumerate(single):
        simpler = [n for n in single[:position] if set(columns_of(n)) <= set(columns_of(node))]
        if not simpler:
            continue
        own = _from_centre(variables[node], weight)
        columns = [_from_centre(apart[n], weight) / _spread(apart[n], weight) for n in simpler]
        basis = np.hstack(columns)
        root = np.sqrt(weight)[:, None]
        residual = own - basis @ np.linalg.lstsq(basis * root, own * root)[0]
        if np.linalg.norm(residual) > 1e-9 * np.linalg.norm(own):
            apart[node], degrees[node] = residual, 1 + max(degrees[n] for n in simpler)
    return apart, degrees


def column_scales(
    coding: Coding, matrix: Floats, frame: pd.DataFrame, weight: Floats, is_one_sided: Bools
) -> ColumnScales:
    """`matrix` is the coding's columns. Rows of no weight play no part."""
    counted = weight > 0
    frame, matrix, weight = frame[counted], matrix[counted], weight[counted]
    variables = coding.numeric_variables(frame)
    trimmed = _without_far_rows(variables.values(), weight, is_one_sided[counted])
    if trimmed is not None:
        scales = column_scales(coding, matrix, frame, trimmed, np.zeros(len(frame), dtype=bool))
        return replace(scales, is_trimmed=True)
    variables, degrees = _apart_from_simpler(variables, weight)
    order = np.array([sum(degrees.get(node, 0) for node in term) for term in coding.column_terms])
    spread = coding.products({node: _spread(v, weight) for node, v in variables.items()})
    centred = coding.matrix(frame, {node: _from_centre(v, weight) for node, v in variables.items()})
    centring = np.eye(len(order))
    for degree in np.unique(order[order > 0]):
        # Moving a variable's origin adds multiples of simpler columns, if the model has them.
        simpler, own = np.flatnonzero(order < degree), np.flatnonzero(order == degree)
        basis, moved = centred[:, simpler] / spread[simpler], matrix[:, own] - centred[:, own]
        multiples = np.linalg.lstsq(basis, moved)[0]
        miss = np.linalg.norm(moved - basis @ multiples, axis=0)
        absorbed = miss <= 1e-8 * np.linalg.norm(moved, axis=0)
        centring[np.ix_(simpler, own)] = multiples * absorbed / spread[simpler, None]
        stuck = own[~absorbed]
        centred[:, stuck] = matrix[:, stuck]
        spread[stuck] = np.maximum(spread[stuck], np.abs(matrix[:, stuck]).mean(axis=0))
    if coding.intercept:
        centring[0] = np.average(matrix, axis=0, weights=weight)
    return ColumnScales(spread, centring, is_trimmed=False)
