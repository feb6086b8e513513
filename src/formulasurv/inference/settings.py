"""How draws are to be made."""

import os
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from formulasurv.helpers.arrays import check_cells
from formulasurv.spec import Specification

PRIOR = "prior"
"""The engine and the method of draws from the prior."""


@dataclass(frozen=True)
class Settings:
    """The options of `Model.fit`."""

    draws: int
    chains: int
    seed: int
    engine: str = "auto"
    method: str = "nuts"
    warmup: int | None = None
    target_accept: float | None = None
    cores: int | None = None
    progress: bool = True

    def __post_init__(self) -> None:
        for name in ("draws", "chains", "warmup", "cores"):
            value = getattr(self, name)
            if value is not None and not (isinstance(value, Integral) and int(value) >= 1):
                raise ValueError(f"{name} must be a whole number above zero, not {value!r}.")
        if self.target_accept is not None and not 0 < self.target_accept < 1:
            raise ValueError(f"target_accept must lie between 0 and 1, not {self.target_accept!r}.")

    @property
    def threads(self) -> int:
        return self.cores or os.cpu_count() or 1

    def for_task(self, number: int) -> Settings:
        """For one of many quiet fits, each with a seed that depends on its number alone."""
        return replace(self, seed=fresh_seed([self.seed, number]), progress=False)


@dataclass(frozen=True)
class Effort:
    """How hard NUTS works in one run."""

    target_accept: float = 0.9
    max_step_size: float | None = None
    thinning: int = 1
    """The chains are this many times as long, and one draw in so many is kept."""


def fresh_seed(seed: Any) -> int:
    """A seed that can be stored and used again, from the user's seed, generator or None."""
    return int(np.random.default_rng(seed).integers(2**63))


def check_size(spec: Specification, settings: Settings) -> None:
    # The sampler also keeps a few dozen figures about each draw.
    width = len(spec.scalars) + sum(spec.vectors.values()) + 30
    length = (settings.draws + (settings.warmup or 0)) * settings.chains
    check_cells(length, width, "parameters", "Ask for fewer draws or chains.")
