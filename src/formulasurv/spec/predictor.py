"""A linear predictor: a sum of terms, and perhaps an offset."""

from dataclasses import replace

import numpy as np
import pandas as pd

from formulasurv.data.frames import refuse_rows
from formulasurv.data.levels import Factor
from formulasurv.formula.right_side import Product, RightSide
from formulasurv.formula.syntax import Node
from formulasurv.helpers.arrays import Floats
from formulasurv.spec.terms import SMOOTHS
from formulasurv.spec.terms.group import Group
from formulasurv.spec.terms.population import Population, Scalar
from formulasurv.spec.terms.spline_steps import ScalarSplineStep, SplineStep, steps_of
from formulasurv.spec.terms.term import Context, Term


class Predictor:
    """For one parameter, with what it learnt from the data. `side` is None if it has no formula.

    `factors` is shared between a model's predictors, so that each factor is read once.
    """

    def __init__(
        self, side: RightSide | None, context: Context, factors: dict[frozenset[Node], Factor]
    ) -> None:
        def factor(variables: Product) -> Factor:
            if (key := frozenset(variables)) not in factors:
                factors[key] = Factor(variables, context.evaluator, context.frame)
            return factors[key]

        self.has_formula, self.evaluator = side is not None, context.evaluator
        context = replace(context, side=side or RightSide())
        self.smooths = [SMOOTHS[call.function](call, context) for call in context.side.specials]
        self.side = context.side
        for smooth in self.smooths:
            self.side = self.side.with_terms(smooth.straight_terms, smooth.call)
        kind = Population if self.has_formula else Scalar
        if context.predictor in steps_of(context.distribution.family):
            kind = SplineStep if self.has_formula else ScalarSplineStep
        self.population = kind(self.side, context)
        self.groups = [Group(term, factor(term.factor), context) for term in self.side.groups]
        self.terms: list[Term] = [self.population, *self.groups, *self.smooths]

    def offset(self, frame: pd.DataFrame) -> Floats:
        total = np.zeros(len(frame))
        advice = "A row with no exposure carries no information; drop it."
        for node in self.side.offsets:
            values = self.evaluator.numbers(node, frame)
            problem = f"offset({node}) must be finite"
            refuse_rows(~np.isfinite(values), frame, problem, advice, values)
            total += values
        return total
