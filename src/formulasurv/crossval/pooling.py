"""The complete-, no- and partial-pooling versions of a model."""

from dataclasses import replace
from typing import Any

from formulasurv.errors import listing, unknown
from formulasurv.formula.parser import parse_formula
from formulasurv.formula.right_side import read_right_side, spell_right_side
from formulasurv.formula.syntax import spell
from formulasurv.spec import Specification
from formulasurv.spec.priors.stated import without
from formulasurv.spec.terms import SMOOTHS


def choose_factor(spec: Specification, group: str | None) -> str:
    factors = list(spec.factors)
    if not factors:
        raise ValueError("The formula has no group term to pool. Add one, such as (1|g).")
    if group is None and len(factors) > 1:
        raise ValueError(f"Say which factor to pool with group=: one of {listing(factors)}.")
    if group is not None and group not in factors:
        raise ValueError(unknown("grouping factor", group, factors))
    return group or factors[0]


def versions(spec: Specification, factor: str) -> dict[str, tuple[list[str], dict[str, Any]]]:
    """The formulas and priors of the complete- and no-pooling versions."""
    groups = [group for group in spec.groups if group.factor.name == factor]
    scales = [name for group in groups for name in group.scales]
    correlations = [name for group in groups for name in group.correlations.values()]
    prefixes = [part.outcome.prefix for part in spec.parts]
    names = [
        n._replace(variable=n.variable.removeprefix(p))
        for n in scales + correlations
        for p in prefixes
    ]
    shared = without(spec.priors.given, scales + correlations + names)
    complete, none = [], []
    for text in spec.formulas:
        left, right = parse_formula(text)
        side = read_right_side(right, SMOOTHS)
        others = [g for g in side.groups if frozenset(g.factor) != spec.factors[factor].key]
        freed = [g if g in others else replace(g, correlated=False) for g in side.groups]
        complete.append(f"{spell(left)} ~ {spell_right_side(replace(side, groups=others))}")
        none.append(f"{spell(left)} ~ {spell_right_side(replace(side, groups=freed))}")
    wide = {str(name): spec.priors.unpooled_scales[name] for name in scales}
    return {"complete": (complete, shared), "none": (none, shared | wide)}
