"""How responses were observed, so that simulated ones can be observed in the same way."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import ClassVar

import numpy as np
import pandas as pd

from formulasurv.helpers.arrays import Floats, Ints
from formulasurv.likelihood import Records, Support


class Observation(ABC):
    measured: str
    """The name of what the records' bounds are values of."""
    success: str | None = None
    """The label that counts as 1, where a binary response has labels."""
    predictions: ClassVar[tuple[str, ...]] = ()
    """The kinds of prediction that only this way of observing has."""

    @abstractmethod
    def tally(self, records: Records, support: Support) -> str:
        """What the rows hold, in words that follow their number."""

    @abstractmethod
    def check_predictors(self, frame: pd.DataFrame, names: Iterable[str]) -> None: ...

    @abstractmethod
    def _bounds(
        self, records: Records, rows: Ints, values: Floats, rng: np.random.Generator
    ) -> Iterable[tuple[Floats, Floats]]:
        """Each study's lower and upper bounds.

        Any bounds must be as likely wherever between them a value lies, or they would tell more
        than the likelihood takes from them. That is coarsening at random (Heitjan and Rubin, 1991).
        """

    def observe(
        self, records: Records, rows: Ints, values: Floats, rng: np.random.Generator, end: float
    ) -> Iterator[Records]:
        """What would be known of each study's values, (studies, individuals), were they the data.

        `records` and `rows` have the real ones of each individual. No value past `end` is seen
        exactly.
        """
        for lower, upper in self._bounds(records, rows, values, rng):
            is_late = (lower == upper) & (lower > end)
            lower = np.maximum(np.where(is_late, end, lower), records.window_lower)
            upper = np.minimum(np.where(is_late, np.inf, upper), records.window_upper)
            yield replace(records, lower=lower, upper=upper)
