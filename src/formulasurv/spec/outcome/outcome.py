"""A response with its model."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from formulasurv.formula.left_side import LeftSide
from formulasurv.helpers.arrays import Floats, Ints, at_most
from formulasurv.likelihood import Distribution, Likelihood, Records
from formulasurv.spec.outcome.chains import refuse_chains
from formulasurv.spec.outcome.histories import Histories
from formulasurv.spec.outcome.observation import Observation
from formulasurv.spec.predictor import Predictor


@dataclass(frozen=True, eq=False)
class Outcome:
    left: LeftSide
    records: Records
    rows: Ints
    """The row of the data that each record comes from."""
    observation: Observation
    distribution: Distribution
    predictors: Mapping[str, Predictor]
    """One for each of the distribution's parameters, by its name and in its order."""
    histories: Histories | None = None
    chained_by: str | None = None
    """Where rows chain into histories but name no subject: the column that links them, or ""."""
    label: Any = None
    """The cause or transition, if this is the hazard of one."""

    @property
    def name(self) -> str:
        return str(self.left.value)

    @property
    def prefix(self) -> str:
        """What its parameters' names begin with."""
        return "" if self.label is None else f"{self.label}_"

    @property
    def subjects(self) -> pd.Index | None:
        """Their labels, if the response has subject()."""
        return self.histories.subjects if self.histories else None

    @property
    def compound_histories(self) -> Histories | None:
        """The histories, if they hold more than one time to one event for each subject."""
        is_plain = self.histories is None or (self.histories.is_plain and self.left.cause is None)
        return None if is_plain else self.histories

    def of_transition(self, number: int) -> Self:
        """The outcome for the hazard of one of its transitions."""
        assert self.histories is not None
        return replace(
            self,
            records=self.histories.records_of(number, self.records),
            histories=None if self.subjects is None else self.histories.of_transition(number),
            label=self.histories.scheme.transitions[number].label,
        )

    def require_individuals(self, call: str) -> None:
        refuse_chains(self.chained_by, call)

    def likelihood(self, records: Ints | slice = slice(None)) -> Likelihood:
        own = self.distribution.family.parameters
        varying = any(self.predictors[parameter.name].has_formula for parameter in own)
        return Likelihood(self.distribution, self.records[records], varying)

    def individuals(self, most: int) -> tuple[Ints, Floats]:
        """The record of each individual, and its weight. Past `most`, each stands for several."""
        copies = at_most(self.records.repeats, most)
        records = np.repeat(np.arange(len(copies)), copies)
        return records, self.records.weight[records] / copies[records]
