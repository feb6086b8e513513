"""A family as a model uses it: with a link, and with any modifiers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from formulasurv.helpers.arrays import Floats
from formulasurv.likelihood.domain import Domain, Positive
from formulasurv.likelihood.family import Family, Parameter, Support
from formulasurv.likelihood.links import LINKS

LOCATION = "location"
"""The name of the parameter that the main formula predicts."""


class Modifier(ABC):
    """A change to a distribution, with parameters of its own. Formulas for those switch it on.

    The NumPy methods get the `inner` distribution, which is being changed, and the values of its
    parameters and then of the modifier's own, on their natural scales.
    """

    parameters: ClassVar[tuple[Parameter, ...]]
    formula_describes: ClassVar[str]
    """In words, whom the main formula describes once this applies."""
    predictions_describe: ClassVar[str]
    """Likewise, whom predictions describe."""
    log_probability: ClassVar[Callable[..., None]]
    """Compiled, with the arguments of `blocks.log_probability`. It calls that for the inner
    distribution, changes the values and derivatives in `out`, and adds its own derivatives.
    Its last parameter is in row `rows.width + depth`."""
    is_linear: ClassVar[bool] = False
    """Whether its parameters are shares, and the untruncated predictions linear in each."""
    may_vanish: ClassVar[bool] = False
    """Whether data often show no sign of it. Its logit then runs off; how far is no matter."""
    needs_mass_at_zero: ClassVar[bool] = False
    """Whether, for counts, it reads `Rows.zero`."""

    @property
    def names(self) -> list[str]:
        return [parameter.name for parameter in self.parameters]

    def __str__(self) -> str:
        return " and ".join(self.names)

    @abstractmethod
    def suits(self, family: Family) -> bool: ...

    @abstractmethod
    def mean(self, inner: Distribution, *values: Floats) -> Floats: ...

    @abstractmethod
    def draw(
        self, inner: Distribution, rng: np.random.Generator, trials: Floats, *values: Floats
    ) -> Floats: ...

    def inverse_survival(
        self, inner: Distribution, log_survival: Floats, *values: Floats
    ) -> Floats:
        """Only a modifier of a continuous family needs it."""
        raise NotImplementedError(f"Models with {self} have no quantiles.")


@dataclass(frozen=True)
class Distribution:
    """Lists of values hold the location and then `parameters`. The last modifier is outermost."""

    family: Family
    link: str
    modifiers: tuple[Modifier, ...] = ()

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return (*self.family.parameters, *(p for own in self.modifiers for p in own.parameters))

    @property
    def links(self) -> dict[str, str]:
        """By the parameter's name, the location's included."""
        return {LOCATION: self.link} | {p.name: p.link for p in self.parameters}

    @property
    def domain(self) -> Domain:
        is_positive = self.family.support in (Support.TIME, Support.COUNT, Support.NON_NEGATIVE)
        return Positive() if is_positive and self.link != "log" else Domain()

    def natural(self, linear: Sequence[Floats]) -> list[Floats]:
        """From the linear predictors to the parameters on their own scales."""
        pairs = zip(self.links.values(), linear, strict=True)
        with np.errstate(all="ignore"):
            return [LINKS[link].inverse(values) for link, values in pairs]

    def mean(self, *values: Floats) -> Floats:
        if self.modifiers:
            return self.modifiers[-1].mean(self.inner, *values)
        return self.family.mean(*values)

    def draw(self, rng: np.random.Generator, trials: Floats, *values: Floats) -> Floats:
        if self.modifiers:
            return self.modifiers[-1].draw(self.inner, rng, trials, *values)
        return self.family.draw(rng, trials, *values)

    def inverse_survival(self, log_survival: Floats, *values: Floats) -> Floats:
        """When the survival probability falls this far; infinite if it never does."""
        if self.modifiers:
            return self.modifiers[-1].inverse_survival(self.inner, log_survival, *values)
        assert self.family.inverse_survival is not None
        return self.family.inverse_survival(log_survival, *values)

    @property
    def inner(self) -> Distribution:
        """Without its outermost modifier."""
        return replace(self, modifiers=self.modifiers[:-1])
