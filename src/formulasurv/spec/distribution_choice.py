"""From `family=`, `link=` and the further formulas to the model's distribution."""

from typing import Any

import pandas as pd

from formulasurv.data.expressions import Evaluator
from formulasurv.errors import FormulaError, listing
from formulasurv.families.own import checked_own_family
from formulasurv.families.registry import FAMILIES, WITH_ZEROS, family_named
from formulasurv.families.spline import SPLINE, Spline, SplineFamily
from formulasurv.formula.foreign import family_advice, parameter_advice
from formulasurv.formula.left_side import LeftSide
from formulasurv.formula.syntax import Column, Node
from formulasurv.likelihood import Distribution, Family
from formulasurv.likelihood.distribution import Modifier
from formulasurv.likelihood.modifiers import MODIFIERS
from formulasurv.spec.outcome.outcome import Outcome
from formulasurv.spec.terms.spline_steps import steps_of
from formulasurv.spec.zero_families import ZERO_FAMILIES

FamilyChoice = str | Spline | Family | None


def choose_family(
    choice: FamilyChoice,
    left: LeftSide,
    targets: list[Node],
    evaluator: Evaluator,
    frame: pd.DataFrame,
) -> Family:
    """The spline family is a stand-in, until `choose_distribution` has records for its knots."""
    if isinstance(choice, Spline):
        return SPLINE
    if isinstance(choice, Family):
        return checked_own_family(choice)
    if choice is not None:
        family = family_named(choice, family_advice(str(choice)), ZERO_FAMILIES)
        return WITH_ZEROS.get(family.name, family) if "hu" in map(str, targets) else family
    if left.has_trials and left.time is None:
        return FAMILIES["binomial"]
    if left.describes_times:
        return FAMILIES["weibull"]
    suggestions = _suggest_families(evaluator.evaluate(left.value, frame))
    raise ValueError(f"Choose a family for {str(left.value)!r}. Its values suit {suggestions}.")


def choose_distribution(
    outcome: Outcome, choice: FamilyChoice, link: str | None, targets: list[Node]
) -> Distribution:
    """`targets` are the left sides of the further formulas."""
    family = outcome.distribution.family
    if isinstance(family, SplineFamily):
        of = "" if outcome.label is None else f" of {str(outcome.label)!r}"
        family = (choice if isinstance(choice, Spline) else Spline()).family(outcome.records, of)
    if link is not None and link not in family.links:
        raise ValueError(
            f"The {family.name} family predicts the {family.location} through the link "
            f"{' or '.join(map(repr, family.links))}, not {link!r}."
        )
    # A modifier is compiled around the family's kernel.
    suited = [own for own in MODIFIERS if family.kernel and own.suits(family)]
    # A family of one's own may have a parameter called zi or floor, which then keeps its meaning.
    suited = [own for own in suited if not any(p.name in own.names for p in family.parameters)]
    _check_targets(family, suited, targets)
    distribution = Distribution(family, link or family.links[0], _switched_on(suited, targets))
    _check_histories(outcome, distribution)
    return distribution


def _check_targets(family: Family, suited: list[Modifier], targets: list[Node]) -> None:
    allowed = [p.name for p in family.parameters if p.name not in steps_of(family)]
    allowed += dict.fromkeys(name for own in suited for name in own.names)
    allowed += ["hu"] if family is not WITH_ZEROS.get(family.name, family) else []
    for count, target in enumerate(targets):
        if not isinstance(target, Column) or target.name not in allowed:
            options = f"one of {listing(allowed)}" if allowed else "a parameter, and it has none"
            advice = parameter_advice(
                str(target), [*(n for n in map(str, targets) if n in allowed), *allowed]
            )
            raise target.place.error(
                advice or f"A further formula of the {family.name} family is for {options}."
            )
        if target in targets[:count]:
            raise target.place.error(f"{target} has two formulas.")
    if {"zi", "hu"} <= set(map(str, targets)):
        raise FormulaError("zi adds zeros and hu accounts for all of them, so choose one.")


def _switched_on(suited: list[Modifier], targets: list[Node]) -> tuple[Modifier, ...]:
    """A modifier with several parameters takes the place of those that have only some of them."""
    wanted = [own for own in suited if set(own.names) <= set(map(str, targets))]
    return tuple(own for own in wanted if not any(set(own.names) < set(m.names) for m in wanted))


def _check_histories(outcome: Outcome, distribution: Distribution) -> None:
    has_causes = outcome.label is not None
    if has_causes and distribution.domain.is_bounded:
        raise FormulaError(f"cause() cannot be combined with the {distribution.link} link.")
    for modifier in distribution.modifiers if has_causes or outcome.compound_histories else ():
        raise FormulaError(
            f"{modifier} cannot be combined with cause(), nor with subjects who "
            "have recurrent events, gaps or changing predictors. It describes a subject once and "
            "for all, and here each row would get a chance of its own."
        )


def _suggest_families(values: Any) -> str:
    numbers = pd.to_numeric(pd.Series(values).astype(object), errors="coerce").astype(float)
    if numbers.isna().any() or numbers.isin([0, 1]).all():
        return "family='bernoulli'"
    options = []
    if (numbers > 0).all():
        options.append("'weibull', 'gamma', 'lognormal' or 'exponential' if they are times")
    if numbers.between(0, 1).all():
        options.append("'binomial' if they are proportions, with weights(n) for their totals")
    if (numbers >= 0).all() and (numbers % 1 == 0).all():
        options.append(
            "'poisson' or 'negativebinomial' if they are counts (add trials() for a total)"
        )
    return "; ".join([*options, "'gaussian' if they are measurements"])
