"""Finds the priors that the data contradict.

A prior is in conflict if the data's own estimate lies far out in what the prior predicts for it,
which is the prior plus the estimate's error (Box, 1980).

Each parameter is first put on the scale z = inverse Phi(F(value)), where F is the prior's
distribution function, so that the prior is standard normal. If the posterior of z has mean m and
variance v, the data's estimate is m / (1 - v), and the prior predicts it with variance 1 / (1 - v).
It therefore lies m / sqrt(1 - v) standard deviations out. That fails where the data hardly narrow
the prior, and v is near 1. There `score_tests.py` measures the distance.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from formulasurv.checks.score_tests import LEAST_SHARE, distances_from_priors
from formulasurv.helpers.arrays import Floats
from formulasurv.inference import Diagnosis, Posterior, bambi
from formulasurv.likelihood import LINKS, Link
from formulasurv.priors.distributions import BambiPrior, Constant, Prior
from formulasurv.spec import Name, Specification
from formulasurv.spec.names import INTERCEPT

_FAR = 3.0
"""In standard deviations."""
_FAR_AMONG_GROUPS = 2.5
"""For a coefficient's default: the quick fit that widens it leaves out some group terms."""
_HARDLY_NARROWED = 0.5
"""The share of the prior's variance that is left."""
_NOTABLE_SHIFT = 0.3
"""In posterior standard deviations. A default that moves the estimate less is of no concern."""
_NEAR_BOUND = 1.1
"""A normal that is cut off 2 sd short of its centre has its mean this many sd from the cut."""
_VANISHED = 0.02
"""A share that lies this near 0 or 1 is as good as there."""
_Z_GRID = np.linspace(-6, 6, 241)
_PRIOR_DRAWS = 50_000
_STUCK_R_HAT = 1.1


def add_conflicts(checks: Diagnosis, posterior: Posterior) -> Diagnosis:
    # Chains that are stuck apart would put the blame on a prior that is fine.
    is_unknown = posterior.is_prior or checks.max_r_hat > _STUCK_R_HAT
    found: dict[str, str] = {}
    for part in () if is_unknown else posterior.parts:
        found |= _find_conflicts(part)
    return replace(checks, messages=(*checks.messages, *found.values()), conflicts=tuple(found))


def _find_conflicts(posterior: Posterior) -> dict[str, str]:
    """Each parameter whose prior the data contradict, with a sentence that says so."""
    spec = posterior.spec
    priors, draws = spec.priors, spec.centre(posterior.draws)
    sides, hardly_narrowed = {}, []
    for name, prior in priors.scalars.items():
        if isinstance(prior, Constant) or (scale := _PriorScale.of(prior)) is None:
            continue
        values = draws[name]
        if name in priors.stated:
            natural = _range_of(spec, name)
            sides[name] = _far_side(scale, values) or _side_at_bound(scale, values, natural)
            if not sides[name] and scale.z(values).var() > _HARDLY_NARROWED:
                hardly_narrowed.append(name)
        elif _moves_estimate(scale, values) and not _has_vanished(spec, name, values):
            is_coefficient = _range_of(spec, name).name == "identity"
            limit = _FAR_AMONG_GROUPS if is_coefficient and spec.groups else _FAR
            sides[name] = _far_side(scale, values, limit)
    if hardly_narrowed:
        distances = distances_from_priors(posterior)
        sides |= {name: _side(distances[name]) for name in hardly_narrowed if name in distances}
    return {str(name): _sentence(spec, name, side) for name, side in sides.items() if side}


@dataclass(frozen=True)
class _PriorScale:
    """A prior with its quantile at each point of `_Z_GRID`, which maps values to z."""

    prior: Prior | BambiPrior
    quantiles: Floats

    @staticmethod
    def of(prior: Prior | BambiPrior) -> _PriorScale | None:
        probabilities = special.ndtr(_Z_GRID)
        if isinstance(prior, Prior):
            return _PriorScale(prior, prior.quantile(probabilities))
        try:
            draws = bambi.draw_prior(prior, _PRIOR_DRAWS, np.random.default_rng(0))
        except ValueError:  # a flat prior contradicts nothing
            return None
        return _PriorScale(prior, np.quantile(draws, probabilities))

    def z(self, values: Floats) -> Floats:
        return np.interp(values, self.quantiles, _Z_GRID)

    def discourages(self, value: float) -> bool:
        """Whether the density is below the median's. In the tails of a uniform, it is not."""
        points = np.array([value, np.median(self.quantiles)])
        try:
            if isinstance(self.prior, Prior):
                here, centre = self.prior.log_density(points)
            else:
                here, centre = bambi.prior_log_density(self.prior, points)
        except ValueError:  # it has priors of its own, and so no density
            return True
        return bool(here < centre)


def _side(distance: float, limit: float = _FAR) -> int:
    """1 if the data's estimate is far above the prior, -1 if it is far below, and else 0."""
    return int(np.sign(distance)) if abs(distance) > limit else 0


def _far_side(scale: _PriorScale, draws: Floats, limit: float = _FAR) -> int:
    """`_side` of m / sqrt(1 - v), if the prior also makes the posterior's median less likely."""
    z = scale.z(draws)
    side = _side(z.mean() / np.sqrt(max(1 - z.var(), LEAST_SHARE)), limit)
    return side if side and scale.discourages(float(np.median(draws))) else 0


def _moves_estimate(scale: _PriorScale, draws: Floats) -> bool:
    """Whether the prior moves the estimate notably. It does so by about m sqrt(v) posterior sd."""
    z = scale.z(draws)
    # Draws beyond the grid's end all have the same z, and then the shift is unknown.
    is_beyond = np.abs(z).max() == _Z_GRID[-1]
    return bool(is_beyond or abs(z.mean()) * z.std() > _NOTABLE_SHIFT)


def _has_vanished(spec: Specification, name: Name, draws: Floats) -> bool:
    """Data with no extra zeros, say, pull that logit down for ever, but change no result by it."""
    is_intercept = name in spec.vanishing and name.variable.endswith(INTERCEPT)
    return is_intercept and special.expit(-abs(np.median(draws))) < _VANISHED


def _side_at_bound(scale: _PriorScale, draws: Floats, natural: Link) -> int:
    """Which end of the prior the draws pile up against, unless the parameter itself ends there."""
    if not isinstance(scale.prior, Prior):
        return 0
    mean_z = scale.z(draws).mean()
    low, high = scale.prior.support
    bound, limit = (high, natural.upper) if mean_z > 0 else (low, natural.lower)
    is_near = abs(mean_z) > 0.5 and abs(draws.mean() - bound) < _NEAR_BOUND * draws.std()
    return int(np.sign(mean_z)) if is_near and bound != limit else 0


def _range_of(spec: Specification, name: Name) -> Link:
    """A link whose range is the parameter's."""
    for predictor in spec.predictors.values():
        if name in predictor.population.coefficients:
            return predictor.population.link
    return LINKS["log"]


def _sentence(spec: Specification, name: Name, side: int) -> str:
    priors = spec.priors
    where = " at the predictors' means" if name in priors.centred else ""
    conflict = (
        f"prior for '{name}'{where}, {priors.scalars[name]}, conflicts with the data, which put it "
        f"far {'higher' if side > 0 else 'lower'}."
    )
    if name in priors.stated:
        return f"The {conflict} Check the prior's units and scale, or widen it."
    return f"The default {conflict} State a wider one."
