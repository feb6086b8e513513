"""A linear predictor: its terms, the names of its parameters, and its arrays for any rows."""

import itertools
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from formulasurv.arrays import Floats, Ints
from formulasurv.errors import DataError
from formulasurv.formula import categories
from formulasurv.formula.coding import INTERCEPT, Coding, Name
from formulasurv.formula.expressions import Evaluator
from formulasurv.formula.frames import refuse_rows
from formulasurv.formula.levels import Factor
from formulasurv.formula.syntax import Call, Node, columns_of
from formulasurv.formula.terms import RightSide, Term

MAX_GROUP_COLUMNS = 50


@dataclass(frozen=True, eq=False)
class Group:
    """Effects that each level of a factor has for itself."""

    prefix: str
    factor: Factor
    coding: Coding
    correlated: bool

    @cached_property
    def effects(self) -> list[Name]:
        return [
            Name(f"{self.prefix}{'1' if term == INTERCEPT else term}|{self.factor.name}", label)
            for term, label in self.coding.names
        ]

    @cached_property
    def scales(self) -> list[Name]:
        return [Name(f"{variable}_sigma", label) for variable, label in self.effects]

    @property
    def correlation(self) -> str:
        return f"{self.prefix}{self.factor.name}_corr"

    @cached_property
    def correlations(self) -> dict[tuple[int, int], Name]:
        """The name of each correlation, by the positions of its two effects."""
        names = self.coding.names if self.correlated else []
        return {
            (i, j): Name(self.correlation, f"{names[i]}, {names[j]}")
            for i, j in itertools.combinations(range(len(names)), 2)
        }

    def name_correlations(self, factor: Floats) -> dict[Name, Floats]:
        """The correlations, from draws of their matrix's Cholesky factor."""
        return {
            name: (factor[:, i] * factor[:, j]).sum(axis=1)
            for (i, j), name in self.correlations.items()
        }


@dataclass(frozen=True)
class Design:
    """A predictor's arrays for some rows. `slopes` and `codes` have one entry for each group."""

    matrix: Floats
    offset: Floats
    slopes: list[Floats]
    codes: list[Ints]

    def __getitem__(self, rows: Ints | slice) -> "Design":
        return Design(
            self.matrix[rows],
            self.offset[rows],
            [slopes[rows] for slopes in self.slopes],
            [codes[rows] for codes in self.codes],
        )


def predictor_columns(side: RightSide, factors: bool = True) -> list[str]:
    """The columns that a right side reads, with or without those that only label groups."""
    nodes: list[Node] = [node for term in side.terms for node in term]
    nodes += side.offsets + side.smooths
    nodes += [node for group in side.groups for term in group.effects.terms for node in term]
    nodes += [node for group in side.groups for node in group.factor if factors]
    return columns_of(*nodes)


class Predictor:
    """The formula for one parameter, with all that it learned from the data.

    `factors` is shared between a model's predictors, so that each factor is read once.
    """

    def __init__(
        self,
        prefix: str,
        side: RightSide,
        evaluator: Evaluator,
        frame: pd.DataFrame,
        factors: dict[frozenset[Node], Factor],
    ) -> None:
        def factor(variables: Term) -> Factor:
            key = frozenset(variables)
            if key not in factors:
                factors[key] = Factor(variables, evaluator, frame)
            return factors[key]

        self.prefix, self.side, self.evaluator = prefix, side, evaluator
        self.coding = Coding(side, evaluator, frame)
        self.coefficients = [Name(prefix + term, label) for term, label in self.coding.names]
        self.groups = [
            Group(
                prefix, factor(term.factor), Coding(term.effects, evaluator, frame), term.correlated
            )
            for term in side.groups
        ]
        for group in self.groups:
            if len(group.effects) > MAX_GROUP_COLUMNS:
                raise DataError(
                    f"Each level of {group.factor.name!r} would have {len(group.effects):,} "
                    f"effects and the limit is {MAX_GROUP_COLUMNS}. Nest the factors instead: "
                    "(1|a/b)."
                )

    @property
    def coded_columns(self) -> list[str]:
        """The columns that the population terms read as categories, by C() or the like."""
        calls = [node for term in self.side.terms for node in term if isinstance(node, Call)]
        return columns_of(*(call for call in calls if call.function in categories.FUNCTIONS))

    def design(self, frame: pd.DataFrame, codes: dict[str, Ints]) -> Design:
        """The arrays for these rows, whose levels are given by the factor's name."""
        offset = np.zeros(len(frame))
        for node in self.side.offsets:
            values = self.evaluator.numbers(node, frame)
            advice = "A row with no exposure carries no information; drop it."
            refuse_rows(
                ~np.isfinite(values), frame, f"offset({node}) must be finite", advice, values
            )
            offset += values
        return Design(
            self.coding.matrix(frame),
            offset,
            [group.coding.matrix(frame) for group in self.groups],
            [codes[group.factor.name] for group in self.groups],
        )
