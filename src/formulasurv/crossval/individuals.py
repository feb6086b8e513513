"""Repeats each row for all the individuals that it stands for, since ArviZ has no weights."""

import numpy as np
import pandas as pd
import xarray as xr

from formulasurv.helpers.arrays import Floats, Ints
from formulasurv.predict.prediction import label_draws


def can_repeat(repeats: Floats, most: int) -> bool:
    """A small table with large weights must not fill the memory. Plain rows are never too many."""
    return bool(repeats.sum() <= max(most, len(repeats)))


class Individuals:
    """From units that each occur `repeats` times and are reported under `labels[label_codes]`.

    The dimension has the labels' name if no label has two individuals. Otherwise it is
    `individual`, and the labels are a coordinate of it.
    """

    def __init__(self, label_codes: Ints, repeats: Floats, labels: pd.Index) -> None:
        order = np.argsort(label_codes, kind="stable")
        self.units = np.repeat(order, repeats[order].astype(np.int64))
        """The unit that each individual belongs to."""
        name, reported = str(labels.name), labels[label_codes[self.units]]
        self._axis, self._coords = {name: reported}, {}
        if not reported.is_unique:
            self._axis = {"individual": np.arange(len(reported))}
            self._coords = {name: ("individual", reported.to_numpy())}

    def label(self, values: Floats, chains: int | None = None) -> xr.DataArray:
        """One value for each individual; or with `chains`, draws as (draws, individuals)."""
        if chains is None:
            return xr.DataArray(values, self._axis | self._coords, list(self._axis))
        return label_draws(values, chains, self._axis).assign_coords(self._coords)
