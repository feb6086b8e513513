"""The names of a model's parameters."""

from collections.abc import Mapping
from typing import NamedTuple

from formulasurv.helpers.arrays import Floats

INTERCEPT = "Intercept"


class Name(NamedTuple):
    """A variable of the posterior and, if it has several entries, the label of one."""

    variable: str
    label: str | None = None

    def __str__(self) -> str:
        return self.variable if self.label is None else f"{self.variable}[{self.label}]"


Draws = Mapping[Name, Floats]
"""Each parameter's draws along the first axis. Group effects and smooths' weights have a second."""
