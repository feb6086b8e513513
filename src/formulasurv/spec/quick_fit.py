"""A maximum-likelihood fit by Newton's method, to see where the data put each parameter.

It leaves out spline steps, hsgp(), group slopes, and factors whose levels are many or small.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import linalg, special

from formulasurv.helpers.arrays import Floats
from formulasurv.likelihood import LOCATION, Link
from formulasurv.likelihood.curvature import row_derivatives
from formulasurv.priors.distributions import Constant, Prior
from formulasurv.spec.names import Name
from formulasurv.spec.specification import Specification

_MOST_STEPS = 100
_STEP_SIZES = 0.25 ** np.arange(25)
_TOLERANCE = 1e-5
"""Of the log-likelihood. An estimate that is running off to infinity stops with a vast error."""
_LEAST_PER_LEVEL = 5
"""With fewer observations in a level, estimating its effect biases the other estimates."""
_MOST_LEVELS = 200
_MOST_PRODUCTS = 2e8
_LOOSE_SMOOTH = 30.0
"""A smooth's first scale, in plausible changes. From a small one, fast wiggles pass for noise."""


@dataclass(frozen=True)
class Estimates:
    """Of `QuickFit.names`, as their priors see them: centred, and on the scales of their links."""

    values: Floats
    errors: Floats
    effects: Floats
    scales: Mapping[Name, float]
    """The standard deviation of each factor's intercepts, and of each smooth's weights."""
    scale_errors: Mapping[Name, float]
    """Of their logs."""
    log_likelihood: float


def prior_width(prior: Prior, link: Link) -> float:
    """Its standard deviation on the link's scale, if it were normal there."""
    if prior.kind in ("normal", "lognormal"):
        return prior.arguments[1]
    below, above = link.apply(prior.quantile(special.ndtr(np.array([-1.0, 1.0]))))
    return float(above - below) / 2


class _Shrunk(NamedTuple):
    """Unknowns that share a learnt scale."""

    places: slice
    first_scale: float
    least_scale: float
    """A scale that is heading for zero would take many steps, and changes nothing."""


