"""The record that describes a family."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum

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
        """A value that every response lies above."""
        return -np.inf if self is Support.REAL else -1.0 if self.discrete else 0.0

    @property
    def discrete(self) -> bool:
        return self in (Support.COUNT, Support.SUCCESSES, Support.BINARY)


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
    """A distribution for the response.

    The NumPy functions take, after their own arguments, the location and then `parameters`, on
    their natural scales. The kernel takes each on the scale of its link.
    """

    name: str
    support: Support
    location: str
    """What the main formula predicts, in words."""
    links: tuple[str, ...]
    """The links allowed. The first is the default, and the scale that the kernel works on."""
    mean: Callable[..., Floats]
    """The mean, per trial where there are trials."""
    draw: Callable[..., Floats]
    """Random values in the location's shape, from a generator and the numbers of trials."""
    parameters: tuple[Parameter, ...] = ()
    kernel: BlockKernel | None = None
    log_density: Callable[..., Floats] | None = None
    """In place of a kernel, for the families that only Bambi has: from values and trials."""
    inverse_survival: Callable[..., Floats] | None = None
    """The time at which the log survival probability falls to a given value."""
    ratio: str | None = None
    """The kind of ratio that an exponentiated coefficient is, under the default link."""
    hazard_power: Callable[..., Floats] | None = None
    """Where hazards are proportional: the log hazard ratio for a coefficient of 1."""
    steepness: Callable[..., Floats] = lambda *parameters: np.array(1.0)
    """How fast probabilities change with the kernel's location, given the other parameters."""
    derived: Mapping[str, Callable[..., Floats]] = field(default_factory=dict)
    """Other parameters that people know the family by."""
