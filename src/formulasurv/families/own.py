"""Checks a user's own family, in which a slip would otherwise give a wrong likelihood."""

import numpy as np

from formulasurv.errors import listing
from formulasurv.families.registry import FAMILIES
from formulasurv.helpers.arrays import Floats
from formulasurv.likelihood import LOCATION, Distribution, Family, Likelihood, Records, Support
from formulasurv.likelihood.links import can_convert
from formulasurv.likelihood.modifiers import MODIFIERS


def check_own_family(family: Family) -> None:
    names, links = [p.name for p in family.parameters], family.links
    needs = {
        "a name that no built-in family has": family.name not in FAMILIES,
        "a kernel whose width counts its location and its parameters, three at most": (
            family.kernel is not None and family.kernel.width == 1 + len(names) <= 3
        ),
        f"distinct names for its parameters, other than {listing([LOCATION, *MODIFIERS])}": (
            len(set(names) - {LOCATION, *MODIFIERS}) == len(names)
        ),
        "the link 'log' or 'identity' for each parameter": (
            {p.link for p in family.parameters} <= {"log", "identity"}
        ),
        "links that a built-in family has, with the same one first": (
            bool(links) and all(can_convert(link, links[0]) for link in links)
        ),
        "a support of times, counts, successes or real numbers": (
            family.support.discrete or family.support in (Support.TIME, Support.REAL)
        ),
        "inverse_survival, as it is continuous": (
            family.support.discrete or family.inverse_survival is not None
        ),
    }
    for need, is_met in needs.items():
        _require(family, is_met, need)
    _check_consistency(Distribution(family, links[0]))


def _check_consistency(distribution: Distribution) -> None:
    """At arbitrary parameters, compare each density with the probability of a narrow interval."""
    family = distribution.family
    linear = [np.array([[value]]) for value in (0.3, 0.2, 0.1)[: len(distribution.links)]]
    trials = {Support.SUCCESSES: 5.0, Support.BINARY: 1.0}.get(family.support, np.inf)

    def probability(lower: Floats, upper: Floats | float) -> Floats:
        records = Records.of(lower, upper, trials=trials)
        return np.exp(Likelihood(distribution, records, varying=False).values(linear)[0])

    if family.support.discrete:
        values, width = np.arange(min(4, trials + 1)), 1.0
    else:
        shares = np.array([0.2, 0.5, 0.8])
        values = distribution.inverse_survival(np.log(shares), *distribution.natural(linear))[0]
        width = 1e-6 * float(np.ptp(values))
        is_inverse = np.allclose(probability(values, np.inf), shares, rtol=1e-3)
        _require(family, is_inverse, "an inverse that agrees with its tails: check time_at")
    density = probability(values - width, values) / width
    agrees = np.allclose(density, probability(values, values), rtol=1e-3)
    _require(family, agrees, "a density that agrees with its tails: check dz/dt, or the ratio")


def _require(family: Family, is_met: bool, need: str) -> None:
    if not is_met:
        raise ValueError(f"Your family {family.name!r} needs {need}.")
