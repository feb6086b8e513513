"""Turns a Gaussian approximation of the likelihood into a whitened log density."""

import ctypes
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import cg

from formulasurv.helpers.arrays import Floats
from formulasurv.inference.compiled import density, rows, shifts
from formulasurv.inference.compiled.layout import FactorEffects, Layout
from formulasurv.inference.compiled.scalars import constrain, fill_choleskys
from formulasurv.inference.compiled.whitening import Whitening
from formulasurv.native.memory import Packed


class Approximation(NamedTuple):
    """exp(r'u - u'Hu / 2), in place of the likelihood times the coefficients' priors."""

    precision: Any
    """H, as a sparse matrix."""
    linear_term: Floats
    """r."""

    def towards(self, other: Approximation, step: float) -> Approximation:
        if step == 1:
            return other
        pairs = zip(self, other, strict=True)
        return Approximation(*((1 - step) * old + step * new for old, new in pairs))


class WhitenedDensity:
    """The exact log posterior, in coordinates where the approximation makes it standard normal.

    What is too costly to follow the scales and correlations is fixed at `theta`. An `earlier`
    density of the same layout saves recording the whitening again.
    """

    def __init__(
        self,
        layout: Layout,
        plan: shifts.Shifts,
        approximation: Approximation,
        theta: Floats,
        earlier: Self | None = None,
    ) -> None:
        self.layout = layout
        constants, cross, self._log_jacobian = _tape_constants(layout, approximation, theta)
        is_reusable = earlier is not None and not any(own.nnz for own in cross)
        whitening = earlier._whitening if earlier and is_reusable else Whitening(layout, cross)
        self._whitening: Whitening = whitening
        work_size = 2 * whitening.tape.size + density.PER_SCALAR * len(layout.priors)
        work_size += shifts.workspace_size(plan) + rows.workspace_size(len(layout.spec.predictors))
        problem = density.Problem(
            evaluate=density.evaluator().address,
            dimension=layout.dimension,
            effects=layout.effects,
            coefficients=len(layout.coefficients),
            priors=layout.prior_table,
            thresholds=np.full(len(theta), np.inf),
            covariances=layout.covariances,
            whitening=whitening.tape.program(constants),
            tape_size=whitening.tape.size,
            z=whitening.z.start,
            u=whitening.u.start,
            choleskys=whitening.choleskys.start,
            first_cholesky=whitening.first_cholesky.start,
            work_size=work_size,
            data=layout.data,
            shifts=plan,
        )
        self.problem = Packed(problem)

    def stretch_above(self, thresholds: Floats) -> None:
        """From now on, take theta along axes that are stretched above these thresholds."""
        self.problem.value.thresholds[:] = thresholds

    def evaluate(
        self, positions: Floats, mapper: Callable[..., Any] = map, extra: int = 0
    ) -> tuple[Floats, Floats, Floats]:
        """For each position: the log density, its gradient, and u followed by the scalars' values.

        `mapper` may be a thread pool's `map`, since the compiled code holds no GIL. `extra` is the
        length of what `evaluate_unshifted` reads after the scalars.
        """
        positions = np.ascontiguousarray(positions, dtype=float)
        values, gradients = np.empty((len(positions), 1)), np.empty_like(positions)
        length = self.layout.dimension + len(self.layout.coefficients) + extra
        draws, function = np.empty((len(positions), length)), density.evaluator().ctypes
        wants = density.WANT_DENSITY | density.WANT_DRAW | (density.WANT_SHIFTS if extra else 0)

        def evaluate_one(*arrays: Floats) -> None:
            function(self.problem.address, *map(ctypes.c_double.from_buffer, arrays), wants)

        list(mapper(evaluate_one, positions, gradients, values, draws))
        return values[:, 0] + self._log_jacobian, gradients, draws

    def evaluate_unshifted(self, positions: Floats) -> tuple[Floats, Floats, Floats]:
        """For each position: u before the shifts, the gradient by it, and the shifts' records.

        That gradient leaves out the effects' prior, which the whitening adds.
        """
        unknowns, count = self.layout.unknowns, len(self.problem.value.shifts.widths)
        extra = 2 * unknowns + shifts.FIELDS * count
        draws = self.evaluate(positions, extra=extra)[2]
        u, gradients, records = np.hsplit(draws[:, -extra:], [unknowns, 2 * unknowns])
        return u, gradients, records.reshape(len(positions), count, shifts.FIELDS)


