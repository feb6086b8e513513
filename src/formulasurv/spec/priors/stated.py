"""The priors that the user stated, looked up by a parameter's name however it was spelt."""

import re
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from typing import Any

import numpy as np

from formulasurv.errors import FormulaError, PriorError, unknown
from formulasurv.formula.foreign import parameter_advice
from formulasurv.formula.parser import parse_formula
from formulasurv.priors.notation import Stated, is_bambi_prior, read_prior
from formulasurv.spec.names import Name


class StatedPriors:
    """It remembers the names that were looked up, to know afterwards which priors found no use.

    A name without a cause's prefix applies to every cause that has no prior of its own for it.
    """

    def __init__(self, priors: Mapping[str, Any] | None) -> None:
        if priors is not None and not isinstance(priors, Mapping):
            raise PriorError("Priors must be a dict, such as {'Intercept': 'normal(0, 1)'}.")
        self.given = _flatten(priors or {})
        self._by_key = {_key(name): (name, prior) for name, prior in self.given.items()}
        self._known: list[str] = []
        self._prefix = ""

    def for_cause(self, prefix: str) -> StatedPriors:
        """A view that shares this one's memory."""
        view = copy(self)
        view._prefix = prefix
        return view

    def __contains__(self, name: object) -> bool:
        return any(_key(text) in self._by_key for text in self._spellings(name))

    def _spellings(self, name: object) -> list[str]:
        return [str(name), str(name).removeprefix(self._prefix)]

    def find(self, name: Name, siblings: Sequence[Name] = ()) -> Stated | None:
        """The prior for this very entry, or else for its variable, whose entries are `siblings`."""
        spellings = list(zip(self._spellings(name.variable), self._spellings(name), strict=True))
        self._known += [text for pair in spellings for text in pair]
        for variable, whole in spellings:
            if stated := self._by_key.get(_key(whole)):
                return read_prior(stated[1], str(name))
            if stated := self._by_key.get(_key(variable)):
                entry = (siblings.index(name), len(siblings)) if siblings else (0, 1)
                return read_prior(stated[1], str(name), *entry)
        return None

    def refuse_unused(self) -> None:
        for key, (name, _) in self._by_key.items():
            if key not in map(_key, self._known):
                advice = parameter_advice(str(name), self._known)
                if f"{name}_Intercept" in self._known:
                    advice = f"Give a prior for {name}_Intercept, on the scale of its link."
                raise PriorError(unknown("prior name", name, self._known, advice))


def without(stated: Mapping[str, Any], names: Iterable[Name]) -> dict[str, Any]:
    """The stated priors, less those for these parameters."""
    keys = {_key(text) for name in names for text in (name, name.variable)}
    return {name: prior for name, prior in stated.items() if _key(name) not in keys}


def _key(name: object) -> str:
    """A term may be typed as the formula has it, or as it is printed."""
    text = re.sub(r"[\w.]+\(.*\)", _as_printed, str(name).strip())
    return re.sub(r"`|(?<=\W)\s+|\s+(?=\W)", "", text).replace("^", "**")


def _as_printed(calls: re.Match[str]) -> str:
    try:
        return str(parse_formula(f"y ~ {calls[0]}")[1])
    except FormulaError:  # brackets in a column's name, or in a level's label
        return calls[0]


def _flatten(stated: Mapping[str, Any]) -> dict[str, Any]:
    """Rewrite Bambi's nested priors, on group effects and on hsgp(), under our names."""
    flat: dict[str, Any] = {}
    for name, prior in stated.items():
        if isinstance(prior, Mapping):
            flat |= {f"{name}_{part}": value for part, value in prior.items()}
        elif "|" in str(name) and is_bambi_prior(prior) and is_bambi_prior(prior.args.get("sigma")):
            mean = prior.args.get("mu", 0)
            if prior.name != "Normal" or is_bambi_prior(mean) or np.any(mean):
                raise PriorError(f"The effects {name!r} are normal around 0; set '{name}_sigma'.")
            flat[f"{name}_sigma"] = prior.args["sigma"]
        else:
            flat[name] = prior
    return flat
