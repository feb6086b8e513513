"""A short variational fit that finds the Gaussian approximation on which the whitening rests.

The likelihood's gradient and curvature are averaged over a few draws from the approximation itself,
because their values at the mode are a poor guide for small or heavily censored groups. The result
affects only the sampler's speed, never what it samples.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse, special

from formulasurv.errors import DataError
from formulasurv.helpers.arrays import Floats
from formulasurv.inference.compiled import approximation
from formulasurv.inference.compiled.approximation import Approximation, WhitenedDensity
from formulasurv.inference.compiled.layout import Layout
from formulasurv.inference.compiled.rows import PLACE, PREDICTOR
from formulasurv.inference.compiled.scalars import LOGGED, LOWER, UPPER, constrain, unconstrain
from formulasurv.inference.compiled.shift_fit import ShiftFit, plan_shifts
from formulasurv.inference.compiled.stretches import scale_threshold, stretch_scales
from formulasurv.likelihood.curvature import clipped_row_derivatives, row_derivatives
from formulasurv.likelihood.modifiers.extra_zeros import EXTRA_ZEROS
from formulasurv.priors.distributions import Constant, Prior
from formulasurv.spec import Name

_PAIRS, _ROUNDS, _HALVINGS = 4, 40, 10
"""Pairs of antithetic draws; and the most rounds, and halvings of a round's step."""
_FIRST_STEP, _LONGEST_STEP, _GROW, _SHRINK = 0.4, 1.5, 1.3, 0.4
"""Rprop's steps in theta: each grows while its gradient keeps its sign, and otherwise shrinks."""
_THETA_SLACK, _STEP_SLACK, _CONVERGED = 1.0, 0.02, 0.05
"""Changes in the ELBO: what a move of theta or of the approximation may lose, and what ends it."""
_NEAR_BOUND = 1e-4


class _State(NamedTuple):
    approximation: Approximation
    density: WhitenedDensity
    elbo: float
    """The variational lower bound, up to a constant: the draws' mean whitened log density."""
    theta_grad: Floats
    u: Floats
    """The draws."""


def pilot_fit(layout: Layout) -> tuple[WhitenedDensity, Floats]:
    """The whitened density, and a typical position of its scales and correlations."""
    with np.errstate(all="ignore"):
        return _Pilot(layout).run()


