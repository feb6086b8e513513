"""Those whom a prediction is for, joined to draws: plain rows, or subjects who are followed."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from formulasurv.errors import DataError
from formulasurv.formula.syntax import columns_of
from formulasurv.helpers.arrays import Floats, Ints, chunks
from formulasurv.predict.dose_axis import Axis
from formulasurv.predict.effective_dose import effective_doses
from formulasurv.predict.histories import evaluation
from formulasurv.predict.histories.courses import Courses
from formulasurv.predict.histories.kinds import KINDS
from formulasurv.predict.paths import Paths
from formulasurv.predict.quantities import OF_FIRST_EVENT, Quantity
from formulasurv.predict.series_counts import SeriesCounts
from formulasurv.spec import Draws, Linear

Evaluator = Callable[[slice, np.random.Generator], Floats]
_NODE_BUDGET = 2e7
"""Of nodes times results, within which a result gets from 256 to 2,048 nodes."""


class Individuals(ABC):
    """Indexing picks some. Draws are (draws, individuals, entries * at)."""

    quantity: Quantity

    @abstractmethod
    def __getitem__(self, which: Ints | slice) -> Self: ...

    @property
    @abstractmethod
    def frame(self) -> pd.DataFrame:
        """A row for each."""

    @property
    @abstractmethod
    def count(self) -> int:
        """The number of draws."""

    @abstractmethod
    def at_draws(self, which: Ints) -> Self: ...

    @abstractmethod
    def features(self) -> Floats:
        """(individuals, numbers) that are close together for those whose predictions are."""

    @abstractmethod
    def merged(self, central: Ints, shares: Any) -> Self:
        """One for each set, as in `Linear.merged`. None may have a path that changes."""

    @abstractmethod
    def distinct(self) -> tuple[Ints, Ints]:
        """The first of each set that the model cannot tell apart, and each one's set."""

    @abstractmethod
    def evaluator(self) -> Evaluator:
        """Gives the draws of any run of them."""

    @abstractmethod
    def average(self, weight: Floats, rng: np.random.Generator) -> Floats: ...


@dataclass(frozen=True)
class Rows(Individuals):
    quantity: Quantity
    linear: Linear

    def __getitem__(self, which: Ints | slice) -> Self:
        return replace(self, linear=self.linear[which])

    @property
    def frame(self) -> pd.DataFrame:
        return self.linear.frame

    @property
    def count(self) -> int:
        return self.linear.count

    def at_draws(self, which: Ints) -> Self:
        return replace(self, linear=self.linear.at_draws(which))

    def features(self) -> Floats:
        return _mean_predictors(self.linear)

    def merged(self, central: Ints, shares: Any) -> Self:
        return replace(self, linear=self.linear.merged(central, shares))

    def distinct(self) -> tuple[Ints, Ints]:
        if self.quantity.kind == "response":  # random responses all differ
            return np.arange(len(self.linear)), np.arange(len(self.linear))
        return distinct_rows([self.linear], self.quantity.columns)

    def evaluator(self) -> Evaluator:
        if grid := self.quantity.grid(self.linear):
            return lambda rows, rng: grid.read(self.linear[rows].values()[0])
        return lambda rows, rng: self.quantity.draws(self.linear[rows], rng)

    def average(self, weight: Floats, rng: np.random.Generator) -> Floats:
        return self.quantity.draws(self.linear, rng, weight)


@dataclass(frozen=True)
class DoseCurves(Rows):
    """Each row stands for its whole curve along a predictor."""

    axis: Axis

    def evaluator(self) -> Evaluator:
        doses = effective_doses(self.axis, self.linear, self.quantity.points, None)
        return lambda rows, rng: doses[:, rows]

    def average(self, weight: Floats, rng: np.random.Generator) -> Floats:
        return effective_doses(self.axis, self.linear, self.quantity.points, weight)


@dataclass(frozen=True)
class Inspections(Rows):
    """Each row is one inspection of a series."""

    counts: SeriesCounts

    def __getitem__(self, which: Ints | slice) -> Self:
        return replace(self, linear=self.linear[which], counts=self.counts[which])

    def distinct(self) -> tuple[Ints, Ints]:
        """Each series' rows are put together, since they are computed together."""
        order = np.argsort(self.counts.series, kind="stable")
        return order, np.argsort(order)

    def evaluator(self) -> Evaluator:
        return lambda rows, rng: self.counts[rows].draws(self.linear[rows])[..., None]

    def average(self, weight: Floats, rng: np.random.Generator) -> Floats:
        if self.quantity.kind == "response":
            return super().average(weight, rng)
        evaluate, parts = self.evaluator(), chunks(len(weight), self.count)
        total = sum(evaluate(rows, rng)[..., 0] @ weight[rows] for rows in parts)
        return np.reshape(total / weight.sum(), (-1, 1, 1))


