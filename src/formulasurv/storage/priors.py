"""A model's priors as JSON. Defaults are stored too, so a later release cannot change them."""

from dataclasses import asdict
from typing import Any

import numpy as np

from formulasurv.engines import bambi
from formulasurv.formula.coding import Name
from formulasurv.priors.assignment import Priors
from formulasurv.priors.distributions import AnyPrior, BambiPrior, Constant, Prior
from formulasurv.priors.notation import LKJ


def encode_priors(priors: Priors) -> dict[str, Any]:
    return {
        "scalars": [[name, _encode(prior)] for name, prior in priors.scalars.items()],
        "shrunk": list(priors.shrunk.items()),
        "correlations": {name: prior.eta for name, prior in priors.correlations.items()},
        "centring": [[index, matrix.tolist()] for index, matrix in priors.centring.items()],
        "stated": sorted(priors.stated, key=str),
        "centred": sorted(priors.centred, key=str),
        "trimmed": sorted(priors.trimmed, key=str),
        "widened": sorted(priors.widened, key=str),
        "wide_scales": list(priors.wide_scales.items()),
        "crude": list(priors.crude.items()),
        "units": priors.units,
    }


def decode_priors(stored: dict[str, Any]) -> Priors:
    return Priors(
        given={},
        scalars={Name(*name): _decode(prior) for name, prior in stored["scalars"]},
        shrunk={Name(*scale): [Name(*name) for name in steps] for scale, steps in stored["shrunk"]},
        correlations={name: LKJ(eta) for name, eta in stored["correlations"].items()},
        centring={
            index: np.reshape(rows, (len(rows), len(rows))) for index, rows in stored["centring"]
        },
        stated={Name(*name) for name in stored["stated"]},
        centred={Name(*name) for name in stored["centred"]},
        # Format 1 has neither of these.
        trimmed={Name(*name) for name in stored.get("trimmed", [])},
        widened={Name(*name) for name in stored.get("widened", [])},
        wide_scales={Name(*name): value for name, value in stored["wide_scales"]},
        crude={Name(*name): value for name, value in stored["crude"]},
        units=stored["units"],
    )


def _encode(prior: AnyPrior) -> dict[str, Any]:
    if not isinstance(prior, BambiPrior):
        return asdict(prior)
    arguments = {key: np.asarray(value) for key, value in prior.original.args.items()}
    if prior.original.dist is not None or any(
        v.dtype.kind not in "fiub" for v in arguments.values()
    ):
        raise ValueError(
            f"The prior {prior} holds Python code, which a file cannot. Pickle the fit instead."
        )
    numbers = {key: value.tolist() for key, value in arguments.items()}
    return {
        "pymc": prior.original.name,
        "arguments": numbers,
        "lower": prior.lower,
        "upper": prior.upper,
    }


def _decode(stored: dict[str, Any]) -> AnyPrior:
    if "value" in stored:
        return Constant(stored["value"])
    if "pymc" in stored:
        return BambiPrior(
            bambi.named_prior(stored["pymc"], stored["arguments"]), stored["lower"], stored["upper"]
        )
    return Prior(stored["kind"], tuple(stored["arguments"]), stored["lower"], stored["upper"])
