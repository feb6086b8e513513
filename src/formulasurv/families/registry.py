"""The families that are known by name: each one that is imported here, and Bambi's."""

import copyreg
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from formulasurv.errors import unknown
from formulasurv.families.bambi.records import BAMBI_FAMILIES, UNSUPPORTED
from formulasurv.families.beta_binomial import BETA_BINOMIAL
from formulasurv.families.binomial import BERNOULLI, BINOMIAL
from formulasurv.families.exponential import EXPONENTIAL
from formulasurv.families.gamma import GAMMA
from formulasurv.families.gaussian import GAUSSIAN
from formulasurv.families.gengamma import GENGAMMA
from formulasurv.families.gompertz import GOMPERTZ
from formulasurv.families.loglogistic import LOGLOGISTIC
from formulasurv.families.lognormal import LOGNORMAL
from formulasurv.families.negativebinomial import NEGATIVE_BINOMIAL
from formulasurv.families.poisson import POISSON
from formulasurv.families.spline import SPLINE
from formulasurv.families.weibull import WEIBULL
from formulasurv.likelihood import Family, Support
from formulasurv.likelihood.family import AboveZero

FAMILIES = {f.name: f for f in [*globals().values(), *BAMBI_FAMILIES] if isinstance(f, Family)}
WITH_ZEROS = {
    family.name: replace(
        family,
        support=Support.NON_NEGATIVE,
        location=location,
        ratio=None,
        above_zero=AboveZero(lambda *values: np.ones(1), family.draw),
    )
    for family, location in [(GAMMA, "mean"), (LOGNORMAL, "median")]
}
"""What two families of times become under a hurdle: families of amounts, which may be zero."""


def family_named(name: str, advice: str | None = None, others: Iterable[str] = ()) -> Family:
    """For a name that is not known there is `advice`, or else `others` to suggest too."""
    key = str(name).strip().lower()
    if key in UNSUPPORTED:
        raise ValueError(
            f"The {key} family has a parameter for each category, which formulasurv cannot "
            "describe. Fit it with Bambi itself."
        )
    if key not in FAMILIES:
        raise ValueError(unknown("family", name, [*FAMILIES, *others], advice))
    return FAMILIES[key]


def _by_name(family: Family) -> tuple[Any, ...]:
    """A family's functions cannot be pickled, and its kernel's address holds in one process."""
    if family.name not in FAMILIES:
        raise TypeError(
            f"{family.name!r} is a family of your own, so it cannot be pickled or sent to another "
            "process. Use fit.save() to keep a fit, and a ThreadPoolExecutor for refits."
        )
    return _with_zeros if family is WITH_ZEROS.get(family.name) else family_named, (family.name,)


def _with_zeros(name: str) -> Family:
    return WITH_ZEROS[name]


copyreg.pickle(Family, _by_name)
