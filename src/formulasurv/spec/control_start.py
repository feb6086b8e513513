"""Where a search should start if the data have controls.

At a slope of 0 the controls jump from one end of the curve to the other, and a search that starts
on that cliff does not get away. So one is run from each side, and the higher mode is kept.
"""

from dataclasses import replace

import numpy as np

from formulasurv.helpers.arrays import Floats
from formulasurv.likelihood import LOCATION
from formulasurv.priors.distributions import Prior
from formulasurv.spec.quick_fit import QuickFit, prior_width
from formulasurv.spec.specification import Specification


def mode_beside_controls(spec: Specification) -> tuple[QuickFit, Floats] | None:
    """A quick fit and its mode, under about the model's priors; None if there are no controls."""
    term = spec.predictors[LOCATION].population
    is_dosed = term.coding.is_dosed(spec.frame)
    if is_dosed.all():
        return None
    fit = QuickFit(spec)
    widths = np.full(len(fit.names), np.inf)
    for i, (name, link) in enumerate(zip(fit.names, fit.links, strict=True)):
        if isinstance(prior := spec.priors.scalars[name], Prior):
            fit.centres[i] = link.apply(prior.quantile(np.array(0.5)))
            widths[i] = prior_width(prior, link)

    # The coefficients of a curve that rises by 1 for each standard deviation of the log dose.
    variables = term.coding.numeric_variables(spec.frame)
    doses = [variables[node][is_dosed, 0] for node in term.coding.controls(spec.frame)]
    rise = sum((own - own.mean()) / (own.std() or 1.0) for own in doses)
    solution = np.linalg.lstsq(spec.centred_columns(LOCATION)[is_dosed], rise)[0]
    slopes = dict(zip(term.coefficients, solution, strict=True))
    heights = {}
    for side in (1, -1):
        fit.start = fit.centres + side * np.array([slopes.get(name, 0.0) for name in fit.names])
        if (mode := fit.estimate(widths)) is not None:
            distances = (mode.values - fit.centres) / widths
            heights[mode.log_likelihood - distances @ distances / 2] = mode.values
    return (fit, heights[max(heights)]) if heights else None


def started_beside_controls(spec: Specification) -> Specification:
    """Each fit and refit finds its own start, since simulated data may run the other way."""
    if spec.has_causes or (found := mode_beside_controls(spec)) is None:
        return spec
    fit, mode = found
    starts = zip(fit.names, fit.links, mode, strict=True)
    start = spec.priors.start | {name: float(link.inverse(value)) for name, link, value in starts}
    return replace(spec, priors=replace(spec.priors, start=start))
