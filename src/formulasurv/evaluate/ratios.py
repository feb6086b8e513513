"""What each coefficient is a ratio of, once it is exponentiated."""

from typing import NamedTuple

from formulasurv.arrays import Floats
from formulasurv.description import Description
from formulasurv.errors import unknown
from formulasurv.families.family import Parameter, Support
from formulasurv.families.spline import SplineFamily
from formulasurv.formula.coding import Name
from formulasurv.formula.predictor import predictor_columns
from formulasurv.formula.syntax import columns_of
from formulasurv.posterior import Posterior

_LINK_RATIOS = {"logit": "odds", "cloglog": "hazard"}


class Ratio(NamedTuple):
    kind: str
    power: Floats | float | None = 1.0
    """What to multiply the coefficient by first; None if it is no log of a ratio."""


def coefficient_ratios(posterior: Posterior, wanted: bool | str) -> dict[Name, Ratio]:
    """For each coefficient that compares rows. Intercepts and the spline's steps do not."""
    if wanted not in (True, "time", "hazard"):
        raise ValueError(unknown("value for ratios", wanted, [True, "time", "hazard"]))
    description, main = posterior.description, _main_ratio(posterior, wanted)
    shaping, steps = _shaping_columns(description), set(description.steps)
    result = {}
    for index, predictor in description.predictors.items():
        coding = predictor.coding
        for name, term, is_level in zip(
            predictor.coefficients, coding.column_terms, coding.level_columns, strict=True
        ):
            if is_level or name in steps:
                continue
            if index:
                result[name] = _further_ratio(description.distribution.parameters[index - 1])
                continue
            moves_shape = not shaping.isdisjoint(columns_of(*term))
            kind = _at_one_point(description, main.kind) if moves_shape else main.kind
            result[name] = Ratio(kind + _for_whom(description), main.power)
    return result


def _main_ratio(posterior: Posterior, wanted: bool | str) -> Ratio:
    description = posterior.description
    family, link = description.distribution.family, description.distribution.link
    own = (family.ratio or family.location) if link == "log" else _LINK_RATIOS.get(link)
    if own is None:
        raise ValueError(f"Under the {link} link the coefficients are not the logs of ratios.")
    if wanted is True or wanted == own:
        return Ratio(own)
    names = [description.constants.get(1 + i) for i in range(len(family.parameters))]
    if wanted != "hazard" or family.hazard_power is None or None in names:
        raise ValueError(
            f"This {family.name} model has no single {wanted} ratio; its coefficients are "
            f"{own!r} ratios. Use ratios=True, or predict at chosen times."
        )
    return Ratio("hazard", family.hazard_power(*(posterior.draws[name] for name in names if name)))


def _further_ratio(parameter: Parameter) -> Ratio:
    if parameter.link == "identity":
        return Ratio(f"none: a difference in {parameter.name}", None)
    return Ratio(f"odds of {parameter.name}" if parameter.link == "logit" else parameter.name)


def _shaping_columns(description: Description) -> set[str]:
    """The columns in the formulas of the family's other parameters, tve() included."""
    count = len(description.distribution.family.parameters)
    sides = [p.side for index, p in description.predictors.items() if 0 < index <= count]
    return {name for side in sides for name in predictor_columns(side, factors=False)}


def _at_one_point(description: Description, kind: str) -> str:
    """A term that also moves the shape has no one ratio of all hazards, or of all quantiles."""
    family = description.distribution.family
    if isinstance(family, SplineFamily):
        return f"cumulative hazard at time {family.reference:.4g}"
    return family.location if family.support is Support.TIME else kind


def _for_whom(description: Description) -> str:
    family = description.distribution.family
    if description.distribution.cure:
        return " among the uncured"
    if family.name == "zero_inflated_binomial":
        return " in the count part"
    if family.support is not Support.TIME and description.response.records.truncated.any():
        return " before truncation"
    return ""
