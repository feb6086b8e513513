"""The states that a subject can be in, and the transitions between them.

Every history is such a scheme. One event leads from state 0 to state 1; competing risks lead from
state 0 to a state each; and a recurrent event leads from a state back to itself.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from formulasurv.helpers.arrays import Bools, Ints


class Transition(NamedTuple):
    label: Any
    """What its parameters are named after: its cause, or "well->ill". None for a lone event."""
    cause: Any
    """What happens in it: with states, the one that it leads to."""
    origin: int
    destination: int


@dataclass(frozen=True)
class Scheme:
    states: tuple[Any, ...]
    transitions: tuple[Transition, ...]
    start: int = 0
    """The state in which most subjects start."""

    @classmethod
    def of_causes(cls, causes: list[Any], recur: list[bool]) -> Self:
        """From one state. A cause that does not recur leads to a state of its own."""
        final = [cause for cause, recurs in zip(causes, recur, strict=True) if not recurs]
        ends = [1 + final.index(cause) if cause in final else 0 for cause in causes]
        first = "at risk" if any(recur) else "event-free"
        pairs = zip(causes, ends, strict=True)
        return cls((first, *final), tuple(Transition(c, c, 0, end) for c, end in pairs))

    @property
    def origins(self) -> Ints:
        return np.array([own.origin for own in self.transitions], dtype=np.int64)

    @property
    def destinations(self) -> Ints:
        return np.array([own.destination for own in self.transitions], dtype=np.int64)

    @property
    def recurrent(self) -> Bools:
        """The transitions after which a subject is at risk just as before."""
        return self.origins == self.destinations

    @property
    def causes(self) -> list[Any]:
        return list(dict.fromkeys(own.cause for own in self.transitions))

    @property
    def by_cause(self) -> Bools:
        """Which transitions each cause has, as (causes, transitions)."""
        return np.array([[own.cause == cause for own in self.transitions] for cause in self.causes])

    @property
    def reachable(self) -> Bools:
        """Whether each state leads to each, in any number of transitions or none."""
        moves = np.eye(len(self.states), dtype=bool)
        moves[self.origins, self.destinations] = True
        return np.linalg.matrix_power(moves, len(self.states))

    def can_repeat(self, chosen: Bools) -> bool:
        """Whether one of these transitions can follow another."""
        return bool(self.reachable[np.ix_(self.destinations[chosen], self.origins[chosen])].any())

    def until(self, chosen: Bools) -> Self:
        """The scheme in which these transitions end a history, in one further state."""
        transitions = tuple(
            own._replace(destination=len(self.states)) if ends else own
            for own, ends in zip(self.transitions, chosen, strict=True)
        )
        return replace(self, states=(*self.states, None), transitions=transitions)
