"""Which kinds of prediction a model has."""

import numpy as np

from formulasurv.errors import unknown
from formulasurv.likelihood import Support
from formulasurv.spec import Specification

CURVES = ("survival", "cdf", "hazard", "cumhaz", "rmst", "quantile")
OF_STATES = ("occupancy", "time_in_state")


def check_kind(spec: Specification, kind: str) -> None:
    if kind not in (kinds := _kinds(spec)):
        family = spec.distribution.family
        model = "prediction with cause()" if spec.has_causes else f"{family.name} prediction"
        raise ValueError(unknown(f"kind of {model}", kind, kinds, _advice(spec, kind)))


def has_curves(spec: Specification) -> bool:
    family = spec.distribution.family
    return family.support is Support.TIME and family.kernel is not None


def _kinds(spec: Specification) -> list[str]:
    family, histories = spec.distribution.family, spec.outcome.histories
    kinds = ["incidence", *OF_STATES] if spec.has_causes else ["mean", "response"]
    kinds.append("linear")
    if has_curves(spec):
        kinds += CURVES
    kinds += spec.outcome.observation.predictions
    if histories and histories.scheme.can_repeat(np.ones(len(spec.parts), dtype=bool)):
        kinds.append("count")
    if family.support in (Support.SUCCESSES, Support.BINARY):
        kinds.append("probability")
    each = [[parameter.name for parameter in part.distribution.parameters] for part in spec.parts]
    kinds += [name for name in each[0] if all(name in own for own in each)]
    return [*kinds, *family.derived]


def _advice(spec: Specification, kind: str) -> str | None:
    """For a kind that a model of event times would have with another response."""
    if not has_curves(spec):
        return None
    if kind in ("incidence", *OF_STATES):
        return "It needs cause() in the response. With one kind of event, ask for 'cdf'."
    if kind == "count":
        return "It needs running totals, or subject() and events that recur."
    return None
