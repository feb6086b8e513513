"""A Bambi family for the responses that Bambi's own would score wrongly or not at all."""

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

from formulasurv.description import Description
from formulasurv.engines.bambi.families import pymc_distribution
from formulasurv.families.scoring import Request, score_draws_address
from formulasurv.native.jit import call
from formulasurv.native.memory import Packed, unpack

LOCATION = "location"


class RowLikelihood(Op):
    """From the stacked linear predictors: our weighted row likelihood, above its derivatives."""

    def __init__(self, description: Description) -> None:
        self.weight = description.response.records.weight
        self.counted = np.flatnonzero(self.weight > 0)
        self.likelihood = description.likelihood(self.counted)

    @cached_property
    def template(self) -> Packed[Request]:
        nothing = np.empty((0, 0, 1))
        return Packed(
            Request(
                self.likelihood.rows,
                self.counted[self.likelihood.order],
                nothing[:, :, 0].copy(),
                nothing,
                nothing,
            )
        )

    def make_node(self, linear: Any) -> Any:
        return Apply(self, [pt.as_tensor(linear).astype("float64")], [pt.dmatrix()])

    def perform(self, node: Any, inputs: list[Any], outputs: list[Any]) -> None:
        result = np.zeros((1 + len(inputs[0]), len(self.weight)))
        result[:, self.counted] = self.likelihood.score_with_gradient(
            list(inputs[0][:, None, self.counted])
        )[:, 0]
        outputs[0][0] = result * self.weight

    def pullback(self, inputs: list[Any], outputs: list[Any], cotangents: list[Any]) -> list[Any]:
        return [cotangents[0][0] * outputs[0][1:]]


@numba_funcify.register(RowLikelihood)
def _compile_op(op: RowLikelihood, **options: Any) -> Any:
    """`perform`, for nutpie to call without the GIL. PyTensor does not cache it."""
    template, function, weight = op.template.address, score_draws_address(), op.weight

    @numba.njit
    def perform(linear: Any) -> Any:
        width, count = linear.shape
        rows, order, _, _, _ = unpack(template, Request)
        parameters, out = linear.copy().reshape(width, 1, count), np.zeros((width + 1, 1, count))
        call(function, (Request(rows, order, parameters[0], parameters[1:], out),))
        return out.reshape(width + 1, count) * weight

    return perform


def custom_family(description: Description, linear_predictor: Callable[[str], Any]) -> Any:
    """`linear_predictor` gives a parameter's formula on its link scale, as the model is built.

    The likelihood reads that, since the parameter's own scale loses the far tails.
    """
    distribution, records = description.distribution, description.response.records
    names = [LOCATION, *(parameter.name for parameter in distribution.parameters)]
    links = [distribution.link, *(parameter.link for parameter in distribution.parameters)]

    def log_density(value: Any, *parameters: Any) -> Any:
        values = [pt.broadcast_to(parameter, (len(records),)) for parameter in parameters]
        if distribution.family.kernel is not None:
            logged = [i for i in description.constants if links[i] == "log"]
            linear = [pt.log(v) if i in logged else v for i, v in enumerate(values)]
            return RowLikelihood(description)(pt.stack(linear))[0]
        inverses = bmb.backend.PyMCModel.INVLINKS
        natural = [
            inverses[links[i]](v) if i in description.predictors else v
            for i, v in enumerate(values)
        ]
        theirs = pymc_distribution(distribution.family.name, pt.as_tensor(records.trials), natural)
        return pm.logp(theirs, value) * records.weight

    def build(name: str, observed: Any, dims: Any, **parameters: Any) -> Any:
        ordered = [
            linear_predictor(key) if index in description.predictors else parameters[key]
            for index, key in enumerate(names)
        ]
        return pm.CustomDist(name, *ordered, logp=log_density, observed=observed, dims=dims)

    likelihood = bmb.Likelihood("Records", params=names, parent=LOCATION, dist=build)
    return bmb.Family(distribution.family.name, likelihood, dict(zip(names, links, strict=True)))
