"""A family, a link and records, joined into something that scores linear predictors."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from formulasurv.arrays import Floats, Ints
from formulasurv.families import scoring
from formulasurv.families.family import Family, Parameter, Support
from formulasurv.families.links import LINKS, conversion_address
from formulasurv.families.records import Records

CURE = Parameter("cure", "beta(1, 1)", "logit")

_POSITIVE = (Support.TIME, Support.COUNT, Support.NON_NEGATIVE)


@dataclass(frozen=True)
class Distribution:
    """A family as a model uses it. Its linear predictors are the location's, then `parameters`'."""

    family: Family
    link: str
    cure: bool = False

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return (*self.family.parameters, CURE) if self.cure else self.family.parameters

    @property
    def links(self) -> list[str]:
        return [self.link, *(parameter.link for parameter in self.parameters)]

    @property
    def has_wall(self) -> bool:
        """Whether the main predictor must stay above zero."""
        return self.family.support in _POSITIVE and self.link != "log"

    def natural(self, linear: Sequence[Floats]) -> list[Floats]:
        """The parameters on their own scales."""
        with np.errstate(all="ignore"):
            return [
                LINKS[link].inverse(values) for link, values in zip(self.links, linear, strict=True)
            ]


class Likelihood:
    """Scores records, leaving their weights aside.

    Methods take one linear predictor for each parameter, shaped (draws, records), or (draws, 1)
    where it is the same for all. `varying` says whether any but the location's may differ.
    """

    def __init__(self, distribution: Distribution, records: Records, varying: bool) -> None:
        self.distribution, self.records, self.varying = distribution, records, varying

    def score(self, linear: Sequence[Floats]) -> Floats:
        """Each record's log-likelihood under each draw."""
        log_density = self.distribution.family.log_density
        if log_density is not None:
            natural = self.distribution.natural(linear)
            return log_density(self.records.lower, self.records.trials, *natural)
        return self._run(linear, layers=1)[0]

    def score_with_gradient(self, linear: Sequence[Floats]) -> Floats:
        """The scores, stacked on their derivatives by each linear predictor."""
        if self.distribution.family.kernel is not None:
            return self._run(linear, layers=1 + len(linear))
        layers = [self.score(linear)]
        for p, (values, link) in enumerate(zip(linear, self.distribution.links, strict=True)):
            has_units = link.startswith(("identity", "inverse"))
            step = 1e-4 * (np.abs(values) + values.std() + 1e-8 if has_units else 1.0)
            up, down = (
                self.score([*linear[:p], values + h, *linear[p + 1 :]]) for h in (step, -step)
            )
            layers.append((up - down) / (2 * step))
        return np.array(layers)

    def _run(self, linear: Sequence[Floats], layers: int) -> Floats:
        shape = np.broadcast_shapes(*(values.shape for values in linear), (1, len(self.records)))
        location = np.ascontiguousarray(np.broadcast_to(linear[0], shape), dtype=float)
        others = np.empty(
            (len(linear) - 1, shape[0], max((v.shape[-1] for v in linear[1:]), default=1))
        )
        for layer, values in zip(others, linear[1:], strict=True):
            layer[...] = values
        out = np.empty((layers, *shape))
        scoring.score_draws(scoring.Request(self.rows, self.order, location, others, out))
        return out

    @cached_property
    def _kinds(self) -> tuple[Ints, Ints]:
        records, floor = self.records, self.distribution.family.support.floor

        def kind(lower: Floats, upper: Floats) -> Ints:
            return scoring.ABOVE * (lower > floor) + scoring.BELOW * (upper < records.trials)

        own = np.where(records.exact, scoring.EXACT, kind(records.lower, records.upper))
        return own, kind(records.window_lower, records.window_upper)

    @cached_property
    def order(self) -> Ints:
        """The record at each position of `rows`."""
        return np.lexsort(self._kinds)

    @cached_property
    def rows(self) -> scoring.Rows:
        family, records = self.distribution.family, self.records[self.order]
        kernel = family.kernel
        assert kernel is not None
        kind, window_kind = (kinds[self.order] for kinds in self._kinds)
        edges = np.flatnonzero(np.diff(kind) | np.diff(window_kind)) + 1
        blocks = [
            (start, min(scoring.BLOCK, stop - start), kind[first], window_kind[first])
            for first, stop in zip([0, *edges], [*edges, len(records)], strict=True)
            for start in range(first, stop, scoring.BLOCK)
        ]

        def points(bound: Floats, kinds: Ints, *users: int) -> Floats:
            used = np.logical_or.reduce([kinds == user for user in (*users, scoring.BETWEEN)])
            if not used.any():
                return np.empty((0, 0))
            return kernel.points(
                np.where(used, bound, np.minimum(1, records.trials)), records.trials
            )

        return scoring.Rows(
            score_block=scoring.score_block_address(),
            kernel=kernel.address,
            conversion=conversion_address(self.distribution.link, family.links[0]),
            width=kernel.width,
            cure=self.distribution.cure,
            varying=self.varying,
            blocks=np.array(blocks, dtype=np.int64).reshape(-1, 4),
            lower=points(records.lower, kind, scoring.ABOVE, scoring.EXACT),
            upper=points(records.upper, kind, scoring.BELOW),
            window_lower=points(records.window_lower, window_kind, scoring.ABOVE),
            window_upper=points(records.window_upper, window_kind, scoring.BELOW),
        )