class _Pilot:
    def __init__(self, layout: Layout) -> None:
        self.layout, self.count = layout, len(layout.coefficients)
        quantiles = list(map(_prior_quantiles, layout.prior_table, layout.priors, strict=True))
        below, self.medians, above = np.transpose(quantiles)
        self.prior_sds = np.where(above > below, (above - below) / 2, 1.0)
        self.design, self.offset = _design(layout)
        self.transposed = self.design.T.tocsr()
        self.dense_design = self.design[:, layout.dense_start :]
        self.likelihood = layout.spec.outcome.likelihood(layout.records[layout.likelihood.order])
        summands = layout.data.summands
        with_sparse = summands[summands[:, PLACE] < layout.dense_start, PREDICTOR]
        self.is_correctable = ~np.isin(np.arange(len(layout.spec.predictors)), with_sparse)
        """The linear predictors that `_correct_curvature` covers: those with no sparse factor."""
        if layout.sparse_factors:
            # A shape trades off against the group scales, and exact curvature overstates that.
            self.is_correctable[:2] = False
        self.shifts = plan_shifts(layout)
        self.shift_fit = ShiftFit(layout, self.shifts) if len(self.shifts.places) else None
        self.latest: Any = None
        self.z = _antithetic_draws(layout.unknowns)

    def run(self) -> tuple[WhitenedDensity, Floats]:
        try:
            state, theta = self._converge(*self._start(self.layout.spec.priors.start))
        except DataError:
            # A maximum-likelihood start may rule out some rows once its group effects are dropped.
            state, theta = self._converge(*self._start({}))
        if self.shift_fit:
            # New widths would throw a draw that is shifted far, so start afresh from the mean.
            u = state.u.mean(axis=0)
            self.shift_fit.fit_widths(*self._derivatives(u[None])[:2])
            state, theta = self._converge(u, theta)
        thresholds = self._thresholds(state.approximation.precision.diagonal())
        state.density.stretch_above(thresholds)
        return state.density, stretch_scales(theta, thresholds)

    def _converge(self, u: Floats, theta: Floats) -> tuple[_State, Floats]:
        """Raise the ELBO by turns: in theta by Rprop, and in the approximation by `_improve`.

        Rprop goes by the gradient's signs, so it needs no curvature, which varies hugely between
        scales. A small change in the ELBO ends the fit, unless it is a gain from a shortened step.
        """
        state = self._narrow_start(u, theta)
        steps, signs, step = np.full(len(theta), _FIRST_STEP), np.zeros(len(theta)), 1.0
        for _ in range(_ROUNDS):
            agreement, signs = np.sign(state.theta_grad) * signs, np.sign(state.theta_grad)
            growth = np.select([agreement > 0, agreement < 0], [_GROW, _SHRINK], 1.0)
            steps = np.minimum(steps * growth, _LONGEST_STEP)
            proposal = theta + signs * np.minimum(steps, np.abs(state.theta_grad))
            moved, before = self._assess(state.approximation, proposal, state.density), state.elbo
            if moved.elbo > before - _THETA_SLACK:
                state, theta = moved, proposal
            state, step = self._improve(state, theta, min(1.0, 2 * step))
            is_creeping = step <= 0.2 and state.elbo > before + 1e-3
            if abs(state.elbo - before) < _CONVERGED and not is_creeping:
                break
        return state, theta

    def _thresholds(self, information: Floats) -> Floats:
        """Where to stretch each axis of theta. Only a scale that is free to be positive has one."""
        layout = self.layout
        thresholds = np.full(layout.dimension, np.inf)
        for place, effects in layout.scaled.items():
            if layout.prior_table[place - layout.effects, [LOWER, UPPER]].tolist() == [0, np.inf]:
                thresholds[place] = scale_threshold(information[effects])
        return thresholds[layout.unknowns :]

    def _start(self, values: Mapping[Name, float]) -> tuple[Floats, Floats]:
        """u and theta: no group effects, these values, and the priors' medians for the rest."""
        layout, start = self.layout, self.medians.copy()
        for name, value in values.items():
            place = layout.place[name] - layout.effects
            row, prior = layout.prior_table[place], layout.priors[place]
            if not row[LOWER] < value < row[UPPER]:
                # A stated prior rules the value out, and its own median may be far away.
                share = _NEAR_BOUND if value <= row[LOWER] else 1 - _NEAR_BOUND
                value = float(prior.quantile(np.array(share)))
            if row[LOWER] < value < row[UPPER]:
                start[place] = unconstrain(row, value)
        coefficients, theta = start[: self.count], start[self.count :]
        if self.shift_fit:
            natural = [constrain(layout.prior_table[i], x)[0] for i, x in enumerate(coefficients)]
            coefficients = coefficients + self.shift_fit.move_above_zero(np.array(natural))
        return np.concatenate([np.zeros(layout.effects), coefficients]), theta

    def _narrow_start(self, u: Floats, theta: Floats) -> _State:
        """An approximation with its mode at u, narrowed until its draws are all possible."""
        precision = self._derivatives(u[None])[0]
        for tightness in (1.0, 1e2, 1e4, 1e8):
            ridge = precision.diagonal() * tightness
            narrow = Approximation(precision + sparse.diags_array(ridge), precision @ u + ridge * u)
            state = self._assess(narrow, theta)
            if np.isfinite(state.elbo):
                return state
        raise DataError(
            "The data have no probability at the starting values. Look for an extreme response or "
            "offset, or for a prior that rules out the data; with an identity link, try "
            "the log link."
        ) from None

    def _improve(self, state: _State, theta: Floats, step: float) -> tuple[_State, float]:
        """A damped Newton step: towards H = mean curvature and r = H mean(u) + mean gradient.

        The step is halved until the ELBO accepts it, and is returned beside the new state.
        """
        u, (precision, gradients, slopes) = state.u, self._derivatives(state.u)
        attempts = [(precision, step, _HALVINGS)]
        if self.shift_fit:
            u, gradients, records = state.density.evaluate_unshifted(self._positions(theta))
            precision = self.shift_fit.unshifted_precision(precision, slopes, records)
            # The shifts' curvature is rough: give it four tries, and then move only the mean.
            attempts = [(precision, step, 4), (state.approximation.precision, 1.0, _HALVINGS)]
        for precision, step, halvings in attempts:
            target = Approximation(precision, precision @ u.mean(axis=0) + gradients.mean(axis=0))
            for _ in range(halvings):
                trial = self._assess(state.approximation.towards(target, step), theta)
                if trial.elbo > state.elbo - _STEP_SLACK:
                    return trial, step
                step /= 2
        return state, step

    def _assess(
        self, gaussian: Approximation, theta: Floats, density: WhitenedDensity | None = None
    ) -> _State:
        """A `density` of this approximation is reused if none of it is fixed at an older theta."""
        layout = self.layout
        if density is None or not layout.updates_schur:
            try:
                density = WhitenedDensity(layout, self.shifts, gaussian, theta, self.latest)
            except np.linalg.LinAlgError:
                return _State(gaussian, self.latest, -np.inf, theta, self.z)
            self.latest = density
        values, gradients, draws = density.evaluate(self._positions(theta))
        elbo = values.mean() if np.isfinite(gradients).all() else -np.inf
        theta_grad = gradients[:, layout.unknowns :].mean(axis=0)
        return _State(gaussian, density, elbo, theta_grad, draws[:, : layout.unknowns])

    def _positions(self, theta: Floats) -> Floats:
        return np.hstack([self.z, np.tile(theta, (len(self.z), 1))])

    def _derivatives(self, u: Floats) -> tuple[Any, Floats, Floats]:
        """For draws of u: the mean curvature, the gradients, and the mean of d value / d u.

        They are of the log-likelihood plus the coefficients' log priors. The curvature is J X'WX J,
        with W the rows' negative Hessians and J that mean. A prior adds its own, by central
        differences, and at least that of a normal prior of twice its standard deviation.
        """
        layout, centre = self.layout, u.mean(axis=0)
        values, slopes, prior_slopes = u.copy(), np.ones_like(u), np.zeros_like(u)
        prior_precision = np.zeros(layout.unknowns)
        for i, place in enumerate(range(layout.effects, layout.unknowns)):
            prior, sd = layout.prior_table[i], self.prior_sds[i]
            value, slope, _, prior_slopes[:, place] = constrain(prior, u[:, place])
            values[:, place] = np.log(value) if prior[LOGGED] else value
            slopes[:, place] = slope / value if prior[LOGGED] else slope
            below, above = (constrain(prior, centre[place] + h)[-1] for h in (-sd / 100, sd / 100))
            prior_precision[place] = max((below - above) / (sd / 50), 0.25 / sd**2)

        stacked = (self.design @ values.T + self.offset[:, None]).T
        linear = list(stacked.reshape(len(u), -1, len(layout.records)).transpose(1, 0, 2))
        is_inflated = EXTRA_ZEROS in layout.spec.distribution.modifiers
        derivatives = clipped_row_derivatives if is_inflated else row_derivatives
        changes = layout.spec.priors.plausible_changes
        gradient, curvature, added = derivatives(self.likelihood, linear, changes)
        gradient = (self.transposed @ gradient.transpose(0, 2, 1).reshape(-1, len(u))).T
        precision = (self.transposed @ _row_matrix(curvature) @ self.design).tocsr()
        if np.isfinite(precision.data).all():
            precision = self._correct_curvature(precision, added)
        scale = slopes.mean(axis=0)
        precision.data *= scale[precision.indices] * np.repeat(scale, np.diff(precision.indptr))
        precision = precision + sparse.diags_array(prior_precision, format="csr")
        return precision, gradient * slopes + prior_slopes, scale

    def _correct_curvature(self, precision: sparse.csr_array, added: Floats) -> sparse.csr_array:
        """Undo, as far as is safe, what `row_derivatives` added to make each row's W semi-definite.

        Single rows can curve the wrong way in a family's other parameters while their sum does not.
        So X' diag(added) X is taken from the dense block's Schur complement, and only the negative
        eigenvalues of the result, scaled by the block's diagonal, are set to zero.
        """
        layout, split = self.layout, self.layout.dense_start
        if len(layout.sparse_factors) > 1 or not (added[self.is_correctable] > 0).any():
            return precision
        columns = precision[:, split:].toarray()
        schur, sizes = columns[split:], np.sqrt(columns[split:].diagonal()) + 1e-150
        if layout.sparse_factors:
            blocks = approximation.level_blocks(precision, layout.sparse_factors[0]).T
            if blocks.shape[1] == 1:
                inverse = 1 / np.maximum(blocks, 1e-300)
            else:
                inverse = np.linalg.pinv(blocks, hermitian=True)
            cross = columns[:split].reshape(blocks.shape[1], len(blocks), -1).transpose(1, 0, 2)
            schur = schur - np.tensordot(cross, inverse @ cross, ((0, 1), (0, 1)))
        weights = (added * self.is_correctable[:, None]).reshape(-1, 1)
        exact = schur - (self.dense_design.T @ (self.dense_design * weights)).toarray()
        units = np.outer(sizes, sizes)
        change = approximation.positive_part(exact / units) * units - schur
        rows, cols = np.indices(change.shape).reshape(2, -1) + split
        return precision + sparse.csr_array((change.ravel(), (rows, cols)), shape=precision.shape)


