"""One record for each family, and the one row likelihood that serves them all."""

from formulasurv.families.beta_binomial import BETA_BINOMIAL
from formulasurv.families.binomial import BERNOULLI, BINOMIAL
from formulasurv.families.exponential import EXPONENTIAL
from formulasurv.families.gamma import GAMMA
from formulasurv.families.gaussian import GAUSSIAN
from formulasurv.families.gengamma import GENGAMMA
from formulasurv.families.gompertz import GOMPERTZ
from formulasurv.families.loglogistic import LOGLOGISTIC
from formulasurv.families.lognormal import LOGNORMAL
from formulasurv.families.negativebinomial import NEGATIVE_BINOMIAL
from formulasurv.families.poisson import POISSON
from formulasurv.families.spline import SPLINE
from formulasurv.families.weibull import WEIBULL

FAMILIES = {
    family.name: family
    for family in [
        EXPONENTIAL,
        WEIBULL,
        GAMMA,
        LOGNORMAL,
        LOGLOGISTIC,
        GOMPERTZ,
        GENGAMMA,
        SPLINE,
        BINOMIAL,
        BERNOULLI,
        BETA_BINOMIAL,
        POISSON,
        NEGATIVE_BINOMIAL,
        GAUSSIAN,
    ]
}
