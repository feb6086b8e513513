"""Predictions for users' rows, as draws or as a table."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr

from formulasurv.arrays import Floats, Ints, check_cells, chunks
from formulasurv.description import Description, Draws
from formulasurv.errors import warn
from formulasurv.formula import frames
from formulasurv.predict.intervals import check_prob, interval
from formulasurv.predict.linear import Linear, check_groups
from formulasurv.predict.quantities import Quantity
from formulasurv.threads import map_pieces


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

    @cached_property
    def _distinct(self) -> tuple[Linear, Ints]:
        """Rows with the same predictors have the same prediction, unless it is a random draw."""
        if self.quantity.kind == "response":
            return self.linear, np.arange(len(self.linear))
        first, copies = distinct_rows(self.linear, self.quantity.columns)
        return self.linear[first], copies

    def _in_pieces[T](self, reduce: Callable[[Floats], T]) -> list[T]:
        """Reduce the draws for the distinct rows, some rows at a time; or for all rows averaged."""
        (linear, copies), quantity = self._distinct, self.quantity
        if self.row_weight is not None:
            return [reduce(quantity.draws(linear, self.rng, np.bincount(copies, self.row_weight)))]
        grid = quantity.grid(linear)
        parts = list(chunks(len(linear), linear.count * len(quantity.points)))

        def one_piece(piece: tuple[slice, np.random.Generator]) -> T:
            own, rng = linear[piece[0]], piece[1]
            return reduce(grid.read(own.values()[0]) if grid else quantity.draws(own, rng))

        return map_pieces(one_piece, zip(parts, self.rng.spawn(len(parts)), strict=True))

    def _all_rows(self, pieces: Sequence[Floats]) -> Floats:
        values = np.concatenate(pieces, axis=1)
        return values if self.row_weight is not None else values[:, self._distinct[1]]

    def draws(self) -> Floats:
        """As (draws, rows, at)."""
        count = (len(self.linear) if self.row_weight is None else 1) * len(self.quantity.points)
        check_cells(self.linear.count, count, "predictions", "Use predict(), or fewer rows.")
        return self._all_rows(self._in_pieces(lambda values: values))

    def array(self, chains: int) -> xr.DataArray:
        values = self.draws()
        labels = row_labels(self.linear.frame) if self.row_weight is None else [0]
        return label_draws(values, chains, self.quantity.kind, labels, self.quantity.at)

    def table(self, prob: float) -> pd.DataFrame:
        check_prob(prob)

        def summarise(values: Floats) -> tuple[Floats, float]:
            undefined = np.isnan(values).mean(axis=0).max()
            return interval(values, prob, self.quantity.is_count), undefined

        parts, undefined = zip(*self._in_pieces(summarise), strict=True)
        warn_of_undefined(
            max(undefined), "An identity link can take a mean below zero; the log link cannot."
        )
        shown = [c for c in self.linear.description.predictor_columns() if c in self.linear.frame]
        labels = self.linear.frame[shown] if self.row_weight is None else pd.DataFrame(index=[0])
        return long_table(labels, self.quantity.at, self._all_rows(parts))


def distinct_rows(linear: Linear, extra: list[str]) -> tuple[Ints, Ints]:
    """The first of each set of rows that the model cannot tell apart, and each row's set."""
    description = linear.description
    columns = description.predictor_columns(factors=False) + extra
    for name, factor in description.factors.items():
        columns += [
            c
            for c in factor.columns
            if c in linear.frame and linear.modes[name] in ("fitted", "new")
        ]
    keys = linear.frame[list(dict.fromkeys(columns))].reset_index(drop=True)
    copies = np.zeros(len(keys), dtype=np.int64)
    if columns:
        copies = keys.groupby(list(keys), observed=True, sort=False).ngroup().to_numpy()
    return np.unique(copies, return_index=True)[1], copies


def warn_of_undefined(share: float, reason: str) -> None:
    if share > 0.01:
        warn(
            f"The result is undefined for up to {share:.0%} of the draws, which are left "
            f"out. {reason}"
        )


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
    return beside(labels, results)


def beside(labels: pd.DataFrame, results: Mapping[str, Any]) -> pd.DataFrame:
    """The user's columns and ours. One of theirs that has one of our names gets "_data" added."""
    return labels.rename(columns={name: f"{name}_data" for name in results}).assign(**results)
