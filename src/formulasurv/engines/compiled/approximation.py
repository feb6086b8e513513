"""Turns a Gaussian approximation of the likelihood into a whitened log density."""

import ctypes
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import cg

from formulasurv.arrays import Floats, Ints
from formulasurv.engines.compiled import density, rows, whitening
from formulasurv.engines.compiled.layout import Layout, Span
from formulasurv.engines.compiled.scalars import constrain
from formulasurv.native.memory import Packed
from formulasurv.priors.correlation import fill_cholesky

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


class Whitened:
    """The exact log posterior, in coordinates where `quadratic` would make it standard normal.

    What is too costly to follow the scales and correlations is frozen at `theta`.
    """

    def __init__(self, layout: Layout, quadratic: Quadratic, theta: Floats) -> None:
        self.layout = layout
        self._stages: list[Packed[whitening.Stage]] = []
        self._work = 0
        hessian, split = quadratic.hessian, layout.border
        edge = hessian[:, split:].toarray()
        pulls = np.column_stack([quadratic.pull[:split], -edge[:split]])
        border_hessian, border_pull = edge[split:], quadratic.pull[split:]
        if layout.coupled:
            self._add_factor(
                layout.staged[0], level_blocks(hessian, layout.staged[0]), pulls, _NO_LINKS
            )
        elif layout.staged:
            means = self._add_frozen_factors(hessian[:split, :split], pulls, theta)
            border_hessian = border_hessian + pulls[:, 1:].T @ -means[:, 1:]
            border_pull = border_pull + pulls[:, 1:].T @ means[:, 0]
            border_hessian = (border_hessian + border_hessian.T) / 2
        centre, root, self.log_volume = np.empty(0), np.empty((0, 0)), 0.0
        if layout.coupled or layout.small:
            effects, source = layout.effects - split, layout.border_source()
            self._add(
                split,
                effects,
                source,
                border_hessian[..., None],
                border_pull[:, None, None],
                _NO_LINKS,
            )
        else:
            root = np.ascontiguousarray(np.linalg.inv(np.linalg.cholesky(border_hessian)).T)
            centre, self.log_volume = root @ (root.T @ border_pull), np.log(root.diagonal()).sum()
        self.problem = Packed(
            density.Problem(
                evaluate=density.evaluator().address,
                dimension=layout.dimension,
                effects=layout.effects,
                coefficients=len(layout.coefficients),
                factors=layout.factors,
                work=self._work + rows.workspace_size(layout.description.width),
                rows_scratch=self._work,
                priors=layout.prior_table,
                covariances=layout.covariances,
                stages=np.array([stage.address for stage in self._stages], dtype=np.int64),
                coupled=layout.coupled,
                centre=centre,
                root=root,
                data=layout.data,
            )
        )

    def evaluate(
        self, positions: Floats, spread: Callable[..., Any] = map
    ) -> tuple[Floats, Floats, Floats]:
        """For each position: the log density, its gradient, and u followed by the scalars.

        `spread` may be a thread pool's `map`, since the compiled code holds no GIL.
        """
        positions = np.ascontiguousarray(positions, dtype=float)
        values, gradients = np.empty((len(positions), 1)), np.empty_like(positions)
        draws = np.empty((len(positions), self.layout.dimension + len(self.layout.coefficients)))
        function = density.evaluator().ctypes
        wants = density.WANT_DENSITY | density.WANT_DRAW

        def evaluate_one(*arrays: Floats) -> None:
            function(self.problem.address, *map(ctypes.c_double.from_buffer, arrays), wants)

        list(spread(evaluate_one, positions, gradients, values, draws))
        return values[:, 0] + self.log_volume, gradients, draws

    def _add(
        self, start: int, effects: int, source: Ints, hessian: Floats, pull: Floats, links: Any
    ) -> None:
        stage = whitening.Stage(
            start,
            self._work,
            effects,
            source,
            np.ascontiguousarray(hessian),
            np.ascontiguousarray(pull),
            self.layout.border,
            links.row.astype(np.int64),
            links.col.astype(np.int64),
            -links.data,
        )
        self._stages.append(Packed(stage))
        self._work += whitening.workspace_size(len(source), hessian.shape[2], pull.shape[1])

    def _add_factor(self, span: Span, blocks: Floats, pulls: Floats, links: Any) -> None:
        size = len(span.effects)
        pull = pulls.reshape(size, span.levels, -1).transpose(0, 2, 1)
        self._add(span.start, size, self.layout.source(span), blocks, pull, links)

    def _add_frozen_factors(self, hessian: Any, pulls: Floats, theta: Floats) -> Floats:
        """Add a stage for each large factor. Returns the effects' means as `pulls` holds pulls.

        The stages are a block Cholesky factorisation that keeps no fill between levels, which is
        exact for nested factors. Their pulls are chosen to give the exact means at `theta`.
        """
        layout, remaining, pattern = self.layout, hessian, hessian != 0
        factors, parts = _prior_factors(layout, theta), []
        for span in layout.staged:
            spread = np.linalg.inv(factors[layout.source(span)])
            prior = np.repeat((spread.T @ spread)[..., None], span.levels, axis=2)
            blocks = level_blocks(remaining, span)
            if span.start:
                blocks = positive_part(blocks)
            inverse = as_sparse(np.linalg.inv((prior + blocks).T).T)
            later = np.arange(hessian.shape[0]) >= span.stop
            links = remaining[span.start : span.stop] @ sparse.diags_array(later.astype(float))
            remaining = remaining - (links.T @ inverse @ links).multiply(pattern)
            parts.append((span, as_sparse(prior), blocks, inverse, links))
        precision = hessian + sparse.block_diag([part[1] for part in parts], format="csr")
        guess = sparse.block_diag([part[3] for part in parts], format="csr")
        means = np.column_stack([cg(precision, p, rtol=1e-10, M=guess)[0] for p in pulls.T])
        for span, prior, blocks, _, links in parts:
            own = (prior + as_sparse(blocks)) @ means[span.start : span.stop] + links @ means
            self._add_factor(span, blocks, own, links.tocoo())
        return means


def _prior_factors(layout: Layout, theta: Floats) -> Floats:
    priors = layout.prior_table[len(layout.coefficients) :]
    values = np.array([constrain(prior, x)[0] for prior, x in zip(priors, theta, strict=True)])
    factors = np.zeros(layout.factors)
    for size, scales, partials, start in layout.covariances:
        factor = factors[start : start + size * size].reshape(size, size)
        fill_cholesky(values[partials - layout.unknowns :], factor)
        factor *= values[scales - layout.unknowns :][:size, None]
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


def as_sparse(blocks: Floats) -> Any:
    size, _, levels = blocks.shape
    row, column, level = np.indices(blocks.shape).reshape(3, -1)
    entries = (blocks.ravel(), (row * levels + level, column * levels + level))
    return sparse.csr_array(entries, shape=(size * levels, size * levels))


def positive_part(blocks: Floats) -> Floats:
    values, vectors = np.linalg.eigh(blocks.T)
    return ((vectors * np.maximum(values, 0)[:, None]) @ vectors.transpose(0, 2, 1)).T