class QuickFit:
    """Its unknowns are those in `names`, some factors' intercepts, and smooths' weights."""

    def __init__(self, spec: Specification) -> None:
        self._spec, priors = spec, spec.priors
        records = np.flatnonzero(spec.records.weight > 0)
        self._likelihood = spec.outcome.likelihood(records)
        self._weight, rows = self._likelihood.records.weight, spec.outcome.rows[records]
        self._shares = self._weight / self._weight.sum()
        self.names: list[Name] = []
        self.links: list[Link] = []
        self._columns: list[Floats] = []
        self._offsets: list[Floats] = []
        for predictor in spec.predictors:
            self._add_predictor(predictor, rows)
        ends = np.cumsum([columns.shape[1] for columns in self._columns])
        self._places = np.split(np.arange(ends[-1]), ends[:-1])
        self._shrunk: dict[Name, _Shrunk] = {}
        self._size = len(self.names)
        self._add_groups(rows)
        self._add_smooths(rows)
        start = np.array([priors.start[name] for name in self.names])
        self.centres = np.array([link.apply(v) for link, v in zip(self.links, start, strict=True)])
        self.start = self.centres.copy()

    def _add_predictor(self, predictor: str, rows: Floats) -> None:
        spec, priors = self._spec, self._spec.priors
        term = spec.predictors[predictor].population
        names, link = term.coefficients, term.link
        matrix, offset = spec.centred_columns(predictor)[rows], spec.design.offsets[predictor][rows]
        free = []
        for column, name in enumerate(names):
            prior = priors.scalars.get(name)
            if isinstance(prior, Constant):
                offset = offset + matrix[:, column] * link.apply(np.array(prior.value))
            elif prior is not None:
                free.append(column)
        self.names += [names[column] for column in free]
        self.links += [link] * len(free)
        self._columns.append(matrix[:, free])
        self._offsets.append(offset)

    def _add_groups(self, rows: Floats) -> None:
        """Each factor's intercepts become columns of the main predictor, after all the others."""
        trials = self._likelihood.records.trials
        observations = self._weight @ np.where(np.isfinite(trials), trials, 1)
        unit = self._spec.priors.plausible_changes[LOCATION]
        for group in self._spec.predictors[LOCATION].groups:
            levels = len(group.factor.levels)
            total = self._size + levels - len(self.names)
            is_affordable = total <= _MOST_LEVELS and len(rows) * total**2 <= _MOST_PRODUCTS
            has_large_levels = observations >= _LEAST_PER_LEVEL * levels
            if group.coding.intercept and is_affordable and has_large_levels:
                indicators = np.eye(levels)[self._spec.design.codes[group.factor.name][rows]]
                self._shrunk[group.scales[0]] = _Shrunk(
                    self._append(0, indicators), unit, unit / 10
                )

    def _add_smooths(self, rows: Floats) -> None:
        for index, (name, predictor) in enumerate(self._spec.predictors.items()):
            unit = self._spec.priors.plausible_changes[name]
            for smooth in predictor.smooths:
                if not smooth.shapes:
                    places = self._append(index, self._spec.design.columns[smooth][rows])
                    self._shrunk[smooth.scale] = _Shrunk(places, _LOOSE_SMOOTH * unit, unit / 10)

    def _append(self, predictor: int, columns: Floats) -> slice:
        """Give a predictor more columns, and return the places of their unknowns."""
        start, self._size = self._size, self._size + columns.shape[1]
        self._columns[predictor] = np.hstack([self._columns[predictor], columns])
        self._places[predictor] = np.append(self._places[predictor], np.arange(start, self._size))
        return slice(start, self._size)

    def estimate(
        self, widths: Floats | None = None, start: Estimates | None = None
    ) -> Estimates | None:
        """The mode under normal priors of these widths about `centres`, or else under flat ones.

        None if it was not found.
        """
        count = len(self.names)
        centres = np.append(self.centres, np.zeros(self._size - count))
        values = np.append(self.start, centres[count:])
        values = np.append(start.values, start.effects) if start else values
        first_scales = {name: own.first_scale for name, own in self._shrunk.items()}
        scales = dict(start.scales) if start else first_scales
        precisions = np.zeros(self._size)
        precisions[:count] = 0 if widths is None else widths**-2.0

        def objective(values: Floats) -> float:
            return self._log_likelihood(values) - precisions @ (values - centres) ** 2 / 2

        with np.errstate(all="ignore"):
            for _ in range(_MOST_STEPS if self._size else 0):
                for name, own in self._shrunk.items():
                    precisions[own.places] = scales[name] ** -2
                height = objective(values)
                gradient, covariance = self._derivatives(values, precisions)
                gradient -= precisions * (values - centres)
                step = covariance @ gradient
                if not np.isfinite(step @ gradient + height):
                    return None
                updated, scale_errors = self._update_scales(values + step, covariance, scales)
                is_settled = all(abs(np.log(updated[n] / scales[n])) < 0.02 for n in scales)
                if step @ gradient < _TOLERANCE and is_settled:
                    errors = np.sqrt(covariance.diagonal()[:count])
                    (own, effects), best = np.split(values, [count]), self._log_likelihood(values)
                    return Estimates(own, errors, effects, scales, scale_errors, best)
                trials = (values + size * step for size in _STEP_SIZES)
                better = next((v for v in trials if objective(v) >= height - 1e-9), None)
                if better is None:
                    return None
                values = better
                if step @ gradient < 10:
                    scales |= {n: updated[n] for n in scales if not is_settled}
        return None

    def _update_scales(
        self, values: Floats, covariance: Floats, scales: Mapping[Name, float]
    ) -> tuple[dict[Name, float], dict[Name, float]]:
        """Schall's (1991) update: the effects' sum of squares over their degrees of freedom."""
        updated, errors = {}, {}
        for name, (part, _, least) in self._shrunk.items():
            freedom = max(np.sum(1 - covariance.diagonal()[part] / scales[name] ** 2), 1e-3)
            updated[name] = max(float(np.sqrt(values[part] @ values[part] / freedom)), least)
            errors[name] = float((2 * freedom) ** -0.5)
        return updated, errors

    def _linear(self, values: Floats) -> list[Floats]:
        parts = zip(self._columns, self._places, self._offsets, strict=True)
        return [(columns @ values[places] + offset)[None] for columns, places, offset in parts]

    def _barrier(self, location: Floats) -> Floats:
        """It keeps the mode off any bound, and is worth one observation in all."""
        return self._spec.distribution.domain.log_barrier(location[0]) * self._shares

    def _log_likelihood(self, values: Floats) -> float:
        linear = self._linear(values)
        total = self._likelihood.values(linear)[0] @ self._weight
        return float(total + self._barrier(linear[0])[0].sum())

    def _derivatives(self, values: Floats, precisions: Floats) -> tuple[Floats, Floats]:
        """The log-likelihood's gradient, and the inverse of its curvature plus the priors'."""
        linear, changes = self._linear(values), self._spec.priors.plausible_changes
        slopes, curvature, excess = row_derivatives(self._likelihood, linear, changes)
        slopes, barrier = slopes[:, 0], self._barrier(linear[0])
        slopes[0] += barrier[1]
        curvature[0, 0] += barrier[2]
        gradient = np.empty(self._size)
        for columns, places, own in zip(self._columns, self._places, slopes, strict=True):
            gradient[places] = own @ columns
        identity = np.eye(len(linear))[..., None]
        # Far from the mode the likelihood may curve the wrong way. Each row's is then made concave,
        # and its squared slope stands in for the curvature that it lacks.
        lacking = np.minimum(slopes**2 / self._weight, 2 * excess)
        for change in (-excess, lacking):
            information = self._information(curvature + identity * change) + np.diag(precisions)
            sizes = np.sqrt(np.maximum(information.diagonal(), 1e-200))
            scaled = information / np.outer(sizes, sizes) + 1e-12 * np.eye(self._size)
            try:
                inverse = linalg.cho_solve(linalg.cho_factor(scaled), np.eye(self._size))
                return gradient, inverse / np.outer(sizes, sizes)
            except ValueError:  # not positive definite, or not finite
                continue
        return gradient, np.full((self._size, self._size), np.nan)

    def _information(self, curvature: Floats) -> Floats:
        information = np.empty((self._size, self._size))
        for p, q in zip(*np.triu_indices(len(curvature)), strict=True):
            if len(self._places[p]) and len(self._places[q]):
                block = self._columns[p].T @ (self._columns[q] * curvature[p, q, :, None])
                information[np.ix_(self._places[p], self._places[q])] = block
                information[np.ix_(self._places[q], self._places[p])] = block.T
        return information
