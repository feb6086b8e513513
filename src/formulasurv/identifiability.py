"""Finds parameters that the data say nothing about, or limit from one side only."""

import numpy as np

from formulasurv.arrays import Bools, Floats
from formulasurv.description import Description
from formulasurv.errors import DataError, listing, warn
from formulasurv.families.family import Support
from formulasurv.formula.coding import Name
from formulasurv.formula.levels import factorize
from formulasurv.formula.predictor import Predictor
from formulasurv.formula.syntax import columns_of

_UNEXPLAINED = 1e-5


def check_identifiable(description: Description) -> None:
    for name, factor in description.factors.items():
        if len(factor.levels) == 1:
            raise DataError(
                f"The grouping factor {name!r} has only one level, {factor.levels[0]!r}, so its "
                "effect cannot be told from the intercept. Remove the group term."
            )
    for index, predictor in description.predictors.items():
        _check_columns(predictor, description.designs[index].matrix)
    _warn_of_one_sided_arms(description)


def _check_columns(predictor: Predictor, matrix: Floats) -> None:
    names = predictor.coefficients
    if predictor.coding.intercept:
        names, matrix = names[1:], matrix[:, 1:]
        for name, column in zip(names, matrix.T, strict=True):
            if name.label is None and np.ptp(column) == 0:
                raise DataError(
                    f"'{name}' is constant: it is {column[0]:g} in every row, so it has no effect "
                    "to estimate. Remove it from the formula."
                )
        matrix = matrix - matrix.mean(axis=0)
    if redundant := _redundant(matrix, names):
        warn(
            f"{listing(redundant)} can be computed from the terms before, so the predictors are "
            "collinear and only the priors separate their effects. Remove one of them; for "
            "powers use poly(), and centre a variable before crossing it."
        )


def _redundant(matrix: Floats, names: list[Name]) -> list[Name]:
    """The columns that those before them explain, by elimination in the order of the formula."""
    gram = matrix.T @ matrix
    total, redundant = gram.diagonal().copy(), []
    for i, name in enumerate(names):
        if gram[i, i] <= (_UNEXPLAINED if ":" not in name.variable else 1e-13) * total[i]:
            redundant.append(name)
        else:
            gram[i + 1 :, i + 1 :] -= np.outer(gram[i + 1 :, i], gram[i, i + 1 :] / gram[i, i])
    return redundant


def _warn_of_one_sided_arms(description: Description) -> None:
    records, rows = description.response.records, description.response.rows
    support = description.distribution.family.support
    informative: dict[str, Bools] = {}
    if support is Support.TIME:
        informative["no events"] = np.isfinite(records.upper)
    elif support.discrete:
        informative["only zeros"] = records.upper > 0
        informative["only successes"] = records.lower < records.trials
    main = description.predictors[0]
    columns = columns_of(*(term[0] for term in main.side.terms if len(term) == 1))
    for lack, present in informative.items():
        present = present & (records.weight > 0)
        advice = "so on one side only the prior limits the estimate. Read it as a bound."
        if not present.any():
            warn(f"The data have {lack}, {advice}")
            continue
        for name in columns:
            column = description.frame[name]
            codes, levels = factorize(column)
            if column.dtype.kind == "O" or len(levels) == 2 or name in main.coded_columns:
                empty = np.flatnonzero(np.bincount(codes[rows], present) == 0)
                if len(empty):
                    warn(f"{name} {listing(levels[i] for i in empty)} has {lack}, {advice}")
