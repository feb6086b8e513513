"""The complete-, no- and partial-pooling versions of a model."""

from dataclasses import replace
from typing import Any

from formulasurv.description import Description
from formulasurv.errors import listing, unknown
from formulasurv.formula.syntax import parse_formula, spell
from formulasurv.formula.terms import RightSide, spell_right_side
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
    for index, predictor in description.predictors.items():
        left = (
            spell(parse_formula(description.formulas[0])[0])
            if index == 0
            else predictor.prefix[:-1]
        )
        pairs = list(zip(predictor.side.groups, predictor.groups, strict=True))
        others = [term for term, group in pairs if group not in groups]
        freed = [
            replace(term, correlated=False) if group in groups else term for term, group in pairs
        ]
        complete.append(_formula(left, replace(predictor.side, groups=others)))
        none.append(_formula(left, replace(predictor.side, groups=freed)))
    wide = {str(name): description.priors.wide_scales[name] for name in scales}
    return {"complete": (complete, shared), "none": (none, shared | wide)}


def _formula(left: str, side: RightSide) -> str:
    return f"{left} ~ {spell_right_side(side)}"
