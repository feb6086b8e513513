"""What every kind of term provides."""

from abc import ABC, abstractmethod
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
import pandas as pd

from formulasurv.data.expressions import Evaluator
from formulasurv.data.levels import Factor
from formulasurv.formula.right_side import RightSide
from formulasurv.helpers.arrays import Floats, Ints
from formulasurv.likelihood import LOCATION, Distribution
from formulasurv.spec.names import Draws, Name
from formulasurv.spec.priors.assignment import Assigner, PredictorScale, Priors


@dataclass(frozen=True)
class Context:
    """What a term can learn from as it is built."""

    predictor: str
    """The name of the parameter whose formula it is in."""
    distribution: Distribution
    frame: pd.DataFrame
    evaluator: Evaluator
    stated: Container[Name]
    """The parameters that the user gave priors."""
    is_saved: bool
    """A saved model is built as it was fitted, even if that would now be refused."""
    cause_prefix: str
    side: RightSide = field(default_factory=RightSide)
    """The formula that it is in, as written."""

    @property
    def allows_controls(self) -> bool:
        """Whether the predictor is of a probability, whose curve has ends for controls to be at."""
        return self.predictor == LOCATION and self.distribution.family.support.has_trials

    @property
    def prefix(self) -> str:
        return self.cause_prefix + ("" if self.predictor == LOCATION else f"{self.predictor}_")


class Term(ABC):
    """Part of a linear predictor: some columns, each multiplied by a coefficient."""

    coefficients: list[Name]
    length: int | None = None
    """If each of those is a vector, its number of entries."""
    factor: Factor | None = None
    """If set, a row's level of it picks the entry. Otherwise each entry has a column."""
    shrunk: Mapping[Name, Sequence[Name]] = {}
    """Each learnt scale, and the coefficients that are normal around zero with that scale."""
    summarised: list[Name]
    """Its rows of the short summary."""
    summary_order: ClassVar[int]

    @abstractmethod
    def columns(self, frame: pd.DataFrame) -> Floats:
        """As (rows, columns), for the data or for any other rows."""

    @abstractmethod
    def assign_priors(self, assigner: Assigner, columns: Floats, scale: PredictorScale) -> None:
        """To each parameter that has a prior of its own. `columns` are those of the data."""

    def draw(self, draws: Draws, priors: Priors, rng: np.random.Generator) -> Draws:
        """Prior draws of its vectors and correlations, given those of its scales."""
        return {}

    def value(self, draws: Draws, columns: Floats, codes: Mapping[str, Ints]) -> Floats:
        """What it adds to the predictor, as (draws, rows). `codes` has each factor's levels."""
        none = np.empty((0, len(next(iter(draws.values())))))
        return np.vstack([none, *(draws[name].T for name in self.coefficients)]).T @ columns.T
