"""PyMC's densities and random draws, for the families that only Bambi has."""

from collections.abc import Callable, Sequence
from functools import cache
from threading import Lock
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from bambi.defaults import get_builtin_family

from formulasurv.helpers.arrays import Floats

_ONE_AT_A_TIME = Lock()
"""A PyTensor function keeps its inputs and outputs in itself, so threads cannot share it."""


def pymc_distribution(family: str, values: Sequence[Any]) -> Any:
    theirs = get_builtin_family(family)
    arguments = dict(zip(theirs.likelihood.params, values, strict=True))
    if hasattr(theirs, "transform_kwargs"):
        arguments = theirs.transform_kwargs(arguments)
    return getattr(pm, theirs.likelihood.name).dist(**arguments)


@cache
def _compiled(family: str, draws: bool) -> Callable[..., Any]:
    """A function of flat arrays: (values or nothing, parameters)."""
    count = len(get_builtin_family(family).likelihood.params)
    value, *values = (pt.dvector() for _ in range(1 + count))
    distribution = pymc_distribution(family, values)
    output = distribution if draws else pm.logp(distribution, value)
    return pm.pytensorf.compile([value, *values], output, on_unused_input="ignore")


def _call(function: Callable[..., Any], *arrays: Floats) -> Floats:
    shape = np.broadcast_shapes(*map(np.shape, arrays))
    flat = [np.broadcast_to(array, shape).astype(float).ravel() for array in arrays]
    return np.asarray(function(*flat), dtype=float).reshape(shape)


def log_density(family: str, response: Floats, trials: Floats, *values: Floats) -> Floats:
    with _ONE_AT_A_TIME:
        return _call(_compiled(family, draws=False), response, *values)


def draw(family: str, rng: np.random.Generator, trials: Floats, *values: Floats) -> Floats:
    with _ONE_AT_A_TIME:
        function: Any = _compiled(family, draws=True)
        for state in function.get_shared():
            state.set_value(np.random.default_rng(rng.integers(2**63)))
        return _call(function, trials, *values)
