"""A model of several causes or transitions: a hazard for each, on the rows that were at risk of it.

The hazards share no parameter, so the likelihood and the posterior are products over them.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from formulasurv.spec.design import Design
from formulasurv.spec.names import Name
from formulasurv.spec.outcome.outcome import Outcome
from formulasurv.spec.priors.assignment import Priors
from formulasurv.spec.specification import Specification


@dataclass(frozen=True, eq=False)
class Joint(Specification):
    """Its terms, design and priors are all its parts' together, and its events are of any kind.

    Only the parts have a likelihood. Its own distribution just names their family.
    """

    hazards: Sequence[Specification]

    @classmethod
    def of(cls, outcome: Outcome, parts: Sequence[Specification]) -> Self:
        def by_predictor[T](get: Callable[[Specification], Mapping[str, T]]) -> dict[str, T]:
            return {p.outcome.prefix + name: v for p in parts for name, v in get(p).items()}

        def union[K, T](get: Callable[[Specification], Mapping[K, T]]) -> dict[K, T]:
            return {key: value for part in parts for key, value in get(part).items()}

        first = parts[0]
        design = Design(
            first.frame,
            union(lambda part: part.design.columns),
            by_predictor(lambda part: part.design.offsets),
            union(lambda part: part.design.codes),
        )
        priors = Priors(
            first.priors.given,
            scalars=union(lambda part: part.priors.scalars),
            correlations=union(lambda part: part.priors.correlations),
            centring=by_predictor(lambda part: part.priors.centring),
            unpooled_scales=union(lambda part: part.priors.unpooled_scales),
        )
        outcome = replace(outcome, predictors=by_predictor(lambda part: part.predictors))
        return cls(first.formulas, first.data, first.evaluator, outcome, design, priors, parts)

    @property
    def parts(self) -> Sequence[Specification]:
        return self.hazards

    def with_parts(self, parts: Sequence[Specification]) -> Specification:
        return self.of(self.outcome, parts)

    @cached_property
    def scalars(self) -> list[Name]:
        return [name for part in self.parts for name in part.scalars]

    def with_outcome(self, outcome: Outcome) -> Specification:
        parts = []
        for number, part in enumerate(self.parts):
            own = outcome.of_transition(number)
            own = replace(own, distribution=part.distribution, predictors=part.predictors)
            parts.append(part.with_outcome(own))
        return self.of(outcome, parts)
