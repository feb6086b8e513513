"""A short fit that finds the Gaussian approximation on which the whitening rests.

The likelihood's slope and curvature are averaged over a few draws from the approximation itself,
because their values at the mode are a poor guide for small or heavily censored groups. The result
affects only the sampler's speed, never what it samples.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse, special

from formulasurv.errors import DataError
from formulasurv.helpers.arrays import Floats
from formulasurv.inference.compiled.approximation import (
    Quadratic,
    Whitened,
    level_blocks,
    positive_part,
)
from formulasurv.inference.compiled.knees import bend, knee
from formulasurv.inference.compiled.layout import Layout
from formulasurv.inference.compiled.lift_fit import LiftFit, plan_lifts
from formulasurv.inference.compiled.rows import ABSENT
from formulasurv.inference.compiled.scalars import LOGGED, constrain, unconstrain
from formulasurv.likelihood.curvature import row_derivatives
from formulasurv.priors.distributions import Constant, Prior

_PAIRS = 4
_ROUNDS = 40
_HALVINGS = 10
_NEAR_END = 1e-4
_SIGMAS = special.ndtr(np.array([-1.0, 0.0, 1.0]))


class _State(NamedTuple):
    quadratic: Quadratic
    whitened: Whitened
    bound: float
    """The variational lower bound, up to a constant."""
    theta_slope: Floats
    u: Floats


def pilot_fit(layout: Layout) -> tuple[Whitened, Floats]:
    """The whitened density, and typical positions of its scales and correlations."""
    with np.errstate(all="ignore"):
        return _Pilot(layout).run()


class _Pilot:
    def __init__(self, layout: Layout) -> None:
        self.layout, self.count = layout, len(layout.coefficients)
        marks = np.array(
            [
                [unconstrain(row, value) for value in _inner_quantiles(prior)]
                for row, prior in zip(layout.prior_table, layout.priors, strict=True)
            ]
        )
        self.medians = marks[:, 1]
        self.widths = np.where(marks[:, 2] > marks[:, 0], (marks[:, 2] - marks[:, 0]) / 2, 1.0)
        self.design, self.offset = _design(layout)
        self.transposed = self.design.T.tocsr()
        self.likelihood = layout.spec.outcome.likelihood(layout.records[layout.likelihood.order])
        self.border_design = self.design[:, layout.border :]
        staged = layout.data.terms[layout.data.terms[:, 3] < layout.border, 0]
        self.in_border = ~np.isin(np.arange(len(layout.spec.predictors)), staged)
        """The linear predictors whose curvature can be put right in the border."""
        if layout.staged:
            # A shape trades off against the group scales, and exact curvature overstates that.
            self.in_border[:2] = False
        self.lifts = plan_lifts(layout)
        self.lift_fit = LiftFit(layout, self.lifts) if len(self.lifts.places) else None
        self.latest: Any = None
        self.z = _balanced_draws(layout.unknowns)

    def run(self) -> tuple[Whitened, Floats]:
        u, theta = self._crude_estimate()
        state, theta = self._converge(u, theta)
        if self.lift_fit:
            # A draw that is far into a lift would be thrown by a change in it, so start afresh.
            u = state.u.mean(axis=0)
            self.lift_fit.fit_softness(*self._derivatives(u[None])[:2])
            state, theta = self._converge(u, theta)
        knees = self._knees(state.quadratic.hessian.diagonal())
        state.whitened.bend_at(knees)
        return state.whitened, bend(theta, knees)

    def _converge(self, u: Floats, theta: Floats) -> tuple[_State, Floats]:
        state = self._narrow_start(u, theta)
        steps, directions, step = np.full(len(theta), 0.4), np.zeros(len(theta)), 1.0
        for _ in range(_ROUNDS):
            # Sign-based steps (Rprop) need no curvature, which varies hugely between scales.
            turns = np.sign(state.theta_slope) * directions
            steps = np.minimum(steps * np.select([turns > 0, turns < 0], [1.3, 0.4], 1.0), 1.5)
            directions = np.sign(state.theta_slope)
            moves = directions * np.minimum(steps, np.abs(state.theta_slope))
            moved = self._assess(state.quadratic, theta + moves, state.whitened)
            before = state.bound
            if moved.bound > state.bound - 1:
                state, theta = moved, theta + moves
            state, step = self._improve(state, theta, min(1.0, 2 * step))
            if abs(state.bound - before) < 0.05 and (step > 0.2 or state.bound <= before + 1e-3):
                break
        return state, theta

    def _knees(self, information: Floats) -> Floats:
        layout = self.layout
        knees = np.full(layout.dimension, np.inf)
        for place, effects in layout.scaled.items():
            if layout.prior_table[place - layout.effects, 1:3].tolist() == [0, np.inf]:
                knees[place] = knee(information[effects])
        return knees[layout.unknowns :]

    def _crude_estimate(self) -> tuple[Floats, Floats]:
        """u, and the unconstrained scales and correlations."""
        layout = self.layout
        start = self.medians.copy()
        for name, value in layout.spec.priors.start.items():
            place = layout.place[name] - layout.effects
            row, prior = layout.prior_table[place], layout.priors[place]
            if not row[1] < value < row[2]:
                # A stated prior rules the value out, and its own median may be far away.
                share = _NEAR_END if value <= row[1] else 1 - _NEAR_END
                value = float(prior.quantile(np.array(share)))
            if row[1] < value < row[2]:
                start[place] = unconstrain(row, value)
        coefficients, theta = start[: self.count], start[self.count :]
        if self.lift_fit:
            values = [
                constrain(*pair)[0] for pair in zip(layout.prior_table, coefficients, strict=False)
            ]
            coefficients = coefficients + self.lift_fit.move_above_zero(np.array(values))
        return np.concatenate([np.zeros(layout.effects), coefficients]), theta

    def _narrow_start(self, u: Floats, theta: Floats) -> _State:
        """A narrow approximation around u, so that its draws are all possible."""
        hessian = self._derivatives(u[None])[0]
        for tightness in (1.0, 1e2, 1e4, 1e8):
            diagonal = hessian.diagonal() * tightness
            narrow = Quadratic(hessian + sparse.diags_array(diagonal), hessian @ u + diagonal * u)
            state = self._assess(narrow, theta)
            if np.isfinite(state.bound):
                return state
        raise DataError(
            "The data have no probability at the starting values. Look for an extreme response or "
            "offset, or for a prior that rules out the data; with an identity link, try "
            "the log link."
        )

    def _improve(self, state: _State, theta: Floats, step: float) -> tuple[_State, float]:
        """Move towards the quadratic that fits at the current draws, as far as that helps."""
        hessian, gradients, slopes = self._derivatives(state.u)
        u = state.u
        if self.lift_fit:
            u, gradients, records = state.whitened.evaluate_unlifted(self._positions(theta))
            hessian = self.lift_fit.unlifted_curvature(hessian, slopes, records)
        centre, gradient = u.mean(axis=0), gradients.mean(axis=0)
        attempts = [(hessian, step, _HALVINGS)]
        if self.lift_fit:
            # The lifts' curvature is rough, and where it misleads the centre can still improve.
            attempts = [(hessian, step, 4), (state.quadratic.hessian, 1.0, _HALVINGS)]
        for curvature, step, halvings in attempts:
            target = Quadratic(curvature, curvature @ centre + gradient)
            for _ in range(halvings):
                trial = self._assess(state.quadratic.towards(target, step), theta)
                if trial.bound > state.bound - 0.02:
                    return trial, step
                step /= 2
        return state, step

    def _assess(
        self, quadratic: Quadratic, theta: Floats, whitened: Whitened | None = None
    ) -> _State:
        if whitened is None or not self.layout.coupled:
            try:
                whitened = self.latest = Whitened(
                    self.layout, self.lifts, quadratic, theta, self.latest
                )
            except np.linalg.LinAlgError:
                return _State(quadratic, self.latest, -np.inf, theta, self.z)
        values, gradients, draws = whitened.evaluate(self._positions(theta))
        bound = values.mean() if np.isfinite(gradients).all() else -np.inf
        unknowns = self.layout.unknowns
        return _State(
            quadratic, whitened, bound, gradients[:, unknowns:].mean(axis=0), draws[:, :unknowns]
        )

    def _positions(self, theta: Floats) -> Floats:
        return np.hstack([self.z, np.tile(theta, (len(self.z), 1))])

    def _derivatives(self, u: Floats) -> tuple[Any, Floats, Floats]:
        """The draws' mean curvature, their gradients, and the mean slope of each value in u."""
        layout, effects, centre = self.layout, self.layout.effects, u.mean(axis=0)
        values, slopes, prior_slopes = u.copy(), np.ones_like(u), np.zeros_like(u)
        prior_precision = np.zeros(layout.unknowns)
        for i, (prior, width) in enumerate(
            zip(layout.prior_table[: self.count], self.widths, strict=False)
        ):
            value, slope, _, prior_slopes[:, effects + i] = np.broadcast_arrays(
                *constrain(prior, u[:, effects + i])
            )
            values[:, effects + i] = np.log(value) if prior[LOGGED] else value
            slopes[:, effects + i] = slope / value if prior[LOGGED] else slope
            below, above = (
                constrain(prior, centre[effects + i] + h)[3] for h in (-width / 100, width / 100)
            )
            prior_precision[effects + i] = max((below - above) / (width / 50), 0.25 / width**2)

        linear = (self.design @ values.T + self.offset[:, None]).T.reshape(
            len(u), -1, len(layout.records)
        )
        gradient, curvature, excess = row_derivatives(
            self.likelihood, list(linear.transpose(1, 0, 2)), layout.spec.priors.plausible_changes
        )
        gradient = (self.transposed @ gradient.transpose(0, 2, 1).reshape(-1, len(u))).T
        hessian = (self.transposed @ _row_matrix(curvature) @ self.design).tocsr()
        if np.isfinite(hessian.data).all():
            hessian = self._without_excess(hessian, excess)
        scale = slopes.mean(axis=0)
        hessian.data *= scale[hessian.indices] * np.repeat(scale, np.diff(hessian.indptr))
        hessian = hessian + sparse.diags_array(prior_precision, format="csr")
        return hessian, gradient * slopes + prior_slopes, scale

    def _without_excess(self, hessian: sparse.csr_array, excess: Floats) -> sparse.csr_array:
        """Take back from the border what was added row by row, as far as the sum stays positive.

        Single rows can curve the wrong way in a family's other parameters while their sum does not.
        """
        layout, split = self.layout, self.layout.border
        if len(layout.staged) > 1 or not (excess[self.in_border] > 0).any():
            return hessian
        edge = hessian[:, split:].toarray()
        schur, size = edge[split:], np.sqrt(edge[split:].diagonal()) + 1e-150
        if layout.staged:
            blocks = level_blocks(hessian, layout.staged[0]).T
            inverse = (
                1 / np.maximum(blocks, 1e-300)
                if blocks.shape[1] == 1
                else np.linalg.pinv(blocks, hermitian=True)
            )
            cross = edge[:split].reshape(blocks.shape[1], len(blocks), -1).transpose(1, 0, 2)
            schur = schur - np.tensordot(cross, inverse @ cross, ((0, 1), (0, 1)))
        columns = self.border_design
        exact = (
            schur
            - (columns.T @ (columns * (excess * self.in_border[:, None]).reshape(-1, 1))).toarray()
        )
        change = (
            positive_part((exact / np.outer(size, size))[..., None])[..., 0] * np.outer(size, size)
            - schur
        )
        rows, cols = np.indices(change.shape).reshape(2, -1) + split
        return hessian + sparse.csr_array((change.ravel(), (rows, cols)), shape=hessian.shape)


