"""Reads a prior as users state it: a string in Stan's notation, a number, or a `bambi.Prior`."""

import copy
import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from formulasurv.data.expressions import Evaluator
from formulasurv.errors import FormulaError, PriorError, unknown
from formulasurv.formula.parser import parse_expression
from formulasurv.formula.syntax import Call, columns_of
from formulasurv.priors.distributions import KINDS, AnyPrior, BambiPrior, Constant, Prior


@dataclass(frozen=True)
class Between:
    """95% of the mass lies here, in natural units."""

    lower: float
    upper: float


@dataclass(frozen=True)
class LKJ:
    eta: float

    def __str__(self) -> str:
        return f"lkj({self.eta:g})"


Stated = AnyPrior | Between | LKJ

_OTHER_ARGUMENTS = {"between": ("lower", "upper"), "lkj": ("eta",), "constant": ("value",)}
_PYMC_DEFAULTS = {
    "Normal": {"mu": 0, "sigma": 1},
    "LogNormal": {"mu": 0, "sigma": 1},
    "StudentT": {"mu": 0, "sigma": 1},
    "Cauchy": {"alpha": 0},
}


def read_prior(stated: Any, name: str, position: int = 0, entries: int = 1) -> Stated:
    """The prior for `name`, which is at `position` among the `entries` that `stated` is for."""
    try:
        if isinstance(stated, str):
            return _read_text(stated)
        if isinstance(stated, Real):
            return _checked("constant", {"value": float(stated)})
        if is_bambi_prior(stated):
            return _read_bambi(_one_entry(stated, position, entries))
    except (FormulaError, PriorError) as error:
        raise PriorError(f"The prior for {name!r} cannot be used. {error}") from None
    raise PriorError(
        f"The prior for {name!r} must be a string such as 'normal(0, 1)' or a bambi.Prior, "
        f"not {type(stated).__name__}."
    )


def is_bambi_prior(value: object) -> bool:
    """Asks by shape, so that Bambi is imported only by those who use it."""
    return all(hasattr(value, field) for field in ("name", "args", "dist"))


def _read_text(text: str) -> Stated:
    call = parse_expression(text)
    if not isinstance(call, Call):
        raise call.place.error("Write a distribution with its arguments, such as normal(0, 1).")
    kind = call.function.lower()
    if kind not in KINDS and kind not in _OTHER_ARGUMENTS:
        raise call.place.error(unknown("distribution", call.function, [*KINDS, *_OTHER_ARGUMENTS]))
    names = _OTHER_ARGUMENTS.get(kind) or tuple(KINDS[kind].arguments)
    bound = call.bind(*names, required=len(names))
    if columns_of(call):
        raise call.place.error("A prior's arguments must be numbers.")
    one_row = pd.DataFrame(index=[0])
    numbers = {name: float(Evaluator().numbers(bound[name], one_row)[0]) for name in names}
    return _checked(kind, numbers)


def _checked(kind: str, arguments: dict[str, float]) -> Stated:
    signed = KINDS[kind].signed if kind in KINDS else ("lower", "upper", "value")
    for name, value in arguments.items():
        if not math.isfinite(value) or (value <= 0 and name not in signed):
            wanted = "finite" if name in signed else "finite and above zero"
            raise PriorError(f"In {kind}(), {name} must be {wanted}, not {value:g}.")
    if arguments.get("lower", -math.inf) >= arguments.get("upper", math.inf):
        raise PriorError(f"In {kind}(), lower must be below upper.")
    values = tuple(arguments.values())
    if kind in KINDS:
        return Prior(kind, values)
    return Between(*values) if kind == "between" else (LKJ if kind == "lkj" else Constant)(*values)


def _one_entry(prior: Any, position: int, entries: int) -> Any:
    if prior.name == "Horseshoe" and entries > 1:
        raise PriorError("Each column has its own prior here, so they cannot share a horseshoe.")
    own = copy.copy(prior)
    own.args = dict(prior.args)
    for key, value in prior.args.items():
        if isinstance(value, list | tuple | np.ndarray) and np.ndim(value):
            if np.shape(value) != (entries,):
                raise PriorError(f"Its {key} has {np.size(value)} values for {entries} columns.")
            own.args[key] = np.array(float(value[position]))
    return own


def _read_bambi(prior: Any) -> Stated:
    if any(is_bambi_prior(value) for value in prior.args.values()):
        raise PriorError("Only group effects have hyperpriors; set them by '1|group_sigma'.")
    if prior.name == "LKJCorr" and "eta" in prior.args:
        return _checked("lkj", {"eta": float(prior.args["eta"])})
    given = dict(prior.args)
    plain = all(isinstance(value, np.ndarray) and value.ndim == 0 for value in given.values())
    name = prior.name.removeprefix("Half").removeprefix("Truncated")
    bounds = {"lower": 0.0} if prior.name.startswith("Half") else {}
    if prior.name == "TruncatedNormal" and plain:
        bounds = {key: float(given.pop(key)) for key in ("lower", "upper") if key in given}
    given = _PYMC_DEFAULTS.get(name, {}) | given
    for kind, entry in KINDS.items():
        known = entry.pymc == name and set(given) == set(entry.arguments.values())
        if known and plain and prior.dist is None:
            arguments = {ours: float(given[key]) for ours, key in entry.arguments.items()}
            read = _checked(kind, arguments)
            assert isinstance(read, Prior)
            return read.within(bounds.get("lower", -math.inf), bounds.get("upper", math.inf))
    return BambiPrior(prior)
