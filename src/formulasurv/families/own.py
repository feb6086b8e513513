"""Checks a user's own family, in which a slip would otherwise give a wrong likelihood."""

from dataclasses import replace
from functools import partial

import numpy as np

from formulasurv.errors import listing
from formulasurv.families.registry import FAMILIES
from formulasurv.helpers.arrays import Floats
from formulasurv.likelihood import LOCATION, Distribution, Family, Likelihood, Records, Support
from formulasurv.likelihood.links import can_convert
from formulasurv.likelihood.modifiers.cure import CURE

_MOST_COUNTS = 10_000
_RATIO = (
    "ratio='time' if doubling its location doubles every time, or 'hazard' if that doubles the "
    "hazard. Otherwise leave ratio out, and let a larger location mean longer times"
)


def checked_own_family(family: Family) -> Family:
    """The family, with its steepness worked out if it has event times and states none."""
    is_listed = all(isinstance(own, tuple | list) for own in (family.links, family.parameters))
    _require(family, is_listed, "its links and parameters as tuples, such as ('log',)")
    names, links = [p.name for p in family.parameters], family.links
    taken = [LOCATION, *CURE.names]
    needs = {
        "a name that no built-in family has": family.name not in FAMILIES,
        "a kernel whose width counts its location and its parameters, three at most": (
            family.kernel is not None and family.kernel.width == 1 + len(names) <= 3
        ),
        f"distinct names for its parameters, other than {listing(taken)}": (
            len(set(names) - set(taken)) == len(names)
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
    if family.support is Support.TIME and family.steepness is Family.steepness:
        return replace(family, steepness=partial(_steepness, family))
    return family


def _check_consistency(distribution: Distribution) -> None:
    """That its functions agree with one another, at some arbitrary parameters."""
    family, require = distribution.family, partial(_require, distribution.family)
    start = np.array([0.3, 0.2, 0.1])[: len(distribution.links), None, None]
    trials = {Support.SUCCESSES: 5.0, Support.BINARY: 1.0}.get(family.support, np.inf)

    def likelihood(lower: Floats, upper: Floats | float) -> Likelihood:
        return Likelihood(distribution, Records.of(lower, upper, trials=trials), varying=False)

    def probability(lower: Floats, upper: Floats | float, linear: Floats = start) -> Floats:
        return np.exp(likelihood(lower, upper).values(list(linear))[0])

    def quantiles(linear: Floats) -> Floats:
        return distribution.inverse_survival(np.log(shares), *distribution.natural(list(linear)))[0]

    natural, shares = distribution.natural(list(start)), np.array([0.2, 0.5, 0.8])
    # A slip in their arguments would otherwise show only after the fit.
    family.mean(*natural)
    family.draw(np.random.default_rng(0), np.full((1, 1), trials), *natural)
    if family.support.discrete:
        counts = np.arange(min(_MOST_COUNTS, trials + 1))
        total = probability(counts, counts).sum()
        require(abs(total - 1) < 1e-3, f"probabilities that sum to 1, and they sum to {total:.4g}")
        values, width = counts[:4], 1.0
    else:
        values = quantiles(start)
        width, survival = 1e-6 * float(np.ptp(values)), probability(values, np.inf)
        require(_agree(survival, shares), "an inverse that agrees with its tails: check time_at")
    agrees = _agree(probability(values - width, values) / width, probability(values, values))
    require(agrees, "a density that agrees with its tails: check dz/dt, or the ratio of masses")

    axes = np.eye(len(start))[..., None, None]
    slopes = [
        np.log(probability(values, values, start + h) / probability(values, values, start - h))
        for h in 1e-4 * axes
    ]
    gradients = likelihood(values, values).values_and_gradients(list(start))[1:, 0]
    require(_agree(np.array(slopes) / 2e-4, gradients), "its parameters whole, not their .value")
    is_defined = np.isfinite(probability(values, values, 0 * start)).all()
    require(is_defined, "a density where its linear predictors are 0: avoid dividing by one")
    if family.support is Support.TIME and distribution.link == "log":
        doubled = start + np.log(2) * axes[0]
        holds = {
            "time": _agree(quantiles(doubled), 2 * values),
            "hazard": _agree(probability(values, np.inf, doubled), shares**2),
            None: (quantiles(doubled) > values).all(),
        }
        require(holds.get(family.ratio, False), _RATIO)


def _steepness(family: Family, *parameters: Floats) -> Floats:
    """The slope of log H(t) in the log of the location, at H = 0.1 and a location of 1."""
    assert family.inverse_survival is not None
    with np.errstate(all="ignore"):
        time, by_location, by_hazard = (
            family.inverse_survival(np.array(-0.1 * hazard), np.array(location), *parameters)
            for hazard, location in [(1, 1), (1, 1.001), (1.001, 1)]
        )
        slope = np.abs((by_location - time) / (by_hazard - time))
    return np.where(np.isfinite(slope), slope, 1.0)


def _agree(first: Floats, second: Floats) -> bool:
    return np.allclose(first, second, rtol=1e-3, atol=1e-6)


def _require(family: Family, is_met: object, need: str) -> None:
    if not is_met:
        raise ValueError(f"Your family {family.name!r} needs {need}.")
