"""Converts the zero-inflated and hurdle fits of formats 1 to 3, which have Bambi's parameters.

Bambi's psi is 1 - zi, or 1 - hu, so on the logit scale all that is added to it changes sign. Its
alpha is our shape.
"""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr
from scipy import special

from formulasurv.formula import syntax
from formulasurv.formula.parser import parse_formula
from formulasurv.formula.syntax import Bracketed, Call, Column, Node, Operation
from formulasurv.helpers.arrays import Floats
from formulasurv.inference import bambi
from formulasurv.priors.distributions import AnyPrior, BambiPrior, Constant, Prior
from formulasurv.spec import Name, Specification
from formulasurv.spec.zero_families import ZERO_FAMILIES
from formulasurv.storage.priors import decode_prior, encode_prior

_CENTRE = {"normal": 0, "student_t": 1, "cauchy": 0}
"""The symmetric priors, and which argument is the centre of each."""
_QUANTILES = (np.arange(4000) + 0.5) / 4000


class PsiMigration:
    """First `formulas` gives the model. With that, `convert` gives its priors and draws."""

    def __init__(self, family: str, formulas: list[str]) -> None:
        self._zeros = ZERO_FAMILIES[family][1]
        self._new = {"psi": self._zeros, "alpha": "shape"}
        self._had_formula = "psi" in (str(parse_formula(text)[0]) for text in formulas[1:])
        self.formulas = [formulas[0], *map(self._formula, formulas[1:])]

    def _formula(self, text: str) -> str:
        left, right = parse_formula(text)
        if str(left) not in self._new:
            return text
        right = syntax.rewrite(right, _negate_offset) if str(left) == "psi" else right
        return syntax.spell_formula(Column(left.place, self._new[str(left)]), right)

    def renamed(self, variable: str) -> str:
        """What a further parameter's variable is now called."""
        if variable == "psi":
            return f"{self._zeros}_Intercept"
        return re.sub(r"^(psi|alpha)(?=_|$)", lambda found: self._new[found[0]], variable)

    def convert(
        self, spec: Specification, priors: dict[str, Any], draws: xr.Dataset
    ) -> tuple[dict[str, Any], xr.Dataset]:
        # A predictor in the main formula may itself be called alpha or psi_2.
        further = [term for own in list(spec.predictors.values())[1:] for term in own.terms]
        ours = {
            name.variable for term in further for name in (*term.summarised, *term.coefficients)
        }
        signed = {
            n.variable for term in spec.predictors[self._zeros].terms for n in term.coefficients
        }

        def new(variable: str) -> str:
            renamed = self.renamed(variable)
            owner = renamed.replace("\N{DIVISION SLASH}", "/")
            return renamed if {owner, owner.removesuffix("_dim")} & ours else variable

        def convert(variable: str, values: Any) -> Any:
            if new(variable).replace("\N{DIVISION SLASH}", "/") not in signed:
                return values
            return _opposite_logit(values) if variable == "psi" else np.negative(values)

        def prior(variable: str, stored: dict[str, Any]) -> dict[str, Any]:
            if new(variable) not in signed:
                return stored
            change = _opposite_logit if variable == "psi" else np.negative
            return encode_prior(_changed(decode_prior(stored), change))

        def name(stored: list[Any]) -> Name:
            return Name(new(stored[0]), stored[1])

        converted = priors | {
            "scalars": [[name(own), prior(own[0], stored)] for own, stored in priors["scalars"]],
            "crude": [[name(own), float(convert(own[0], v))] for own, v in priors["crude"]],
            "wide_scales": [[name(own), value] for own, value in priors["wide_scales"]],
            "correlations": {new(own): eta for own, eta in priors["correlations"].items()},
        }
        for key in priors.keys() & {"stated", "centred", "trimmed", "widened"}:
            converted[key] = list(map(name, priors[key]))
        if not self._had_formula:
            converted["centring"] = [*priors["centring"], [len(spec.predictors) - 1, [[1.0]]]]
        return converted, xr.Dataset({new(str(v)): convert(str(v), draws[v]) for v in draws})


def _negate_offset(node: Node) -> Node:
    if not (isinstance(node, Call) and node.function == "offset"):
        return node
    negative = Operation(node.place, ("-",), (Bracketed(node.place, node.children[0]),))
    return Call(node.place, "offset", (negative,))


def _opposite_logit(psi: Any) -> Any:
    return -special.logit(psi)


def _changed(prior: AnyPrior, change: Callable[[Any], Floats]) -> AnyPrior:
    """The prior of the changed parameter; or if we have no such kind, a normal with its moments."""
    if isinstance(prior, Constant):
        return Constant(float(change(prior.value)))
    if isinstance(prior, BambiPrior):
        if prior.original.name == "Flat" and change is np.negative:
            return prior
        is_flat = prior.original.name in ("Flat", "HalfFlat")
        values = _QUANTILES if is_flat else bambi.draw_prior(prior, 4000, np.random.default_rng(0))
    elif change is np.negative and prior.kind in _CENTRE:
        arguments = [
            0 - a if i == _CENTRE[prior.kind] else a for i, a in enumerate(prior.arguments)
        ]
        return Prior(prior.kind, tuple(arguments), -prior.upper, -prior.lower)
    elif change is np.negative and prior.kind == "uniform":
        return Prior("uniform", (-prior.support[1], -prior.support[0]))
    else:
        values = prior.quantile(_QUANTILES)
    changed = change(values)
    changed = changed[np.isfinite(changed)]
    return Prior("normal", (round(float(changed.mean()), 9) + 0.0, float(changed.std())))
