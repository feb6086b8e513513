"""The steps of the spline family's random walk, which smoothing scales draw towards zero."""

from dataclasses import replace

from formulasurv.families.spline import SplineFamily
from formulasurv.formula.right_side import RightSide
from formulasurv.helpers.arrays import Floats
from formulasurv.likelihood import LOCATION, Family
from formulasurv.spec.names import INTERCEPT, Name
from formulasurv.spec.priors.assignment import Assigner, PredictorScale
from formulasurv.spec.terms.population import Population, Scalar
from formulasurv.spec.terms.term import Context

_SMOOTHING = 0.4
"""The prior mean of a smoothing scale, for a column whose spread is 1."""


class SplineStep(Population):
    """Each coefficient shares a scale with that of the same column in every other step."""

    summary_order = 4

    def __init__(self, side: RightSide, context: Context) -> None:
        super().__init__(side, context)
        scales = [
            Name("spline_sigma" if term == INTERCEPT else f"tve({term})_sigma", label)
            for term, label in self.coding.names
        ]
        self.shrunk = {scale: [own] for scale, own in zip(scales, self.coefficients, strict=True)}
        is_first = context.predictor == steps_of(context.distribution.family)[0]
        self.summarised = scales if is_first else []

    def assign_priors(self, assigner: Assigner, columns: Floats, scale: PredictorScale) -> None:
        sizes = assigner.column_scales(self.coding, columns)
        assigner.priors.centring[self.predictor] = sizes.centring
        for name, spread in zip(self.summarised, sizes.spread, strict=False):
            assigner.assign_scale(name, _SMOOTHING / spread)


class ScalarSplineStep(SplineStep, Scalar):
    """A step of a model with no tve(), which is the same in every row."""


def steps_of(family: Family) -> list[str]:
    return [step.name for step in family.steps] if isinstance(family, SplineFamily) else []


def with_varying_effects(sides: dict[str, RightSide], family: Family) -> dict[str, RightSide]:
    """A term in tve() enters the formulas of the spline's shape and of each of its steps."""
    for name, side in sides.items():
        if side.varying and not (name == LOCATION and isinstance(family, SplineFamily)):
            raise side.varying[0][0].place.error(
                "tve() goes in the main formula of family='spline'."
            )
    sides, varying = dict(sides), sorted(sides[LOCATION].varying, key=len)
    for parameter in family.parameters if varying else ():
        side = sides.get(parameter.name, RightSide())
        added = [term for term in varying if term not in side.terms]
        sides[parameter.name] = replace(side, terms=side.terms + added)
    return sides
