"""Linear predictors for any rows, under each treatment of the groups."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from formulasurv.arrays import Floats, Ints
from formulasurv.description import Description, Draws
from formulasurv.engines import bambi
from formulasurv.errors import DataError, listing, unknown
from formulasurv.families.links import LINKS
from formulasurv.formula.coding import Name
from formulasurv.formula.predictor import Design, Group

GROUPS = ("fitted", "typical", "new", "average")
_REDRAWS = 50


@dataclass(frozen=True)
class Linear:
    """Rows, joined to draws. Indexing picks rows."""

    description: Description
    draws: Draws
    """With the effects of any new levels after those of the fitted ones."""
    frame: pd.DataFrame
    designs: dict[int, Design]
    bases: dict[str, Floats]
    modes: dict[str, str]
    """Each factor's entry of `GROUPS`."""

    @classmethod
    def fitted(cls, description: Description, draws: Draws) -> Self:
        """For the data's own rows and levels."""
        modes = dict.fromkeys(description.factors, "fitted")
        frame = description.frame
        return cls(
            description, draws, frame, dict(description.designs), _bases(description, frame), modes
        )

    @classmethod
    def of(
        cls,
        description: Description,
        draws: Draws,
        frame: pd.DataFrame,
        groups: str | dict[str, str] | None,
        rng: np.random.Generator,
        allow_new_levels: bool = False,
        one_new_level: bool = False,
    ) -> Self:
        """With `one_new_level`, all rows share the fresh level of "new", whatever their labels."""
        modes, codes = {}, {}
        for name, factor in description.factors.items():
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
        designs = {index: p.design(frame, codes) for index, p in description.predictors.items()}
        linear = cls(description, draws, frame, designs, _bases(description, frame), modes)
        return linear._with_new_levels(codes, rng)

    def __len__(self) -> int:
        return len(self.frame)

    def __getitem__(self, rows: Ints | slice) -> Self:
        return replace(
            self,
            frame=self.frame.iloc[rows],
            designs={index: design[rows] for index, design in self.designs.items()},
            bases={name: basis[:, rows] for name, basis in self.bases.items()},
        )

    @property
    def count(self) -> int:
        """The number of draws."""
        return len(next(iter(self.draws.values())))

    def at_draws(self, which: Ints | slice) -> Self:
        return replace(self, draws={name: values[which] for name, values in self.draws.items()})

    def values(self) -> list[Floats]:
        """One (draws, rows) array for each parameter, or (draws, 1) where it has no formula."""
        description = self.description
        result = {
            index: LINKS[description.distribution.parameters[index - 1].link].apply(
                self.draws[name][:, None]
            )
            for index, name in description.constants.items()
        }
        for index, predictor in description.predictors.items():
            design = self.designs[index]
            coefficients = np.array([self.draws[name] for name in predictor.coefficients])
            result[index] = coefficients.reshape(-1, self.count).T @ design.matrix.T
            if design.offset.any():
                result[index] += design.offset
            for group, slopes, codes in zip(
                predictor.groups, design.slopes, design.codes, strict=True
            ):
                if self.modes[group.factor.name] in ("fitted", "new"):
                    for name, slope in zip(group.effects, slopes.T, strict=True):
                        result[index] += np.take(self.draws[name], codes, axis=1) * slope
        for term, (index, _) in description.smooths.items():
            result[index] += self.draws[Name(f"{term}_weights")] @ self.bases[term]
        return [result[index] for index in range(description.width)]

    def spreads(self) -> dict[int, Floats]:
        """The standard deviation that the averaged factors add to each predictor that has any."""
        variances: dict[int, Floats] = {}
        for index, predictor in self.description.predictors.items():
            for group, slopes in zip(predictor.groups, self.designs[index].slopes, strict=True):
                if self.modes[group.factor.name] == "average":
                    distinct = slopes[:1] if (slopes == slopes[:1]).all() else slopes
                    loadings = distinct @ covariance_factor(group, self.draws)
                    variances[index] = variances.get(index, 0.0) + (loadings**2).sum(axis=2)
        return {index: np.sqrt(variance) for index, variance in variances.items()}

    def sampled_values(self, rng: np.random.Generator) -> list[Floats]:
        """`values`, with each row given its own fresh level of the averaged factors."""
        values = self.values()
        for index, spread in self.spreads().items():
            moved = rng.normal(values[index], spread)
            for _ in range(
                _REDRAWS if index == 0 and self.description.distribution.has_wall else 0
            ):
                if not (bad := moved <= 0).any():
                    break
                moved[bad] = rng.normal(values[0][bad], np.broadcast_to(spread, bad.shape)[bad])
            values[index] = moved
        return values

    def _with_new_levels(self, codes: dict[str, Ints], rng: np.random.Generator) -> Self:
        """Draw effects for the levels numbered past the fitted ones."""
        description, draws = self.description, dict(self.draws)
        extra = {
            name: codes[name].max() + 1 - len(f.levels) for name, f in description.factors.items()
        }
        groups = [group for group in description.groups if extra[group.factor.name] > 0]
        for group in groups:
            fresh = draw_effects(group, draws, extra[group.factor.name], rng)
            draws |= {name: np.hstack([draws[name], values]) for name, values in fresh.items()}
        result = replace(self, draws=draws)
        # Where the mean must be positive, the population holds only levels that keep it so.
        for _ in range(_REDRAWS if groups and description.distribution.has_wall else 0):
            draw, row = np.nonzero(result.values()[0] <= 0)
            if not len(draw):
                break
            for group in groups:
                level, known = codes[group.factor.name][row], len(group.factor.levels)
                cells = draw[level >= known], level[level >= known]
                for name, values in draw_effects(
                    group, draws, extra[group.factor.name], rng
                ).items():
                    draws[name][cells] = values[cells[0], cells[1] - known]
        return result


def check_groups(groups: str | None) -> None:
    if groups is not None and groups not in GROUPS:
        raise ValueError(unknown("value for groups", groups, GROUPS))


def correlation_matrix(group: Group, draws: Draws) -> Floats:
    matrix = np.tile(np.eye(len(group.scales)), (len(draws[group.scales[0]]), 1, 1))
    for (i, j), name in group.correlations.items():
        matrix[:, i, j] = matrix[:, j, i] = draws[name] * (1 - 1e-12)
    return matrix


def covariance_factor(group: Group, draws: Draws) -> Floats:
    """The Cholesky factor of a level's covariance: (draws, effects, effects)."""
    scales = np.column_stack([draws[name] for name in group.scales])
    return scales[:, :, None] * np.linalg.cholesky(correlation_matrix(group, draws))


def draw_effects(
    group: Group, draws: Draws, levels: int, rng: np.random.Generator
) -> dict[Name, Floats]:
    factor = covariance_factor(group, draws)
    effects = factor @ rng.standard_normal((*factor.shape[:2], levels))
    return dict(zip(group.effects, effects.transpose(1, 0, 2), strict=True))


def thin(count: int, wanted: int) -> Ints:
    """Evenly spaced positions among `count` draws."""
    return np.linspace(0, count - 1, min(count, wanted)).astype(np.int64)


def _bases(description: Description, frame: pd.DataFrame) -> dict[str, Floats]:
    return {name: bambi.Smooth(description, name).basis(frame) for name in description.smooths}
