"""Records of what was observed, and their likelihood under any family and modifiers."""

from formulasurv.likelihood.distribution import LOCATION, Distribution
from formulasurv.likelihood.family import Family, Parameter, Support
from formulasurv.likelihood.kernel import Kernel, Point
from formulasurv.likelihood.links import LINKS, Link
from formulasurv.likelihood.records import Records
from formulasurv.likelihood.row_likelihood import Likelihood
