"""A share z at one value, mixed with a distribution: the cured at infinity, or extra zeros."""

from formulasurv.native.dual import Dual, softplus
from formulasurv.native.jit import helper
from formulasurv.native.memory import Matrix, Vector


@helper
def mix_in_point_mass(
    own: int, count: int, may_include: bool, includes: Vector, parameters: Matrix, out: Matrix
) -> None:
    """Change the probability P in `out` to (1 - z) P, plus z where the bounds include the value.

    Row `own` of `parameters` has the logit of z. If this kind of bounds `may_include` the value,
    `includes` has a 1 for each row that does, and else a 0. It is then written over.
    """
    logit, inner_share = parameters[own], includes
    if may_include:
        for i in range(count):
            # z + (1 - z) P = (1 - z) (odds of z + P)
            excess = softplus(Dual(out[0, i] - logit[i], 1.0, 0.0, 0.0))
            is_included = includes[i] != 0.0
            out[0, i] = logit[i] + excess.value if is_included else out[0, i]
            inner_share[i] = excess.d0 if is_included else 1.0
        for p in range(1, 1 + own):
            for i in range(count):
                out[p, i] = out[p, i] * inner_share[i] if inner_share[i] != 0.0 else 0.0
    else:
        for i in range(count):
            inner_share[i] = 1.0
    for i in range(count):
        log_rest = -softplus(Dual(logit[i], 1.0, 0.0, 0.0))
        out[0, i] += log_rest.value
        out[1 + own, i] = log_rest.d0 + (1.0 - inner_share[i])
