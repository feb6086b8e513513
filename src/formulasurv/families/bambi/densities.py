"""PyMC's densities and random draws, for the families that only Bambi has."""

from collections.abc import Callable, Sequence
from functools import cache
from threading import Lock
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from bambi.defaults import get_builtin_family

from formulasurv.families.bambi.records import BAMBI_FAMILIES
from formulasurv.helpers.arrays import Floats
from formulasurv.likelihood import Support

LOG_MEDIAN = ("lognormal", "hurdle_lognormal")
"""Bambi calls the log of these families' medians their mean, under an identity link."""
_WITH_TRIALS = {family.name for family in BAMBI_FAMILIES if family.support is Support.SUCCESSES}
_ONE_AT_A_TIME = Lock()
"""A PyTensor function keeps its inputs and outputs in itself, so threads cannot share it."""


def pymc_distribution(family: str, trials: Any, values: Sequence[Any]) -> Any:
    theirs = get_builtin_family(family)
    location = pm.math.log(values[0]) if family in LOG_MEDIAN else values[0]
    arguments = dict(zip(theirs.likelihood.params, (location, *values[1:]), strict=True))
    if hasattr(theirs, "transform_kwargs"):
        arguments = theirs.transform_kwargs(arguments)
    if family in _WITH_TRIALS:
        arguments["n"] = trials.astype("int64")
    return getattr(pm, theirs.likelihood.name).dist(**arguments)


@cache
def _compiled(family: str, draws: bool) -> Callable[..., Any]:
    """A function of flat arrays: (values or nothing, trials, parameters)."""
    count = len(get_builtin_family(family).likelihood.params)
    value, trials, *values = (pt.dvector() for _ in range(2 + count))
    distribution = pymc_distribution(family, trials, values)
    output = distribution if draws else pm.logp(distribution, value)
    return pm.pytensorf.compile([value, trials, *values], output, on_unused_input="ignore")


def _call(function: Callable[..., Any], *arrays: Floats) -> Floats:
    shape = np.broadcast_shapes(*map(np.shape, arrays))
    flat = [np.broadcast_to(array, shape).astype(float).ravel() for array in arrays]
    return np.asarray(function(*flat), dtype=float).reshape(shape)


def log_density(family: str, *arrays: Floats) -> Floats:
    with _ONE_AT_A_TIME:
        return _call(_compiled(family, draws=False), *arrays)


def draw(family: str, rng: np.random.Generator, trials: Floats, *values: Floats) -> Floats:
    with _ONE_AT_A_TIME:
        function: Any = _compiled(family, draws=True)
        for state in function.get_shared():
            state.set_value(np.random.default_rng(rng.integers(2**63)))
        return _call(function, trials, trials, *values)
