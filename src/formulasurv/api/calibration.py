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
    """Where true values ranked among the draws of simulated fits. Print it for the verdict.

    You get one from `Model.calibrate`, and can read these parameters as its attributes.

    Parameters
    ----------
    ranks
        A row for each replicate, and a column for each quantity. A rank runs from 0 to 99.
    diagnoses
        The `Diagnosis` of each replicate's fit.

    Attributes
    ----------
    divergences : numpy.ndarray
        The number of divergences in each replicate's fit.

    Examples
    --------
    >>> import formulasurv as fs
    >>> model = fs.Model("t ~ defence", fs.load_dataset("simulated_beetles"), "exponential")
    >>> calibration = model.calibrate(10, seed=1)  # a real test needs hundreds
    >>> calibration.ranks.shape
    (10, 3)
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
        """The quantities whose ranks are not uniform.

        Returns
        -------
        list of str
            Their names. A right computation has any in only 1% of runs.

        Examples
        --------
        >>> import formulasurv as fs
        >>> model = fs.Model("t ~ defence", fs.load_dataset("simulated_beetles"), "exponential")
        >>> calibration = model.calibrate(10, seed=1)  # a real test needs hundreds
        >>> suspect = calibration.ranks[calibration.failures]
        """
        return [name for name, table in self._tables.items() if not is_inside(table)]

    @property
    def ok(self) -> bool:
        """Whether the calibration passed.

        Returns
        -------
        bool
            True if every quantity's ranks are uniform. A right computation fails in 1% of runs.

        Examples
        --------
        >>> import formulasurv as fs
        >>> model = fs.Model("t ~ defence", fs.load_dataset("simulated_beetles"), "exponential")
        >>> calibration = model.calibrate(10, seed=1)  # a real test needs hundreds
        >>> calibration.ok
        True
        """
        return not self.failures

    @property
    def verdict(self) -> str:
        """The result in words, as it is printed.

        Returns
        -------
        str
            Whether the ranks are uniform, and how many of the fits failed their own checks.

        Examples
        --------
        >>> import formulasurv as fs
        >>> model = fs.Model("t ~ defence", fs.load_dataset("simulated_beetles"), "exponential")
        >>> calibration = model.calibrate(10, seed=1)  # a real test needs hundreds
        >>> calibration.verdict
        'Calibration passed: over 10 replicates, every rank is uniform...'
        """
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

    def plot(self) -> plots.Figure:
        """Plot how far each quantity's ranks are from uniform.

        If the computation is right, all the curves stay inside their bands in 99% of runs.

        Returns
        -------
        matplotlib.figure.Figure
            A panel for each quantity. A curve that leaves its band is orange.

        Examples
        --------
        >>> import formulasurv as fs
        >>> model = fs.Model("t ~ defence", fs.load_dataset("simulated_beetles"), "exponential")
        >>> calibration = model.calibrate(10, seed=1)  # a real test needs hundreds
        >>> figure = calibration.plot()
        """
        return plots.draw_uniformity(self._tables, "rank", _PROB, None).figure
