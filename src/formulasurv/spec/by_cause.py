"""Shares out a response and its formulas between its causes or transitions."""

from formulasurv.data.spelling import normal_form
from formulasurv.errors import DataError, listing, unknown
from formulasurv.formula.right_side import RightSide
from formulasurv.formula.syntax import Column, Literal, Node
from formulasurv.likelihood import LOCATION
from formulasurv.likelihood.modifiers import MODIFIER_PARAMETERS
from formulasurv.spec.outcome.outcome import Outcome
from formulasurv.spec.terms.spline_steps import steps_of


def by_cause(
    outcome: Outcome, targets: list[Node], sides: list[RightSide]
) -> list[tuple[Outcome, list[Node], list[RightSide]]]:
    """For each: its outcome, what its further formulas are for, and all its right sides.

    "pcm ~ age" replaces one cause's main formula, and "pcm_shape ~ age" is for one cause's shape.
    "shape ~ age" is for every cause that has no such formula of its own.
    """
    if outcome.left.cause is None:
        return [(outcome, targets, sides)]
    assert outcome.histories is not None
    labels = [normal_form(own.label) for own in outcome.histories.scheme.transitions]
    further = _further_formulas(outcome, labels, targets, sides[1:])
    formulas = {(None, LOCATION): (outcome.left.value, sides[0]), **further}
    result = []
    for number, label in enumerate(labels):
        own = {name: found for (of, name), found in formulas.items() if of is None}
        own |= {name: found for (of, name), found in formulas.items() if of == label}
        own_targets: list[Node] = [Column(node.place, name) for name, (node, _) in own.items()]
        part = outcome.of_transition(number)
        if not part.records.weight[part.records.exact].any():
            raise DataError(
                f"{label!r} has no events that have any weight. Drop the rows of no weight."
            )
        result.append((part, own_targets[1:], [side for _, side in own.values()]))
    return result


def _further_formulas(
    outcome: Outcome, labels: list[str], targets: list[Node], sides: list[RightSide]
) -> dict[tuple[str | None, str], tuple[Node, RightSide]]:
    """By the cause that each is for, if it is for only one, and by its parameter."""
    family = outcome.distribution.family
    parameters = [p.name for p in family.parameters if p.name not in steps_of(family)]
    meanings: dict[str, tuple[str | None, str]] = {
        n: (None, n) for n in [*parameters, *MODIFIER_PARAMETERS]
    }
    meanings |= {f"{label}_{name}": (label, name) for label in labels for name in meanings}
    meanings |= {label: (label, LOCATION) for label in labels}
    found = {}
    for target, side in zip(targets, sides, strict=True):
        text = normal_form(target.value if isinstance(target, Literal) else target)
        if text not in meanings and "->" in text and outcome.left.state is not None:
            raise target.place.error(
                f"The transition {text!r} has no events, so it has no hazard to model. The data "
                f"show {listing(labels, 30)}."
            )
        if text not in meanings:
            raise target.place.error(unknown("cause or parameter", text, [*labels, *parameters]))
        if meanings[text] in found:
            raise target.place.error(f"{text} has two formulas.")
        found[meanings[text]] = target, side
    return found