def _inner_quantiles(prior: Prior | Constant) -> Floats:
    """The median and one sd each side. Those of gamma(0.001, 0.001) would round to its bound."""
    quantiles = prior.quantile(_SIGMAS)
    if isinstance(prior, Constant):
        return quantiles
    low, high = np.clip(prior.support, -1e100, 1e100)
    return np.clip(quantiles, np.nextafter(low + 1e-100, high), np.nextafter(high - 1e-100, low))


def _balanced_draws(size: int) -> Floats:
    """Mirrored draws in which every coordinate has a variance of exactly 1."""
    sizes = special.ndtri(0.5 + (np.arange(_PAIRS) + 0.5) / (2 * _PAIRS))
    rng = np.random.default_rng(0)
    half = rng.permuted(np.tile(sizes[:, None] / np.sqrt(np.mean(sizes**2)), size), axis=0)
    half *= rng.choice([-1.0, 1.0], half.shape)
    return np.vstack([half, -half])


def _design(layout: Layout) -> tuple[sparse.csr_array, Floats]:
    """The matrix that takes u to the linear predictors, one after another, and their offsets."""
    data, count = layout.data, len(layout.records)
    rows, places, values = [], [], []
    for predictor, column, factor, place in data.terms:
        rows.append(predictor * count + np.arange(count))
        places.append(np.full(count, place) + (0 if factor == ABSENT else data.codes[factor]))
        values.append(np.ones(count) if column == ABSENT else data.columns[column])
    entries = (np.concatenate(values), (np.concatenate(rows), np.concatenate(places)))
    full = sparse.csr_array(
        entries, shape=(len(layout.spec.predictors) * count, layout.dimension + 1)
    )
    return full[:, : layout.unknowns], full[:, [layout.dimension]].toarray()[:, 0]


def _row_matrix(curvature: Floats) -> sparse.csr_array:
    width, _, count = curvature.shape
    columns = np.tile((np.arange(count)[:, None] + count * np.arange(width)).ravel(), width)
    values = curvature.transpose(0, 2, 1).ravel()
    return sparse.csr_array((values, columns, np.arange(0, len(values) + 1, width)))
