"""Sets up a model's shifts, and takes the pilot fit's precision back through them."""

from typing import Any

import numpy as np
from scipy import sparse

from formulasurv.helpers.arrays import Floats, Ints
from formulasurv.inference.compiled.layout import Layout
from formulasurv.inference.compiled.rows import ABSENT, PLACE, PREDICTOR
from formulasurv.inference.compiled.scalars import LOWER, UPPER
from formulasurv.inference.compiled.shifts import ROW, SHIFT_GRAD, SLOPE, WIDTH, Shifts
from formulasurv.likelihood import LOCATION

_STANDARD_ERRORS = 2.0
"""A shift's width, in standard errors of its intercept given all the other parameters."""
_FLOATS, _INTS = np.empty(0), np.empty(0, np.int64)
_NO_SHIFTS = Shifts(_INTS.reshape(0, 0), _FLOATS.reshape(0, 0), _INTS, _FLOATS, _FLOATS, 0, ABSENT)


def plan_shifts(layout: Layout) -> Shifts:
    """With rough widths, until `fit_widths` has a pilot fit to go by."""
    if not layout.spec.distribution.domain.is_bounded:
        return _NO_SHIFTS
    summands = layout.data.summands[layout.data.summands[:, PREDICTOR] == 0]
    starts, (places, values) = summands[:, PLACE], layout.data.entries(summands)

    level, levels, effects, intercept = np.zeros(len(layout.records)), 1, 0, ABSENT
    if layout.sparse_factors:
        factor = layout.sparse_factors[0]
        if (is_intercept := (starts < factor.stop) & (values == 1).all(axis=1)).any():
            own = is_intercept.argmax()
            level, levels = places[own] - starts[own], factor.levels
            effects, intercept = len(factor.names), int(starts[own] // factor.levels)
    level, distinct = np.hsplit(np.unique(np.vstack([level, places, values]).T, axis=0), [1])
    places, values = map(np.ascontiguousarray, np.hsplit(distinct, 2))
    direction = _direction(layout, starts, values)
    if intercept == ABSENT and len(direction) == 0:
        return _NO_SHIFTS
    bounds = np.searchsorted(level[:, 0], np.arange(levels + 1))
    unit = layout.spec.priors.plausible_changes[LOCATION]
    widths = unit * np.append(levels**-0.5, np.ones(levels))
    return Shifts(places.astype(np.int64), values, bounds, direction, widths, effects, intercept)


def _direction(layout: Layout, places: Ints, values: Floats) -> Floats:
    """A change that adds 1 to every row, by least squares in the coefficients with no bounds."""
    unbounded = np.isinf(layout.prior_table[: len(layout.coefficients), [LOWER, UPPER]]).all(axis=1)
    usable = np.isin(places, layout.effects + np.flatnonzero(unbounded))
    columns = values[:, usable]
    sizes = np.abs(columns).max(axis=0) + 1e-300
    change = np.linalg.lstsq(columns / sizes, np.ones(len(values)))[0]
    change = np.where(np.abs(change) > 1e-10, change / sizes, 0.0)
    if not np.allclose(columns @ change, 1, rtol=0, atol=1e-9):
        return np.empty(0)
    direction = np.zeros(len(layout.coefficients))
    direction[places[usable] - layout.effects] = change
    return direction


class ShiftFit:
    """What the pilot fit needs, since it approximates the posterior of u before the shifts."""

    def __init__(self, layout: Layout, plan: Shifts) -> None:
        self._layout, self._plan = layout, plan
        moves = sparse.lil_array((len(plan.widths), layout.unknowns))
        moves[0, layout.effects : layout.effects + len(plan.direction)] = plan.direction
        if plan.intercept != ABSENT:
            levels = np.arange(len(plan.widths) - 1)
            moves[1 + levels, plan.intercept * len(levels) + levels] = 1.0
        self._moves = moves.tocsr()
        """The change in u for a shift of 1, as (shifts, unknowns)."""
        starts = np.arange(0, plan.places.size + 1, plan.places.shape[1])
        entries = (plan.values.ravel(), plan.places.ravel(), starts)
        self._design, self._offset = layout.design_and_offset(entries, len(plan.places))

    def move_above_zero(self, coefficients: Floats) -> Floats:
        """The change in these values that makes every row's mean positive, with no effects."""
        lowest = np.min(self._design[:, self._layout.effects :] @ coefficients + self._offset)
        if lowest > 0 or len(self._plan.direction) == 0:
            return np.zeros_like(coefficients)
        return (self._plan.widths[1] - lowest) * self._plan.direction

    def fit_widths(self, precision: Any, gradients: Floats) -> None:
        """Each standard error is (curvature + slope^2)^-1/2, from the likelihood along the shift.

        A row with no events has a slope but no curvature, and its mean lies within 1 / slope of 0.
        """
        curvature = (self._moves @ precision).multiply(self._moves).sum(axis=1)
        slope = (self._moves @ gradients.T).mean(axis=1)
        self._plan.widths[:] = _STANDARD_ERRORS / np.sqrt(np.maximum(curvature + slope**2, 1e-100))

    def unshifted_precision(self, precision: Any, slopes: Floats, records: Floats) -> Any:
        """The chain rule: J'HJ for the shifts' mean Jacobian J, plus their own curvature.

        A shift's curvature in m is SLOPE (1 - SLOPE) (1 / t - SHIFT_GRAD) / t, where that is
        positive. `slopes` are the derivatives of the coefficients by their unconstrained forms, and
        `records` are the log density's, as (draws, shifts, fields).
        """
        draws, count, _ = records.shape
        fields, which = records.reshape(draws * count, -1).T, np.tile(np.arange(count), draws)
        lowest = self._design[fields[ROW].astype(np.int64)].multiply(slopes).tocoo()  # d m / d u
        # The overall shift ties every level to the lowest one, which a block diagonal cannot hold.
        lowest.data[(which[lowest.row] == 0) & (lowest.col < self._layout.dense_start)] = 0.0
        lowest, slope, width = lowest.tocsr(), fields[SLOPE], fields[WIDTH]
        mean_slopes = sparse.csr_array((slope / draws, (which, np.arange(draws * count)))) @ lowest
        identity = sparse.eye_array(precision.shape[0])
        overall = identity - self._moves[:1].T @ mean_slopes[:1]
        jacobian = (identity - self._moves[1:].T @ mean_slopes[1:]) @ overall
        curvature = slope * (1 - slope) / width * np.maximum(1 / width - fields[SHIFT_GRAD], 0)
        own = lowest.T @ lowest.multiply((curvature / draws)[:, None])
        return (jacobian.T @ precision @ jacobian + own).tocsr()
