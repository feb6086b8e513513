"""Bayesian hierarchical models of event times and counts, in one line.

Start with `help(formulasurv.fit)`, which fits a model from a formula like lme4's. It returns a
`Fit`, whose methods summarise, predict, check and plot. `Model` shows a model's priors before it is
fitted, `compare` ranks fits, and `load_dataset` has data to try things on.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
