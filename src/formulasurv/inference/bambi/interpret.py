"""Shows `bambi.interpret` the user's columns, where it would otherwise find those of our design."""

from typing import Any

import numpy as np
import pandas as pd
from formulae.terms import Variable

from formulasurv.data.categories import factorize
from formulasurv.data.expressions import as_numbers
from formulasurv.formula.syntax import columns_of
from formulasurv.helpers.arrays import Floats
from formulasurv.spec import Specification


def expose_columns(model: Any, spec: Specification) -> None:
    """Its grids are of the variables that formulae's terms name, with values from `model.data`."""
    model.data = _typed_frame(spec)
    designs = [parameter.design for parameter in model.conditional_parameters.values()]
    matrices = [matrix for d in designs for matrix in (d.common, d.group) if matrix is not None]
    term = _NamingTerm(spec.predictor_columns())
    for matrix in matrices[:1]:
        matrix.terms[term.name] = term
        matrix.slices[term.name] = slice(0, 0)


class _NamingTerm:
    """A formulae term that names variables, and adds no column to its matrix."""

    name = "`read by formulasurv`"  # no other term's name can hold a backtick
    kind = "numeric"

    def __init__(self, columns: list[str]) -> None:
        self.labels: list[str] = []
        self.components = [Variable(column) for column in columns]

    def eval_new_data(self, data: pd.DataFrame) -> Floats:
        return np.empty((len(data), 0))


def _typed_frame(spec: Specification) -> pd.DataFrame:
    """Each column as categories or as numbers, the only two kinds that Bambi can make a grid of."""
    frame, labels = spec.frame.copy(), _numbers_used_as_labels(spec)
    for name in spec.predictor_columns():
        if name in labels or frame[name].dtype.kind in "Ob":
            frame[name] = pd.Categorical.from_codes(*factorize(frame[name]))
        elif frame[name].dtype.kind in "Mm":
            frame[name] = as_numbers(frame[name], name)
    return frame


def _numbers_used_as_labels(spec: Specification) -> set[str]:
    """The columns of which each value is a level, so that a mean of them would be no level."""
    frame = spec.frame
    grouping = {node for factor in spec.factors.values() for node in factor.key}
    sides = [predictor.side for predictor in spec.predictors.values()]
    calls = [call for side in sides for call in side.specials if call.function == "hsgp"]
    grouping |= {node for call in calls for keyword, node in call.keywords if keyword == "by"}
    sides += [group.effects for side in sides for group in side.groups]
    nodes = grouping | {node for side in sides for term in side.terms for node in term}
    names = set()
    for node in nodes:
        values = spec.evaluator.evaluate(node, frame)
        if node in grouping or values.dtype.kind == "O":
            levels = len(pd.unique(values))
            names |= {name for name in columns_of(node) if frame[name].nunique() == levels}
    return names
