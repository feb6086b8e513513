"""The predictor of an effective dose: the values that were tested, and a grid to search on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from formulasurv.data.expressions import ELEMENTWISE, as_numbers
from formulasurv.formula.syntax import Call, Column, Node, columns_of
from formulasurv.helpers.arrays import Floats
from formulasurv.likelihood import LOCATION
from formulasurv.predict.typical import is_categorical
from formulasurv.spec import Specification
from formulasurv.spec.coding import is_log

_FINE_STEPS, _STEPS_IF_STRAIGHT = 256, 32
_BEYOND = 2.0 ** np.arange(-6, 21)
"""Where the grid goes on past each end of the tested values, in lengths of their range."""
_LARGEST_LOG = 690.0


@dataclass(frozen=True)
class Axis:
    """A predictor on the scale that the search runs on: its log, if a term takes that."""

    spec: Specification
    name: str

    @cached_property
    def _nodes(self) -> list[Node]:
        sides = [predictor.side for predictor in self.spec.predictors.values()]
        nodes = [
            node for side in sides for node in (*side.variables, *side.offsets, *side.specials)
        ]
        return [node for node in nodes if self.name in columns_of(node)]

    def _is_own(self, node: Node) -> bool:
        return isinstance(node, Column) and node.name == self.name

    def _is_own_log(self, node: Node) -> bool:
        return is_log(node) and self._is_own(node.children[0])

    @cached_property
    def is_logged(self) -> bool:
        return any(self._is_own_log(part) for node in self._nodes for part in node.walk())

    @cached_property
    def tested(self) -> Floats:
        """Each row's value in the data; NaN for a control, and for a row of no weight."""
        values = as_numbers(self.spec.frame[self.name], self.name)
        is_tested = (self.spec.records.weight > 0) & ((values > 0) | (not self.is_logged))
        return np.where(is_tested, values, np.nan)

    def natural(self, positions: Floats) -> Floats:
        return np.exp(positions) if self.is_logged else positions

    @cached_property
    def _knots(self) -> Floats:
        values = np.unique(self.tested[~np.isnan(self.tested)])
        return np.quantile(np.log(values) if self.is_logged else values, np.linspace(0, 1, 9))

    @cached_property
    def grid(self) -> Floats:
        low, high = self._knots[[0, -1]]
        is_straight = all(map(self._is_own_log if self.is_logged else self._is_own, self._nodes))
        has_slopes = any(
            self.name in columns_of(*t) for g in self.spec.groups for t in g.coding.column_terms
        )
        if is_straight and not has_slopes:
            inside, beyond = self._knots[::4], _BEYOND[6::4]
        else:
            steps = np.linspace(0, 1, 1 + (_STEPS_IF_STRAIGHT if is_straight else _FINE_STEPS))
            by_rank = np.interp(steps, np.linspace(0, 1, len(self._knots)), self._knots)
            inside, beyond = np.append(by_rank, np.linspace(low, high, len(steps))), _BEYOND
            # A term such as sqrt(x) ends at zero, which the steps past the range would skip.
            inside = inside if self.is_logged or low <= 0 else np.append(inside, low * steps[::4])
        grid = np.unique(np.r_[inside, low - (high - low) * beyond, high + (high - low) * beyond])
        grid = np.unique(grid.clip(-_LARGEST_LOG, _LARGEST_LOG)) if self.is_logged else grid
        # The curve ends where a term has no value, even if it has one again further on.
        gaps = grid[~self._is_defined(self.natural(grid))]
        first, last = gaps[gaps < low].max(initial=-np.inf), gaps[gaps > high].min(initial=np.inf)
        return np.setdiff1d(grid[(first < grid) & (grid < last)], gaps)

    @property
    def tested_ends(self) -> Floats:
        """The positions in `grid` of the lowest and the highest tested value."""
        return np.searchsorted(self.grid, self._knots[[0, -1]])

    def _is_defined(self, values: Floats) -> Floats:
        frame, is_defined = pd.DataFrame({self.name: values}), np.ones(len(values), dtype=bool)
        for part in (part for node in self._nodes for part in node.walk()):
            is_function = isinstance(part, Call) and part.function.removeprefix("np.") in (
                *ELEMENTWISE,
                "I",
            )
            if is_function and columns_of(part) == [self.name]:
                is_defined &= np.isfinite(self.spec.evaluator.numbers(part, frame))
        return is_defined

    def tested_range(self, frame: pd.DataFrame) -> Floats:
        """For each row, the lowest and highest value among the data that share its categories."""
        spec, overall = self.spec, [np.nanmin(self.tested), np.nanmax(self.tested)]
        columns = spec.predictors[LOCATION].side.columns(factors=False)
        if not (labels := [name for name in columns if is_categorical(spec, name)]):
            return np.tile(overall, (len(frame), 1))
        both = pd.concat([spec.frame[labels], frame[labels]], ignore_index=True)
        values = pd.Series(np.append(self.tested, np.full(len(frame), np.nan)))
        grouped = values.groupby([both[name] for name in labels], observed=True)
        ends = np.column_stack([grouped.transform(end) for end in ("min", "max")])[-len(frame) :]
        return np.where(np.isnan(ends), overall, ends)
