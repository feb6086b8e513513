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

from formulasurv.description import Description
from formulasurv.engines.bambi.families import LOG_MEDIAN
from formulasurv.engines.bambi.likelihood import custom_family
from formulasurv.engines.bambi.priors import shrunk_variable, to_bambi
from formulasurv.engines.bambi.smooths import Smooth
from formulasurv.families.family import Support
from formulasurv.formula.coding import INTERCEPT, Name
from formulasurv.formula.predictor import Group


class Translation:
    """`model` is the built Bambi model, and `variables` holds its name for each of ours."""

    def __init__(self, description: Description) -> None:
        self.description = description
        distribution, records = description.distribution, description.response.records
        name = distribution.family.name
        is_plain = (
            records.exact.all() and not records.truncated.any() and (records.weight == 1).all()
        )
        native = bool(is_plain) and name in BUILTIN_FAMILIES and not distribution.cure
        family = get_builtin_family(name) if native else custom_family(description)
        parameters = list(family.likelihood.params)
        # Bambi centres every formula or none, and without weights.
        self.bambi_centres = (
            native
            and not description.smooths
            and not any(
                predictor.coefficients[0] in description.priors.stated - description.priors.centred
                for predictor in description.predictors.values()
                if predictor.coding.intercept and len(predictor.coefficients) > 1
            )
        )
        self.variables = {ours: parameters[index] for index, ours in description.constants.items()}
        self.cholesky_factors: dict[Group, str] = {}
        self._namespace: dict[str, Any] = {}
        self._columns: dict[str, Any] = {}
        self._reserved = {*parameters, INTERCEPT, "chain", "draw"}
        self._potentials: list[Any] = []

        priors = {theirs: self._prior(ours) for ours, theirs in list(self.variables.items())}
        formulas = []
        for index in description.predictors:
            left = parameters[index] if index else self._response(native)
            priors[parameters[index]] = {}
            terms = self._terms(index, f"{left}_" if index else "", priors[parameters[index]])
            formulas.append(f"{left} ~ {' + '.join(terms)}")
        self.model = bmb.Model(
            bmb.Formula(*formulas),
            pd.DataFrame(self._columns),
            family=family,
            link=("identity" if name in LOG_MEDIAN else distribution.link) if native else None,
            priors=priors,
            potentials=self._potentials,
            auto_scale=False,
            center_predictors=self.bambi_centres,
            extra_namespace=self._namespace,
        )
        # Bambi takes these from a set, whose order would change a seeded fit from run to run.
        for parameter in parameters:
            self.model.parameters[parameter] = self.model.parameters.pop(parameter)
        self.model.build()

    def _prior(self, name: Name) -> Any:
        priors = self.description.priors
        for position, (scale, steps) in enumerate(priors.shrunk.items()):
            if name in steps:
                label = self.variables[scale] = f"smoothing{position}_sigma"
                return bmb.Prior(
                    "Shrunk", dist=partial(shrunk_variable, priors.scalars[scale], label)
                )
        return to_bambi(priors.scalars[name])

    def _column(self, name: object, values: Any) -> str:
        """Add a column, under the nearest name that Bambi, nutpie and xarray all accept."""
        label = re.sub(r"[`|/\\]|_(?=offset$|_$)", " ", str(name)).replace(",", ";").strip()
        while label in self._reserved or not np.array_equal(
            self._columns.setdefault(label, values), values
        ):
            label += "."
        return label

    def _response(self, native: bool) -> str:
        response, support = self.description.response, self.description.distribution.family.support
        records = response.records
        shown = np.nan_to_num(records.shown, neginf=0)
        has_trials = native and support is Support.SUCCESSES
        name = re.sub(r"\W", "_", response.name) if has_trials else response.name
        label = self._column(name, shown.astype(int) if native and support.discrete else shown)
        self._reserved.add(label)
        if has_trials:
            trials = self._column("trials", records.trials.astype(int))
            return f"p({_quoted(label)}, {_quoted(trials)})"
        return _quoted(label)

    def _terms(self, index: int, prefix: str, priors: dict[str, Any]) -> list[str]:
        description, rows = self.description, self.description.response.rows
        predictor, design = description.predictors[index], description.designs[index][rows]
        has_intercept = predictor.coding.intercept
        centring = description.priors.centring[index].copy()
        if self.bambi_centres and has_intercept:
            centring[0, 1:] = 0
        matrix = design.matrix @ np.linalg.inv(centring)
        terms = [str(int(has_intercept))]
        for position, name in enumerate(predictor.coefficients):
            label = INTERCEPT
            if position or not has_intercept:
                label = self._column(predictor.coding.names[position], matrix[:, position])
                terms.append(_quoted(label))
            priors[label] = self._prior(name)
            self.variables[name] = prefix + label
        if design.offset.any():
            terms.append(f"offset({_quoted(self._column('offset_term', design.offset))})")
        for call in predictor.side.smooths:
            smooth, alias = (
                Smooth(description, f"{predictor.prefix}{call}"),
                f"hsgp{len(self._namespace)}",
            )
            self._namespace[alias] = smooth.basis(description.frame).T[rows].copy
            terms.append(f"{alias}()")
            priors[terms[-1]] = bmb.Prior("HSGP", dist=smooth.weights)
            self.variables |= {
                name: prefix + terms[-1] + suffix for name, suffix in smooth.suffixes.items()
            }
        for group, slopes, codes in zip(predictor.groups, design.slopes, design.codes, strict=True):
            labels = pd.Index(group.factor.levels, dtype=object).infer_objects().to_numpy()[codes]
            factor = self._column(group.factor.name, labels)
            for column, effect, scale, values in zip(
                group.coding.names, group.effects, group.scales, slopes.T, strict=True
            ):
                slope = term = "1"
                if column != Name(INTERCEPT):
                    slope = self._column(column, values)
                    term = f"0 + {_quoted(slope)}"
                terms.append(f"({term}|{_quoted(factor)})")
                sigma = to_bambi(description.priors.scalars[scale])
                priors[f"{slope}|{factor}"] = bmb.Prior("Normal", mu=0, sigma=sigma)
                self.variables[effect] = f"{prefix}{slope}|{factor}"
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


def _correlation_potential(name: str, eta: float, *offsets: Any) -> Any:
    """Swaps the offsets' independent normal prior for one with an LKJ correlation matrix."""
    factor = pm.LKJCorr(name, n=len(offsets), eta=eta)
    z = pt.stack(offsets)
    white = pt.linalg.solve_triangular(factor, z, lower=True)
    return ((z**2).sum() - (white**2).sum()) / 2 - z.shape[1] * pt.log(pt.diagonal(factor)).sum()


def _quoted(label: str) -> str:
    return label if re.fullmatch(r"[a-z][A-Za-z0-9_]*", label) else f"`{label}`"
