"""Draws with their specification, and their form as an ArviZ tree."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import xarray as xr

from formulasurv.helpers.arrays import Floats
from formulasurv.inference.settings import PRIOR, Effort, Settings
from formulasurv.spec import Draws, Name, Specification


@dataclass(frozen=True)
class Trace:
    """An engine's raw output: arrays whose first axis runs through each chain in turn."""

    variables: dict[str, Floats]
    statistics: dict[str, Any]
    details: dict[str, float]


@dataclass(frozen=True)
class Run:
    """How one attempt at a posterior was made, and how it went."""

    effort: Effort
    divergences: int
    max_r_hat: float
    min_ess: float
    is_kept: bool = False
    of: str = ""
    """The cause or transition, in a model that has several."""


@dataclass(frozen=True, eq=False)
class Posterior:
    """Arrays run through each chain in turn along their first axis. Prior draws use it too."""

    spec: Specification
    draws: Draws
    settings: Settings
    """With the engine that ran."""
    statistics: Mapping[str, Any] = field(default_factory=dict)
    """The sampler's record of each draw."""
    details: Mapping[str, float] = field(default_factory=dict)
    """Figures for the run as a whole."""
    runs: tuple[Run, ...] = ()
    """Every attempt in order, if it took more than one."""

    def __post_init__(self) -> None:
        # np.take would copy the whole of any other array, each time that a few rows need it.
        contiguous = {name: np.ascontiguousarray(values) for name, values in self.draws.items()}
        object.__setattr__(self, "draws", contiguous)

    @property
    def count(self) -> int:
        return self.settings.chains * self.settings.draws

    @property
    def parts(self) -> list[Self]:
        """One for each of the specification's parts. Each keeps all the draws."""
        return [replace(self, spec=part) for part in self.spec.parts]

    @property
    def is_prior(self) -> bool:
        return self.settings.method == PRIOR

    @property
    def diverging(self) -> Any:
        return self.statistics.get("diverging", np.zeros(self.count, dtype=bool))

    def by_chain(self, values: Any) -> Any:
        return values.reshape(self.settings.chains, self.settings.draws, *values.shape[1:])

    def columns(self, effects: bool = False) -> dict[Name, Any]:
        """The draws of each row of the summary; with `effects`, of each level's too."""
        columns = {name: self.draws[name] for name in self.spec.scalars}
        columns |= {name: self.draws[name] for name in self.spec.shrunk_scalars if effects}
        for group in self.spec.groups if effects else ():
            for variable, label in group.effects:
                draws = self.draws[Name(variable, label)]
                for level, values in zip(group.factor.levels, draws.T, strict=True):
                    entry = f"{level}" if label is None else f"{label}, {level}"
                    columns[Name(variable, entry)] = values
        return columns

    def tree(self) -> xr.DataTree:
        index = {"chain": np.arange(self.settings.chains), "draw": np.arange(self.settings.draws)}
        groups = {"prior" if self.is_prior else "posterior": xr.Dataset(self._variables(), index)}
        if self.statistics:
            statistics = {n: (tuple(index), self.by_chain(v)) for n, v in self.statistics.items()}
            groups["sample_stats"] = xr.Dataset(statistics, index, dict(self.details))
        return xr.DataTree.from_dict(groups)

    @classmethod
    def from_tree(
        cls,
        spec: Specification,
        settings: Settings,
        details: Mapping[str, float],
        tree: xr.DataTree,
    ) -> Self:
        def flat(values: Any) -> Any:
            return values.to_numpy().reshape(settings.chains * settings.draws, *values.shape[2:])

        draws: dict[Name, Any] = {}
        for variable, names in _entries(spec).items():
            values = flat(tree["prior" if settings.method == PRIOR else "posterior"][variable])
            parts = [values] if names[0].label is None else np.moveaxis(values, -1, 0)
            draws |= dict(zip(names, parts, strict=True))
        recorded = tree["sample_stats"].data_vars if "sample_stats" in tree.children else {}
        return cls(spec, draws, settings, {str(k): flat(v) for k, v in recorded.items()}, details)

    def _variables(self) -> dict[str, xr.DataArray]:
        factors = {name: group.factor for group in self.spec.groups for name in group.effects}
        variables = {}
        for variable, names in _entries(self.spec).items():
            values, coords = self.draws[names[0]], dict[str, Any]()
            if factor := factors.get(names[0]):
                is_numbered = all(type(level) in (int, float) for level in factor.levels)
                labels = factor.levels if is_numbered else list(map(str, factor.levels))
                coords[f"{tree_name(factor.name)}__factor_dim"] = labels
            elif values.ndim > 1:
                coords[f"{variable}_dim"] = np.arange(values.shape[1])
            if names[0].label is not None:
                values = np.stack([self.draws[name] for name in names], axis=-1)
                coords[f"{variable}_dim"] = [name.label for name in names]
            dimensions = ["chain", "draw", *coords]
            variables[variable] = xr.DataArray(self.by_chain(values), coords, dimensions)
        return variables


def _entries(spec: Specification) -> dict[str, list[Name]]:
    """The parameters that each variable of the tree holds."""
    entries: dict[str, list[Name]] = {}
    for name in [*spec.scalars, *spec.shrunk_scalars, *spec.vectors]:
        entries.setdefault(tree_name(name.variable), []).append(name)
    return entries


def tree_name(name: str) -> str:
    """Trees and netCDF files keep "/" for paths, so a division slash stands in for it."""
    return name.replace("/", "\N{DIVISION SLASH}")
