"""Finds the priors that the data contradict.

A prior is in conflict if the data's own estimate lies far out in what the prior predicts for it,
which is the prior plus the estimate's error (Box, 1980). On the scale where the prior is a standard
normal, a posterior with mean m and variance v puts that estimate m / sqrt(1 - v) standard
deviations out. Where the data hardly narrow the prior, `score_tests.py` measures the distance.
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

_FAR = 3.0
"""In standard deviations."""
_FAR_AMONG_GROUPS = 2.5
"""For a coefficient's default: the quick fit that widens it leaves out some group terms."""
_HARDLY_NARROWED = 0.5
"""The share of the prior's variance that is left."""
_NOTABLE_PULL = 0.3
"""In posterior standard deviations. A default that pulls less is not the user's concern."""
_PRESSED = 1.1
"""A normal that is cut off 2 sd short of its centre has its mean this many sd from the cut."""
_NORMAL_SCORES = np.linspace(-6, 6, 241)
_PRIOR_DRAWS = 50_000
_STUCK_R_HAT = 1.1


def add_conflicts(checks: Diagnosis, posterior: Posterior) -> Diagnosis:
    # Chains that are stuck apart would put the blame on a prior that is fine.
    is_unknown = posterior.is_prior or checks.max_r_hat > _STUCK_R_HAT
    found = {} if is_unknown else _find_conflicts(posterior)
    return replace(checks, messages=(*checks.messages, *found.values()), conflicts=tuple(found))


def _find_conflicts(posterior: Posterior) -> dict[str, str]:
    """Each parameter whose prior the data contradict, with a sentence that says so."""
    spec = posterior.spec
    priors, draws = spec.priors, spec.centre(posterior.draws)
    sides, hardly_narrowed = {}, []
    for name, prior in priors.scalars.items():
        if isinstance(prior, Constant) or (table := _Quantiles.of(prior)) is None:
            continue
        values = draws[name]
        if name in priors.stated:
            natural = _range_of(spec, name)
            sides[name] = _far_side(table, values) or _pressed_side(table, values, natural)
            if not sides[name] and table.normal_scores(values).var() > _HARDLY_NARROWED:
                hardly_narrowed.append(name)
        elif _pulls(table, values):
            is_coefficient = _range_of(spec, name).name == "identity"
            limit = _FAR_AMONG_GROUPS if is_coefficient and spec.groups else _FAR
            sides[name] = _far_side(table, values, limit)
    if hardly_narrowed:
        distances = distances_from_priors(posterior)
        sides |= {name: _side(distances[name]) for name in hardly_narrowed if name in distances}
    return {str(name): _sentence(spec, name, side) for name, side in sides.items() if side}


@dataclass(frozen=True)
class _Quantiles:
    """A prior, with its quantile at each of `_NORMAL_SCORES`."""

    prior: Prior | BambiPrior
    values: Floats

    @staticmethod
    def of(prior: Prior | BambiPrior) -> "_Quantiles | None":
        probabilities = special.ndtr(_NORMAL_SCORES)
        if isinstance(prior, Prior):
            return _Quantiles(prior, prior.quantile(probabilities))
        try:
            draws = bambi.draw_prior(prior, _PRIOR_DRAWS, np.random.default_rng(0))
        except ValueError:  # a flat prior contradicts nothing
            return None
        return _Quantiles(prior, np.quantile(draws, probabilities))

    def normal_scores(self, values: Floats) -> Floats:
        return np.interp(values, self.values, _NORMAL_SCORES)

    def discourages(self, value: float) -> bool:
        """A value can lie in a far tail and yet be as likely as any, as in uniform(0, 1000)."""
        points = np.array([value, np.median(self.values)])
        if isinstance(self.prior, Prior):
            here, centre = self.prior.log_density(points)
            return bool(here < centre)
        try:
            here, centre = bambi.prior_log_density(self.prior, points)
        except ValueError:  # it has priors of its own, and so no density
            return True
        return bool(here < centre)


def _side(distance: float, limit: float = _FAR) -> int:
    """1 if the data's estimate is far above the prior, -1 if it is far below, and else 0."""
    return int(np.sign(distance)) if abs(distance) > limit else 0


def _far_side(table: _Quantiles, draws: Floats, limit: float = _FAR) -> int:
    scores = table.normal_scores(draws)
    side = _side(scores.mean() / np.sqrt(max(1 - scores.var(), LEAST_SHARE)), limit)
    return side if side and table.discourages(float(np.median(draws))) else 0


def _pulls(table: _Quantiles, draws: Floats) -> bool:
    scores = table.normal_scores(draws)
    # Draws beyond the table's end all have the same score, and then the pull is unknown.
    is_beyond = np.abs(scores).max() == _NORMAL_SCORES[-1]
    return bool(is_beyond or abs(scores.mean()) * scores.std() > _NOTABLE_PULL)


def _pressed_side(table: _Quantiles, draws: Floats, natural: Link) -> int:
    """Which end of the prior the draws pile up against, unless the parameter itself ends there."""
    if not isinstance(table.prior, Prior):
        return 0
    shift = table.normal_scores(draws).mean()
    low, high = table.prior.support
    bound, limit = (high, natural.upper) if shift > 0 else (low, natural.lower)
    is_pressed = abs(shift) > 0.5 and abs(draws.mean() - bound) < _PRESSED * draws.std()
    return int(np.sign(shift)) if is_pressed and bound != limit else 0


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
