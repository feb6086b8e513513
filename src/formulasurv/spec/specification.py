"""A model as plain data: what both engines fit, and what everything after the fit reads."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from formulasurv.data.expressions import Evaluator
from formulasurv.data.frames import select
from formulasurv.data.levels import Factor
from formulasurv.helpers.arrays import Floats
from formulasurv.likelihood import Distribution, Records
from formulasurv.spec.design import Design
from formulasurv.spec.names import Draws, Name
from formulasurv.spec.outcome.outcome import Outcome
from formulasurv.spec.predictor import Predictor
from formulasurv.spec.priors.assignment import Priors
from formulasurv.spec.terms.group import Group
from formulasurv.spec.terms.term import Term


@dataclass(frozen=True, eq=False)
class Specification:
    formulas: Sequence[str]
    data: pd.DataFrame
    """The rows in use, with all of the user's columns. Under subject(), `frame` joins some."""
    evaluator: Evaluator
    outcome: Outcome
    design: Design
    priors: Priors

    @property
    def parts(self) -> Sequence[Specification]:
        """The models that share no parameter: one for each cause or transition, or just this."""
        return [self]

    def with_parts(self, parts: Sequence[Specification]) -> Specification:
        return parts[0]

    @property
    def has_causes(self) -> bool:
        return self.parts[0] is not self

    @property
    def frame(self) -> pd.DataFrame:
        """The rows in use, with the columns that the model reads, tidied."""
        return self.design.frame

    @property
    def records(self) -> Records:
        return self.outcome.records

    @property
    def distribution(self) -> Distribution:
        return self.outcome.distribution

    @property
    def predictors(self) -> Mapping[str, Predictor]:
        return self.outcome.predictors

    @property
    def terms(self) -> list[Term]:
        return [term for predictor in self.predictors.values() for term in predictor.terms]

    @property
    def groups(self) -> list[Group]:
        return [group for predictor in self.predictors.values() for group in predictor.groups]

    @property
    def factors(self) -> dict[str, Factor]:
        return {group.factor.name: group.factor for group in self.groups}

    @cached_property
    def scalars(self) -> list[Name]:
        """The parameters of the short summary, in its order."""
        terms = sorted(self.terms, key=lambda term: term.summary_order)
        return [name for term in terms for name in term.summarised]

    @cached_property
    def vectors(self) -> dict[Name, int]:
        """The group effects and smooths' weights, with their lengths."""
        return {name: t.length for t in self.terms if t.length for name in t.coefficients}

    @cached_property
    def shrunk(self) -> dict[Name, list[Name]]:
        """`Term.shrunk`, for all terms together."""
        shrunk: dict[Name, list[Name]] = {}
        for term in self.terms:
            for scale, names in term.shrunk.items():
                shrunk.setdefault(scale, []).extend(names)
        return shrunk

    @property
    def shrunk_scalars(self) -> list[Name]:
        """Like group effects, they are only in the full summary."""
        return [name for own in self.shrunk.values() for name in own if name not in self.vectors]

    @cached_property
    def vanishing(self) -> list[Name]:
        """The coefficients of the modifiers that may vanish."""
        names = [
            name for own in self.distribution.modifiers if own.may_vanish for name in own.names
        ]
        return [own for name in names for own in self.predictors[name].population.coefficients]

    def predictor_columns(self, factors: bool = True) -> list[str]:
        sides = [predictor.side for predictor in self.predictors.values()]
        return list(dict.fromkeys(name for side in sides for name in side.columns(factors)))

    def column(self, name: str) -> pd.Series:
        """Any column of the data, for the rows of `frame`."""
        values, histories = select(self.data, [name])[name], self.outcome.histories
        return histories.by_spell(values).set_axis(self.frame.index) if histories else values

    def centred_columns(self, predictor: str) -> Floats:
        """Its population term's columns, for the coefficients that the priors apply to."""
        columns = self.design.columns[self.predictors[predictor].population]
        centring = self.priors.centring.get(predictor)
        return columns if centring is None else columns @ np.linalg.inv(centring)

    def centre(self, draws: Draws) -> Draws:
        """From the coefficients that the summary prints, to those that the priors apply to."""
        return self._recombine(draws, self.priors.centring)

    def uncentre(self, draws: Draws) -> Draws:
        inverses = {name: np.linalg.inv(matrix) for name, matrix in self.priors.centring.items()}
        return self._recombine(draws, inverses)

    def _recombine(self, draws: Draws, matrices: Mapping[str, Floats]) -> Draws:
        result = dict(draws)
        for predictor, matrix in matrices.items():
            if names := self.predictors[predictor].population.coefficients:
                combined = matrix @ np.array([draws[name] for name in names])
                result |= dict(zip(names, combined, strict=True))
        return result

    def reweighted(self, weight: Floats) -> Specification:
        """The same model, priors and bases, with other weights on its records."""
        records = replace(self.records, weight=np.asarray(weight, dtype=float))
        return self.with_outcome(replace(self.outcome, records=records))

    def with_outcome(self, outcome: Outcome) -> Specification:
        """The same model, priors and bases, for other records."""
        return replace(self, outcome=outcome)
