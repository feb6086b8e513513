"""The complete-, no- and partial-pooling versions of a model."""

from dataclasses import replace
from typing import Any

from formulasurv.description import Description
from formulasurv.errors import listing, unknown
from formulasurv.formula.parser import parse_formula
from formulasurv.formula.syntax import spell
from formulasurv.formula.terms import read_right_side, spell_right_side
from formulasurv.priors.assignment import without


def choose_factor(description: Description, group: str | None) -> str:
    factors = list(description.factors)
    if not factors:
        raise ValueError("The formula has no group term to pool. Add one, such as (1|g).")
    if group is None and len(factors) > 1:
        raise ValueError(f"Say which factor to pool with group=: one of {listing(factors)}.")
    if group is not None and group not in factors:
        raise ValueError(unknown("grouping factor", group, factors))
    return group or factors[0]


def versions(description: Description, factor: str) -> dict[str, tuple[list[str], dict[str, Any]]]:
    """The formulas and priors of the complete- and no-pooling versions."""
    groups = [group for group in description.groups if group.factor.name == factor]
    scales = [name for group in groups for name in group.scales]
    shared = without(
        description.priors.given, scales + [n for g in groups for n in g.correlations.values()]
    )
    complete, none = [], []
    for text in description.formulas:
        left, right = parse_formula(text)
        side = read_right_side(right)
        own = [
            term
            for term in side.groups
            if frozenset(term.factor) == description.factors[factor].key
        ]
        others = [term for term in side.groups if term not in own]
        freed = [replace(term, correlated=False) if term in own else term for term in side.groups]
        complete.append(f"{spell(left)} ~ {spell_right_side(replace(side, groups=others))}")
        none.append(f"{spell(left)} ~ {spell_right_side(replace(side, groups=freed))}")
    wide = {str(name): description.priors.wide_scales[name] for name in scales}
    return {"complete": (complete, shared), "none": (none, shared | wide)}
