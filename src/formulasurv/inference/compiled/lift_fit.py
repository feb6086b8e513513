"""Sets up a model's lifts, and carries the pilot fit's curvature through them."""

from typing import Any

import numpy as np
from scipy import sparse

from formulasurv.helpers.arrays import Floats
from formulasurv.inference.compiled.layout import Layout
from formulasurv.inference.compiled.lifting import (
    LIFT_GRADIENT,
    ROW,
    SCALE,
    SLOPE,
    Lifts,
)
from formulasurv.inference.compiled.rows import ABSENT
from formulasurv.likelihood import LOCATION

_SOFTNESS = 2.0
"""In standard errors of the intercept that is lifted, given all the other parameters."""
_NONE = Lifts(
    np.empty((0, 0), np.int64),
    np.empty((0, 0)),
    np.empty(0, np.int64),
    np.empty(0),
    np.empty(0),
    0,
    ABSENT,
)


def plan_lifts(layout: Layout) -> Lifts:
    """With a rough softness, until `fit_softness` has a pilot fit to go by."""
    if not layout.spec.distribution.domain.is_bounded:
        return _NONE
    data, count = layout.data, len(layout.records)
    terms = data.terms[data.terms[:, 0] == 0]
    values = np.column_stack(
        [np.ones(count) if column == ABSENT else data.columns[column] for column in terms[:, 1]]
    )
    places = terms[:, 3] + np.column_stack(
        [np.zeros(count, np.int64) if f == ABSENT else data.codes[f] for f in terms[:, 2]]
    )

    level, levels, effects, intercept = np.zeros(count), 1, 0, ABSENT
    for span in layout.staged[:1]:
        for term in np.flatnonzero((terms[:, 3] < span.stop) & (values == 1).all(axis=0))[:1]:
            level, levels = places[:, term] - terms[term, 3], span.levels
            effects, intercept = len(span.effects), int(terms[term, 3] // span.levels)
    level, distinct = np.split(np.unique(np.column_stack([level, places, values]), axis=0), [1], 1)
    places, values = np.hsplit(distinct, 2)
    direction = _direction(layout, terms[:, 3], values)
    if intercept == ABSENT and len(direction) == 0:
        return _NONE
    return Lifts(
        np.ascontiguousarray(places, dtype=np.int64),
        np.ascontiguousarray(values),
        np.searchsorted(level[:, 0], np.arange(levels + 1)),
        direction,
        layout.spec.priors.plausible_changes[LOCATION] * np.append(levels**-0.5, np.ones(levels)),
        effects,
        intercept,
    )


def _direction(layout: Layout, places: Any, values: Floats) -> Floats:
    """A change that adds 1 to every row, in the coefficients whose priors have no bounds."""
    unbounded = np.isinf(layout.prior_table[: len(layout.coefficients), 1:3]).all(axis=1)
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


def _moves(layout: Layout, lifts: Lifts) -> sparse.csr_array:
    """The change in u for a lift of 1, as (lifts, unknowns)."""
    moves = sparse.lil_array((len(lifts.softness), layout.unknowns))
    moves[0, layout.effects : layout.effects + len(lifts.direction)] = lifts.direction
    if lifts.intercept != ABSENT:
        levels = np.arange(len(lifts.softness) - 1)
        moves[1 + levels, lifts.intercept * len(levels) + levels] = 1.0
    return moves.tocsr()


class LiftFit:
    """`records` are the log density's records of its lifts, as (draws, lifts, fields)."""

    def __init__(self, layout: Layout, lifts: Lifts) -> None:
        self.lifts, self._moves = lifts, _moves(layout, lifts)
        starts = np.arange(0, lifts.places.size + 1, lifts.places.shape[1])
        rows = sparse.csr_array(
            (lifts.values.ravel(), lifts.places.ravel(), starts),
            shape=(len(lifts.places), layout.dimension + 1),
        )
        self._rows, self._offset = rows[:, : layout.unknowns], rows[:, [-1]].toarray()[:, 0]
        self._effects = layout.effects
        self._is_border = np.arange(layout.unknowns) >= layout.border

    def move_above_zero(self, coefficients: Floats) -> Floats:
        """The change in these values that makes every row's mean positive, with no effects."""
        lowest = np.min(self._rows[:, self._effects :] @ coefficients + self._offset)
        if lowest > 0 or len(self.lifts.direction) == 0:
            return np.zeros_like(coefficients)
        return (self.lifts.softness[1] - lowest) * self.lifts.direction

    def fit_softness(self, hessian: Any, gradients: Floats) -> None:
        """From the likelihood's curvature and slope along each lift.

        A row with no events has a slope but no curvature, and its mean lies within 1 / slope of 0.
        """
        curvature = (self._moves @ hessian).multiply(self._moves).sum(axis=1)
        slope = (self._moves @ gradients.T).mean(axis=1)
        self.lifts.softness[:] = _SOFTNESS / np.sqrt(np.maximum(curvature + slope**2, 1e-100))

    def unlifted_curvature(self, hessian: Any, slopes: Floats, records: Floats) -> Any:
        """J'HJ for the lifts' mean Jacobian J, plus the curvature of the lifts themselves.

        `slopes` are those of the coefficients' values in their unconstrained forms.
        """
        draws, count, _ = records.shape
        lowest = self._rows[records[..., ROW].ravel().astype(np.int64)].multiply(slopes)
        # The overall lift links all levels to the lowest, which the whitening has no room for.
        is_overall = np.tile(np.arange(count) == 0, draws)
        lowest = lowest.tocoo()
        lowest.data[is_overall[lowest.row] & ~self._is_border[lowest.col]] = 0.0
        lowest = lowest.tocsr()
        slope, scale = records[..., SLOPE].ravel(), records[..., SCALE].ravel()
        averaging = sparse.csr_array(
            (slope / draws, (np.tile(np.arange(count), draws), np.arange(draws * count)))
        )
        taken_back = averaging @ lowest
        identity = sparse.eye_array(hessian.shape[0])
        jacobian = (identity - self._moves[1:].T @ taken_back[1:]) @ (
            identity - self._moves[:1].T @ taken_back[:1]
        )
        pull = np.maximum(1 / scale - records[..., LIFT_GRADIENT].ravel(), 0)
        own = lowest.T @ lowest.multiply((slope * (1 - slope) / scale * pull / draws)[:, None])
        return (jacobian.T @ hessian @ jacobian + own).tocsr()
