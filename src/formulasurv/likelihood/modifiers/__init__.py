"""The modifiers. One that is imported here is switched on by formulas for its parameters.

They apply in the order of these lines, the last outermost.
"""

from formulasurv.likelihood.distribution import Modifier
from formulasurv.likelihood.modifiers.asymptotes import CEILING, FLOOR, FLOOR_AND_CEILING
from formulasurv.likelihood.modifiers.cure import CURE
from formulasurv.likelihood.modifiers.extra_zeros import EXTRA_ZEROS
from formulasurv.likelihood.modifiers.hurdle import HURDLE

MODIFIERS = [own for own in list(globals().values()) if isinstance(own, Modifier)]
MODIFIER_PARAMETERS = list(dict.fromkeys(name for own in MODIFIERS for name in own.names))
