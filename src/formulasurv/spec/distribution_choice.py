"""From `family=`, `link=` and the further formulas to the model's distribution."""

from typing import Any

import pandas as pd

from formulasurv.data.expressions import Evaluator
from formulasurv.errors import listing
from formulasurv.families.own import checked_own_family
from formulasurv.families.registry import FAMILIES, family_named
from formulasurv.families.spline import SPLINE, Spline, SplineFamily
from formulasurv.formula.foreign import family_advice
from formulasurv.formula.left_side import LeftSide
from formulasurv.formula.syntax import Column, Node
from formulasurv.likelihood import Distribution, Family, Records
from formulasurv.likelihood.modifiers import MODIFIERS
from formulasurv.spec.terms.spline_steps import steps_of

FamilyChoice = str | Spline | Family | None


def choose_family(
    choice: FamilyChoice, left: LeftSide, evaluator: Evaluator, frame: pd.DataFrame
) -> Family:
    """The spline family is a stand-in, until `choose_distribution` has records for its knots."""
    if isinstance(choice, Spline):
        return SPLINE
    if isinstance(choice, Family):
        return checked_own_family(choice)
    if choice is not None:
        return family_named(choice, family_advice(str(choice)))
    if left.has_trials and left.time is None:
        return FAMILIES["binomial"]
    if left.describes_times:
        return FAMILIES["weibull"]
    suggestions = _suggest_families(evaluator.evaluate(left.value, frame))
    raise ValueError(f"Choose a family for {str(left.value)!r}. Its values suit {suggestions}.")


def choose_distribution(
    family: Family, choice: FamilyChoice, link: str | None, targets: list[Node], records: Records
) -> Distribution:
    """`targets` are the left sides of the further formulas."""
    if isinstance(family, SplineFamily):
        family = (choice if isinstance(choice, Spline) else Spline()).family(records)
    if link is not None and link not in family.links:
        raise ValueError(
            f"The {family.name} family predicts the {family.location} through the link "
            f"{' or '.join(map(repr, family.links))}, not {link!r}."
        )
    # A modifier is compiled around the family's kernel.
    suited = {name: own for name, own in MODIFIERS.items() if family.kernel and own.suits(family)}
    allowed = [p.name for p in family.parameters if p.name not in steps_of(family)] + list(suited)
    for count, target in enumerate(targets):
        if not isinstance(target, Column) or target.name not in allowed:
            options = f"one of {listing(allowed)}" if allowed else "a parameter, and it has none"
            raise target.place.error(
                f"A further formula of the {family.name} family is for {options}."
            )
        if target in targets[:count]:
            raise target.place.error(f"{target} has two formulas.")
    modifiers = tuple(own for name, own in suited.items() if name in map(str, targets))
    return Distribution(family, link or family.links[0], modifiers)


def _suggest_families(values: Any) -> str:
    numbers = pd.to_numeric(pd.Series(values).astype(object), errors="coerce").astype(float)
    if numbers.isna().any() or numbers.isin([0, 1]).all():
        return "family='bernoulli'"
    options = []
    if (numbers > 0).all():
        options.append("'weibull', 'gamma', 'lognormal' or 'exponential' if they are times")
    if (numbers >= 0).all() and (numbers % 1 == 0).all():
        options.append(
            "'poisson' or 'negativebinomial' if they are counts (add trials() for a total)"
        )
    return "; ".join([*options, "'gaussian' if they are measurements"])
