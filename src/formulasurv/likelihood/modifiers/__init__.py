"""The modifiers. One that is imported here is switched on by a formula for its parameter."""

from formulasurv.likelihood.distribution import Modifier
from formulasurv.likelihood.modifiers.cure import CURE

MODIFIERS = {m.parameter.name: m for m in list(globals().values()) if isinstance(m, Modifier)}
