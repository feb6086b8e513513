"""Terms that are a call in a formula: a basis, whose weights share one learnt scale."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from formulasurv.data.levels import match_levels
from formulasurv.errors import DataError, listing
from formulasurv.formula.right_side import Product
from formulasurv.formula.syntax import Call
from formulasurv.helpers.arrays import Floats
from formulasurv.likelihood import LINKS
from formulasurv.priors.distributions import Prior
from formulasurv.spec.names import Draws, Name
from formulasurv.spec.priors.assignment import Assigner, PredictorScale, Priors
from formulasurv.spec.terms.term import Context, Term


class Smooth(Term):
    """A subclass names its `function`, and gives `learn` and `columns`."""

    summary_order = 1
    length: int
    function: ClassVar[str]
    shape_priors: ClassVar[Mapping[str, Prior]] = {}
    """The defaults of any positive parameters that `relative_sds` takes. With any, only the Bambi
    engine can fit the term."""
    straight_terms: Sequence[Product] = ()
    """The ordinary terms that it adds to its formula, for the part that is not shrunk."""

    def __init__(self, call: Call, context: Context) -> None:
        self.call, self.evaluator = call, context.evaluator
        self.name = context.prefix + self.label(context)
        self.weights, self.scale = Name(f"{self.name}_weights"), Name(f"{self.name}_sigma")
        self.shapes = [Name(f"{self.name}_{part}") for part in self.shape_priors]
        self.coefficients, self.summarised = [self.weights], [self.scale, *self.shapes]
        self.shrunk = {self.scale: self.coefficients}
        self.learn(context)
        self.length = self.columns(context.frame[:1]).shape[1]

    def label(self, context: Context) -> str:
        """What its parameters are named after."""
        return str(self.call)

    @abstractmethod
    def learn(self, context: Context) -> None:
        """Check the call, and keep what `columns` needs to know of the data, such as knots."""

    def by_level(self, basis: Floats, labels: pd.Series, levels: Sequence[Any]) -> Floats:
        """A copy of the basis for each level, which is zero in the other levels' rows."""
        codes, unseen = match_levels(labels, levels)
        if unseen:
            raise DataError(f"{self.name} was not fitted to {listing(unseen)}.")
        return np.hstack([basis * (codes == code)[:, None] for code in range(len(levels))])

    def relative_sds(self, *shapes: Any) -> Any:
        """Each weight's prior sd over the scale, in arithmetic that also suits PyTensor."""
        return 1.0

    def assign_priors(self, assigner: Assigner, columns: Floats, scale: PredictorScale) -> None:
        assigner.assign_scale(self.scale, scale.change)
        for name, default in zip(self.shapes, self.shape_priors.values(), strict=True):
            assigner.assign(name, default, LINKS["log"], bounds=LINKS["log"])

    def draw(self, draws: Draws, priors: Priors, rng: np.random.Generator) -> Draws:
        scale, *shapes = (draws[name][:, None] for name in self.summarised)
        noise = rng.standard_normal((len(scale), self.length))
        return {self.weights: scale * self.relative_sds(*shapes) * noise}
