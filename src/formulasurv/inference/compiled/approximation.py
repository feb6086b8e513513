"""Turns a Gaussian approximation of the likelihood into a whitened log density."""

import ctypes
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import cg

from formulasurv.helpers.arrays import Floats
from formulasurv.inference.compiled import density, rows
from formulasurv.inference.compiled.layout import Layout, Span
from formulasurv.inference.compiled.lifting import FIELDS, Lifts, lift_workspace_size
from formulasurv.inference.compiled.scalars import build_factors, constrain
from formulasurv.inference.compiled.whitening import Whitening
from formulasurv.native.memory import Packed

_NO_LINKS = sparse.coo_array((1, 1))


@dataclass(frozen=True)
class Quadratic:
    """exp(pull' u - u' hessian u / 2): the likelihood, times the coefficients' priors."""

    hessian: Any
    pull: Floats

    def towards(self, other: "Quadratic", step: float) -> "Quadratic":
        if step == 1:
            return other
        return Quadratic(
            (1 - step) * self.hessian + step * other.hessian,
            (1 - step) * self.pull + step * other.pull,
        )


class Unlifted(NamedTuple):
    """What lies between the whitening and the lifts, for each position."""

    u: Floats
    gradients: Floats
    """By u, of all but the prior that the whitening gives the effects."""
    records: Floats


class Whitened:
    """The exact log posterior, in coordinates where `quadratic` would make it standard normal.

    What is too costly to follow the scales and correlations is frozen at `theta`. An `earlier`
    density of the same layout saves recording the whitening again.
    """

    def __init__(
        self,
        layout: Layout,
        lifts: Lifts,
        quadratic: Quadratic,
        theta: Floats,
        earlier: "Whitened | None" = None,
    ) -> None:
        self.layout, self.log_volume = layout, 0.0
        hessian, split = quadratic.hessian, layout.border
        edge = hessian[:, split:].toarray()
        pulls = np.column_stack([quadratic.pull[:split], -edge[:split]])
        values, links = {"hessian": edge[split:], "pull": quadratic.pull[split:]}, []
        if layout.coupled:
            stages = [(level_blocks(hessian, layout.staged[0]), pulls, _NO_LINKS)]
        elif layout.staged:
            stages, means = _frozen_stages(layout, hessian[:split, :split], pulls, theta)
            schur = values["hessian"] - pulls[:, 1:].T @ means[:, 1:]
            values = {
                "hessian": (schur + schur.T) / 2,
                "pull": values["pull"] + pulls[:, 1:].T @ means[:, 0],
            }
        else:
            stages = []
        for k, (blocks, own, slopes) in enumerate(stages):
            own = own.reshape(len(blocks), blocks.shape[2], -1).transpose(0, 2, 1)
            values |= {f"hessian{k}": blocks, f"pulls{k}": own, f"links{k}": -slopes.data}
            links.append(slopes)
        if not (layout.coupled or layout.small):
            root = values["root"] = np.linalg.inv(np.linalg.cholesky(values["hessian"])).T
            values["centre"], self.log_volume = (
                root @ (root.T @ values["pull"]),
                np.log(root.diagonal()).sum(),
            )

        is_reusable = earlier is not None and not any(slopes.nnz for slopes in links)
        self.whitening: Whitening = (
            earlier.whitening if earlier and is_reusable else Whitening(layout, links)
        )
        tape = self.whitening.tape
        work = (
            2 * tape.size
            + density.KEPT * len(layout.priors)
            + lift_workspace_size(lifts)
            + rows.workspace_size(len(layout.spec.predictors))
        )
        self.problem = Packed(
            density.Problem(
                evaluate=density.evaluator().address,
                dimension=layout.dimension,
                effects=layout.effects,
                coefficients=len(layout.coefficients),
                priors=layout.prior_table,
                knees=np.full(len(theta), np.inf),
                covariances=layout.covariances,
                whitening=tape.program(values),
                bar=tape.size,
                z=self.whitening.z.start,
                u=self.whitening.u.start,
                factors=self.whitening.factors.start,
                first_factor=self.whitening.first_factor.start,
                work=work,
                data=layout.data,
                lifts=lifts,
            )
        )

    def bend_at(self, knees: Floats) -> None:
        """From now on, take positions along axes that are bent at these knees."""
        self.problem.value.knees[:] = knees

    def evaluate(
        self, positions: Floats, spread: Callable[..., Any] = map
    ) -> tuple[Floats, Floats, Floats]:
        """For each position: the log density, its gradient, and u followed by the scalars.

        `spread` may be a thread pool's `map`, since the compiled code holds no GIL.
        """
        return self._evaluate(positions, 0, spread)

    def evaluate_unlifted(self, positions: Floats) -> Unlifted:
        unknowns, count = self.layout.unknowns, len(self.problem.value.lifts.softness)
        extra = 2 * unknowns + FIELDS * count
        u, gradients, records = np.hsplit(
            self._evaluate(positions, extra, map)[2][:, -extra:], [unknowns, 2 * unknowns]
        )
        return Unlifted(u, gradients, records.reshape(len(positions), count, FIELDS))

    def _evaluate(
        self, positions: Floats, extra: int, spread: Callable[..., Any]
    ) -> tuple[Floats, Floats, Floats]:
        positions = np.ascontiguousarray(positions, dtype=float)
        values, gradients = np.empty((len(positions), 1)), np.empty_like(positions)
        length = self.layout.dimension + len(self.layout.coefficients) + extra
        draws, function = np.empty((len(positions), length)), density.evaluator().ctypes
        wants = density.WANT_DENSITY | density.WANT_DRAW | (density.WANT_LIFTS if extra else 0)

        def evaluate_one(*arrays: Floats) -> None:
            function(self.problem.address, *map(ctypes.c_double.from_buffer, arrays), wants)

        list(spread(evaluate_one, positions, gradients, values, draws))
        return values[:, 0] + self.log_volume, gradients, draws


