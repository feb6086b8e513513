from .priors import draw_prior as draw_prior
from .sampling import sample as sample
from .smooths import Smooth as Smooth
from .translation import Translation as Translation
