"""The kinds of term. A `Smooth` that is imported here can be called in any formula."""

from formulasurv.spec.terms.hsgp import GaussianProcess
from formulasurv.spec.terms.penalised_spline import PenalisedSpline
from formulasurv.spec.terms.smooth import Smooth

SMOOTHS = {kind.function: kind for kind in Smooth.__subclasses__()}
