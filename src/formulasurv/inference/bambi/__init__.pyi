from .engine import BambiEngine as BambiEngine
from .model import BambiModel as BambiModel
from .priors import draw_prior as draw_prior
from .priors import named_prior as named_prior
from .priors import prior_log_density as prior_log_density
from .translation import Translation as Translation
