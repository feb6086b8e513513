"""Where each parameter of a model sits in the log density's arrays.

    | sparse factors' effects | dense factors' effects | coefficients | theta | 1 |
    0                    dense_start                effects      unknowns   dimension

The first three parts are u. A sparse factor is whitened level by level, and the rest of u, the
dense block, as one matrix. The final 1 is the coefficient of every offset.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any

import numpy as np
from scipy import sparse

from formulasurv.helpers.arrays import Floats, Ints
from formulasurv.inference.compiled.density import ONE, ZERO
from formulasurv.inference.compiled.rows import ABSENT, PREDICTOR, Data
from formulasurv.inference.compiled.scalars import COVARIANCE_FIELDS, PRIOR_FIELDS, REACH, encode
from formulasurv.inference.compiled.stretches import outlier_stretches
from formulasurv.likelihood import LOCATION
from formulasurv.priors.correlation import partial_priors
from formulasurv.priors.distributions import BambiPrior, Constant, Prior
from formulasurv.spec import Name, Specification

_FEW_LEVELS = 15


@dataclass(frozen=True)
class FactorEffects:
    """The part of u that holds one grouping factor's effects: all levels of each name in turn."""

    start: int
    names: list[Name]
    levels: int

    @property
    def stop(self) -> int:
        return self.start + len(self.names) * self.levels


