"""Parameters' draws, as tables to draw."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pandas as pd

from formulasurv.errors import unknown
from formulasurv.helpers.arrays import Floats
from formulasurv.inference import Posterior
from formulasurv.likelihood import LOCATION
from formulasurv.predict.intervals import interval
from formulasurv.spec import Specification

MAX_NAMED = 40


@dataclass(frozen=True)
class LevelEffects:
    factor: str
    levels: list[object]
    fitted: dict[str, Floats]
    """For each effect, (lower, median, upper) by level."""
    new: dict[str, Floats]
    """The same for a new level."""


def level_effects(
    posterior: Posterior, factor: str | None, prob: float, relative: bool = False
) -> LevelEffects:
    """With `relative`, the effects are residuals from a regression on `_level_predictors`.

    That takes out of them what the population terms could equally account for.
    """
    factors = posterior.spec.factors
    if not factors:
        raise ValueError("The model has no group terms, so there are no levels to show.")
    factor = factor or next(iter(factors))
    if factor not in factors:
        raise ValueError(unknown("grouping factor", factor, factors))
    fitted, new, rng = {}, {}, np.random.default_rng(0)
    for part in posterior.spec.parts:
        for group in (group for group in part.groups if group.factor.name == factor):
            for name, fresh in group.draw_effects(posterior.draws, 5, rng).items():
                values = posterior.draws[name]
                if relative:
                    is_intercept = name == group.effects[0] and group.coding.intercept
                    shared = _level_predictors(part, factor, is_intercept)
                    values = values - values @ np.linalg.pinv(shared).T @ shared.T
                fitted[str(name)] = interval(values, prob)
                new[str(name)] = interval(fresh.ravel(), prob)
    return LevelEffects(factor, factors[factor].levels, fitted, new)


def _level_predictors(spec: Specification, factor: str, for_intercepts: bool) -> Floats:
    """A constant and, for intercepts, the main formula's columns that vary only between levels."""
    codes = spec.design.codes[factor]
    matrix = spec.design.columns[spec.predictors[LOCATION].population]
    by_level = matrix[np.unique(codes, return_index=True)[1]]
    describes_levels = (by_level[codes] == matrix).all(axis=0) & for_intercepts
    return np.column_stack([np.ones(len(by_level)), by_level[:, describes_levels]])


def named_draws(
    posterior: Posterior, names: Sequence[str] | None, most: int, effects: bool = False
) -> pd.DataFrame:
    """The parameters, or whole variables, in `names`; by default the first `most` that vary."""
    columns = posterior.columns(effects=effects or names is not None)
    if names is None:
        chosen = list(islice((name for name, draws in columns.items() if np.ptp(draws) > 0), most))
    else:
        chosen = []
        for wanted in [names] if isinstance(names, str) else names:
            matches = [name for name in columns if wanted in (str(name), name.variable)]
            if not matches:
                raise ValueError(unknown("parameter", wanted, (name.variable for name in columns)))
            chosen += matches
    if not 0 < len(chosen) <= MAX_NAMED:
        raise ValueError(
            f"A plot shows 1 to {MAX_NAMED} parameters, not {len(chosen):,}. Name single levels."
        )
    return pd.DataFrame({str(name): columns[name] for name in chosen})
