"""The draws of our fits, under the names that the Bambi model predicts from."""

import xarray as xr

from formulasurv.inference.bambi.translation import Translation
from formulasurv.inference.posterior import tree_name
from formulasurv.priors.distributions import Constant
from formulasurv.spec import Name


def with_bambis_names(posterior: xr.Dataset, translation: Translation) -> xr.Dataset:
    """Draws that Bambi made keep their names."""
    spec, terms = translation.spec, translation.terms
    # Bambi does not record a parameter of the family that is held fixed.
    zeros = xr.zeros_like(posterior["chain"] * posterior["draw"], dtype=float)
    fixed = {
        terms[name]: zeros + prior.value
        for name in translation.without_formula
        if isinstance(prior := spec.priors.scalars.get(name), Constant)
    }
    is_bambis = all(theirs in posterior or theirs in fixed for theirs in terms.values())
    if is_bambis or not all(tree_name(name.variable) in posterior for name in terms):
        return posterior.assign(fixed)
    return xr.Dataset({terms[name]: _as_term(posterior, name, translation) for name in terms})


def _as_term(posterior: xr.Dataset, name: Name, translation: Translation) -> xr.DataArray:
    variable, model = tree_name(name.variable), translation.model.backend.model
    draws = posterior[variable]
    if name.label is not None:
        draws = draws.sel({f"{variable}_dim": name.label}, drop=True)
    # Group effects and a smooth's weights have one more dimension.
    ours = [dim for dim in draws.dims if dim not in ("chain", "draw")]
    theirs = model.named_vars_to_dims.get(translation.terms[name], ())
    draws = draws.rename(dict(zip(ours, theirs, strict=True)))
    return draws.assign_coords({dim: list(model.coords[dim]) for dim in theirs})
