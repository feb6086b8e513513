"""The door into nutpie: C callbacks, so that its chains run without the GIL.

nutpie does not export the class that takes them, so this is the only module that knows of it.
"""

import math
from typing import Any

import numpy as np
from numba import carray, types
from nutpie.compile_pymc import CompiledPyMCModel

from formulasurv.helpers.arrays import Floats
from formulasurv.inference.compiled.approximation import Whitened
from formulasurv.inference.compiled.density import LABEL, WANT_DENSITY, WANT_DRAW, Problem
from formulasurv.native.jit import call, entry_point
from formulasurv.native.memory import unpack
from formulasurv.native.vectors import total

_DOUBLES, _WORD = types.CPointer(types.float64), types.int64
_DIVERGENCE = 4  # nutpie takes a positive code as a failed step, and a negative one as fatal


def _log_density(size: int, position: Any, gradient: Any, value: Any, address: int) -> int:
    call(
        unpack(address, Problem).evaluate,
        (address, position, gradient, value, gradient, WANT_DENSITY),
    )
    check = value[0] + total(carray(gradient, size), size)
    return 0 if math.isfinite(check) else _DIVERGENCE


def _expand(size: int, length: int, position: Any, draw: Any, address: int) -> int:
    call(unpack(address, Problem).evaluate, (address, position, draw, draw, draw, WANT_DRAW))
    return 0


def nutpie_model(whitened: Whitened, theta: Floats) -> Any:
    layout = whitened.layout
    length = layout.dimension + len(layout.coefficients)

    def initial_point(seed: int | None) -> Floats:
        rng = np.random.default_rng(seed)
        return np.concatenate(
            [rng.uniform(-1.5, 1.5, layout.unknowns), rng.uniform(theta - 0.5, theta + 0.5)]
        )

    return CompiledPyMCModel(
        dims={},
        compiled_logp_func=entry_point(
            _log_density, _WORD(_WORD, _DOUBLES, _DOUBLES, _DOUBLES, _WORD), LABEL
        ),
        compiled_expand_func=entry_point(
            _expand, _WORD(_WORD, _WORD, _DOUBLES, _DOUBLES, _WORD), LABEL
        ),
        initial_point_func=initial_point,
        shared_data={"whitened": whitened},  # keeps alive the arrays that `user_data` points to
        shared_var_keys={},
        user_data=whitened.problem.words,
        n_expanded=length,
        shape_info=(["values"], [slice(0, length)], [(length,)]),
        logp_func=None,
        expand_func=None,
        _n_dim=layout.dimension,
        _shapes={"values": (length,)},
        _coords={},
    )
