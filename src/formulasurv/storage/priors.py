"""A model's priors as JSON. Defaults are stored too, so a later release cannot change them."""

from dataclasses import asdict
from typing import Any

import numpy as np

from formulasurv.inference import bambi
from formulasurv.priors.distributions import AnyPrior, BambiPrior, Constant, Prior
from formulasurv.priors.notation import LKJ
from formulasurv.spec import Name, Specification
from formulasurv.spec.priors.assignment import Priors


def encode_priors(spec: Specification) -> dict[str, Any]:
    """A file knows each predictor by its position. The keys are fixed by the file's format."""
    priors, predictors = spec.priors, list(spec.predictors)
    return {
        "scalars": [[name, encode_prior(prior)] for name, prior in priors.scalars.items()],
        "shrunk": [item for item in spec.shrunk.items() if item[1][0] not in spec.vectors],
        "correlations": {name: prior.eta for name, prior in priors.correlations.items()},
        "centring": [[predictors.index(n), m.tolist()] for n, m in priors.centring.items()],
        "stated": sorted(priors.stated, key=str),
        "centred": sorted(priors.centred, key=str),
        "trimmed": sorted(priors.trimmed, key=str),
        "widened": sorted(priors.widened, key=str),
        "wide_scales": list(priors.unpooled_scales.items()),
        "crude": list(priors.start.items()),
        "units": list(priors.plausible_changes.values()),
    }


def stated_names(stored: dict[str, Any]) -> set[Name]:
    return {Name(*name) for name in stored["stated"]}


def decode_priors(stored: dict[str, Any], predictors: list[str]) -> Priors:
    return Priors(
        given={},
        scalars={Name(*name): decode_prior(prior) for name, prior in stored["scalars"]},
        correlations={name: LKJ(eta) for name, eta in stored["correlations"].items()},
        centring={
            predictors[index]: np.reshape(rows, (len(rows), len(rows)))
            for index, rows in stored["centring"]
        },
        stated=stated_names(stored),
        centred={Name(*name) for name in stored["centred"]},
        # Format 1 has neither of these.
        trimmed={Name(*name) for name in stored.get("trimmed", [])},
        widened={Name(*name) for name in stored.get("widened", [])},
        unpooled_scales={Name(*name): value for name, value in stored["wide_scales"]},
        start={Name(*name): value for name, value in stored["crude"]},
        plausible_changes=dict(zip(predictors, stored["units"], strict=True)),
    )


def encode_prior(prior: AnyPrior) -> dict[str, Any]:
    if not isinstance(prior, BambiPrior):
        return asdict(prior)
    arguments = {key: np.asarray(value) for key, value in prior.original.args.items()}
    are_numbers = all(value.dtype.kind in "fiub" for value in arguments.values())
    if prior.original.dist is not None or not are_numbers:
        raise ValueError(
            f"The prior {prior} holds Python code, which a file cannot. Pickle the fit instead."
        )
    numbers = {key: value.tolist() for key, value in arguments.items()}
    bounds = {"lower": prior.lower, "upper": prior.upper}
    return {"pymc": prior.original.name, "arguments": numbers, **bounds}


def decode_prior(stored: dict[str, Any]) -> AnyPrior:
    if "value" in stored:
        return Constant(stored["value"])
    bounds = stored["lower"], stored["upper"]
    if "pymc" in stored:
        return BambiPrior(bambi.named_prior(stored["pymc"], stored["arguments"]), *bounds)
    return Prior(stored["kind"], tuple(stored["arguments"]), *bounds)
