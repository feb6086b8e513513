"""The compiled engine: one whitened log density in numba. It is imported at the first fit.

docs/whitening.md derives the method, and defines the few terms that these modules share.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
