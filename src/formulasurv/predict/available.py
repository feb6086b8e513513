"""Which kinds of prediction a model has."""

import numpy as np

from formulasurv.errors import listing, unknown
from formulasurv.formula.foreign import parameter_advice
from formulasurv.formula.syntax import columns_of
from formulasurv.likelihood import LOCATION, Support
from formulasurv.predict.typical import is_categorical
from formulasurv.spec import Specification

CURVES = ("survival", "cdf", "hazard", "cumhaz", "rmst", "quantile")
OF_STATES = ("occupancy", "time_in_state")


def check_kind(spec: Specification, kind: str) -> None:
    if kind not in (kinds := _kinds(spec)):
        family = spec.distribution.family
        model = "prediction with cause()" if spec.has_causes else f"{family.name} prediction"
        raise ValueError(
            unknown(
                f"kind of {model}",
                kind,
                kinds,
                _advice(spec, kind) or parameter_advice(str(kind), kinds),
            )
        )


def checked_along(spec: Specification, along: str | None) -> str:
    """The predictor of an effective dose. It need not be named if only one could be."""
    time = spec.outcome.left.time
    names = columns_of(time) or [
        name
        for name in spec.predictors[LOCATION].side.columns(factors=False)
        if spec.frame[name].dtype.kind in "iuf" and not is_categorical(spec, name)
    ]
    if not names:
        raise ValueError("An effective dose needs a numeric predictor in the main formula.")
    if along is None and len(names) == 1:
        return names[0]
    if along is None:
        raise ValueError(f"Say which predictor is the dose in along=: one of {listing(names)}.")
    if along not in names:
        raise ValueError(unknown("numeric predictor for along=", along, names))
    return along


def has_curves(spec: Specification) -> bool:
    family = spec.distribution.family
    return family.support is Support.TIME and family.kernel is not None


def _kinds(spec: Specification) -> list[str]:
    family, histories = spec.distribution.family, spec.outcome.histories
    kinds = ["incidence", *OF_STATES] if spec.has_causes else ["mean", "response"]
    kinds.append("linear")
    if has_curves(spec):
        kinds += CURVES if spec.has_causes else ("mean_time", *CURVES)
    if family.support is Support.NON_NEGATIVE:
        kinds += CURVES
    kinds += spec.outcome.observation.predictions
    if histories and histories.scheme.can_repeat(np.ones(len(spec.parts), dtype=bool)):
        kinds.append("count")
    if family.support.has_trials:
        kinds += ["probability", "effective_dose"]
    each = [[parameter.name for parameter in part.distribution.parameters] for part in spec.parts]
    kinds += [name for name in each[0] if all(name in own for own in each)]
    return [*kinds, *family.derived]


def _advice(spec: Specification, kind: str) -> str | None:
    """For a kind that a model of event times would have with another response."""
    if not has_curves(spec):
        return None
    if kind in ("incidence", *OF_STATES):
        return "It needs cause() in the response. With one kind of event, ask for 'cdf'."
    if kind == "effective_dose":
        return "For the time by which a share have had the event, such as ET50, ask for 'quantile'."
    if kind == "count":
        return "It needs running totals, or subject() and events that recur."
    return None
