"""A specification as a `bambi.Model`.

Bambi is given our own design, one term for each column, so that both engines fit the same model.
"""

import re
from functools import partial
from typing import Any

import bambi as bmb
import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from bambi.defaults import get_builtin_family
from bambi.defaults.families import BUILTIN_FAMILIES

from formulasurv.data.levels import Factor
from formulasurv.helpers.arrays import Floats
from formulasurv.inference.bambi.columns import Columns
from formulasurv.inference.bambi.likelihood import custom_family
from formulasurv.inference.bambi.priors import (
    shrunk_variable,
    smooth_weights,
    to_bambi,
    uncentred_priors,
)
from formulasurv.likelihood import LOCATION, Records, Support
from formulasurv.spec import Design, Name, Specification
from formulasurv.spec.names import INTERCEPT
from formulasurv.spec.terms.group import Group
from formulasurv.spec.terms.population import Population
from formulasurv.spec.terms.smooth import Smooth
from formulasurv.spec.terms.term import Term


class Translation:
    """`model` is the built Bambi model, an instance of `model_class`.

    `variables` holds its name for each of our parameters, with the coefficients centred as their
    priors are. `terms` holds the names that Bambi predicts from. With `uncentred`, those are the
    coefficients that our summary prints; without, the model compiles faster.
    """

    def __init__(
        self, spec: Specification, model_class: Any = bmb.Model, uncentred: bool = False
    ) -> None:
        self.spec, self._uncentred = spec, uncentred
        distribution = spec.distribution
        name = distribution.family.name
        self.is_native = _bambi_has_the_likelihood(spec)
        if self.is_native:
            family = get_builtin_family(name)
        else:
            family = custom_family(spec, self._linear_predictor)
        parameters = dict(zip(spec.predictors, family.likelihood.params, strict=True))
        self.variables = {
            predictor.population.coefficients[0]: parameters[ours]
            for ours, predictor in spec.predictors.items()
            if not predictor.has_formula
        }
        self.without_formula = list(self.variables)
        self.terms = dict(self.variables)
        self.cholesky_factors: dict[Group, str] = {}
        self.columns = Columns(spec, [*parameters.values(), INTERCEPT, "chain", "draw"])
        self._namespace: dict[str, Any] = {}
        self._potentials: list[Any] = []

        priors = {theirs: self._prior(ours) for ours, theirs in self.terms.items()}
        formulas = []
        for ours, predictor in spec.predictors.items():
            if not predictor.has_formula:
                continue
            left = self._response() if ours == LOCATION else parameters[ours]
            prefix = "" if ours == LOCATION else f"{left}_"
            own = priors[parameters[ours]] = {}
            terms = self._coefficients(predictor.population, prefix, own)
            if predictor.side.offsets:
                label = self.columns.add_predictor(f"{prefix}offset_term", partial(_offset, ours))
                terms.append(f"offset({_quoted(label)})")
            terms += [self._smooth(smooth, prefix, own) for smooth in predictor.smooths]
            for group in predictor.groups:
                terms += self._group(group, prefix, own)
            formulas.append(f"{left} ~ {' + '.join(terms)}")
        # Bambi calls the log of a lognormal's median its mean, under an identity link.
        link = "identity" if name == "lognormal" else distribution.link
        self.model = model_class(
            bmb.Formula(*formulas),
            self.columns.fitted(),
            family=family,
            link=link if self.is_native else None,
            priors=priors,
            potentials=self._potentials,
            auto_scale=False,
            center_predictors=False,
            extra_namespace=self._namespace,
        )
        # Bambi takes these from a set, whose order would change a seeded fit from run to run.
        for parameter in parameters.values():
            self.model.parameters[parameter] = self.model.parameters.pop(parameter)
        self.model.build()

    def observed(self, records: Records) -> list[Floats]:
        """What Bambi takes for the response: the values, and any trials that its family needs."""
        support = self.spec.distribution.family.support
        shown = np.nan_to_num(records.representative, neginf=0)
        if self.is_native and support is Support.SUCCESSES:
            return [shown.astype(int), records.trials.astype(int)]
        return [shown.astype(int) if self.is_native and support.discrete else shown]

    def _linear_predictor(self, parameter: str) -> Any:
        return self.model.backend.components[parameter].output

    def _prior(self, name: Name) -> Any:
        priors = self.spec.priors
        for position, (scale, steps) in enumerate(self.spec.shrunk.items()):
            if name in steps:
                label = self.variables[scale] = f"smoothing{position}_sigma"
                variable = partial(shrunk_variable, priors.scalars[scale], label)
                return bmb.Prior("Shrunk", dist=variable)
        return to_bambi(priors.scalars[name])

    def _response(self) -> str:
        outcome, add = self.spec.outcome, self.columns.add_response
        values, *trials = self.observed(outcome.records)
        if not trials:
            return _quoted(add(outcome.name, values))
        successes = add(re.sub(r"\W", "_", outcome.name), values)
        return f"p({_quoted(successes)}, {_quoted(add('trials', trials[0]))})"

    def _coefficients(self, term: Population, prefix: str, priors: dict[str, Any]) -> list[str]:
        has_intercept = int(term.coding.intercept)
        centring = self.spec.priors.centring[term.predictor]
        basis = identity = np.eye(len(centring))
        # Bambi's intercept is a column of ones, which not every centring leaves as it is.
        if not self._uncentred and (centring == identity)[:, :has_intercept].all():
            basis, centring = np.linalg.inv(centring), identity
        labels = [INTERCEPT] * has_intercept + [
            self.columns.add_predictor(name, partial(_combined, term, basis[:, position]))
            for position, name in enumerate(term.coding.names)
            if position >= has_intercept
        ]
        for name, label in zip(term.coefficients, labels, strict=True):
            self.variables[name] = self.terms[name] = prefix + label
            priors[label] = self._prior(name)

        mixes = centring != identity
        mixed = np.flatnonzero(mixes.any(axis=0) | mixes.any(axis=1))
        centred = {}
        for position in mixed:
            variable = f"{prefix}{labels[position]}_centered"
            while variable.removeprefix(prefix) in self.columns:
                variable += "."
            self.variables[term.coefficients[position]] = variable
            centred[variable] = priors[labels[position]]
        uncentred = uncentred_priors(centred, centring[np.ix_(mixed, mixed)])
        priors |= dict(zip([labels[position] for position in mixed], uncentred, strict=True))
        return [str(has_intercept), *map(_quoted, labels[has_intercept:])]

    def _smooth(self, smooth: Smooth, prefix: str, priors: dict[str, Any]) -> str:
        """Bambi 0.22 cannot build its own hsgp() with PyMC 6.5, so any basis is a plain term."""
        function = f"{smooth.function}{len(self._namespace)}"
        self._namespace[function] = np.asarray
        basis = self.columns.add_predictor(f"{function}_basis", lambda rows: rows.columns[smooth])
        term = f"{function}({basis})"
        weights = partial(smooth_weights, smooth, self.spec.priors)
        priors[term] = bmb.Prior(smooth.function.upper(), dist=weights)
        for name in smooth.summarised:
            self.variables[name] = name.variable.replace(smooth.name, prefix + term)
        self.variables[smooth.weights] = self.terms[smooth.weights] = prefix + term
        return term

    def _group(self, group: Group, prefix: str, priors: dict[str, Any]) -> list[str]:
        terms, add = [], self.columns.add_predictor
        factor = add(group.factor.name, partial(_levels, group.factor))
        columns = group.coding.names, group.effects, group.scales, np.eye(len(group.effects))
        for column, effect, scale, only_this in zip(*columns, strict=True):
            slope = term = "1"
            if column != Name(INTERCEPT):
                slope = add(column, partial(_combined, group, only_this))
                term = f"0 + {_quoted(slope)}"
            terms.append(f"({term}|{_quoted(factor)})")
            sigma = to_bambi(self.spec.priors.scalars[scale])
            priors[f"{slope}|{factor}"] = bmb.Prior("Normal", mu=0, sigma=sigma)
            self.variables[effect] = self.terms[effect] = f"{prefix}{slope}|{factor}"
            self.variables[scale] = f"{prefix}{slope}|{factor}_sigma"
        if group.correlations:
            self._correlate(group, f"{prefix}{factor}_corr_cholesky")
        return terms

    def _correlate(self, group: Group, name: str) -> None:
        while name in self.cholesky_factors.values():
            name += "."
        self.cholesky_factors[group] = name
        eta = self.spec.priors.correlations[group.correlation].eta
        offsets = [f"{self.variables[effect]}_offset" for effect in group.effects]
        self._potentials.append((offsets, partial(_correlation_potential, name, eta)))


