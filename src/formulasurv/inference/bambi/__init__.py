"""The Bambi engine: with Bambi's families, all that imports Bambi, PyMC or PyTensor.

Its modules load when first asked for, since Bambi takes seconds to import.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
