"""Coefficients that all rows share and that each have a prior: lme4's fixed effects."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from formulasurv.errors import PriorError
from formulasurv.formula.right_side import RightSide
from formulasurv.helpers.arrays import Floats, Ints
from formulasurv.likelihood import LINKS
from formulasurv.priors.distributions import Prior
from formulasurv.priors.notation import Between, Stated
from formulasurv.spec.coding import Coding
from formulasurv.spec.names import Draws, Name
from formulasurv.spec.priors.assignment import WIDTH, Assigner, PredictorScale
from formulasurv.spec.terms.term import Context, Term

_SLOPE_SCALES = {"log": "log", "logit": "log", "cloglog": "log", "identity": "identity"}
"""By the predictor's link, the link from between()'s ratio or difference to a coefficient."""


class Population(Term):
    summary_order = 0
    link = LINKS["identity"]
    """From a coefficient, as it is reported, to the scale of the linear predictor."""

    def __init__(self, side: RightSide, context: Context) -> None:
        self.predictor = context.predictor
        self.coding = Coding(side, context.evaluator, context.frame, context.allows_controls)
        self.coefficients = self.summarised = [
            Name(context.prefix + term, label) for term, label in self.coding.names
        ]

    def columns(self, frame: pd.DataFrame) -> Floats:
        return self.coding.matrix(frame)

    def assign_priors(self, assigner: Assigner, columns: Floats, scale: PredictorScale) -> None:
        priors, sizes = assigner.priors, assigner.column_scales(self.coding, columns)
        is_level, centring = self.coding.level_columns, sizes.centring
        if not any(is_level):  # the slopes must then reach the response's level too
            scale.change = float(np.hypot(scale.change, scale.centre))
        for column, name in enumerate(self.coefficients):
            if is_level[column]:
                default, natural = Prior("normal", (scale.centre, scale.width)), scale.link.name
            else:
                default = Prior("normal", (0.0, WIDTH * scale.change / sizes.spread[column]))
                natural = _SLOPE_SCALES.get(scale.link.name, "")
            is_intercept = column == 0 and self.coding.intercept
            at_means = self._prior_at_means(assigner, columns) if is_intercept else None
            siblings = [other for other in self.coefficients if other.variable == name.variable]
            stated = at_means or assigner.stated.find(name, siblings)
            assigner.assign(name, default, LINKS.get(natural), stated=stated)
            if name in assigner.wider and not is_level[column]:
                ratio = assigner.wider[name].arguments[1] / default.arguments[1]
                scale.widenings[self.coding.names[column]] = ratio
            if sizes.is_trimmed and stated is None:
                priors.trimmed.add(name)
            if at_means is not None:
                centring[0] = np.average(
                    columns, axis=0, weights=assigner.dosed_weight(self.coding)
                )
                priors.centred.add(name)
            elif stated is not None:
                centring[column] = np.eye(len(centring))[column]
            elif np.sum(np.abs(centring[column]) / sizes.spread > 1e-8 / sizes.spread[column]) > 1:
                priors.centred.add(name)  # it takes in other coefficients, beyond rounding
        priors.centring[self.predictor] = centring

    def _prior_at_means(self, assigner: Assigner, columns: Floats) -> Stated | None:
        """What was stated for `Intercept_centered`."""
        name = self.coefficients[0]
        centred, plain = assigner.stated.find(Name(f"{name}_centered")), assigner.stated.find(name)
        if centred is not None and plain is not None:
            raise PriorError(f"Give a prior to '{name}' or to '{name}_centered', not to both.")
        dosed = columns[self.coding.is_dosed(assigner.frame)]
        low, high = dosed.min(axis=0), dosed.max(axis=0)
        for column in np.flatnonzero((low > 0) | (high < 0))[1:]:
            if isinstance(plain, Between):
                raise PriorError(
                    f"'{name}' is the value where {self.coding.names[column]} is 0, but in the "
                    f"data that runs from {low[column]:g} to {high[column]:g}. Put between() on "
                    f"'{name}_centered', the value at the predictors' means."
                )
        return centred


class Scalar(Population):
    """A parameter with no formula: an intercept that is reported on the parameter's own scale."""

    summary_order = 3

    def __init__(self, side: RightSide, context: Context) -> None:
        super().__init__(side, context)
        self.coefficients = self.summarised = [Name(context.cause_prefix + context.predictor)]
        self.link = LINKS[context.distribution.links[context.predictor]]

    def assign_priors(self, assigner: Assigner, columns: Floats, scale: PredictorScale) -> None:
        default = assigner.family_default(self.predictor)
        assigner.assign(self.coefficients[0], default, self.link, bounds=self.link)

    def value(self, draws: Draws, columns: Floats, codes: Mapping[str, Ints]) -> Floats:
        """As (draws, 1), since all rows are alike."""
        return self.link.apply(draws[self.coefficients[0]][:, None])
