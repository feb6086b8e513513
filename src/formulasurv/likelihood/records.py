"""The one form to which every response is converted."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from formulasurv.helpers.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Records:
    """What is known of each observation: that it lies in (lower, upper], or equals both.

    It could have been seen only within (window_lower, window_upper]. Counts follow the same rule,
    so "3 or more" has `lower` 2. A missing bound is infinite, and so are trials where none apply.
    """

    lower: Floats
    upper: Floats
    window_lower: Floats
    window_upper: Floats
    trials: Floats
    weight: Floats

    @classmethod
    def of(
        cls,
        lower: Floats | float,
        upper: Floats | float,
        *,
        window_lower: Floats | float = -np.inf,
        window_upper: Floats | float = np.inf,
        trials: Floats | float = np.inf,
        weight: Floats | float = 1.0,
    ) -> Self:
        columns = np.broadcast_arrays(lower, upper, window_lower, window_upper, trials, weight)
        return cls(*(np.array(column, dtype=float).ravel() for column in columns))

    def __len__(self) -> int:
        return len(self.lower)

    def __getitem__(self, index: Ints | Bools | slice) -> Self:
        return type(self)(*(getattr(self, field.name)[index] for field in fields(self)))

    @property
    def bounds(self) -> Floats:
        return np.array([self.lower, self.upper, self.window_lower, self.window_upper])

    @property
    def exact(self) -> Bools:
        return self.lower == self.upper

    @property
    def right_censored(self) -> Bools:
        return ~self.exact & (self.upper >= self.window_upper)

    @property
    def representative(self) -> Floats:
        """One number for each record: its upper bound, or else its lower."""
        return np.where(np.isfinite(self.upper), self.upper, self.lower)

    def as_typed(self, is_count: bool) -> Floats:
        """`representative`, but a count of "5 or more", which lies above 4, is 5."""
        return self.representative + (is_count & np.isinf(self.upper))

    @property
    def repeats(self) -> Floats:
        """How many individuals each record is. Whole weights count them; others weigh one."""
        return self.weight if (self.weight % 1 == 0).all() else (self.weight > 0).astype(float)

    @property
    def truncated(self) -> Bools:
        return np.isfinite(self.window_lower) | np.isfinite(self.window_upper)
