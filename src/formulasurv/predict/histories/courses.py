"""Subjects' paths, joined to draws."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from formulasurv.errors import DataError
from formulasurv.helpers.arrays import Floats, Ints, chunks
from formulasurv.likelihood.scheme import Scheme
from formulasurv.predict.batch import Batch
from formulasurv.predict.histories.cells import Cells, MarginalCells
from formulasurv.predict.histories.hazard import Hazard
from formulasurv.predict.histories.nodes import rules
from formulasurv.predict.paths import Paths
from formulasurv.spec import Linear


@dataclass(frozen=True)
class Courses:
    """Indexing picks subjects."""

    scheme: Scheme
    paths: Paths
    linears: list[Linear]
    """For each transition, at every row of the paths."""
    given: Floats
    """The time from which each subject is followed."""
    are_marginal: bool
    """Whether to make `MarginalCells`, in which all causes can share their nodes."""
    most_nodes: int
    """A power of 2."""

    def __post_init__(self) -> None:
        linear = self.linears[0]
        if self.are_averaged and linear.spec.distribution.domain.is_bounded:
            raise DataError(
                f"Under the {linear.spec.distribution.link} link, a history cannot be averaged "
                "over groups. Use groups='typical' or 'fitted', or the log link."
            )

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, subjects: Ints | slice) -> Self:
        rows = self.paths.rows_of(subjects)
        linears = [linear[rows] for linear in self.linears]
        return replace(
            self, paths=self.paths[subjects], linears=linears, given=self.given[subjects]
        )

    @property
    def are_averaged(self) -> bool:
        """Over the population of any groups."""
        return any("average" in linear.modes.values() for linear in self.linears)

    @property
    def count(self) -> int:
        """The number of draws."""
        return self.linears[0].count

    def at_draws(self, which: Ints | slice) -> Self:
        return replace(self, linears=[linear.at_draws(which) for linear in self.linears])

    def cells(self, size_each: int) -> Iterator[tuple[Ints, Callable[[], Cells]]]:
        """Some draws at a time: their positions, and a function that makes their cells.

        `size_each` is about how many numbers a cell will need.
        """
        batches = [Batch(own.spec.distribution, own.values(), {}) for own in self.linears]
        effects: list[tuple[int, int, Floats, int]] = []
        for k, linear in enumerate(self.linears):
            axes = itertools.count(0 if self.are_marginal else len(effects))
            effects += [(k, index, own, next(axes)) for index, own in self._loadings(linear)]
        spreads = np.zeros((self.count, len({axis for *_, axis in effects})))
        for k, index, loading, axis in effects:
            steepness = batches[k].steepness if index == 0 else 1.0
            spreads[:, axis] = np.maximum(spreads[:, axis], np.abs(loading * steepness).max(axis=1))

        has_states = self.linears[0].spec.outcome.left.state is not None

        def make(draws: Ints, nodes: Floats, weight: Floats) -> Cells:
            linears = [[values[draws, None] for values in batch.values] for batch in batches]
            for k, index, loading, axis in effects:
                linears[k][index] = linears[k][index] + loading[draws, None] * nodes[axis, :, None]
            pairs = zip(batches, linears, strict=True)
            hazards = [Hazard(batch.distribution, linear, len(weight)) for batch, linear in pairs]
            cells = Cells(self.scheme, self.paths, self.given, hazards, weight)
            is_marginal = self.are_marginal and effects
            return MarginalCells.of(cells, restarts=has_states) if is_marginal else cells

        for chosen, nodes, weight in rules(spreads, len(effects) == 1, self.most_nodes):
            size = len(weight) * (size_each * len(self) + 2 * len(self.paths.frame))
            for part in chunks(len(chosen), -(-size // 2)):
                yield chosen[part], partial(make, chosen[part], nodes, weight)

    @property
    def shares_baselines(self) -> bool:
        """`Cells.shares_baselines`, which one draw shows."""
        _, cells = next(self.at_draws(slice(1)).cells(1))
        with np.errstate(all="ignore"):
            return cells().shares_baselines

    def _loadings(self, linear: Linear) -> Iterator[tuple[int, Floats]]:
        """What each standard normal effect adds to a predictor, by its position: (draws, rows).

        Those of one predictor act as one, unless they have a slope that changes along a path.
        """
        first = self.paths.edges[:-1][self.paths.subject]
        for index, predictor in enumerate(linear.spec.predictors.values()):
            groups = [g for g in predictor.groups if linear.modes[g.factor.name] == "average"]
            slopes = [linear.design.columns[group] for group in groups]
            if groups and all((x == x[first]).all() for x in slopes):
                yield index, linear.spreads()[index]
                continue
            for group, x in zip(groups, slopes, strict=True):
                loadings = x @ group.covariance_factor(linear.draws)
                yield from ((index, own) for own in np.moveaxis(loadings, 2, 0))
