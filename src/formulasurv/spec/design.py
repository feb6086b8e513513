"""A model's arrays for some rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import pandas as pd

from formulasurv.helpers.arrays import Floats, Ints
from formulasurv.spec.predictor import Predictor
from formulasurv.spec.terms.term import Term


@dataclass(frozen=True, eq=False)
class Design:
    """Indexing picks rows."""

    frame: pd.DataFrame
    columns: Mapping[Term, Floats]
    offsets: Mapping[str, Floats]
    """By the predictor's name."""
    codes: Mapping[str, Ints]
    """Each row's level, by the grouping factor's name."""

    @classmethod
    def of(
        cls, predictors: Mapping[str, Predictor], frame: pd.DataFrame, codes: Mapping[str, Ints]
    ) -> Self:
        offsets = {name: predictor.offset(frame) for name, predictor in predictors.items()}
        columns = {term: term.columns(frame) for own in predictors.values() for term in own.terms}
        return cls(frame, columns, offsets, codes)

    def __getitem__(self, rows: Ints | slice) -> Self:
        def pick[K](arrays: Mapping[K, Floats]) -> dict[K, Floats]:
            return {key: values[rows] for key, values in arrays.items()}

        frame = self.frame.iloc[rows]
        return type(self)(frame, pick(self.columns), pick(self.offsets), pick(self.codes))
