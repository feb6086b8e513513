"""A response with its model."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from formulasurv.formula.left_side import LeftSide
from formulasurv.helpers.arrays import Floats, Ints
from formulasurv.likelihood import Distribution, Likelihood, Records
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

    @property
    def name(self) -> str:
        return str(self.left.value)

    def likelihood(self, records: Ints | slice = slice(None)) -> Likelihood:
        own = self.distribution.family.parameters
        varying = any(self.predictors[parameter.name].has_formula for parameter in own)
        return Likelihood(self.distribution, self.records[records], varying)

    def individuals(self, most: int) -> tuple[Ints, Floats]:
        """The record of each individual, and its weight. Past `most`, each stands for several."""
        copies = self.records.repeats
        copies = np.ceil(copies * min(1, most / copies.sum())).astype(np.int64)
        records = np.repeat(np.arange(len(copies)), copies)
        return records, self.records.weight[records] / copies[records]
