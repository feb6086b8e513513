"""Where each parameter of a model sits in the log density's arrays."""

from dataclasses import dataclass

import numpy as np

from formulasurv.arrays import Floats, Ints
from formulasurv.description import Description
from formulasurv.engines.compiled.cliffs import find_cliffs
from formulasurv.engines.compiled.density import ONE, ZERO
from formulasurv.engines.compiled.rows import ABSENT, Data
from formulasurv.engines.compiled.scalars import CLIFF_REACH, PRIOR_FIELDS, encode
from formulasurv.formula.coding import Name
from formulasurv.priors.correlation import partial_priors
from formulasurv.priors.distributions import BambiPrior, Constant, Prior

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

    def __init__(self, description: Description) -> None:
        self.description = description
        self.records = np.flatnonzero(description.response.records.weight > 0)
        if description.factors:
            # Sorted by the largest factor, rows visit its effects in order, as caches like.
            codes = max(description.codes.values(), key=np.max)[
                description.response.rows[self.records]
            ]
            self.records = self.records[np.argsort(codes, kind="stable")]
        self.weight = description.response.records.weight[self.records]
        self.likelihood = description.likelihood(self.records)
        self.coefficients = [n for p in description.predictors.values() for n in p.coefficients]
        self.coefficients += description.constants.values()
        self.coefficients = [name for name in self.coefficients if name not in description.steps]
        self._lay_out_effects()
        self.unknowns = self.effects + len(self.coefficients)
        self.place |= {name: self.effects + i for i, name in enumerate(self.coefficients)}
        self._lay_out_scalars()
        self.dimension = self.effects + len(self.priors)
        self._lay_out_terms()

    def _lay_out_effects(self) -> None:
        by_factor: dict[str, list[Name]] = {}
        for group in self.description.groups:
            by_factor.setdefault(group.factor.name, []).extend(group.effects)
        factors, steps = self.description.factors, self.description.steps
        spans = [Span(0, names, len(factors[f].levels)) for f, names in by_factor.items()]
        spans.sort(key=lambda span: -span.stop)
        staged, self.coupled = _plan(spans, len(self.coefficients) + len(steps), len(self.records))
        # The spline's steps all inform one another, so they can only be in the border.
        spans += [Span(0, [name], 1) for name in steps]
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
        description = self.description
        parameters = description.distribution.parameters
        logged = {n for i, n in description.constants.items() if parameters[i - 1].link == "log"}
        self.priors = [self._prior(name) for name in self.coefficients]
        covariances, self.factors = [], ONE + 1
        self.partials: dict[Name, slice] = {}
        """Where each correlated term's partial correlations are, by its first effect."""
        self.scaled: dict[int, Ints] = {}
        """For each scale's place, the places of the effects that it is the scale of."""
        self._sources: dict[tuple[Name, Name], int] = {}
        for group in description.groups:
            size = len(group.effects) if group.correlated else 1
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
                        size, description.priors.correlations[group.correlation].eta
                    )
                    self.partials[effects[0]] = slice(start + size, self.effects + len(self.priors))
                covariances.append([size, start, start + size, self.factors])
                for i, j in np.transpose(np.tril_indices(size)).tolist():
                    self._sources[effects[i], effects[j]] = self.factors + i * size + j
                self.factors += size * size
        for scale, steps in description.priors.shrunk.items():
            self.place[scale] = self.effects + len(self.priors)
            self.scaled[self.place[scale]] = np.array([self.place[name] for name in steps])
            self.priors.append(self._prior(scale))
            covariances.append([1, self.place[scale], 0, self.factors])
            self._sources |= {(name, name): self.factors for name in steps}
            self.factors += 1
        self.covariances = np.array(covariances, dtype=np.int64).reshape(-1, 4)
        flags = [name in logged for name in self.coefficients] + [False] * len(self.priors)
        encoded = [encode(prior, flag) for prior, flag in zip(self.priors, flags, strict=False)]
        self.prior_table = np.array(encoded, dtype=float).reshape(-1, PRIOR_FIELDS)

    def _prior(self, name: Name) -> Prior | Constant:
        prior = self.description.priors.scalars[name]
        assert not isinstance(prior, BambiPrior)
        return prior

    def _lay_out_terms(self) -> None:
        description = self.description
        rows = description.response.rows[self.records]
        factors = list(description.factors)
        terms: list[list[int]] = []
        columns: list[Floats] = []

        def add(index: int, column: Floats, factor: int, place: int) -> None:
            is_first = not terms or terms[-1][0] != index
            is_ones = (column == 1).all() and (is_first or factor != ABSENT)
            terms.append([index, ABSENT if is_ones else len(columns), factor, place])
            if not is_ones:
                columns.append(column)

        for index, predictor in description.predictors.items():
            design = description.designs[index][rows]
            matrix = description.centred_matrix(index)[rows]
            if index == 0:
                for name, cliff in find_cliffs(description, self.records, matrix).items():
                    self.prior_table[self.place[name] - self.effects, CLIFF_REACH:] = cliff
            for name, column in zip(predictor.coefficients, matrix.T, strict=True):
                add(index, column, ABSENT, self.place[name])
            if design.offset.any():
                add(index, design.offset, ABSENT, self.dimension)
            for group, slopes in zip(predictor.groups, design.slopes, strict=True):
                for name, column in zip(group.effects, slopes.T, strict=True):
                    add(index, column, factors.index(group.factor.name), self.place[name])
        terms += [
            [i, ABSENT, ABSENT, self.place[name]] for i, name in description.constants.items()
        ]
        for index in set(range(description.width)) - {term[0] for term in terms}:
            add(index, np.zeros(len(rows)), ABSENT, self.dimension)
        terms.sort(key=lambda term: term[0])
        order = self.likelihood.order
        codes = [description.codes[name][rows] for name in factors]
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
