"""One file for each family. The names here are what a family of your own is built from."""

from formulasurv.families.counting import summed_tails
from formulasurv.families.standard import LOGISTIC, MINIMUM_GUMBEL, NORMAL, time_family
from formulasurv.likelihood import Family, Kernel, Parameter, Support
from formulasurv.native import dual
from formulasurv.native.jit import inline
