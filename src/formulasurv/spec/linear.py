"""Linear predictors from draws, for any rows and each treatment of the groups.

All that follows the fit gets them here.
"""

import operator
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Self

import numpy as np
import pandas as pd

from formulasurv.errors import DataError, listing, unknown
from formulasurv.helpers.arrays import Floats, Ints
from formulasurv.spec.design import Design
from formulasurv.spec.names import Draws
from formulasurv.spec.specification import Specification

GROUPS = ("fitted", "typical", "new", "average")


@dataclass(frozen=True)
class Linear:
    """Rows, joined to draws. Indexing picks rows."""

    spec: Specification
    draws: Draws
    """With the effects of any new levels after those of the fitted ones."""
    design: Design
    modes: dict[str, str]
    """Each factor's entry of `GROUPS`."""

    @classmethod
    def fitted(cls, spec: Specification, draws: Draws) -> Self:
        """For the data's own rows and levels."""
        return cls(spec, draws, spec.design, dict.fromkeys(spec.factors, "fitted"))

    @classmethod
    def of(
        cls,
        spec: Specification,
        draws: Draws,
        frame: pd.DataFrame,
        groups: str | dict[str, str] | None,
        rng: np.random.Generator,
        allow_new_levels: bool = False,
        one_new_level: bool = False,
    ) -> Self:
        """With `one_new_level`, all rows share the fresh level of "new", whatever their labels."""
        modes, codes = {}, {}
        for name, factor in spec.factors.items():
            named = all(column in frame for column in factor.columns)
            mode = groups.get(name) if isinstance(groups, dict) else groups
            mode = modes[name] = mode or ("fitted" if named else "average")
            if mode == "fitted" and not named:
                raise DataError(
                    f"groups='fitted' needs the columns {listing(factor.columns)} in newdata."
                )
            codes[name] = np.zeros(len(frame), dtype=np.int64)
            if named and (mode == "fitted" or (mode == "new" and not one_new_level)):
                codes[name] = factor.codes(frame, allow_new_levels or mode == "new")
            if mode == "new":
                codes[name] = len(factor.levels) + np.unique(codes[name], return_inverse=True)[1]
        linear = cls(spec, draws, Design.of(spec.predictors, frame, codes), modes)
        return linear._with_new_levels(rng)

    def __len__(self) -> int:
        return len(self.frame)

    def __getitem__(self, rows: Ints | slice) -> Self:
        return replace(self, design=self.design[rows])

    @property
    def frame(self) -> pd.DataFrame:
        return self.design.frame

    @property
    def count(self) -> int:
        """The number of draws."""
        return len(next(iter(self.draws.values())))

    def at_draws(self, which: Ints | slice) -> Self:
        return replace(self, draws={name: values[which] for name, values in self.draws.items()})

    def merged(self, central: Ints, shares: Any) -> Self:
        """A row for each of some sets, from a central one and the (sets, rows) matrix of shares.

        It has the set's mean predictors in every draw, unless the rows are in different groups.
        """

        def mean(values: Floats) -> Floats:
            return values[:1] + shares @ (values - values[:1])  # a constant stays exactly one

        design = self.design[central]
        if not any(np.ptp(codes) for codes in self.design.codes.values()):
            columns = {term: mean(own) for term, own in self.design.columns.items()}
            offsets = {name: mean(own) for name, own in self.design.offsets.items()}
            design = replace(design, columns=columns, offsets=offsets)
        return replace(self, design=design)

    def values(self) -> list[Floats]:
        """One (draws, rows) array for each parameter, or (draws, 1) where it has no formula."""
        design, totals = self.design, []
        for name, predictor in self.spec.predictors.items():
            parts = (
                term.value(self.draws, design.columns[term], design.codes)
                for term in predictor.terms
                if term.factor is None or self.modes[term.factor.name] in ("fitted", "new")
            )
            totals.append(reduce(operator.iadd, parts))
            if predictor.side.offsets:
                totals[-1] += design.offsets[name]
        return totals

    def spreads(self) -> dict[int, Floats]:
        """The sd that the averaged factors add, by position in `values`, to each that has any."""
        variances: dict[int, Floats] = {}
        for index, predictor in enumerate(self.spec.predictors.values()):
            for group in predictor.groups:
                if self.modes[group.factor.name] == "average":
                    slopes = self.design.columns[group]
                    distinct = slopes[:1] if (slopes == slopes[:1]).all() else slopes
                    loadings = distinct @ group.covariance_factor(self.draws)
                    variances[index] = variances.get(index, 0.0) + (loadings**2).sum(axis=2)
        return {index: np.sqrt(variance) for index, variance in variances.items()}

    def sampled_values(self, rng: np.random.Generator) -> list[Floats]:
        """`values`, with each row given its own fresh level of the averaged factors."""
        values, domain = self.values(), self.spec.distribution.domain
        for index, spread in self.spreads().items():
            moved = rng.normal(values[index], spread)
            for _ in range(domain.most_redraws if index == 0 else 0):
                if not (bad := domain.excludes(moved)).any():
                    break
                moved[bad] = rng.normal(values[0][bad], np.broadcast_to(spread, bad.shape)[bad])
            values[index] = moved
        return values

    def _with_new_levels(self, rng: np.random.Generator) -> Self:
        """Draw effects for the levels numbered past the fitted ones."""
        draws, codes, domain = dict(self.draws), self.design.codes, self.spec.distribution.domain
        extra = {g: codes[g.factor.name].max() + 1 - g.length for g in self.spec.groups}
        extra = {group: count for group, count in extra.items() if count > 0}
        for group, count in extra.items():
            fresh = group.draw_effects(draws, count, rng)
            draws |= {name: np.hstack([draws[name], values]) for name, values in fresh.items()}
        result = replace(self, draws=draws)
        # Where the mean must be positive, the population holds only levels that keep it so.
        for _ in range(domain.most_redraws if extra else 0):
            draw, row = np.nonzero(domain.excludes(result.values()[0]))
            if not len(draw):
                break
            for group, count in extra.items():
                level = codes[group.factor.name][row]
                cells = draw[level >= group.length], level[level >= group.length]
                for name, values in group.draw_effects(draws, count, rng).items():
                    draws[name][cells] = values[cells[0], cells[1] - group.length]
        return result


def check_groups(groups: str | None) -> None:
    if groups is not None and groups not in GROUPS:
        raise ValueError(unknown("value for groups", groups, GROUPS))
