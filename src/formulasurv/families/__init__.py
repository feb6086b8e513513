"""One file for each family. The names here are what a family of your own is built from."""

from formulasurv.families.counting import summed_tails as summed_tails
from formulasurv.families.standard import LOGISTIC as LOGISTIC
from formulasurv.families.standard import MINIMUM_GUMBEL as MINIMUM_GUMBEL
from formulasurv.families.standard import NORMAL as NORMAL
from formulasurv.families.standard import time_family as time_family
from formulasurv.likelihood.family import Family as Family
from formulasurv.likelihood.family import Parameter as Parameter
from formulasurv.likelihood.family import Support as Support
from formulasurv.likelihood.kernel import Kernel as Kernel
from formulasurv.native import dual as dual
from formulasurv.native.jit import inline as inline
