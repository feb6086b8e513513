"""From a model to checked draws: the methods, and the two engines that they run on."""

from formulasurv.inference.diagnosis import Diagnosis
from formulasurv.inference.methods import fit_and_check, method_of
from formulasurv.inference.posterior import Posterior
from formulasurv.inference.settings import PRIOR, Effort, Settings, fresh_seed
