"""What default priors learn from the data: the response's size, and each predictor's."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from formulasurv.arrays import Bools, Floats
from formulasurv.families.family import Support
from formulasurv.families.likelihood import Distribution
from formulasurv.families.links import LINKS
from formulasurv.families.records import Records
from formulasurv.formula.coding import Coding


@dataclass(frozen=True)
class ResponseScale:
    centre: float
    """A crude estimate of the main predictor."""
    step: float
    """A change in the main predictor that is large but plausible."""
    unit: float
    """The size of the response's own unit: its spread, or a typical time."""


def response_scale(distribution: Distribution, records: Records) -> ResponseScale:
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
        crude = unit * (weight.sum() + 1) / (weight[np.isfinite(records.upper)].sum() + 1)
        if distribution.family.ratio == "hazard":
            crude = 1 / crude
    elif support is Support.COUNT:
        crude += 0.5 / weight.sum()
    elif support.discrete:
        crude = (weight @ value + 0.5) / (weight @ records.trials + 1)
    elif distribution.link != "identity" and crude <= 0:
        crude = unit
    centre = float(LINKS[distribution.link].apply(np.array(crude)))
    if distribution.has_wall or distribution.link == "inverse":
        return ResponseScale(centre, centre / 2.5, unit)
    return ResponseScale(centre, unit if distribution.link == "identity" else 1.0, unit)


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


def column_scales(
    coding: Coding, matrix: Floats, frame: pd.DataFrame, weight: Floats
) -> ColumnScales:
    counted = weight > 0
    frame, matrix, weight = frame[counted], matrix[counted], weight[counted]
    order = np.array(coding.numeric_order, dtype=int)
    spread = coding.spreads(frame, partial(_spread, weight=weight))
    centred = coding.matrix(frame, partial(_from_centre, weight=weight))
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
    return ColumnScales(spread, centring)
