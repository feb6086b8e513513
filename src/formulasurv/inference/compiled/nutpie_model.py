"""Hands the log density to nutpie as C callbacks, so that its chains run without the GIL.

nutpie does not export the class that takes them, so this is the only module that knows of it.
"""

import math
from typing import Any

import numpy as np
from numba import carray, types
from nutpie.compile_pymc import CompiledPyMCModel

from formulasurv.helpers.arrays import Floats
from formulasurv.inference.compiled.approximation import WhitenedDensity
from formulasurv.inference.compiled.density import LABEL, WANT_DENSITY, WANT_DRAW, Problem
from formulasurv.native.jit import call, entry_point
from formulasurv.native.memory import unpack
from formulasurv.native.vectors import total

_DOUBLES, _INT = types.CPointer(types.float64), types.int64
_LOG_DENSITY_TYPE = _INT(_INT, _DOUBLES, _DOUBLES, _DOUBLES, _INT)
_EXPAND_TYPE = _INT(_INT, _INT, _DOUBLES, _DOUBLES, _INT)
_DIVERGENCE = 4  # nutpie takes a positive code as a failed step, and a negative one as fatal


def _log_density(size: int, position: Any, gradient: Any, value: Any, address: int) -> int:
    evaluate = unpack(address, Problem).evaluate
    call(evaluate, (address, position, gradient, value, gradient, WANT_DENSITY))
    check = value[0] + total(carray(gradient, size), size)
    return 0 if math.isfinite(check) else _DIVERGENCE


def _expand(size: int, length: int, position: Any, draw: Any, address: int) -> int:
    """nutpie's name for turning a position into the draw that it stores."""
    call(unpack(address, Problem).evaluate, (address, position, draw, draw, draw, WANT_DRAW))
    return 0


def nutpie_model(density: WhitenedDensity, theta: Floats) -> Any:
    layout = density.layout
    length = layout.dimension + len(layout.coefficients)

    def initial_point(seed: int | None) -> Floats:
        """Chains start apart: z over most of its standard normal, and theta near the pilot's."""
        rng = np.random.default_rng(seed)
        z = rng.uniform(-1.5, 1.5, layout.unknowns)
        return np.append(z, rng.uniform(theta - 0.5, theta + 0.5))

    return CompiledPyMCModel(
        dims={},
        compiled_logp_func=entry_point(_log_density, _LOG_DENSITY_TYPE, LABEL),
        compiled_expand_func=entry_point(_expand, _EXPAND_TYPE, LABEL),
        initial_point_func=initial_point,
        shared_data={"density": density},  # keeps alive the arrays that `user_data` points to
        shared_var_keys={},
        user_data=density.problem.words,
        n_expanded=length,
        shape_info=(["values"], [slice(0, length)], [(length,)]),
        logp_func=None,
        expand_func=None,
        _n_dim=layout.dimension,
        _shapes={"values": (length,)},
        _coords={},
    )
