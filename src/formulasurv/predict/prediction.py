"""Predictions for users' rows, as draws or as a table."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import xarray as xr

from formulasurv.arrays import Floats, chunks
from formulasurv.description import Description, Draws
from formulasurv.errors import warn
from formulasurv.formula import frames
from formulasurv.predict.intervals import check_prob, interval
from formulasurv.predict.linear import Linear, check_groups
from formulasurv.predict.quantities import Quantity


def new_rows(
    description: Description, newdata: frames.Data, extra: list[str], groups: str | None
) -> pd.DataFrame:
    """The complete rows, with the columns that a prediction reads."""
    if newdata is None:
        return description.frame
    needed = description.predictor_columns(factors=False) + extra
    data = frames.as_frame(newdata, description.predictor_columns() + extra)
    for factor in description.factors.values() if groups in (None, "fitted", "new") else ():
        needed += factor.columns * all(column in data for column in factor.columns)
    frame = frames.select(data, needed)
    return frame[frames.complete_rows(frame.isna())]


def row_weights(description: Description) -> Floats:
    """How many individuals each row of the data stands for."""
    return np.bincount(description.response.rows, description.response.records.weight)


@dataclass(frozen=True)
class Prediction:
    quantity: Quantity
    linear: Linear
    rng: np.random.Generator
    row_weight: Floats | None
    """Present if the rows are averaged into one."""

    @classmethod
    def of(
        cls,
        quantity: Quantity,
        draws: Draws,
        newdata: frames.Data,
        groups: str | None,
        standardize: bool,
        allow_new_levels: bool,
        seed: int | None,
    ) -> Self:
        check_groups(groups)
        description, rng = quantity.description, np.random.default_rng(seed)
        frame = new_rows(description, newdata, quantity.columns, groups)
        weight = row_weights(description) if newdata is None else np.ones(len(frame))
        linear = Linear.of(description, draws, frame, groups, rng, allow_new_levels)
        return cls(quantity, linear, rng, weight if standardize else None)

    def _pieces(self) -> list[slice]:
        if self.row_weight is not None:
            return [slice(None)]
        points = 1 if self.quantity.at is None else len(self.quantity.at)
        return list(chunks(len(self.linear), self.linear.count * points))

    def _draws(self, rows: slice) -> Floats:
        return self.quantity.draws(self.linear[rows], self.rng, self.row_weight)

    def array(self, chains: int) -> xr.DataArray:
        values = np.concatenate([self._draws(rows) for rows in self._pieces()], axis=1)
        labels = row_labels(self.linear.frame) if self.row_weight is None else [0]
        return label_draws(values, chains, self.quantity.kind, labels, self.quantity.at)

    def table(self, prob: float) -> pd.DataFrame:
        check_prob(prob)
        parts, undefined = [], 0.0
        for rows in self._pieces():
            values = self._draws(rows)
            undefined = max(undefined, np.isnan(values).mean(axis=0).max())
            parts.append(interval(values, prob, self.quantity.is_count))
        if undefined > 0.01:
            warn(
                f"In some rows the prediction is undefined for {undefined:.0%} of the draws, which "
                "are left out. An identity link can take a mean below zero; the log link cannot."
            )
        shown = [c for c in self.linear.description.predictor_columns() if c in self.linear.frame]
        labels = self.linear.frame[shown] if self.row_weight is None else pd.DataFrame(index=[0])
        return long_table(labels, self.quantity.at, np.concatenate(parts, axis=1))


def row_labels(frame: pd.DataFrame) -> pd.Index:
    index = frame.index
    return (
        index.rename(None) if index.is_unique and index.nlevels == 1 else pd.RangeIndex(len(index))
    )


def label_draws(
    values: Floats, chains: int, name: str, rows: object, at: Floats | None = None
) -> xr.DataArray:
    """(draws, rows[, at]) as a DataArray, with the chains apart."""
    coords = {"chain": np.arange(chains), "draw": np.arange(len(values) // chains), "row": rows}
    coords |= {} if at is None else {"at": at}
    shape = [chains, -1, *values.shape[1 : len(coords) - 1]]
    return xr.DataArray(values.reshape(shape), coords, list(coords), name=name)


def long_table(labels: pd.DataFrame, at: Floats | None, bounds: Floats) -> pd.DataFrame:
    """Each row of `labels`, once for each point of `at`, beside (lower, median, upper)."""
    lower, estimate, upper = bounds.reshape(3, -1)
    results = {"estimate": estimate, "lower": lower, "upper": upper}
    if at is not None:
        results = {"at": np.tile(at, len(labels))} | results
        labels = labels.iloc[np.repeat(np.arange(len(labels)), len(at))].reset_index(drop=True)
    return labels.rename(columns={name: f"{name}_data" for name in results}).assign(**results)
