"""A Bambi family for the responses that Bambi's own would give a wrong likelihood, or none."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import bambi as bmb
import numba
import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch import numba_funcify

from formulasurv.families.bambi.densities import pymc_distribution
from formulasurv.likelihood import LOCATION
from formulasurv.likelihood.blocks import Request, evaluate_draws_address
from formulasurv.native.jit import call
from formulasurv.native.memory import Packed, unpack
from formulasurv.spec import Specification


class RowLikelihood(Op):
    """From the stacked linear predictors: our weighted row likelihood, above its derivatives."""

    def __init__(self, spec: Specification) -> None:
        self.weight = spec.records.weight
        self.counted = np.flatnonzero(self.weight > 0)
        self.likelihood = spec.outcome.likelihood(self.counted)

    @cached_property
    def template(self) -> Packed[Request]:
        nothing = np.empty((0, 0, 1))
        order = self.counted[self.likelihood.order]
        return Packed(Request(self.likelihood.rows, order, np.empty((0, 0)), nothing, nothing))

    def make_node(self, linear: Any) -> Any:
        return Apply(self, [pt.as_tensor(linear).astype("float64")], [pt.dmatrix()])

    def perform(self, node: Any, inputs: list[Any], outputs: list[Any]) -> None:
        result = np.zeros((1 + len(inputs[0]), len(self.weight)))
        linear = list(inputs[0][:, None, self.counted])
        result[:, self.counted] = self.likelihood.values_and_gradients(linear)[:, 0]
        outputs[0][0] = result * self.weight

    def pullback(self, inputs: list[Any], outputs: list[Any], cotangents: list[Any]) -> list[Any]:
        return [cotangents[0][0] * outputs[0][1:]]


@numba_funcify.register(RowLikelihood)
def _compile_op(op: RowLikelihood, **options: Any) -> Any:
    """`perform`, for nutpie to call without the GIL. PyTensor does not cache it."""
    template, function, weight = op.template.address, evaluate_draws_address(), op.weight

    @numba.njit
    def perform(linear: Any) -> Any:
        width, count = linear.shape
        rows, order, _, _, _ = unpack(template, Request)
        parameters, out = linear.copy().reshape(width, 1, count), np.zeros((width + 1, 1, count))
        call(function, (Request(rows, order, parameters[0], parameters[1:], out),))
        return out.reshape(width + 1, count) * weight

    return perform


def custom_family(spec: Specification, linear_predictor: Callable[[str], Any]) -> Any:
    """`linear_predictor` gives a parameter's formula on its link scale, as the model is built.

    The likelihood reads that, since the parameter's own scale loses the far tails.
    """
    distribution, records = spec.distribution, spec.records
    links = distribution.links

    def log_density(value: Any, *parameters: Any) -> Any:
        linear, natural = [], []
        for (name, link), own in zip(links.items(), parameters, strict=True):
            own = pt.broadcast_to(own, (len(records),))
            is_linear = spec.predictors[name].has_formula
            linear.append(pt.log(own) if link == "log" and not is_linear else own)
            natural.append(bmb.backend.PyMCModel.INVLINKS[link](own) if is_linear else own)
        if distribution.family.kernel is not None:
            return RowLikelihood(spec)(pt.stack(linear))[0]
        theirs = pymc_distribution(distribution.family.name, natural)
        return pm.logp(theirs, value) * records.weight

    def build(name: str, observed: Any, dims: Any, **parameters: Any) -> Any:
        ordered = [
            linear_predictor(key) if predictor.has_formula else parameters[key]
            for key, predictor in spec.predictors.items()
        ]
        return pm.CustomDist(name, *ordered, logp=log_density, observed=observed, dims=dims)

    likelihood = bmb.Likelihood("Records", params=list(links), parent=LOCATION, dist=build)
    return bmb.Family(distribution.family.name, likelihood, links)
