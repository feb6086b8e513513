"""All that the left side of a formula makes of the data."""

import numpy as np
import pandas as pd

from formulasurv.data.expressions import Evaluator
from formulasurv.formula.left_side import LeftSide
from formulasurv.likelihood import Distribution, Family, Support
from formulasurv.spec.outcome.chains import chained_by
from formulasurv.spec.outcome.outcome import Outcome
from formulasurv.spec.outcome.read_histories import read_histories
from formulasurv.spec.outcome.response import read_response


def read_outcome(
    left: LeftSide,
    family: Family,
    evaluator: Evaluator,
    data: pd.DataFrame,
    frame: pd.DataFrame,
    predictors: list[str],
) -> tuple[Outcome, pd.DataFrame]:
    """An outcome with no predictors yet, and the frame whose rows its records come from."""
    records, rows, observation = read_response(left, family, evaluator, frame)
    observation.check_predictors(frame, predictors)
    histories = link = None
    if left.history_terms:
        histories, frame = read_histories(left, records, evaluator, frame, predictors)
        records, rows = histories.spells.records(), histories.spells.row
    may_chain = left.window_lower is not None and left.subject is None and left.time is None
    if may_chain and family.support is Support.TIME:
        others = data.drop(columns=left.columns())
        link = chained_by(np.maximum(records.window_lower, 0), records.representative, others)
    distribution = Distribution(family, family.links[0])
    return Outcome(left, records, rows, observation, distribution, {}, histories, link), frame