def _bambi_has_the_likelihood(spec: Specification) -> bool:
    distribution, left = spec.distribution, spec.outcome.left
    # A refit for cross-validation has weights that the formula does not show.
    is_weighted = left.weights is not None or (spec.records.weight != 1).any()
    is_plain = not (left.describes_times or is_weighted or distribution.modifiers)
    return is_plain and distribution.family.name in BUILTIN_FAMILIES


def _combined(term: Term, combination: Floats, rows: Design) -> Floats:
    return rows.columns[term] @ combination


def _offset(predictor: str, rows: Design) -> Floats:
    return rows.offsets[predictor]


def _levels(factor: Factor, rows: Design) -> pd.Categorical:
    """Ordered, so that Bambi keeps our order. A new level is missing, which it reads as new."""
    codes, labels = rows.codes[factor.name], list(map(str, factor.levels))
    return pd.Categorical.from_codes(np.where(codes < len(labels), codes, -1), labels, ordered=True)


def _correlation_potential(name: str, eta: float, *offsets: Any) -> Any:
    """Swaps the offsets' independent normal prior for one with an LKJ correlation matrix."""
    factor = pm.LKJCorr(name, n=len(offsets), eta=eta)
    z = pt.stack(offsets)
    white = pt.linalg.solve_triangular(factor, z, lower=True)
    return ((z**2).sum() - (white**2).sum()) / 2 - z.shape[1] * pt.log(pt.diagonal(factor)).sum()


def _quoted(label: str) -> str:
    return label if re.fullmatch(r"[a-z][A-Za-z0-9_]*", label) else f"`{label}`"
