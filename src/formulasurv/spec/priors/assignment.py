"""What terms need to give each of their parameters its prior: the one stated, or the default."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from formulasurv.errors import PriorError
from formulasurv.helpers.arrays import Floats, Ints
from formulasurv.likelihood import LINKS, LOCATION, Distribution, Link, Records
from formulasurv.priors.distributions import AnyPrior, BambiPrior, Constant, Prior
from formulasurv.priors.notation import LKJ, Between, Stated, read_prior
from formulasurv.spec.coding import Coding
from formulasurv.spec.names import Name
from formulasurv.spec.priors.scaling import ColumnScales, column_scales, one_sided, response_scale
from formulasurv.spec.priors.stated import StatedPriors

WIDTH = 2.5
"""A coefficient's default sd, in plausible changes of the predictor per spread of its column."""
_CENTRAL_95 = 2 * special.ndtri(0.975)


@dataclass
class Priors:
    given: dict[str, Any]
    """What the user wrote."""
    scalars: dict[Name, AnyPrior] = field(default_factory=dict)
    correlations: dict[str, LKJ] = field(default_factory=dict)
    centring: dict[str, Floats] = field(default_factory=dict)
    """By predictor, the matrix that takes its coefficients to what their priors apply to."""
    stated: set[Name] = field(default_factory=set)
    centred: set[Name] = field(default_factory=set)
    """The coefficients whose priors apply at the centre of the other predictors, not at zero."""
    trimmed: set[Name] = field(default_factory=set)
    """The defaults that are centred and scaled without some far-out rows."""
    widened: set[Name] = field(default_factory=set)
    """The defaults that were widened so as not to overrule the data."""
    unpooled_scales: dict[Name, float] = field(default_factory=dict)
    """For each group scale, a fixed value that leaves its levels as free as coefficients are."""
    start: dict[Name, float] = field(default_factory=dict)
    """Where to start a search, for each of `scalars`."""
    plausible_changes: dict[str, float] = field(default_factory=dict)
    """`PredictorScale.change`, by predictor."""


@dataclass
class PredictorScale:
    """What the defaults expect of one linear predictor. Its terms read it in turn."""

    link: Link
    centre: float
    width: float
    """The mean and sd of its intercept's prior."""
    change: float
    """A change in it that is large but plausible."""
    widenings: dict[Name, float] = field(default_factory=dict)
    """By column, how many times as wide a slope's default was made to suit the data."""


class Assigner:
    """Fills `priors`. `wider` has priors to use in place of some defaults.

    `events` is the weight of all the events, which `records` understate under subject().
    """

    def __init__(
        self,
        stated: StatedPriors,
        distribution: Distribution,
        records: Records,
        events: float,
        rows: Ints,
        frame: pd.DataFrame,
        wider: Mapping[Name, Prior],
    ) -> None:
        self.stated, self.wider, self.priors = stated, dict(wider), Priors(stated.given)
        self.weight = np.bincount(rows, records.weight)
        self._distribution, self.frame = distribution, frame
        self._response = response_scale(distribution, records, events)
        is_two_sided = ~one_sided(distribution.family.support, records)
        self._is_one_sided = np.bincount(rows, records.weight * is_two_sided) == 0

    def predictor_scale(self, name: str) -> PredictorScale:
        """A further formula's intercept has about the prior that the parameter would have alone."""
        link, response = LINKS[self._distribution.links[name]], self._response
        if name == LOCATION:
            return PredictorScale(link, response.centre, WIDTH * response.change, response.change)
        quantiles = self.family_default(name).quantile(np.array([0.025, 0.5, 0.975]))
        low, centre, high = map(float, link.apply(quantiles))
        width = (high - low) / _CENTRAL_95
        if link.name == "identity":
            return PredictorScale(link, centre, width, width / WIDTH)
        return PredictorScale(link, centre, max(width, 1.5), 1.0 if link.name == "logit" else 0.4)

    def family_default(self, name: str) -> Prior:
        """For one of the distribution's parameters, in the response's unit."""
        (parameter,) = (own for own in self._distribution.parameters if own.name == name)
        prior = read_prior(parameter.prior, name)
        assert isinstance(prior, Prior)
        unit = self._response.unit**parameter.unit_power
        factor = 1 / unit if prior.kind == "exponential" else unit
        return replace(prior, arguments=tuple(value * factor for value in prior.arguments))

    def column_scales(self, coding: Coding, matrix: Floats) -> ColumnScales:
        weight = self.dosed_weight(coding)
        return column_scales(coding, matrix, self.frame, weight, self._is_one_sided)

    def dosed_weight(self, coding: Coding) -> Floats:
        """The rows' weights, with none for controls, which lie at no finite log dose."""
        return self.weight * coding.is_dosed(self.frame)

    def assign_scale(self, name: Name, mean: float) -> None:
        """To a standard deviation, whose default is exponential."""
        self.assign(name, Prior("exponential", (1 / mean,)), LINKS["log"], bounds=LINKS["log"])

    def assign(
        self,
        name: Name,
        default: Prior,
        natural: Link | None,
        bounds: Link = LINKS["identity"],
        stated: Stated | None = None,
    ) -> None:
        """The stated prior, or else the default, cut to the range of the link `bounds`.

        `natural` is the link from the units of between() to the scale on which that is normal.
        """
        stated = stated or self.stated.find(name)
        if stated is not None:
            self.priors.stated.add(name)
        elif name in self.wider:
            default = self.wider[name]
            self.priors.widened.add(name)
        self.priors.start[name] = float(default.quantile(np.array(0.5)))
        prior = stated or default
        if isinstance(prior, LKJ):
            raise PriorError(f"lkj() is for correlations, and '{name}' is not one.")
        if isinstance(prior, Between):
            prior = _from_between(prior, natural, bounds, name)
        if isinstance(prior, BambiPrior):
            prior = replace(prior, lower=bounds.lower, upper=bounds.upper)
        elif isinstance(prior, Prior):
            prior = prior.within(bounds.lower, bounds.upper)
        if (isinstance(prior, Prior) and not prior.mass > 0) or (
            isinstance(prior, Constant) and not bounds.lower < prior.value < bounds.upper
        ):
            raise PriorError(
                f"The prior for '{name}' has no mass in that parameter's range, "
                f"{bounds.lower:g} to {bounds.upper:g}."
            )
        self.priors.scalars[name] = prior


def _from_between(stated: Between, natural: Link | None, bounds: Link, name: Name) -> Prior:
    if natural is None:
        raise PriorError(f"Under this link '{name}' is no ratio, so use normal() for between().")
    if not natural.lower < stated.lower < stated.upper < natural.upper:
        raise PriorError(
            f"between() for '{name}' is in natural units, so both ends must lie strictly between "
            f"{natural.lower:g} and {natural.upper:g}."
        )
    if bounds.name == "logit":
        raise PriorError(f"'{name}' is a probability; give it a beta() or a uniform() prior.")
    low, high = np.sort(natural.apply(np.array([stated.lower, stated.upper])))
    centre = 0.0 if np.isclose(low, -high, rtol=1e-12, atol=0) else float(low + high) / 2
    arguments = (centre, float(high - low) / _CENTRAL_95)
    return Prior("lognormal" if bounds.name == "log" else "normal", arguments)
