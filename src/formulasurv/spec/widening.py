"""Widens the default priors that would overrule the data, before any sampling.

A normal prior of width s moves an estimate that lies d from its centre, with standard error e, by
about d e / s^2 standard errors. That is its pull. Where the data give only a bound, as under
separation, the prior must hold the estimate, and yet not at a value that the data reject.
"""

from dataclasses import replace

import numpy as np

from formulasurv.helpers.arrays import Floats
from formulasurv.likelihood import Link
from formulasurv.likelihood.distribution import LOCATION
from formulasurv.priors.distributions import Prior
from formulasurv.spec.build import assign_priors
from formulasurv.spec.control_start import mode_beside_controls
from formulasurv.spec.names import Name
from formulasurv.spec.priors.stated import StatedPriors
from formulasurv.spec.quick_fit import Estimates, QuickFit, prior_width
from formulasurv.spec.specification import Specification

_DETERMINED, _FINITE = 2.5, 0.5
"""An estimate counts as determined, or as finite, this many standard errors from its centre.
One that runs off to infinity has an error that grows faster still."""
_PULL = 0.07
"""The pull that a widened prior may keep."""
_FARTHEST = 1.25
"""How far out in a widened prior an estimate may lie, in its widths."""
_WORTH_WIDENING = 1.7
"""A model keeps all its defaults unless one must be this many times as wide: a pull of 0.2."""
_REJECTED, _ACCEPTED = 2.0, 1.0
"""Losses of log-likelihood. The first is about the edge of a 95% confidence interval."""
_MOST_ROUNDS = 20
_RUN_AWAY, _RUN_AWAY_IF_UNITLESS = 1e5, 10
"""An estimate that is this many default widths out is no estimate."""


def widen_defaults(spec: Specification) -> Specification:
    return spec.with_parts([_widen(part) for part in spec.parts])


def _widen(spec: Specification) -> Specification:
    if spec.records.right_censored.all():  # nothing is determined
        return spec
    fit, priors = QuickFit(spec), spec.priors
    if (found := mode_beside_controls(spec)) is not None:
        fit.start = found[1]
    mle = fit.estimate()
    if mle is None or _has_run_away(spec, fit, mle):
        return spec
    wider, mode = _wider_coefficients(spec, fit, mle)
    wider |= _wider_scales(spec, mle)
    if not (wider or priors.trimmed):
        return spec
    priors = assign_priors(StatedPriors(priors.given), spec.outcome, spec.design, wider)
    # The priors' centres would be a poor start. But a start has no group effects or wiggles.
    # Without them this fit may not keep every mean positive, and its shape may be far too sharp.
    is_whole_fit = not (spec.groups or mle.scales)
    for name, link, value in zip(fit.names, fit.links, mode.values, strict=True):
        is_location = name in spec.predictors[LOCATION].population.coefficients
        if is_whole_fit or (is_location and not spec.distribution.domain.is_bounded):
            priors.start[name] = float(link.inverse(value))
    return replace(spec, priors=priors)


def _has_run_away(spec: Specification, fit: QuickFit, mle: Estimates) -> bool:
    """Whether the search climbed a ridge that rises for ever, until rounding stopped it.

    That happens where the only event is at the last time, and a hazard can be a spike there; and
    in the generalised gamma, whose likelihood may rise for ever with Q as sigma shrinks.
    """
    parameters = spec.distribution.family.parameters
    unitless = [
        Name(spec.outcome.prefix + p.name)
        for p in parameters
        if p.link == "identity" and not p.unit_power
    ]
    distances = np.abs(mle.values - fit.centres)
    for i, prior in _defaults(spec, fit).items():
        widths = _RUN_AWAY_IF_UNITLESS if fit.names[i] in unitless else _RUN_AWAY
        if distances[i] > max(
            _DETERMINED * mle.errors[i], widths * prior_width(prior, fit.links[i])
        ):
            return True
    return False


def _defaults(spec: Specification, fit: QuickFit) -> dict[int, Prior]:
    """By their positions in the quick fit."""
    priors = spec.priors
    scalars = enumerate(priors.scalars[name] for name in fit.names)
    return {i: p for i, p in scalars if isinstance(p, Prior) and fit.names[i] not in priors.stated}


