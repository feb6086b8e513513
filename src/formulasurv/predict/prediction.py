"""Predictions for users' rows, as draws or as a table."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr

from formulasurv.data import frames
from formulasurv.errors import warn
from formulasurv.helpers.arrays import Floats, Ints, check_cells, chunks
from formulasurv.helpers.threads import map_pieces
from formulasurv.predict.intervals import NEGLIGIBLE_SHARE, check_prob, interval
from formulasurv.predict.quantities import Quantity
from formulasurv.predict.rows import row_weights, rows_for
from formulasurv.spec import Draws, Linear
from formulasurv.spec.linear import check_groups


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
        spec, rng = quantity.spec, np.random.default_rng(seed)
        frame = rows_for(quantity, newdata, groups, standardize)
        linear = Linear.of(spec, draws, frame, groups, rng, allow_new_levels, standardize)
        weight = row_weights(spec, frame, quantity.of_individuals) if standardize else None
        return cls(quantity, linear, rng, weight)

    @cached_property
    def _distinct(self) -> tuple[Linear, Ints]:
        """The rows that differ, and which of them each row equals. Random responses all differ."""
        if self.quantity.kind == "response":
            return self.linear, np.arange(len(self.linear))
        first, copies = distinct_rows(self.linear, self.quantity.columns)
        return self.linear[first], copies

    def _in_pieces[T](self, reduce: Callable[[Floats], T]) -> list[T]:
        """`reduce` applied to the draws of a few distinct rows at a time, or of their average."""
        (linear, copies), quantity = self._distinct, self.quantity
        if self.row_weight is not None:
            return [reduce(quantity.draws(linear, self.rng, np.bincount(copies, self.row_weight)))]
        grid = quantity.grid(linear)
        parts = list(chunks(len(linear), linear.count * len(quantity.points)))

        def one_piece(piece: tuple[slice, np.random.Generator]) -> T:
            rows, rng = linear[piece[0]], piece[1]
            return reduce(grid.read(rows.values()[0]) if grid else quantity.draws(rows, rng))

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
        values, kind, at = self.draws(), self.quantity.kind, self.quantity.at
        labels = flat_labels(self.linear.frame) if self.row_weight is None else [0]
        axes = {"row": labels} if at is None else {"row": labels, "at": at}
        return label_draws(values, chains, axes).rename(kind)

    def table(self, prob: float) -> pd.DataFrame:
        check_prob(prob)

        def summarise(values: Floats) -> tuple[Floats, float]:
            undefined = np.isnan(values).mean(axis=0).max()
            return interval(values, prob, self.quantity.is_count), undefined

        parts, undefined = zip(*self._in_pieces(summarise), strict=True)
        if max(undefined) > NEGLIGIBLE_SHARE:
            warn(
                f"The result is undefined for up to {max(undefined):.0%} of the draws, which are "
                "left out. This link can take a mean below zero; the log link cannot."
            )
        frame, quantity, bounds = self.linear.frame, self.quantity, self._all_rows(parts)
        if self.row_weight is not None:
            return average_table(quantity, bounds)
        shown = [name for name in quantity.spec.predictor_columns() if name in frame]
        return _long_table(frame[shown], quantity.given_times(frame), quantity, bounds)


def distinct_rows(linear: Linear, extra: list[str]) -> tuple[Ints, Ints]:
    """The first of each set of rows that the model cannot tell apart, and each row's set."""
    columns = linear.spec.predictor_columns(factors=False) + extra
    for name, factor in linear.spec.factors.items():
        if linear.modes[name] in ("fitted", "new"):
            columns += [column for column in factor.columns if column in linear.frame]
    keys = linear.frame[list(dict.fromkeys(columns))].reset_index(drop=True)
    copies = np.zeros(len(keys), dtype=np.int64)
    if columns:
        copies = keys.groupby(list(keys), observed=True, sort=False).ngroup().to_numpy()
    return np.unique(copies, return_index=True)[1], copies


def flat_labels(frame: pd.DataFrame) -> pd.Index:
    """The rows' labels as one coordinate. Those of a MultiIndex become tuples."""
    return frame.index.to_flat_index().rename(None)


def storable_labels(frame: pd.DataFrame) -> pd.Index:
    """The rows' labels as ArviZ and netCDF can hold them: text for several levels, times in UTC."""
    index = flat_labels(frame)
    if frame.index.nlevels > 1:
        return index.map(lambda parts: ", ".join(map(str, parts)))
    return index.tz_convert(None) if getattr(index, "tz", None) else index


def row_labels(frame: pd.DataFrame) -> pd.Index:
    """Labels that are distinct, as a dimension of ArviZ's must be: the rows' own, or positions."""
    labels = storable_labels(frame)
    return labels if labels.is_unique else pd.RangeIndex(len(labels))


def label_draws(values: Floats, chains: int, axes: Mapping[str, Any]) -> xr.DataArray:
    """(draws, *axes) as (chain, draw, *axes). `axes` gives the name and the labels of each."""
    coords = {"chain": np.arange(chains), "draw": np.arange(len(values) // chains), **axes}
    return xr.DataArray(values.reshape(list(map(len, coords.values()))), coords, list(coords))


def average_table(quantity: Quantity, bounds: Floats) -> pd.DataFrame:
    """The table of an average over rows, which is about no one row and so has no row's label."""
    table = _long_table(pd.DataFrame(index=[0]), [quantity.given], quantity, bounds)
    return table.reset_index(drop=True)


def _long_table(
    labels: pd.DataFrame, given: Any, quantity: Quantity, bounds: Floats
) -> pd.DataFrame:
    """Each row of `labels`, once for each point of `at`, beside (lower, median, upper)."""
    lower, estimate, upper = bounds.reshape(3, -1)
    rows = np.repeat(np.arange(len(labels)), len(quantity.points))
    times = {}
    if quantity.given:
        times["given"] = np.asarray(given)[rows]
    if quantity.at is not None:
        times["at"] = np.tile(quantity.at, len(labels))
    return beside(labels.iloc[rows], times | {"estimate": estimate, "lower": lower, "upper": upper})


def beside(labels: pd.DataFrame, results: Mapping[str, Any]) -> pd.DataFrame:
    """The user's columns and ours. One of theirs that has one of our names gets "_data" added."""
    return labels.rename(columns={name: f"{name}_data" for name in results}).assign(**results)
