"""How draws are to be made."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from formulasurv.arrays import check_cells
from formulasurv.description import Description

_RERUN_BUDGET = 2e9
"""The most row evaluations that a repeat of a run may cost."""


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

    def for_task(self, number: int) -> "Settings":
        """For one of many quiet fits, each with a seed that depends on its number alone."""
        return replace(self, seed=fresh_seed([self.seed, number]), progress=False)


def fresh_seed(seed: Any) -> int:
    """A seed that can be stored and used again, from the user's seed, generator or None."""
    return int(np.random.default_rng(seed).integers(2**63))


def check_size(description: Description, settings: Settings) -> None:
    effects = sum(len(group.effects) * len(group.factor.levels) for group in description.groups)
    # The sampler also keeps a few dozen figures about each draw.
    width = len(description.scalars) + effects + 30
    length = (settings.draws + (settings.warmup or 0)) * settings.chains
    check_cells(length, width, "parameters", "Ask for fewer draws or chains.")


def is_cheap(statistics: Mapping[str, Any], description: Description, times: float) -> bool:
    """Whether a run with this record can be repeated at so many times its cost."""
    rows = max(len(description.response.records), 500)
    return times * rows * float(statistics["n_steps"].sum()) <= _RERUN_BUDGET