class Layout:
    """The parameters' places, and the tables of priors, covariances and data that use them."""

    def __init__(self, spec: Specification) -> None:
        self.spec = spec
        self.records = np.flatnonzero(spec.records.weight > 0)
        if spec.factors:
            # Sorted by the largest factor, rows visit its effects in order, as caches like.
            codes = max(spec.design.codes.values(), key=np.max)[spec.outcome.rows[self.records]]
            self.records = self.records[np.argsort(codes, kind="stable")]
        self.likelihood = spec.outcome.likelihood(self.records)
        terms = [predictor.population for predictor in spec.predictors.values()]
        is_logged = {name: term.link.name == "log" for term in terms for name in term.coefficients}
        self.coefficients = [name for name in spec.scalars if name in is_logged]

        self._lay_out_effects()
        self.unknowns = self.effects + len(self.coefficients)
        self.priors: list[Prior | Constant] = []
        self._add_scalars(self.coefficients)
        self._lay_out_covariances()
        pairs = zip_longest(self.priors, [is_logged[name] for name in self.coefficients])
        encoded = [encode(prior, bool(logged)) for prior, logged in pairs]
        self.prior_table = np.array(encoded, dtype=float).reshape(-1, PRIOR_FIELDS)
        self._lay_out_data()

    @property
    def dimension(self) -> int:
        return self.effects + len(self.priors)

    def _lay_out_effects(self) -> None:
        by_factor: dict[str, list[Name]] = {}
        for group in self.spec.groups:
            by_factor.setdefault(group.factor.name, []).extend(group.effects)
        lengths = self.spec.vectors
        factors = [FactorEffects(0, names, lengths[names[0]]) for names in by_factor.values()]
        factors.sort(key=lambda factor: -factor.stop)
        # Shrunk coefficients all inform one another, so they can only be in the dense block.
        names = [name for own in self.spec.shrunk.values() for name in own]
        shrunk = [FactorEffects(0, [name], lengths.get(name, 1)) for name in names]
        always_dense = len(self.coefficients) + sum(factor.stop for factor in shrunk)
        count, self.updates_schur = _choose_blocks(factors, always_dense, len(self.records))
        self.effects, placed = 0, []
        self.place: dict[Name, int] = {}
        for factor in factors + shrunk:
            placed.append(replace(factor, start=self.effects))
            for name in factor.names:
                self.place[name] = self.effects
                self.effects += factor.levels
        self.sparse_factors, self.dense_factors = placed[:count], placed[count:]
        self.dense_start = self.sparse_factors[-1].stop if self.sparse_factors else 0

    def _add_scalars(self, names: Sequence[Name]) -> None:
        for name in names:
            prior = self.spec.priors.scalars[name]
            assert not isinstance(prior, BambiPrior)
            self.place[name] = self.dimension
            self.priors.append(prior)

    def _lay_out_covariances(self) -> None:
        spec = self.spec
        covariances, self.cholesky_size = [], ONE + 1
        self.partials: dict[Name, slice] = {}
        """Where each correlated term's partial correlations are, by its first effect."""
        self.scaled: dict[int, Ints] = {}
        """For each scale's place, the places of the effects that it is the scale of."""
        self._cholesky_places: dict[tuple[Name, Name], int] = {}
        for group in spec.groups:
            size = len(group.effects) if group.correlations else 1
            for first in range(0, len(group.effects), size):
                effects, start = group.effects[first : first + size], self.dimension
                self._add_scalars(group.scales[first : first + size])
                self.scaled |= {start + i: self._places(name) for i, name in enumerate(effects)}
                if size > 1:
                    eta = spec.priors.correlations[group.correlation].eta
                    self.priors += partial_priors(size, eta)
                    self.partials[effects[0]] = slice(start + size, self.dimension)
                covariances.append([size, start, start + size, self.cholesky_size])
                for i, j in np.transpose(np.tril_indices(size)).tolist():
                    self._cholesky_places[effects[i], effects[j]] = (
                        self.cholesky_size + i * size + j
                    )
                self.cholesky_size += size * size
        for scale, names in spec.shrunk.items():
            self._add_scalars([scale])
            self.scaled[self.place[scale]] = np.concatenate([self._places(name) for name in names])
            covariances.append([1, self.place[scale], 0, self.cholesky_size])
            self._cholesky_places |= {(name, name): self.cholesky_size for name in names}
            self.cholesky_size += 1
        self.covariances = np.array(covariances, dtype=np.int64).reshape(-1, COVARIANCE_FIELDS)

    def _places(self, name: Name) -> Ints:
        return self.place[name] + np.arange(self.spec.vectors.get(name, 1))

    def _lay_out_data(self) -> None:
        spec, factors = self.spec, list(self.spec.factors)
        rows, weight = spec.outcome.rows[self.records], spec.records.weight[self.records]
        summands: list[list[int]] = []
        columns: list[Floats] = []

        def add(index: int, column: Floats, factor: int, place: int) -> None:
            is_first = not summands or summands[-1][PREDICTOR] != index
            is_ones = (column == 1).all() and (is_first or factor != ABSENT)
            summands.append([index, ABSENT if is_ones else len(columns), factor, place])
            if not is_ones:
                columns.append(column)

        for index, (name, predictor) in enumerate(spec.predictors.items()):
            matrix, offset = spec.centred_columns(name)[rows], spec.design.offsets[name][rows]
            if name == LOCATION:
                for slope, stretch in outlier_stretches(spec, self.records, matrix).items():
                    self.prior_table[self.place[slope] - self.effects, REACH:] = stretch
            for own, column in zip(predictor.population.coefficients, matrix.T, strict=True):
                add(index, column, ABSENT, self.place[own])
            if offset.any():
                add(index, offset, ABSENT, self.dimension)
            for group in predictor.groups:
                for own, column in zip(group.effects, spec.design.columns[group].T, strict=True):
                    add(index, column[rows], factors.index(group.factor.name), self.place[own])
            for smooth in predictor.smooths:
                for entry, column in enumerate(spec.design.columns[smooth].T):
                    add(index, column[rows], ABSENT, self.place[smooth.weights] + entry)
            if not summands or summands[-1][PREDICTOR] != index:  # a formula such as 'shape ~ 0'
                add(index, offset, ABSENT, self.dimension)

        order = self.likelihood.order
        codes = [spec.design.codes[name][rows] for name in factors]
        self.data = Data(
            self.likelihood.rows,
            weight=np.empty(0) if (weight == 1).all() else weight[order],
            summands=np.array(summands, dtype=np.int64),
            columns=np.array([column[order] for column in columns]).reshape(-1, len(order)),
            codes=np.array([c[order] for c in codes], dtype=np.int64).reshape(-1, len(order)),
        )

    def design_and_offset(self, entries: Any, rows: int) -> tuple[sparse.csr_array, Floats]:
        """X and c of the linear predictors X u + c, from `csr_array`'s entries by place."""
        full = sparse.csr_array(entries, shape=(rows, self.dimension + 1))
        return full[:, : self.unknowns], full[:, [self.dimension]].toarray()[:, 0]

    def cholesky_places(self, factor: FactorEffects) -> Ints:
        """Where each entry of S, the prior's Cholesky factor for one level, is among them all."""
        names, places = factor.names, self._cholesky_places
        return np.array([[places.get((a, b), ZERO) for b in names] for a in names], dtype=np.int64)

    def dense_cholesky_places(self) -> Ints:
        """The same for the whole dense block, in which S is 1 for a coefficient."""
        places = ONE * np.eye(self.unknowns - self.dense_start, dtype=np.int64)
        for factor in self.dense_factors:
            own = slice(factor.start - self.dense_start, factor.stop - self.dense_start)
            places[own, own] = np.kron(self.cholesky_places(factor), np.eye(factor.levels))
        return places


def _choose_blocks(factors: list[FactorEffects], always_dense: int, rows: int) -> tuple[int, bool]:
    """How many factors are sparse, and whether each gradient updates the Schur complement.

    The best whitening has one sparse factor and does update it. For a dense block of order d, that
    takes about 8 d^3 ns to factorise and 0.6 d^2 ns for each sparse effect. It is allowed 10 ns a
    row, or 20 microseconds if that is more; and ten times as much where it serves a factor with few
    levels, whose scale ranges widely and drags the coefficients along.
    """
    if not factors:
        return 0, False

    def is_affordable(count: int, updates_schur: bool) -> bool:
        dense = always_dense + sum(factor.stop for factor in factors[count:])
        nanoseconds = 8 * dense**3 + (0.6 * factors[0].stop * dense**2 if updates_schur else 0)
        fewest = min(factor.levels for factor in (factors if updates_schur else factors[count:]))
        return nanoseconds <= max(20_000, 10 * rows) * (10 if fewest < _FEW_LEVELS else 1)

    if is_affordable(1, updates_schur=True):
        return 1, always_dense > 0 or len(factors) > 1
    counts = (count for count in range(1, len(factors)) if is_affordable(count, False))
    return next(counts, len(factors)), False
