"""Finds parameters that the data say nothing about, or limit from one side only."""

import numpy as np

from formulasurv.data.categories import factorize
from formulasurv.errors import DataError, listing, warn
from formulasurv.formula.syntax import columns_of
from formulasurv.helpers.arrays import Bools, Floats
from formulasurv.likelihood import LOCATION, Support
from formulasurv.spec.names import Name
from formulasurv.spec.specification import Specification
from formulasurv.spec.terms.population import Population

_UNEXPLAINED = 1e-5
_UNEXPLAINED_IF_DERIVED = 1e-13
"""A power or product of earlier columns follows them closely if they lie far from 0, like years."""


def check_identifiable(spec: Specification) -> None:
    for name, factor in spec.factors.items():
        if len(factor.levels) == 1:
            raise DataError(
                f"The grouping factor {name!r} has only one level, {factor.levels[0]!r}, so its "
                "effect cannot be told from the intercept. Remove the group term."
            )
    for part in spec.parts:
        at_risk = part.records.weight > 0 if spec.outcome.left.state else True
        for term in (predictor.population for predictor in part.predictors.values()):
            _check_columns(
                term, part.design.columns[term][at_risk & term.coding.is_dosed(part.frame)]
            )
        _warn_of_one_sided_arms(part)


def _check_columns(population: Population, matrix: Floats) -> None:
    names, seen, least_shares = population.coefficients, set[str](), []
    for term in population.coding.column_terms:
        is_derived = len(term) > 1 or (bool(term) and seen.issuperset(columns_of(*term)))
        least_shares.append(_UNEXPLAINED_IF_DERIVED if is_derived else _UNEXPLAINED)
        seen.update(columns_of(*term))
    if population.coding.intercept:
        names, matrix, least_shares = names[1:], matrix[:, 1:], least_shares[1:]
        for name, column in zip(names, matrix.T, strict=True):
            if name.label is None and np.ptp(column) == 0:
                raise DataError(
                    f"'{name}' is constant: it is {column[0]:g} in every row, so it has no effect "
                    "to estimate. Remove it from the formula."
                )
        matrix = matrix - matrix.mean(axis=0)
    if redundant := _redundant(matrix, names, least_shares):
        warn(
            f"{listing(redundant)} can be computed from the terms before, so the predictors are "
            "collinear and only the priors separate their effects. Remove one of them; for "
            "powers use poly(), and centre a variable before crossing it."
        )


def _redundant(matrix: Floats, names: list[Name], least_shares: list[float]) -> list[Name]:
    """The columns that those before them explain, by elimination in the order of the formula."""
    gram = matrix.T @ matrix
    total, redundant = gram.diagonal().copy(), []
    for i, (name, share) in enumerate(zip(names, least_shares, strict=True)):
        if gram[i, i] <= share * total[i]:
            redundant.append(name)
        else:
            gram[i + 1 :, i + 1 :] -= np.outer(gram[i + 1 :, i], gram[i, i + 1 :] / gram[i, i])
    return redundant


def _warn_of_one_sided_arms(spec: Specification) -> None:
    records, rows = spec.records, spec.outcome.rows
    support = spec.distribution.family.support
    informative: dict[str, Bools] = {}
    if support is Support.TIME:
        kind = "" if spec.outcome.label is None else f" of {str(spec.outcome.label)!r}"
        informative[f"no events{kind}"] = np.isfinite(records.upper)
    elif support.discrete:
        informative["only zeros"] = records.upper > 0
        informative["only successes"] = records.lower < records.trials
    main, frame = spec.predictors[LOCATION], spec.frame
    categories = main.population.coding.categories(frame)
    arms = {str(node): coded for node, coded in categories.items() if (node,) in main.side.terms}
    for node in main.population.coding.numeric_variables(frame):
        for name in columns_of(node) if (node,) in main.side.terms else ():
            if frame[name].nunique() == 2:
                arms[name] = factorize(frame[name])
    for lack, present in informative.items():
        present = present & (records.weight > 0)
        advice = "so on one side only the prior limits the estimate. Read it as a bound."
        if not present.any():
            warn(f"The data have {lack}, {advice}")
            continue
        for name, (codes, levels) in arms.items():
            if len(empty := np.flatnonzero(np.bincount(codes[rows], present) == 0)):
                warn(f"{name} {listing(levels[i] for i in empty)} has {lack}, {advice}")
