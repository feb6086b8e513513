"""Spells out rows that stand for several individuals, since ArviZ counts each entry once."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from formulasurv.helpers.arrays import Floats, Ints


def can_spell_out(repeats: Floats, most: int) -> bool:
    """A small table with large weights must not fill the memory. Plain rows are never too many."""
    return bool(repeats.sum() <= max(most, len(repeats)))


class Individuals:
    """From units that each occur `repeats` times and are reported under `labels[owners]`.

    The dimension has the labels' name if no label has two individuals. Otherwise it is
    `individual`, and the labels are a coordinate of it.
    """

    def __init__(self, owners: Ints, repeats: Floats, labels: pd.Index) -> None:
        order = np.argsort(owners, kind="stable")
        self.units = np.repeat(order, repeats[order].astype(np.int64))
        """The unit that each individual belongs to."""
        own = labels[owners[self.units]]
        self._dim = str(labels.name) if own.is_unique else "individual"
        self._coords: dict[str, Any] = (
            {self._dim: own}
            if own.is_unique
            else {self._dim: np.arange(len(own)), str(labels.name): (self._dim, own.to_numpy())}
        )

    def label(self, values: Floats, chains: int | None = None) -> xr.DataArray:
        """One value for each individual; or with `chains`, draws as (draws, individuals)."""
        if chains is None:
            return xr.DataArray(values, self._coords, [self._dim])
        samples = {"chain": np.arange(chains), "draw": np.arange(len(values) // chains)}
        shaped = values.reshape(chains, -1, len(self.units))
        return xr.DataArray(shaped, samples | self._coords, [*samples, self._dim])
