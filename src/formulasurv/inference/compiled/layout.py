"""Where each parameter of a model sits in the log density's arrays."""

from dataclasses import dataclass

import numpy as np

from formulasurv.helpers.arrays import Floats, Ints
from formulasurv.inference.compiled.cliffs import find_cliffs
from formulasurv.inference.compiled.density import ONE, ZERO
from formulasurv.inference.compiled.rows import ABSENT, Data
from formulasurv.inference.compiled.scalars import CLIFF_REACH, PRIOR_FIELDS, encode
from formulasurv.likelihood import LOCATION
from formulasurv.priors.correlation import partial_priors
from formulasurv.priors.distributions import BambiPrior, Constant, Prior
from formulasurv.spec import Name, Specification

_FEW_LEVELS = 15


@dataclass(frozen=True)
class Span:
    """The part of u that holds one factor's effects, effect by effect."""

    start: int
    effects: list[Name]
    levels: int

    @property
    def stop(self) -> int:
        return self.start + len(self.effects) * self.levels


class Layout:
    """u holds the factors that have stages of their own, then the border: the rest of it."""

    def __init__(self, spec: Specification) -> None:
        self.spec = spec
        self.records = np.flatnonzero(spec.records.weight > 0)
        if spec.factors:
            # Sorted by the largest factor, rows visit its effects in order, as caches like.
            codes = max(spec.design.codes.values(), key=np.max)[spec.outcome.rows[self.records]]
            self.records = self.records[np.argsort(codes, kind="stable")]
        self.weight = spec.records.weight[self.records]
        self.likelihood = spec.outcome.likelihood(self.records)
        terms = [predictor.population for predictor in spec.predictors.values()]
        self._links = {name: term.link.name for term in terms for name in term.coefficients}
        self.coefficients = [name for name in spec.scalars if name in self._links]

        self._lay_out_effects()
        self.unknowns = self.effects + len(self.coefficients)
        self.place |= {name: self.effects + i for i, name in enumerate(self.coefficients)}
        self._lay_out_scalars()
        self.dimension = self.effects + len(self.priors)
        self._lay_out_terms()

    def _lay_out_effects(self) -> None:
        by_factor: dict[str, list[Name]] = {}
        for group in self.spec.groups:
            by_factor.setdefault(group.factor.name, []).extend(group.effects)
        lengths = self.spec.vectors
        spans = [Span(0, names, lengths[names[0]]) for names in by_factor.values()]
        spans.sort(key=lambda span: -span.stop)
        # Shrunk coefficients all inform one another, so they can only be in the border.
        names = [name for own in self.spec.shrunk.values() for name in own]
        shrunk = [Span(0, [name], lengths.get(name, 1)) for name in names]
        dense = len(self.coefficients) + sum(span.stop for span in shrunk)
        staged, self.coupled = _plan(spans, dense, len(self.records))
        spans += shrunk
        self.effects, self.spans = 0, []
        self.place: dict[Name, int] = {}
        for span in spans:
            self.spans.append(Span(self.effects, span.effects, span.levels))
            self.place |= {
                name: self.effects + k * span.levels for k, name in enumerate(span.effects)
            }
            self.effects += span.stop
        self.staged, self.small = self.spans[:staged], self.spans[staged:]
        self.border = self.staged[-1].stop if self.staged else 0

    def _lay_out_scalars(self) -> None:
        spec = self.spec
        self.priors = [self._prior(name) for name in self.coefficients]
        covariances, self.factors = [], ONE + 1
        self.partials: dict[Name, slice] = {}
        """Where each correlated term's partial correlations are, by its first effect."""
        self.scaled: dict[int, Ints] = {}
        """For each scale's place, the places of the effects that it is the scale of."""
        self._sources: dict[tuple[Name, Name], int] = {}
        for group in spec.groups:
            size = len(group.effects) if group.correlations else 1
            for first in range(0, len(group.effects), size):
                effects, scales = (
                    group.effects[first : first + size],
                    group.scales[first : first + size],
                )
                start = self.effects + len(self.priors)
                self.place |= {name: start + i for i, name in enumerate(scales)}
                levels = np.arange(len(group.factor.levels))
                self.scaled |= {start + i: self.place[n] + levels for i, n in enumerate(effects)}
                self.priors += map(self._prior, scales)
                if size > 1:
                    self.priors += partial_priors(
                        size, spec.priors.correlations[group.correlation].eta
                    )
                    self.partials[effects[0]] = slice(start + size, self.effects + len(self.priors))
                covariances.append([size, start, start + size, self.factors])
                for i, j in np.transpose(np.tril_indices(size)).tolist():
                    self._sources[effects[i], effects[j]] = self.factors + i * size + j
                self.factors += size * size
        for scale, steps in spec.shrunk.items():
            self.place[scale] = self.effects + len(self.priors)
            self.scaled[self.place[scale]] = np.concatenate(
                [self.place[name] + np.arange(spec.vectors.get(name, 1)) for name in steps]
            )
            self.priors.append(self._prior(scale))
            covariances.append([1, self.place[scale], 0, self.factors])
            self._sources |= {(name, name): self.factors for name in steps}
            self.factors += 1
        self.covariances = np.array(covariances, dtype=np.int64).reshape(-1, 4)
        flags = [self._links[name] == "log" for name in self.coefficients] + [False] * len(
            self.priors
        )
        encoded = [encode(prior, flag) for prior, flag in zip(self.priors, flags, strict=False)]
        self.prior_table = np.array(encoded, dtype=float).reshape(-1, PRIOR_FIELDS)

    def _prior(self, name: Name) -> Prior | Constant:
        prior = self.spec.priors.scalars[name]
        assert not isinstance(prior, BambiPrior)
        return prior

    def _lay_out_terms(self) -> None:
        spec = self.spec
        rows = spec.outcome.rows[self.records]
        factors = list(spec.factors)
        terms: list[list[int]] = []
        columns: list[Floats] = []

        def add(index: int, column: Floats, factor: int, place: int) -> None:
            is_first = not terms or terms[-1][0] != index
            is_ones = (column == 1).all() and (is_first or factor != ABSENT)
            terms.append([index, ABSENT if is_ones else len(columns), factor, place])
            if not is_ones:
                columns.append(column)

        for index, (name, predictor) in enumerate(spec.predictors.items()):
            matrix, offset = spec.centred_columns(name)[rows], spec.design.offsets[name][rows]
            if name == LOCATION:
                for slope, cliff in find_cliffs(spec, self.records, matrix).items():
                    self.prior_table[self.place[slope] - self.effects, CLIFF_REACH:] = cliff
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
            if not terms or terms[-1][0] != index:  # a formula such as 'shape ~ 0'
                add(index, offset, ABSENT, self.dimension)

        order = self.likelihood.order
        codes = [spec.design.codes[name][rows] for name in factors]
        self.data = Data(
            self.likelihood.rows,
            weight=np.empty(0) if (self.weight == 1).all() else self.weight[order],
            terms=np.array(terms, dtype=np.int64),
            columns=np.array([column[order] for column in columns]).reshape(-1, len(order)),
            codes=np.array([c[order] for c in codes], dtype=np.int64).reshape(-1, len(order)),
        )

    def source(self, span: Span) -> Ints:
        """Where to find each entry of the prior factor of one of a factor's levels."""
        names = span.effects
        return np.array(
            [[self._sources.get((a, b), ZERO) for b in names] for a in names], dtype=np.int64
        )

    def border_source(self) -> Ints:
        source = ONE * np.eye(self.unknowns - self.border, dtype=np.int64)
        for span in self.small:
            own = slice(span.start - self.border, span.stop - self.border)
            source[own, own] = np.kron(self.source(span), np.eye(span.levels, dtype=np.int64))
        return source


def _plan(spans: list[Span], coefficients: int, rows: int) -> tuple[int, bool]:
    """How many factors get their own stage, and whether the border follows the first one's scales.

    Exact whitening has one stage, and costs the cube of the border. That is worth most where a
    factor has few levels, since its scale then ranges widely and drags the coefficients along.
    """
    if not spans:
        return 0, False

    def affordable(staged: int, coupled: bool) -> bool:
        border = coefficients + sum(span.stop for span in spans[staged:])
        nanoseconds = 8 * border**3 + coupled * 0.6 * spans[0].stop * border**2
        served = spans[0 if coupled else staged]
        few = served.levels < _FEW_LEVELS or any(s.levels < _FEW_LEVELS for s in spans[staged:])
        return nanoseconds <= max(20_000, 10 * rows) * (10 if few else 1)

    if affordable(1, coupled=True):
        return 1, coefficients > 0 or len(spans) > 1
    return next(
        (n for n in range(1, len(spans)) if affordable(n, coupled=False)), len(spans)
    ), False
