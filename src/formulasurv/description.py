"""A model as plain data: what both engines fit, and what everything after the fit reads."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from formulasurv.arrays import Floats, Ints
from formulasurv.families.likelihood import Distribution, Likelihood
from formulasurv.formula.coding import Name
from formulasurv.formula.expressions import Evaluator
from formulasurv.formula.frames import refuse_rows, select
from formulasurv.formula.left_side import LeftSide
from formulasurv.formula.levels import Factor, factorize
from formulasurv.formula.predictor import Design, Group, Predictor, predictor_columns
from formulasurv.formula.response import Response
from formulasurv.priors.assignment import Priors

MAX_PLOTTED_LEVELS = 60

By = str | Sequence[str] | None
"""What rows are split by: a column or grouping factor, several, or nothing."""

Draws = Mapping[Name, Floats]
"""Each parameter's draws along the first axis. Group effects have a second, for the levels."""


@dataclass(frozen=True, eq=False)
class Split:
    """The data's rows, divided by the values of some columns."""

    codes: Ints
    """Each row's level."""
    levels: list[Any]
    """The values that occur, joined as in "a:b" for several columns; `[None]` for no column."""
    values: pd.DataFrame
    """For each level, its value in each of the columns."""

    @property
    def names(self) -> list[str]:
        return list(self.values)

    @property
    def title(self) -> str | None:
        return ":".join(self.names) or None


@dataclass(frozen=True, eq=False)
class Description:
    """Predictors and designs are keyed by their parameter's position: 0 is the location."""

    formulas: Sequence[str]
    left: LeftSide
    distribution: Distribution
    data: pd.DataFrame
    """The rows in use, with all of the user's columns."""
    frame: pd.DataFrame
    """The same rows, with the columns that the model reads, tidied."""
    response: Response
    predictors: Mapping[int, Predictor]
    designs: Mapping[int, Design]
    priors: Priors

    @property
    def width(self) -> int:
        """The number of linear predictors, constant ones included."""
        return 1 + len(self.distribution.parameters)

    @property
    def constants(self) -> dict[int, Name]:
        """The family's parameters that have no formula."""
        numbered = enumerate(self.distribution.parameters, start=1)
        return {index: Name(p.name) for index, p in numbered if index not in self.predictors}

    @property
    def groups(self) -> list[Group]:
        return [group for predictor in self.predictors.values() for group in predictor.groups]

    @property
    def factors(self) -> dict[str, Factor]:
        return {group.factor.name: group.factor for group in self.groups}

    @property
    def codes(self) -> dict[str, Ints]:
        """Each row's level of each factor."""
        return {
            group.factor.name: codes
            for index, predictor in self.predictors.items()
            for group, codes in zip(predictor.groups, self.designs[index].codes, strict=True)
        }

    @property
    def smooths(self) -> dict[str, tuple[int, Any]]:
        """Each hsgp() term by name: its predictor's position, and its call."""
        return {
            f"{predictor.prefix}{call}": (index, call)
            for index, predictor in self.predictors.items()
            for call in predictor.side.smooths
        }

    @cached_property
    def scalars(self) -> list[Name]:
        """The parameters in the order of the summary."""
        names = [name for predictor in self.predictors.values() for name in predictor.coefficients]
        names += [Name(f"{term}_{part}") for term in self.smooths for part in ("sigma", "ell")]
        for group in self.groups:
            names += [*group.scales, *group.correlations.values()]
        hidden = set(self.steps)
        return [n for n in [*names, *self.constants.values()] if n not in hidden] + list(
            self.priors.shrunk
        )

    @property
    def steps(self) -> list[Name]:
        """The spline's steps. Like group effects, they are left out of the short summary."""
        return [name for names in self.priors.shrunk.values() for name in names]

    def predictor_columns(self, factors: bool = True) -> list[str]:
        sides = [predictor.side for predictor in self.predictors.values()]
        return list(dict.fromkeys(name for s in sides for name in predictor_columns(s, factors)))

    def likelihood(self, records: Ints | slice = slice(None)) -> Likelihood:
        own = range(1, 1 + len(self.distribution.family.parameters))
        varying = any(index in self.predictors for index in own)
        return Likelihood(self.distribution, self.response.records[records], varying)

    @property
    def evaluator(self) -> Evaluator:
        return self.predictors[0].evaluator

    def column(self, by: str | Sequence[str]) -> pd.Series:
        """A grouping factor's labels or any column of the data, with no value missing.

        Several give a label for each combination, such as "a:b", as a crossed factor does.
        """
        if not (names := names_in(by)):
            raise ValueError("by= must name at least one column.")
        columns = [self._one_column(name) for name in names]
        return Factor.join(columns).set_axis(self.frame.index).rename(":".join(names))

    def _one_column(self, name: str) -> pd.Series:
        if name in self.factors:
            labels = pd.Categorical.from_codes(self.codes[name], self.factors[name].levels)
            return pd.Series(labels, index=self.frame.index)
        values = select(self.data, [name])[name]
        refuse_rows(values.isna().to_numpy(), self.frame, f"{name!r} is missing", "Fill it in.")
        return values

    def split(self, by: By) -> Split:
        """The rows as a plot, or the table behind one, divides them."""
        if not (names := names_in(by)):
            return Split(np.zeros(len(self.frame), dtype=np.int64), [None], pd.DataFrame(index=[0]))
        column = self.column(names)
        codes, levels = factorize(column)
        check_plottable(str(column.name), len(levels))
        first = np.unique(codes, return_index=True)[1]
        values = {name: self._one_column(name).iloc[first].tolist() for name in names}
        return Split(codes, levels, pd.DataFrame(values))

    def centred_matrix(self, index: int) -> Floats:
        """A predictor's columns, for the coefficients that the priors apply to."""
        return self.designs[index].matrix @ np.linalg.inv(self.priors.centring[index])

    def centre(self, draws: Draws) -> Draws:
        """From the coefficients that the summary prints, to those that the priors apply to."""
        return self._recombine(draws, self.priors.centring)

    def uncentre(self, draws: Draws) -> Draws:
        inverses = {index: np.linalg.inv(matrix) for index, matrix in self.priors.centring.items()}
        return self._recombine(draws, inverses)

    def _recombine(self, draws: Draws, matrices: Mapping[int, Floats]) -> Draws:
        result = dict(draws)
        for index, predictor in self.predictors.items():
            if names := predictor.coefficients:
                combined = matrices[index] @ np.array([draws[name] for name in names])
                result |= dict(zip(names, combined, strict=True))
        return result

    def reweighted(self, weight: Floats) -> "Description":
        """The same model, priors and bases, with other weights on its records."""
        records = replace(self.response.records, weight=np.asarray(weight, dtype=float))
        return replace(self, response=replace(self.response, records=records))


def check_plottable(name: str, levels: int) -> None:
    if levels > MAX_PLOTTED_LEVELS:
        raise ValueError(f"{name!r} has {levels:,} values; a plot can show {MAX_PLOTTED_LEVELS}.")


def names_in(by: By) -> list[str]:
    names = [] if by is None else [by] if isinstance(by, str) else by
    if not (isinstance(names, list | tuple | pd.Index) and all(isinstance(n, str) for n in names)):
        raise ValueError("by= takes the name of a column of the data, or a list of names.")
    return list(dict.fromkeys(names))
