"""Averages a kind of prediction over the group effects, and over subjects."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import batched

import numpy as np

from formulasurv.helpers.arrays import Floats, Ints, chunks
from formulasurv.helpers.threads import map_pieces
from formulasurv.predict.histories.cells import Cells
from formulasurv.predict.histories.courses import Courses
from formulasurv.predict.histories.kinds import CERTAIN, Kind

_DRAWS_TOGETHER = 50
_PIECES_HELD = 16


@dataclass(frozen=True)
class Expectation:
    kind: Kind

    def of_each(self, courses: Courses) -> Floats:
        """As (draws, subjects, entries * at)."""

        def finished(cells: Cells, _: slice) -> Floats:
            values = self.kind.directly(cells)
            if values is None:
                values = self.kind.finish(self._over_nodes(cells)[0], cells.given)
            return self.kind.in_order_asked(values)

        return np.concatenate(list(self._map(finished, courses)), axis=1)

    def sums(self, courses: Courses, weights: Floats) -> Floats:
        """What `of_all` needs, for each column of (subjects, averages). Draws come first."""
        is_conditioned_alone = isinstance(self.kind.quantity.given, str)
        weights = weights / weights.sum(axis=0)

        def summed(cells: Cells, part: slice) -> Floats:
            values, shares = self._over_nodes(cells, is_conditioned_alone)
            if shares is None:
                return (values @ weights[part])[:, None]
            terms = np.where(shares > 0, values * shares, 0), shares
            return np.stack(np.broadcast_arrays(*(own @ weights[part] for own in terms)), axis=1)

        return reduce(np.add, self._map(summed, courses))

    @np.errstate(all="ignore")
    def of_all(self, sums: Floats, given: Floats) -> Floats:
        """The subjects' averages, as (draws, averages, entries * at)."""
        averages = sums[:, 0] if sums.shape[1] == 1 else sums[:, 0] / sums[:, 1]
        return self.kind.in_order_asked(self.kind.finish(averages, given.min(keepdims=True)))

    def _map(
        self, function: Callable[[Cells, slice], Floats], courses: Courses
    ) -> Iterator[Floats]:
        """For each run of subjects, `function` of their cells under all the draws."""
        size = len(self.kind.averaged_at)
        if self.kind.takes_steps and not courses.shares_baselines:
            size += 2 * (len(self.kind.grid) + len(courses.paths.frame) // len(courses))
        size *= len(courses.scheme.transitions)

        def of_subjects(part: slice) -> Floats:
            @np.errstate(all="ignore")  # wide priors take curves to 0 and to infinity
            def apply(piece: tuple[Ints, Callable[[], Cells]]) -> Floats:
                return function(piece[1](), part)

            pieces = list(courses[part].cells(size))
            order = np.concatenate([draws for draws, _ in pieces]).argsort()
            return np.concatenate(map_pieces(apply, pieces))[order]

        # What the times alone determine is worked out for each piece, so pieces have many draws.
        rows_each = len(courses.paths.frame) // len(courses)
        each = max(size * min(courses.count, _DRAWS_TOGETHER), rows_each * courses.count // 4)
        for parts in batched(chunks(len(courses), each), _PIECES_HELD, strict=False):
            yield from map_pieces(of_subjects, parts)

    def _over_nodes(
        self, cells: Cells, is_conditioned_alone: bool = True
    ) -> tuple[Floats, Floats | None]:
        """Each subject's average; and its weight in an average of subjects, unless that is 1.

        Surviving to `given` favours the hardier groups, and the hardier subjects too unless each
        is conditioned alone. With named states nothing is known of the time before.
        """
        values, log_weight = self.kind.of_cells(cells)
        weight, survived = cells.node_weight[:, None], None
        if self.kind.quantity.given and self.kind.quantity.spec.outcome.left.state is None:
            before = cells.before_given[:, self.kind.ends_survival(cells.scheme)].sum(axis=1)
            weight, survived = _tilted(weight, cells.by_node(-before[:, None]))
            survived = None if is_conditioned_alone else survived
        if log_weight is None and weight.ndim == 2:
            averages = values if cells.nodes == 1 else cells.node_weight @ cells.by_node(values)
            return np.broadcast_to(averages, (*values.shape[:-1], len(cells.paths))), survived
        if log_weight is not None:
            weight, stayed = _tilted(weight, cells.by_node(log_weight))
            survived = stayed if survived is None else survived * stayed
        return np.where(weight > 0, cells.by_node(values) * weight, 0).sum(axis=-2), survived


def _tilted(weight: Floats, logs: Floats) -> tuple[Floats, Floats]:
    """The nodes' weights times exp(logs), scaled to sum to 1; and what they did sum to."""
    peak = logs.max(axis=-2, keepdims=True)
    tilted = weight * np.exp(logs - peak)
    total = tilted.sum(axis=-2, keepdims=True)
    return tilted / total, (total * np.exp(np.maximum(peak, -CERTAIN)))[..., 0, :]
