"""The log-likelihood of some records, for any draws of their linear predictors."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from formulasurv.helpers.arrays import Floats, Ints
from formulasurv.likelihood import blocks
from formulasurv.likelihood.distribution import Distribution
from formulasurv.likelihood.links import LINKS, conversion_address
from formulasurv.likelihood.records import Records


class Likelihood:
    """Of each record, leaving its weight aside.

    Methods take one linear predictor for each parameter, shaped (draws, records), or (draws, 1)
    where it is the same for all. `varying` says whether any but the location's may differ.
    """

    def __init__(self, distribution: Distribution, records: Records, varying: bool) -> None:
        self.distribution, self.records, self.varying = distribution, records, varying

    def values(self, linear: Sequence[Floats]) -> Floats:
        """Each record's log-likelihood under each draw."""
        log_density = self.distribution.family.log_density
        if log_density is not None:
            natural = self.distribution.natural(linear)
            return log_density(self.records.lower, self.records.trials, *natural)
        return self._run(linear, layers=1)[0]

    def values_and_gradients(self, linear: Sequence[Floats]) -> Floats:
        """`values`, stacked on their derivatives by each linear predictor."""
        if self.distribution.family.kernel is not None:
            return self._run(linear, layers=1 + len(linear))
        layers = [self.values(linear)]
        for p, link in enumerate(self.distribution.links.values()):
            values = linear[p]
            step = 1e-4 * (np.abs(values) + values.std() + 1e-8 if LINKS[link].has_units else 1.0)
            up, down = ([*linear[:p], values + h, *linear[p + 1 :]] for h in (step, -step))
            layers.append((self.values(up) - self.values(down)) / (2 * step))
        return np.array(layers)

    def _run(self, linear: Sequence[Floats], layers: int) -> Floats:
        shape = np.broadcast_shapes(*(values.shape for values in linear), (1, len(self.records)))
        location = np.ascontiguousarray(np.broadcast_to(linear[0], shape), dtype=float)
        columns = max((values.shape[-1] for values in linear[1:]), default=1)
        others = np.empty((len(linear) - 1, shape[0], columns))
        for layer, values in zip(others, linear[1:], strict=True):
            layer[...] = values
        out = np.empty((layers, *shape))
        blocks.evaluate_draws(blocks.Request(self.rows, self.order, location, others, out))
        return out

    @cached_property
    def _kinds(self) -> tuple[Ints, Ints]:
        records, floor = self.records, self.distribution.family.support.floor

        def kind(lower: Floats, upper: Floats) -> Ints:
            return blocks.ABOVE * (lower > floor) + blocks.BELOW * (upper < records.trials)

        own = np.where(records.exact, blocks.EXACT, kind(records.lower, records.upper))
        return own, kind(records.window_lower, records.window_upper)

    @cached_property
    def order(self) -> Ints:
        """The record at each position of `rows`."""
        return np.lexsort(self._kinds)

    @cached_property
    def rows(self) -> blocks.Rows:
        family, records = self.distribution.family, self.records[self.order]
        kernel = family.kernel
        assert kernel is not None
        kind, window_kind = (kinds[self.order] for kinds in self._kinds)
        edges = np.flatnonzero(np.diff(kind) | np.diff(window_kind)) + 1
        table = [
            (start, min(blocks.BLOCK, stop - start), kind[first], window_kind[first])
            for first, stop in zip([0, *edges], [*edges, len(records)], strict=True)
            for start in range(first, stop, blocks.BLOCK)
        ]

        def points(bound: Floats, kinds: Ints, *users: int) -> Floats:
            used = np.logical_or.reduce([kinds == user for user in (*users, blocks.BETWEEN)])
            if not used.any():
                return np.empty((0, 0))
            harmless = np.minimum(1, records.trials)
            with np.errstate(divide="ignore"):  # a hurdle ignores what the kernel makes of a zero
                return kernel.points(np.where(used, bound, harmless), records.trials)

        modifiers = [
            blocks.modifier_address(type(own).log_probability, str(own))
            for own in self.distribution.modifiers
            for _ in own.parameters
        ]
        zero = np.empty((0, 0))
        if family.support.discrete and any(
            m.needs_mass_at_zero for m in self.distribution.modifiers
        ):
            zero = kernel.points(np.zeros(len(records)), records.trials)
        return blocks.Rows(
            evaluate_block=blocks.evaluate_block_address(),
            kernel=kernel.address,
            conversion=conversion_address(self.distribution.link, family.links[0]),
            width=kernel.width,
            modifiers=np.array(modifiers, dtype=np.int64),
            varying=self.varying,
            blocks=np.array(table, dtype=np.int64).reshape(-1, 4),
            lower=points(records.lower, kind, blocks.ABOVE, blocks.EXACT),
            upper=points(records.upper, kind, blocks.BELOW),
            window_lower=points(records.window_lower, window_kind, blocks.ABOVE),
            window_upper=points(records.window_upper, window_kind, blocks.BELOW),
            zero=zero,
        )
