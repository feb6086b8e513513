"""Drawing only: the one part of the package that imports matplotlib and seaborn."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
