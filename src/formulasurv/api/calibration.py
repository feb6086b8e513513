"""`Calibration`: the result of `Model.calibrate`."""

from functools import cached_property

import numpy as np
import pandas as pd

from formulasurv import plots
from formulasurv.checks.calibration import RANKS
from formulasurv.checks.uniformity import ecdf_differences, is_inside
from formulasurv.errors import listing
from formulasurv.inference import Diagnosis

_PROB = 0.99
"""The chance that a right computation passes, for all its quantities together."""


class Calibration:
    """Where the true values ranked among their posterior draws. Print it for the verdict.

    `.ranks` has a row for each replicate, and runs from 0 to 99. `.diagnoses` has the checks on
    each replicate's fit, and `.divergences` counts its divergences.
    """

    def __init__(self, ranks: pd.DataFrame, diagnoses: tuple[Diagnosis, ...]) -> None:
        self.ranks, self.diagnoses = ranks, diagnoses
        self.divergences = np.array([diagnosis.divergences for diagnosis in diagnoses])

    @cached_property
    def _tables(self) -> dict[str, pd.DataFrame]:
        shares = {name: (ranks.to_numpy() + 0.5) / RANKS for name, ranks in self.ranks.items()}
        return ecdf_differences(shares, _PROB)

    @property
    def failures(self) -> list[str]:
        """The quantities whose ranks are not uniform. A right model has one in 1% of runs."""
        return [name for name, table in self._tables.items() if not is_inside(table)]

    @property
    def ok(self) -> bool:
        return not self.failures

    @property
    def verdict(self) -> str:
        count = len(self.ranks)
        if self.ok:
            text = f"Calibration passed: over {count:,} replicates, every rank is uniform."
        else:
            text = (
                f"Calibration failed: over {count:,} replicates, the ranks of "
                f"{listing(self.failures)} are not uniform, so the fits do not give the model's "
                "posterior."
            )
        if failed := [n for n, diagnosis in enumerate(self.diagnoses) if not diagnosis.ok]:
            text += (
                f" {len(failed):,} of the fits failed their checks, the first in replicate "
                f"{failed[0]}: {self.diagnoses[failed[0]].messages[0]}"
            )
        return text

    def __repr__(self) -> str:
        return self.verdict

    def plot(self) -> "plots.Figure":
        """Each quantity's rank ECDF less a uniform's, in a band that holds all of them at 99%."""
        return plots.draw_uniformity(self._tables, "rank", _PROB, None).figure
