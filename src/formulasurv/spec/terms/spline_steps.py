"""The steps of the spline family's random walk, which smoothing scales draw towards zero."""

from dataclasses import replace

from formulasurv.families.spline import SplineFamily
from formulasurv.formula.right_side import RightSide, term_name
from formulasurv.helpers.arrays import Floats
from formulasurv.likelihood import LOCATION, Family, Support
from formulasurv.spec.names import INTERCEPT, Name
from formulasurv.spec.priors.assignment import Assigner, PredictorScale
from formulasurv.spec.terms.population import Population, Scalar
from formulasurv.spec.terms.term import Context

_SMOOTHING = 0.4
"""The prior mean of a smoothing scale, for a column whose spread is 1."""


class SplineStep(Population):
    """Each coefficient shares a scale with that of the same column in every other step.

    The baselines of all strata share one.
    """

    summary_order = 4

    def __init__(self, side: RightSide, context: Context) -> None:
        super().__init__(side, context)
        baselines, prefix = {INTERCEPT, *map(term_name, side.strata)}, context.cause_prefix
        self._scales = [
            Name(f"{prefix}spline_sigma")
            if term in baselines
            else Name(f"{prefix}tve({term})_sigma", label)
            for term, label in self.coding.names
        ]
        pairs = list(zip(self._scales, self.coefficients, strict=True))
        self.shrunk = {scale: [own for s, own in pairs if s == scale] for scale in self._scales}
        is_first = context.predictor == steps_of(context.distribution.family)[0]
        self.summarised = list(self.shrunk) if is_first else []

    def assign_priors(self, assigner: Assigner, columns: Floats, scale: PredictorScale) -> None:
        sizes = assigner.column_scales(self.coding, columns)
        assigner.priors.centring[self.predictor] = sizes.centring
        for name in self.summarised:
            assigner.assign_scale(name, _SMOOTHING / sizes.spread[self._scales.index(name)])


class ScalarSplineStep(SplineStep, Scalar):
    """A step of a model with no tve(), which is the same in every row."""


def steps_of(family: Family) -> list[str]:
    return [step.name for step in family.steps] if isinstance(family, SplineFamily) else []


def with_varying_effects(sides: dict[str, RightSide], family: Family) -> dict[str, RightSide]:
    """A term in tve() or strata() enters the formulas of all the family's own parameters."""
    for name, side in sides.items():
        if side.varying and not (name == LOCATION and isinstance(family, SplineFamily)):
            raise side.varying[0][0].place.error(
                "tve() goes in the main formula of family='spline'."
            )
        if side.strata and not (name == LOCATION and family.support is Support.TIME):
            raise side.strata[0][0].place.error(
                "strata() goes in the main formula of a model of event times. For a plain "
                "category, write C()."
            )
    sides, strata = dict(sides), sides[LOCATION].strata
    if len(strata) > 1:
        raise strata[1][0].place.error("Name all the columns in one call: strata(a, b).")
    varying = sorted(dict.fromkeys(strata + sides[LOCATION].varying), key=len)
    for parameter in family.parameters if varying else ():
        # Each stratum takes steps of its own from zero, so that none is the others' reference.
        side = RightSide(intercept=not (strata and parameter.name in steps_of(family)))
        side = sides.get(parameter.name, side)
        added = [term for term in varying if term not in side.terms]
        sides[parameter.name] = replace(side, terms=side.terms + added)
    return sides