def _wider_coefficients(
    spec: Specification, fit: QuickFit, mle: Estimates
) -> tuple[dict[Name, Prior], Estimates]:
    """New defaults for coefficients and the family's parameters, and estimates that are finite."""
    defaults = _defaults(spec, fit)
    widths = np.full(len(fit.names), np.inf)
    for i, prior in defaults.items():
        widths[i] = prior_width(prior, fit.links[i])
    distances = np.abs(mle.values - fit.centres)
    is_determined, is_finite = (distances >= z * mle.errors for z in (_DETERMINED, _FINITE))
    # A positive mean has a long upper tail under these links, which its error understates.
    pull = _PULL / 3 if spec.distribution.domain.is_bounded else _PULL
    unpulled = np.maximum(distances / _FARTHEST, np.sqrt(distances * mle.errors / pull))
    accepted, mode = _narrowest_accepted(fit, mle, np.where(is_determined, np.inf, widths))
    is_held = ~is_determined & np.array([name in spec.vanishing for name in fit.names], bool)
    unpulled, accepted = np.where(is_held, 0, unpulled), np.where(is_held, 0, accepted)

    # A prior with heavy tails is as good as a wider normal one.
    for i, prior in defaults.items():
        value = mode.values[i]
        widths[i] = _equivalent_width(prior, fit.links[i], value, value - fit.centres[i])
    if not (np.where(is_determined, unpulled, accepted) > _WORTH_WIDENING * widths).any():
        return {}, mode
    needed = np.where(is_finite, unpulled, accepted)
    wider = {}
    for i, prior in defaults.items():
        width = prior_width(prior, fit.links[i])
        if (ratio := _rounded(needed[i] / width)) > 1 and needed[i] > widths[i]:
            kind = "lognormal" if fit.links[i].name == "log" else "normal"
            wider[fit.names[i]] = Prior(kind, (float(fit.centres[i]), ratio * width))
    return wider, mode


def _narrowest_accepted(fit: QuickFit, mle: Estimates, widths: Floats) -> tuple[Floats, Estimates]:
    """The narrowest widths, from these up, under which the data accept the mode; and that mode.

    The priors are narrowed from outside, since one that starts too narrow can hide what it misses.
    """
    loose, current = mle, np.full(len(widths), np.inf)
    for _ in range(_MOST_ROUNDS):
        enough = np.maximum(widths, np.abs(loose.values - fit.centres) / _FARTHEST)
        if not (enough > _WORTH_WIDENING * widths).any():
            return widths, loose
        if (enough >= 0.95 * current).all():
            break
        if (refitted := fit.estimate(enough, loose)) is None:
            return widths, loose
        current, loose = enough, refitted

    tight = fit.estimate(widths, loose)
    if tight is not None and loose.log_likelihood - tight.log_likelihood < _REJECTED:
        return widths, tight
    mode = loose
    while (current > widths).any():
        narrower = np.maximum(widths, current / np.sqrt(2))
        trial = fit.estimate(narrower, mode)
        if trial is None or loose.log_likelihood - trial.log_likelihood > _ACCEPTED:
            break
        current, mode = narrower, trial
    return current, mode


def _wider_scales(spec: Specification, mle: Estimates) -> dict[Name, Prior]:
    """An exponential prior with mean m has a pull of (s / m - 1) e on the log of a scale s."""
    wider = {}
    for name, scale in mle.scales.items():
        prior = spec.priors.scalars[name]
        if name not in spec.priors.stated and isinstance(prior, Prior):
            (rate,) = prior.arguments
            pull = (scale * rate - 1) * mle.scale_errors[name]
            if scale * rate > _WORTH_WIDENING and pull > _PULL * _WORTH_WIDENING**2:
                wider[name] = Prior("exponential", (rate / _rounded(scale * rate),))
    return wider


def _equivalent_width(prior: Prior, link: Link, value: float, distance: float) -> float:
    """The width of the normal prior that would pull as hard at this value."""
    if prior.kind in ("normal", "lognormal"):
        return prior.arguments[1]
    if link.name != "log":
        return np.inf  # a probability's beta prior is worth no more than a few observations
    with np.errstate(all="ignore"):
        below, above = prior.log_density(np.exp(value + np.array([-0.005, 0.005])))
        slope = (above - below) / 0.01 + 1
    # A slope of 1 in the log is that of a flat prior on the parameter, or on its reciprocal.
    return float(np.sqrt(abs(distance) / (abs(slope) - 1))) if abs(slope) > 1 else np.inf


def _rounded(ratio: float) -> float:
    """To a power of 2 ** (1/4), so that rounding errors in the quick fit change no prior."""
    return float(2 ** (np.round(4 * np.log2(max(ratio, 1))) / 4))
