"""The record that describes a family."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

import numpy as np

from formulasurv.helpers.arrays import Floats
from formulasurv.likelihood.kernel import BlockKernel


class Support(Enum):
    """The values that a response can take, in the words that error messages use."""

    TIME = "a time above zero"
    COUNT = "a whole number, zero or more"
    SUCCESSES = "a whole number from zero to the number of trials"
    BINARY = "0 or 1"
    REAL = "a finite number"
    NON_NEGATIVE = "a number, zero or more"
    PROPORTION = "a number strictly between 0 and 1"
    ANGLE = "an angle from -pi to pi"

    @property
    def floor(self) -> float:
        """A lower bound that says nothing."""
        return -np.inf if self is Support.REAL else -1.0 if self.discrete else 0.0

    @property
    def discrete(self) -> bool:
        return self in (Support.COUNT, Support.SUCCESSES, Support.BINARY)

    @property
    def has_trials(self) -> bool:
        return self in (Support.SUCCESSES, Support.BINARY)


class AboveZero(NamedTuple):
    """What a hurdle needs of a family, as functions like the family's `mean` and `draw`."""

    probability: Callable[..., Floats]
    """P(Y > 0)."""
    draw: Callable[..., Floats]
    """Random values, given that they are above zero."""


@dataclass(frozen=True)
class Parameter:
    """A parameter of a family other than its location."""

    name: str
    prior: str
    """The default prior, in the users' notation, for a response whose spread is 1."""
    link: str = "log"
    unit_power: int = 0
    """The power of the response's unit in which the parameter is measured."""


@dataclass(frozen=True, eq=False)
class Family:
    """A distribution for the response. Pass one of your own as `family=`.

    For event times, `formulasurv.families.time_family` derives most of it. The manual's page "A
    family of your own" has whole examples. The NumPy functions take, after their own arguments,
    the location and then `parameters`, on their natural scales.

    Parameters
    ----------
    name
        One that no built-in family has.
    support
        The values that a response can take.
    location
        What the main formula predicts, in words.
    links
        The links allowed. The first is the default, and the scale that the kernel works on.
    mean
        The mean, per trial where there are trials.
    draw
        Random values in the location's shape, from a generator and the numbers of trials.
    parameters
        Any besides the location.
    kernel
        The compiled log density and tails, which take each parameter on its link's scale.
    log_density
        In place of a kernel, for the families that only Bambi has: from values and trials.
    inverse_survival
        The value at which the log survival probability falls to a given level.
    ratio
        The kind of ratio that an exponentiated coefficient is, under the default link.
    hazard_power
        Where hazards are proportional: the log hazard ratio for a coefficient of 1, from
        `parameters`.
    steepness
        How fast probabilities change with the kernel's location, from `parameters`. Averages over
        groups space their nodes by it.
    derived
        Other parameters that people know the family by, which `predict` then offers.
    above_zero
        For the built-in families that can have a hurdle, what that needs.

    Examples
    --------
    The Rayleigh distribution, whose cumulative hazard is `(t / scale)**2`. Its log is `z`:

    >>> import numpy as np
    >>> import formulasurv as fs
    >>> from formulasurv.families import MINIMUM_GUMBEL, inline, time_family
    >>> @inline
    ... def z_and_log_slope(log_scale, point, unused):
    ...     return 2.0 * (point.log_term - log_scale), np.log(2.0) - point.log_term
    >>> rayleigh = time_family(
    ...     "my_rayleigh",
    ...     MINIMUM_GUMBEL,
    ...     standardise=z_and_log_slope,
    ...     time_at=lambda z, scale: scale * np.exp(z / 2),
    ...     location="time scale",
    ...     links=("log",),
    ...     mean=lambda scale: scale * np.sqrt(np.pi) / 2,
    ... )
    >>> fit = fs.fit("t ~ 1", {"t": [2.1, 6.3, 3.4, 5.0]}, family=rayleigh, seed=1)
    >>> list(fit.summary().index)
    ['Intercept']
    """

    name: str
    support: Support
    location: str
    links: tuple[str, ...]
    mean: Callable[..., Floats]
    draw: Callable[..., Floats]
    parameters: tuple[Parameter, ...] = ()
    kernel: BlockKernel | None = None
    log_density: Callable[..., Floats] | None = None
    inverse_survival: Callable[..., Floats] | None = None
    ratio: str | None = None
    hazard_power: Callable[..., Floats] | None = None
    steepness: Callable[..., Floats] = lambda *parameters: np.array(1.0)
    derived: Mapping[str, Callable[..., Floats]] = field(default_factory=dict)
    above_zero: AboveZero | None = None
