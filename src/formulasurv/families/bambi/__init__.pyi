from .densities import draw as draw
from .densities import log_density as log_density
