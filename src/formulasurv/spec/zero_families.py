"""Families such as "zero_inflated_poisson", which are short for a family and a formula."""

from collections.abc import Sequence
from typing import Any

from formulasurv.formula.parser import parse_formula

ZERO_FAMILIES = {
    f"{prefix}_{family}": (family, parameter)
    for prefix, parameter, families in [
        ("zero_inflated", "zi", ["poisson", "negativebinomial", "binomial", "beta_binomial"]),
        ("hurdle", "hu", ["poisson", "negativebinomial", "gamma", "lognormal"]),
    ]
    for family in families
}


def spelt_out[T](formulas: Sequence[str], family: T) -> tuple[list[str], T | str]:
    """With "zi ~ 1" or "hu ~ 1" added if the family's name asks for it and there is none."""
    key: Any = family.strip().lower() if isinstance(family, str) else None
    if key not in ZERO_FAMILIES:
        return list(formulas), family
    plain, parameter = ZERO_FAMILIES[key]
    has_formula = any(str(parse_formula(text)[0]) == parameter for text in formulas[1:])
    return [*formulas] if has_formula else [*formulas, f"{parameter} ~ 1"], plain
