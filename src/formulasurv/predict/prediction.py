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
from formulasurv.formula.syntax import columns_of
from formulasurv.helpers.arrays import Floats, Ints, check_cells, chunks
from formulasurv.helpers.threads import map_pieces
from formulasurv.predict.individuals import Individuals, individuals
from formulasurv.predict.intervals import NEGLIGIBLE_SHARE, check_prob, interval
from formulasurv.predict.quantities import Quantity
from formulasurv.predict.rows import paths_for
from formulasurv.predict.weights import subject_weights
from formulasurv.spec import Draws, Specification
from formulasurv.spec.linear import check_groups


@dataclass(frozen=True)
class Prediction:
    individuals: Individuals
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
        paths, rng = paths_for(quantity, newdata, groups, standardize), np.random.default_rng(seed)
        own = individuals(quantity, draws, paths, groups, rng, allow_new_levels, standardize)
        return cls(own, rng, subject_weights(quantity, paths) if standardize else None)

    @property
    def quantity(self) -> Quantity:
        return self.individuals.quantity

    @property
    def shown(self) -> pd.DataFrame:
        """Each row's predictors and starting state."""
        spec, frame = self.quantity.spec, self.individuals.frame
        read = spec.predictor_columns() + columns_of(spec.outcome.left.state)
        if self.quantity.of_series:
            read += columns_of(spec.outcome.left.series, spec.outcome.left.time)
        read = [name for name in read if name != self.quantity.along]
        # A subject's label is in the index, and pandas cannot tell that from a column of its name.
        labelled = frame.index.name if spec.outcome.subjects is not None else None
        return frame[[name for name in dict.fromkeys(read) if name in frame and name != labelled]]

    @cached_property
    def _distinct(self) -> tuple[Ints, Ints]:
        return self.individuals.distinct()

    def _in_pieces[T](self, reduce: Callable[[Floats], T]) -> list[T]:
        """`reduce` applied to the draws of a few distinct rows at a time, or of their average."""
        first, copies = self._distinct
        distinct = self.individuals[first]
        if self.row_weight is not None:
            return [reduce(distinct.average(np.bincount(copies, self.row_weight), self.rng))]
        evaluate = distinct.evaluator()
        parts = list(chunks(len(first), distinct.count * self.quantity.size))
        pieces = zip(parts, self.rng.spawn(len(parts)), strict=True)
        return map_pieces(lambda piece: reduce(evaluate(*piece)), pieces)

    def _all_rows(self, pieces: Sequence[Floats]) -> Floats:
        values = np.concatenate(pieces, axis=1)
        return values if self.row_weight is not None else values[:, self._distinct[1]]

    def draws(self) -> Floats:
        """As (draws, rows, entries * at)."""
        count = (len(self._distinct[1]) if self.row_weight is None else 1) * self.quantity.size
        check_cells(self.individuals.count, count, "predictions", "Use predict(), or fewer rows.")
        return self._all_rows(self._in_pieces(lambda values: values))

    def array(self, chains: int) -> xr.DataArray:
        values, quantity = self.draws(), self.quantity
        labels = flat_labels(self.individuals.frame) if self.row_weight is None else [0]
        axes = {"row": labels} | {name: pd.Index(own) for name, own in quantity.entries.items()}
        if quantity.at is not None:
            axes["at"] = quantity.at
        return label_draws(values, chains, axes).rename(quantity.kind)

    def table(self, prob: float) -> pd.DataFrame:
        check_prob(prob)

        def summarise(values: Floats) -> tuple[Floats, float]:
            undefined = np.isnan(values).mean(axis=0).max()
            return interval(values, prob, self.quantity.is_count), undefined

        parts, undefined = zip(*self._in_pieces(summarise), strict=True)
        frame, quantity, bounds = self.individuals.frame, self.quantity, self._all_rows(parts)
        if max(undefined) > NEGLIGIBLE_SHARE:
            cause = "No one is left at risk in them."
            if quantity.spec.parts[0].distribution.domain.is_bounded:
                cause = "This link can take a mean below zero; the log link cannot."
            warn(
                f"The result is undefined for up to {max(undefined):.0%} of the draws, which are "
                f"left out. {cause}"
            )
        if self.row_weight is not None:
            return average_table(quantity, bounds)
        return _long_table(self.shown, quantity.given_times(frame), quantity, bounds)


def unit_frame(spec: Specification) -> pd.DataFrame:
    """One whose index has the subjects' labels, or else the rows'."""
    subjects = spec.outcome.subjects
    return spec.frame if subjects is None else pd.DataFrame(index=subjects)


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
    """Each row of `labels`, once for each entry and time, beside (lower, median, upper)."""
    lower, estimate, upper = bounds.reshape(3, -1)
    rows = np.repeat(np.arange(len(labels)), quantity.size)
    times = {
        name: pd.Index(own)[np.arange(len(rows)) // len(quantity.points) % len(own)].array
        for name, own in quantity.entries.items()
    }
    if quantity.given:
        times["given"] = np.asarray(given)[rows]
    if quantity.at is not None:
        times["at"] = np.resize(quantity.at, len(rows))
    return beside(labels.iloc[rows], times | {"estimate": estimate, "lower": lower, "upper": upper})


def by_entry(table: pd.DataFrame, quantity: Quantity) -> list[pd.DataFrame]:
    """A table's curves, each for one row and one cause or state."""
    columns = table[["at", "estimate", "lower", "upper"]]
    return [
        columns[i : i + len(quantity.points)] for i in range(0, len(table), len(quantity.points))
    ]


def beside(labels: pd.DataFrame, results: Mapping[str, Any]) -> pd.DataFrame:
    """The user's columns and ours. One of theirs that has one of our names gets "_data" added."""
    return labels.rename(columns={name: f"{name}_data" for name in results}).assign(**results)