@dataclass(frozen=True)
class Followed(Individuals):
    quantity: Quantity
    courses: Courses

    def __getitem__(self, which: Ints | slice) -> Self:
        return replace(self, courses=self.courses[which])

    @property
    def frame(self) -> pd.DataFrame:
        return self.courses.paths.subjects

    @property
    def count(self) -> int:
        return self.courses.count

    def at_draws(self, which: Ints) -> Self:
        return replace(self, courses=self.courses.at_draws(which))

    def features(self) -> Floats:
        paths, linears = self.courses.paths, self.courses.linears
        predictors = np.hstack(list(map(_mean_predictors, linears)))[paths.edges[:-1]]
        return np.column_stack([predictors, 100 * paths.state])  # a state outweighs any predictor

    def merged(self, central: Ints, shares: Any) -> Self:
        linears = [linear.merged(central, shares) for linear in self.courses.linears]
        return replace(self, courses=replace(self.courses[central], linears=linears))

    def distinct(self) -> tuple[Ints, Ints]:
        paths = self.courses.paths
        first_rows = distinct_rows(self.courses.linears, self.quantity.columns)[1][paths.edges[:-1]]
        keys = first_rows * len(self.courses.scheme.states) + paths.state
        keys = np.where(np.diff(paths.edges) > 1, -1 - np.arange(len(paths)), keys)
        copies = pd.factorize(keys)[0]
        return np.unique(copies, return_index=True)[1], copies

    def evaluator(self) -> Evaluator:
        evaluate = evaluation.for_each(self.quantity, self.courses)
        return lambda subjects, rng: evaluate(subjects)

    def average(self, weight: Floats, rng: np.random.Generator) -> Floats:
        return evaluation.averaged(self.quantity, self.courses, weight)


def individuals(
    quantity: Quantity,
    draws: Draws,
    paths: Paths,
    groups: str | dict[str, str] | None,
    rng: np.random.Generator,
    allow_new_levels: bool = False,
    one_new_level: bool = False,
) -> Individuals:
    spec, histories = quantity.spec, quantity.spec.outcome.histories
    frame, axis = paths.frame, Axis(spec, quantity.along) if quantity.along else None
    if axis:  # the rows' own values of it play no part
        frame = frame.assign(**{axis.name: np.nanmax(axis.tested)})
    linears = [
        Linear.of(part, draws, frame, groups, rng, allow_new_levels, one_new_level)
        for part in spec.parts
    ]
    if axis:
        return DoseCurves(quantity, linears[0], axis)
    if quantity.of_series:
        return Inspections(quantity, linears[0], _series_counts(quantity, linears[0], rng))
    if histories is None or (paths.are_constant and quantity.is_of_one_time):
        return Rows(quantity, linears[0])
    if not paths.are_constant:
        _check_paths(quantity)
    given = quantity.given_times(paths.frame)[paths.edges[:-1]]
    results = linears[0].count * len(paths) * len(quantity.points)
    most_nodes = int(2 ** np.clip(np.log2(_NODE_BUDGET / results) // 1, 8, 11))
    courses = Courses(
        histories.scheme, paths, linears, given, _is_of_one_move(quantity), most_nodes
    )
    return Followed(quantity, courses)


def _series_counts(quantity: Quantity, linear: Linear, rng: np.random.Generator) -> SeriesCounts:
    """Rows are of one series if they share any label of it, and all else but their times."""
    left, frame = quantity.spec.outcome.left, linear.frame
    labels = [name for name in columns_of(left.series) if name in frame]
    alike = columns_of(*left.trials_nodes, left.window_lower, left.window_upper)
    series = distinct_rows([linear], labels + alike)[1]
    return SeriesCounts.of(quantity, frame, series, int(rng.integers(2**63)))


def _is_of_one_move(quantity: Quantity) -> bool:
    """Whether the prediction depends on nothing after a subject first leaves its state."""
    assert quantity.spec.outcome.histories is not None
    scheme = quantity.spec.outcome.histories.scheme
    if quantity.kind not in KINDS or len(scheme.transitions) == 1 or scheme.recurrent.any():
        return False
    return quantity.kind in (*OF_FIRST_EVENT, "hazard", "cumhaz") or not np.ptp(scheme.origins)


def _mean_predictors(linear: Linear) -> Floats:
    return np.column_stack(np.broadcast_arrays(*(own.mean(axis=0) for own in linear.values())))


def _check_paths(quantity: Quantity) -> None:
    if quantity.kind not in KINDS:
        raise DataError(
            f"{quantity.kind!r} cannot be predicted along a path of changing predictors. Ask for a "
            "curve, such as 'survival', 'rmst' or 'quantile', or pass newdata without the "
            "subject's column, to hold each row's values fixed."
        )
    for modifier in quantity.spec.distribution.modifiers:
        raise DataError(f"{modifier} cannot be combined with changing predictors.")


def distinct_rows(linears: list[Linear], extra: list[str]) -> tuple[Ints, Ints]:
    """The first of each set of rows that the model cannot tell apart, and each row's set."""
    columns, frame = list(extra), linears[0].frame
    for linear in linears:
        columns += linear.spec.predictor_columns(factors=False)
        for name, factor in linear.spec.factors.items():
            if linear.modes[name] in ("fitted", "new"):
                columns += [column for column in factor.columns if column in frame]
    keys = frame[list(dict.fromkeys(columns))].reset_index(drop=True)
    copies = np.zeros(len(keys), dtype=np.int64)
    if columns:
        copies = keys.groupby(list(keys), observed=True, sort=False).ngroup().to_numpy()
    return np.unique(copies, return_index=True)[1], copies
