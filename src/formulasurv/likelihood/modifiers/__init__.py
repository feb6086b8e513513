"""The modifiers. One that is imported here is switched on by a formula for its parameter."""

from formulasurv.helpers.registry import imported
from formulasurv.likelihood.distribution import Modifier
from formulasurv.likelihood.modifiers.cure import CURE

MODIFIERS = {own.parameter.name: own for own in imported(globals(), Modifier)}  # type: ignore[type-abstract]