def _frozen_stages(
    layout: Layout, hessian: Any, pulls: Floats, theta: Floats
) -> tuple[list[tuple[Floats, Floats, Any]], Floats]:
    """Each large factor's blocks, pulls and links; and the effects' means, laid out as `pulls`.

    The stages are a block Cholesky factorisation that keeps no fill between levels, which is
    exact for nested factors. Their pulls are chosen to give the exact means at `theta`.
    """
    remaining, pattern = hessian, hessian != 0
    factors, parts = _prior_factors(layout, theta), []
    for span in layout.staged:
        spread = np.linalg.inv(factors[layout.source(span)])
        prior = np.repeat((spread.T @ spread)[..., None], span.levels, axis=2)
        blocks = level_blocks(remaining, span)
        if span.start:
            blocks = positive_part(blocks)
        inverse = _as_sparse(np.linalg.inv((prior + blocks).T).T)
        later = np.arange(hessian.shape[0]) >= span.stop
        links = remaining[span.start : span.stop] @ sparse.diags_array(later.astype(float))
        remaining = remaining - (links.T @ inverse @ links).multiply(pattern)
        parts.append((span, _as_sparse(prior), blocks, inverse, links))
    precision = hessian + sparse.block_diag([part[1] for part in parts], format="csr")
    guess = sparse.block_diag([part[3] for part in parts], format="csr")
    means = np.column_stack([cg(precision, p, rtol=1e-10, M=guess)[0] for p in pulls.T])
    stages = [
        (
            blocks,
            (prior + _as_sparse(blocks)) @ means[span.start : span.stop] + links @ means,
            links.tocoo(),
        )
        for span, prior, blocks, _, links in parts
    ]
    return stages, means


def _prior_factors(layout: Layout, theta: Floats) -> Floats:
    priors = layout.prior_table[len(layout.coefficients) :]
    values = np.array([constrain(prior, x)[0] for prior, x in zip(priors, theta, strict=True)])
    factors = np.zeros(layout.factors)
    build_factors(layout.covariances, np.append(np.zeros(layout.unknowns), values), factors)
    return factors


def level_blocks(hessian: Any, span: Span) -> Floats:
    """Each level's own block, as (effects, effects, levels)."""
    size = len(span.effects)
    blocks = np.empty((size, size, span.levels))
    for gap in range(size):
        diagonal = hessian.diagonal(gap * span.levels)[span.start :]
        for k in range(size - gap):
            blocks[k, k + gap] = blocks[k + gap, k] = diagonal[k * span.levels :][: span.levels]
    return blocks


def _as_sparse(blocks: Floats) -> Any:
    size, _, levels = blocks.shape
    row, column, level = np.indices(blocks.shape).reshape(3, -1)
    entries = (blocks.ravel(), (row * levels + level, column * levels + level))
    return sparse.csr_array(entries, shape=(size * levels, size * levels))


def positive_part(blocks: Floats) -> Floats:
    values, vectors = np.linalg.eigh(blocks.T)
    return ((vectors * np.maximum(values, 0)[:, None]) @ vectors.transpose(0, 2, 1)).T