def _prior_quantiles(row: Floats, prior: Prior | Constant) -> list[float]:
    """One sd below the median, the median and one sd above, on the unconstrained scale."""
    values = prior.quantile(special.ndtr(np.array([-1.0, 0.0, 1.0])))
    if not isinstance(prior, Constant):  # those of gamma(0.001, 0.001) would round to its bound
        low, high = np.clip(prior.support, -1e100, 1e100)
        values = np.clip(values, np.nextafter(low + 1e-100, high), np.nextafter(high - 1e-100, low))
    return [unconstrain(row, value) for value in values]


def _antithetic_draws(size: int) -> Floats:
    """A Latin hypercube of normal draws and their negatives, with every variance exactly 1."""
    sizes = special.ndtri(0.5 + (np.arange(_PAIRS) + 0.5) / (2 * _PAIRS))
    rng = np.random.default_rng(0)
    half = rng.permuted(np.tile(sizes[:, None] / np.sqrt(np.mean(sizes**2)), size), axis=0)
    half *= rng.choice([-1.0, 1.0], half.shape)
    return np.vstack([half, -half])


def _design(layout: Layout) -> tuple[sparse.csr_array, Floats]:
    """X, which takes u to the linear predictors, one after another, and their offsets."""
    summands, count = layout.data.summands, len(layout.records)
    places, values = layout.data.entries(summands)
    rows = summands[:, [PREDICTOR]] * count + np.arange(count)
    entries = (values.ravel(), (rows.ravel(), places.ravel()))
    return layout.design_and_offset(entries, len(layout.spec.predictors) * count)


def _row_matrix(curvature: Floats) -> sparse.csr_array:
    """W, with the rows of X, from its entries as (predictors, predictors, records)."""
    width, _, count = curvature.shape
    columns = np.tile((np.arange(count)[:, None] + count * np.arange(width)).ravel(), width)
    values = curvature.transpose(0, 2, 1).ravel()
    return sparse.csr_array((values, columns, np.arange(0, len(values) + 1, width)))
