"""What each coefficient is a ratio of, once it is exponentiated."""

from typing import NamedTuple

from formulasurv.errors import unknown
from formulasurv.families.spline import SplineFamily
from formulasurv.formula.syntax import columns_of
from formulasurv.helpers.arrays import Floats
from formulasurv.inference import Posterior
from formulasurv.likelihood import LOCATION, Support
from formulasurv.spec import Name, Specification

_LINK_RATIOS = {"logit": "odds", "cloglog": "hazard"}


class Ratio(NamedTuple):
    kind: str
    power: Floats | float | None = 1.0
    """What to multiply the coefficient by first; None if it is no log of a ratio."""


def coefficient_ratios(posterior: Posterior, wanted: bool | str) -> dict[Name, Ratio]:
    """For each coefficient that compares rows. Intercepts and the spline's steps do not."""
    if wanted not in (True, "time", "hazard"):
        raise ValueError(unknown("value for ratios", wanted, [True, "time", "hazard"]))
    spec, main = posterior.spec, _main_ratio(posterior, wanted)
    shaping, steps = _shaping_columns(spec), set(spec.shrunk_scalars)
    result = {}
    for parameter, predictor in spec.predictors.items():
        names, coding = predictor.population.coefficients, predictor.population.coding
        columns = zip(names, coding.column_terms, coding.level_columns, strict=True)
        curves = {frozenset(t): own.name for own in predictor.smooths for t in own.straight_terms}
        for name, term, is_level in columns:
            if is_level or name in steps:
                continue
            if curve := curves.get(frozenset(term)):  # the ratio changes along the curve
                result[name] = Ratio(f"none: part of {curve}", None)
                continue
            if parameter != LOCATION:
                result[name] = _further_ratio(parameter, spec.distribution.links[parameter])
                continue
            moves_shape = not shaping.isdisjoint(columns_of(*term))
            kind = _at_one_point(spec, main.kind) if moves_shape else main.kind
            result[name] = Ratio(kind + _for_whom(spec), main.power)
    return result


def _main_ratio(posterior: Posterior, wanted: bool | str) -> Ratio:
    """For the main formula. In a Weibull, the hazard ratio is the time ratio ** -shape."""
    spec = posterior.spec
    family, link = spec.distribution.family, spec.distribution.link
    kind = (family.ratio or family.location) if link == "log" else _LINK_RATIOS.get(link)
    if kind is None:
        raise ValueError(f"Under the {link} link the coefficients are not the logs of ratios.")
    if wanted is True or wanted == kind:
        return Ratio(kind)
    names = [parameter.name for parameter in family.parameters]
    varies = any(spec.predictors[name].has_formula for name in names)
    if wanted != "hazard" or family.hazard_power is None or varies:
        raise ValueError(
            f"This {family.name} model has no single {wanted} ratio; its coefficients are "
            f"{kind!r} ratios. Use ratios=True, or predict at chosen times."
        )
    scalars = (Name(spec.outcome.prefix + name) for name in names)
    return Ratio("hazard", family.hazard_power(*(posterior.draws[name] for name in scalars)))


def _further_ratio(parameter: str, link: str) -> Ratio:
    if link == "identity":
        return Ratio(f"none: a difference in {parameter}", None)
    return Ratio(f"odds of {parameter}" if link == "logit" else parameter)


def _shaping_columns(spec: Specification) -> set[str]:
    """The columns in the formulas of the family's other parameters, tve() included."""
    sides = [spec.predictors[p.name].side for p in spec.distribution.family.parameters]
    return {name for side in sides for name in side.columns(factors=False)}


def _at_one_point(spec: Specification, kind: str) -> str:
    """A term that also moves the shape has no one ratio of all hazards, or of all quantiles."""
    family = spec.distribution.family
    if isinstance(family, SplineFamily):
        return f"cumulative hazard at time {family.reference:.4g}"
    return family.location if family.support is Support.TIME else kind


def _for_whom(spec: Specification) -> str:
    family = spec.distribution.family
    if modifiers := spec.distribution.modifiers:
        return "".join(f" {modifier.formula_describes}" for modifier in modifiers)
    if family.support is not Support.TIME and spec.records.truncated.any():
        return " before truncation"
    return ""