def _tape_constants(
    layout: Layout, approximation: Approximation, theta: Floats
) -> tuple[dict[str, Floats], list[Any], float]:
    """The named constants of `Whitening`, its `cross`, and any log Jacobian that it leaves out.

    With s for the sparse factors and d for the dense block, the linear term of u_s given u_d is
    r_s - H_sd u_d. `linear_terms` holds that as the columns [r_s, -H_sd].
    """
    (precision, linear_term), split = approximation, layout.dense_start
    columns = precision[:, split:].toarray()
    linear_terms = np.column_stack([linear_term[:split], -columns[:split]])
    dense, dense_term, parts = columns[split:], linear_term[split:], []
    if layout.updates_schur:
        blocks = level_blocks(precision, layout.sparse_factors[0])
        parts = [(blocks, linear_terms, sparse.coo_array((1, 1)))]
    elif layout.sparse_factors:
        parts, means = _incomplete_cholesky(layout, precision[:split, :split], linear_terms, theta)
        schur = dense - linear_terms[:, 1:].T @ means[:, 1:]
        dense, dense_term = (schur + schur.T) / 2, dense_term + linear_terms[:, 1:].T @ means[:, 0]
    constants, log_jacobian = {"precision": dense, "linear_term": dense_term}, 0.0
    for k, (blocks, own, cross) in enumerate(parts):
        own = own.reshape(len(blocks), blocks.shape[2], -1).transpose(0, 2, 1)
        constants |= {f"precision{k}": blocks, f"linear_terms{k}": own, f"cross{k}": -cross.data}
    if not (layout.updates_schur or layout.dense_factors):
        upper = np.linalg.inv(np.linalg.cholesky(dense)).T
        constants |= {"covariance_factor": upper, "mean": upper @ (upper.T @ dense_term)}
        log_jacobian = np.log(upper.diagonal()).sum()
    return constants, [cross for _, _, cross in parts], log_jacobian


def _incomplete_cholesky(
    layout: Layout, precision: Any, linear_terms: Floats, theta: Floats
) -> tuple[list[tuple[Floats, Floats, Any]], Floats]:
    """Each sparse factor's (level blocks, linear terms, cross precision), and the effects' means.

    The factors are eliminated in turn, with any fill-in between levels dropped, which is exact for
    nested factors. Conjugate gradients give the exact means at `theta`, for each column of
    `linear_terms`. Each factor's linear terms are then chosen so that the map reproduces them.
    """
    remaining, pattern = precision, precision != 0
    choleskys, priors, inverses, eliminated = _prior_choleskys(layout, theta), [], [], []
    for factor in layout.sparse_factors:
        inverse = np.linalg.inv(choleskys[layout.cholesky_places(factor)])
        prior = np.repeat((inverse.T @ inverse)[..., None], factor.levels, axis=2)
        blocks = level_blocks(remaining, factor)
        if factor.start:  # without its fill-in, a Schur complement may be indefinite
            blocks = positive_part(blocks)
        priors.append(_as_sparse(prior))
        inverses.append(_as_sparse(np.linalg.inv((prior + blocks).T).T))
        is_later = np.arange(precision.shape[0]) >= factor.stop
        cross = remaining[factor.start : factor.stop] @ sparse.diags_array(is_later.astype(float))
        remaining = remaining - (cross.T @ inverses[-1] @ cross).multiply(pattern)
        eliminated.append((slice(factor.start, factor.stop), blocks, cross))
    posterior = precision + sparse.block_diag(priors, format="csr")
    jacobi = sparse.block_diag(inverses, format="csr")
    means = np.column_stack([cg(posterior, r, rtol=1e-10, M=jacobi)[0] for r in linear_terms.T])
    return [
        (blocks, (prior + _as_sparse(blocks)) @ means[own] + cross @ means, cross.tocoo())
        for prior, (own, blocks, cross) in zip(priors, eliminated, strict=True)
    ], means


def _prior_choleskys(layout: Layout, theta: Floats) -> Floats:
    priors = layout.prior_table[len(layout.coefficients) :]
    values = np.array([constrain(prior, x)[0] for prior, x in zip(priors, theta, strict=True)])
    choleskys = np.zeros(layout.cholesky_size)
    fill_choleskys(layout.covariances, np.append(np.zeros(layout.unknowns), values), choleskys)
    return choleskys


def level_blocks(precision: Any, factor: FactorEffects) -> Floats:
    """The diagonal block of each level, as (effects, effects, levels)."""
    size, levels = len(factor.names), factor.levels
    blocks = np.empty((size, size, levels))
    for gap in range(size):
        diagonal = precision.diagonal(gap * levels)[factor.start :]
        for k in range(size - gap):
            blocks[k, k + gap] = blocks[k + gap, k] = diagonal[k * levels :][:levels]
    return blocks


def _as_sparse(blocks: Floats) -> Any:
    """The inverse of `level_blocks`, for a matrix of one factor."""
    size, _, levels = blocks.shape
    row, column, level = np.indices(blocks.shape).reshape(3, -1)
    entries = (blocks.ravel(), (row * levels + level, column * levels + level))
    return sparse.csr_array(entries, shape=(size * levels, size * levels))


def positive_part(blocks: Floats) -> Floats:
    """A symmetric matrix, or one for each level, with its negative eigenvalues set to zero."""
    values, vectors = np.linalg.eigh(blocks.T)
    return ((vectors * np.maximum(values, 0)[..., None, :]) @ vectors.mT).T
