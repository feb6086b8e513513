"""A description as a `bambi.Model`.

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

from formulasurv.arrays import Floats
from formulasurv.description import Description
from formulasurv.engines.bambi.columns import Columns, Rows
from formulasurv.engines.bambi.families import LOG_MEDIAN
from formulasurv.engines.bambi.likelihood import custom_family
from formulasurv.engines.bambi.priors import shrunk_variable, to_bambi, uncentred_priors
from formulasurv.engines.bambi.smooths import Smooth
from formulasurv.families.family import Support
from formulasurv.families.records import Records
from formulasurv.formula.coding import INTERCEPT, Name
from formulasurv.formula.predictor import Group


class Translation:
    """`model` is the built Bambi model, an instance of `model_class`.

    `variables` holds its name for each of our parameters, with the coefficients centred as their
    priors are. `terms` holds the names that Bambi predicts from. With `uncentred`, those are the
    coefficients that our summary prints; without, the model compiles faster.
    """

    def __init__(
        self, description: Description, model_class: Any = bmb.Model, uncentred: bool = False
    ) -> None:
        self.description, self._uncentred = description, uncentred
        distribution = description.distribution
        name = distribution.family.name
        self.is_native = _bambi_has_the_likelihood(description)
        family = (
            get_builtin_family(name)
            if self.is_native
            else custom_family(description, self._linear_predictor)
        )
        parameters = list(family.likelihood.params)
        self.variables = {ours: parameters[index] for index, ours in description.constants.items()}
        self.terms = dict(self.variables)
        self.cholesky_factors: dict[Group, str] = {}
        self.columns = Columns(description, [*parameters, INTERCEPT, "chain", "draw"])
        self._namespace: dict[str, Any] = {}
        self._potentials: list[Any] = []

        priors = {theirs: self._prior(ours) for ours, theirs in self.terms.items()}
        formulas = []
        for index in description.predictors:
            left = parameters[index] if index else self._response()
            prefix = f"{left}_" if index else ""
            own = priors[parameters[index]] = {}
            terms = self._coefficients(index, prefix, own) + self._offset(index, prefix)
            terms += self._smooths(index, prefix, own) + self._groups(index, prefix, own)
            formulas.append(f"{left} ~ {' + '.join(terms)}")
        link = "identity" if name in LOG_MEDIAN else distribution.link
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
        for parameter in parameters:
            self.model.parameters[parameter] = self.model.parameters.pop(parameter)
        self.model.build()

    def observed(self, records: Records) -> list[Floats]:
        """What Bambi takes for the response: the values, and any trials that its family needs."""
        support = self.description.distribution.family.support
        shown = np.nan_to_num(records.shown, neginf=0)
        if self.is_native and support is Support.SUCCESSES:
            return [shown.astype(int), records.trials.astype(int)]
        return [shown.astype(int) if self.is_native and support.discrete else shown]

    def _linear_predictor(self, parameter: str) -> Any:
        return self.model.backend.components[parameter].output

    def _prior(self, name: Name) -> Any:
        priors = self.description.priors
        for position, (scale, steps) in enumerate(priors.shrunk.items()):
            if name in steps:
                label = self.variables[scale] = f"smoothing{position}_sigma"
                return bmb.Prior(
                    "Shrunk", dist=partial(shrunk_variable, priors.scalars[scale], label)
                )
        return to_bambi(priors.scalars[name])

    def _response(self) -> str:
        response, add = self.description.response, self.columns.add_response
        values, *trials = self.observed(response.records)
        if not trials:
            return _quoted(add(response.name, values))
        successes = add(re.sub(r"\W", "_", response.name), values)
        return f"p({_quoted(successes)}, {_quoted(add('trials', trials[0]))})"

    def _coefficients(self, index: int, prefix: str, priors: dict[str, Any]) -> list[str]:
        predictor = self.description.predictors[index]
        has_intercept = int(predictor.coding.intercept)
        centring = self.description.priors.centring[index]
        basis = identity = np.eye(len(centring))
        # Bambi's intercept is a column of ones, which not every centring leaves as it is.
        if not self._uncentred and (centring == identity)[:, :has_intercept].all():
            basis, centring = np.linalg.inv(centring), identity
        labels = [INTERCEPT] * has_intercept + [
            self.columns.add_predictor(name, partial(_design_column, index, basis[:, position]))
            for position, name in enumerate(predictor.coding.names)
            if position >= has_intercept
        ]
        for name, label in zip(predictor.coefficients, labels, strict=True):
            self.variables[name] = self.terms[name] = prefix + label
            priors[label] = self._prior(name)

        mixes = centring != identity
        mixed = np.flatnonzero(mixes.any(axis=0) | mixes.any(axis=1))
        centred = {}
        for position in mixed:
            variable = f"{prefix}{labels[position]}_centered"
            while variable.removeprefix(prefix) in self.columns:
                variable += "."
            self.variables[predictor.coefficients[position]] = variable
            centred[variable] = priors[labels[position]]
        uncentred = uncentred_priors(centred, centring[np.ix_(mixed, mixed)])
        priors |= dict(zip([labels[position] for position in mixed], uncentred, strict=True))
        return [str(has_intercept), *map(_quoted, labels[has_intercept:])]

    def _offset(self, index: int, prefix: str) -> list[str]:
        if not self.description.predictors[index].side.offsets:
            return []
        label = self.columns.add_predictor(
            f"{prefix}offset_term", lambda rows: rows.designs[index].offset
        )
        return [f"offset({_quoted(label)})"]

    def _smooths(self, index: int, prefix: str, priors: dict[str, Any]) -> list[str]:
        predictor, terms = self.description.predictors[index], []
        for call in predictor.side.smooths:
            smooth = Smooth(self.description, f"{predictor.prefix}{call}")
            function = f"hsgp{len(self._namespace)}"
            self._namespace[function] = np.asarray
            basis = self.columns.add_predictor(f"{function}_basis", partial(_basis, smooth))
            term = f"{function}({basis})"
            terms.append(term)
            priors[term] = bmb.Prior("HSGP", dist=smooth.weights)
            self.variables |= {
                name: prefix + term + suffix for name, suffix in smooth.suffixes.items()
            }
            self.terms[Name(f"{smooth.name}_weights")] = prefix + term
        return terms

    def _groups(self, index: int, prefix: str, priors: dict[str, Any]) -> list[str]:
        terms, add = [], self.columns.add_predictor
        for number, group in enumerate(self.description.predictors[index].groups):
            factor = add(group.factor.name, partial(_levels, index, number, group))
            for position, (effect, scale) in enumerate(
                zip(group.effects, group.scales, strict=True)
            ):
                slope = term = "1"
                if (column := group.coding.names[position]) != Name(INTERCEPT):
                    slope = add(column, partial(_slope, index, number, position))
                    term = f"0 + {_quoted(slope)}"
                terms.append(f"({term}|{_quoted(factor)})")
                sigma = to_bambi(self.description.priors.scalars[scale])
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
        eta = self.description.priors.correlations[group.correlation].eta
        offsets = [f"{self.variables[effect]}_offset" for effect in group.effects]
        self._potentials.append((offsets, partial(_correlation_potential, name, eta)))


def _bambi_has_the_likelihood(description: Description) -> bool:
    distribution, left = description.distribution, description.left
    # A refit for cross-validation has weights that the formula does not show.
    is_weighted = left.weights is not None or (description.response.records.weight != 1).any()
    is_plain = not (left.describes_times or is_weighted or distribution.cure)
    return is_plain and distribution.family.name in BUILTIN_FAMILIES


def _design_column(index: int, combination: Floats, rows: Rows) -> Floats:
    return rows.designs[index].matrix @ combination


def _slope(index: int, group_number: int, position: int, rows: Rows) -> Floats:
    return rows.designs[index].slopes[group_number][:, position]


def _basis(smooth: Smooth, rows: Rows) -> Floats:
    return smooth.basis(rows.frame).T


def _levels(index: int, group_number: int, group: Group, rows: Rows) -> pd.Categorical:
    """Ordered, so that Bambi keeps our order. A new level is missing, which it reads as new."""
    codes, labels = rows.designs[index].codes[group_number], list(map(str, group.factor.levels))
    return pd.Categorical.from_codes(np.where(codes < len(labels), codes, -1), labels, ordered=True)


def _correlation_potential(name: str, eta: float, *offsets: Any) -> Any:
    """Swaps the offsets' independent normal prior for one with an LKJ correlation matrix."""
    factor = pm.LKJCorr(name, n=len(offsets), eta=eta)
    z = pt.stack(offsets)
    white = pt.linalg.solve_triangular(factor, z, lower=True)
    return ((z**2).sum() - (white**2).sum()) / 2 - z.shape[1] * pt.log(pt.diagonal(factor)).sum()


def _quoted(label: str) -> str:
    return label if re.fullmatch(r"[a-z][A-Za-z0-9_]*", label) else f"`{label}`"
