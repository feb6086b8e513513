"""Gives every parameter of a model its prior: the one stated, or else the default."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from formulasurv.arrays import Bools, Floats
from formulasurv.errors import FormulaError, PriorError, unknown
from formulasurv.families.family import Parameter
from formulasurv.families.likelihood import Distribution
from formulasurv.families.links import LINKS, Link
from formulasurv.formula.coding import INTERCEPT, Coding, Name
from formulasurv.formula.parser import parse_formula
from formulasurv.formula.predictor import Design, Group, Predictor
from formulasurv.formula.response import Response
from formulasurv.priors.distributions import AnyPrior, BambiPrior, Constant, Prior
from formulasurv.priors.notation import LKJ, Between, Stated, is_bambi_prior, read_prior
from formulasurv.priors.scaling import ColumnScales, column_scales, one_sided, response_scale

WIDTH = 2.5
_SMOOTHING = 0.4
_DEFAULT_LKJ = LKJ(2.0)
_CENTRAL_95 = 2 * special.ndtri(0.975)


@dataclass
class Priors:
    given: dict[str, Any]
    """What the user wrote."""
    scalars: dict[Name, AnyPrior] = field(default_factory=dict)
    shrunk: dict[Name, list[Name]] = field(default_factory=dict)
    """Each smoothing scale, and the steps that are normal around zero with that scale."""
    correlations: dict[str, LKJ] = field(default_factory=dict)
    centring: dict[int, Floats] = field(default_factory=dict)
    """For each predictor, the matrix that takes its coefficients to what their priors apply to."""
    stated: set[Name] = field(default_factory=set)
    centred: set[Name] = field(default_factory=set)
    """The coefficients whose priors apply at the centre of the other predictors, not at zero."""
    trimmed: set[Name] = field(default_factory=set)
    """The defaults that are centred and scaled without some far-out rows."""
    widened: set[Name] = field(default_factory=set)
    """The defaults that were widened so as not to overrule the data."""
    wide_scales: dict[Name, float] = field(default_factory=dict)
    """For each group scale, a fixed value that leaves its levels as free as coefficients are."""
    crude: dict[Name, float] = field(default_factory=dict)
    """Where to start a search, for the parameters that are not correlations."""
    units: list[float] = field(default_factory=list)
    """The size of a plausible change in each linear predictor."""


def assign_priors(
    stated: Mapping[str, Any] | None,
    distribution: Distribution,
    response: Response,
    predictors: Mapping[int, Predictor],
    designs: Mapping[int, Design],
    frame: pd.DataFrame,
    wider: Mapping[Name, Prior] | None = None,
) -> Priors:
    """`wider` has priors to use in place of some defaults."""
    assigner = _Assigner(stated, distribution, response, frame, wider or {})
    for index in range(1 + len(distribution.parameters)):
        if index in predictors:
            assigner.predictor(index, predictors[index], designs[index])
        else:
            assigner.constant(distribution.parameters[index - 1])
    return assigner.finish()


class _Assigner:
    """Works through a model's parameters, and knows afterwards which stated priors found a use."""

    def __init__(
        self,
        stated: Mapping[str, Any] | None,
        distribution: Distribution,
        response: Response,
        frame: pd.DataFrame,
        wider: Mapping[Name, Prior],
    ) -> None:
        if stated is not None and not isinstance(stated, Mapping):
            raise PriorError("Priors must be a dict, such as {'Intercept': 'normal(0, 1)'}.")
        self._known: list[str] = []
        self._distribution, self._frame, self._wider = distribution, frame, dict(wider)
        records = response.records
        self._response = response_scale(distribution, records)
        self._weight = np.bincount(response.rows, records.weight)
        is_two_sided = ~one_sided(distribution.family.support, records)
        self._is_one_sided: Bools = np.bincount(response.rows, records.weight * is_two_sided) == 0
        self._priors = Priors(given=_flatten(stated or {}))
        self._stated = {_key(name): (name, prior) for name, prior in self._priors.given.items()}

    def finish(self) -> Priors:
        for key, (name, _) in self._stated.items():
            if key not in map(_key, self._known):
                raise PriorError(unknown("prior name", name, self._known))
        return self._priors

    def constant(self, parameter: Parameter) -> None:
        """For a parameter that has no formula."""
        name, link = Name(parameter.name), LINKS[parameter.link]
        if parameter.is_step:
            self._shrink(name, Name(INTERCEPT), _SMOOTHING)
        else:
            self._assign(name, self._default(parameter), link, bounds=link)
        self._priors.units.append(self._level_of(parameter)[3])

    def predictor(self, index: int, predictor: Predictor, design: Design) -> None:
        distribution, weight = self._distribution, self._weight
        if index == 0:
            link, centre, step = (
                LINKS[distribution.link],
                self._response.centre,
                self._response.step,
            )
            level_width = WIDTH * step
        else:
            link, centre, level_width, step = self._level_of(distribution.parameters[index - 1])
        centre -= float(np.average(design.offset, weights=weight))
        scales = self._scales(predictor.coding, design.matrix)
        is_level = predictor.coding.level_columns
        if not any(is_level):
            step = float(np.hypot(step, centre))
        self._priors.units.append(step)
        centring, widenings = scales.centring, {}
        for column, name in enumerate(predictor.coefficients):
            if index and distribution.parameters[index - 1].is_step:
                self._shrink(
                    name, predictor.coding.names[column], _SMOOTHING / scales.spread[column]
                )
                continue
            if is_level[column]:
                default = Prior("normal", (centre, level_width))
            else:
                default = Prior("normal", (0.0, WIDTH * step / scales.spread[column]))
            natural = link if is_level[column] else _RATIO_SCALES.get(link.name)
            at_centre = None
            if column == 0 and predictor.coding.intercept:
                at_centre = self._centred_intercept(name, predictor, design)
            siblings = [
                other for other in predictor.coefficients if other.variable == name.variable
            ]
            self._assign(name, default, natural, stated=at_centre or self._find(name, siblings))
            if name in self._wider:
                ratio = self._wider[name].arguments[1] / default.arguments[1]
                widenings[predictor.coding.names[column]] = 1.0 if is_level[column] else ratio
            if scales.is_trimmed and name not in self._priors.stated:
                self._priors.trimmed.add(name)
            if at_centre is not None:
                centring[0] = np.average(design.matrix, axis=0, weights=weight)
            if name in self._priors.stated and at_centre is None:
                centring[column] = np.eye(len(centring))[column]
            elif np.count_nonzero(centring[column]) > 1 or at_centre is not None:
                self._priors.centred.add(name)
        self._priors.centring[index] = centring
        for group, slopes in zip(predictor.groups, design.slopes, strict=True):
            self._group(group, slopes, step, widenings)
        for smooth in predictor.side.smooths:
            for suffix, default in [("sigma", Prior("exponential", (1 / step,))), ("ell", _LENGTH)]:
                self._assign(Name(f"{predictor.prefix}{smooth}_{suffix}"), default, _LOG, _LOG)

    def _shrink(self, name: Name, column: Name, size: float) -> None:
        is_baseline = column == Name(INTERCEPT)
        scale = (
            Name("spline_sigma")
            if is_baseline
            else Name(f"tve({column.variable})_sigma", column.label)
        )
        self._priors.shrunk.setdefault(scale, []).append(name)
        self._assign(scale, Prior("exponential", (1 / size,)), _LOG, _LOG)

    def _default(self, parameter: Parameter) -> Prior:
        prior = read_prior(parameter.prior, parameter.name)
        assert isinstance(prior, Prior)
        unit = self._response.unit**parameter.unit_power
        factor = 1 / unit if prior.kind == "exponential" else unit
        return replace(prior, arguments=tuple(value * factor for value in prior.arguments))

    def _level_of(self, parameter: Parameter) -> tuple[Link, float, float, float]:
        """A further formula's link, its intercept's centre and width, and the size of a step."""
        link = LINKS[parameter.link]
        low, centre, high = link.apply(
            self._default(parameter).quantile(np.array([0.025, 0.5, 0.975]))
        )
        width = float(high - low) / _CENTRAL_95
        if link.name == "identity":
            return link, float(centre), width, width / WIDTH
        return link, float(centre), max(width, 1.5), 1.0 if link.name == "logit" else 0.4

    def _centred_intercept(self, name: Name, predictor: Predictor, design: Design) -> Stated | None:
        centred, plain = self._find(Name(f"{name}_centered")), self._find(name)
        if centred is not None and plain is not None:
            raise PriorError(f"Give a prior to '{name}' or to '{name}_centered', not to both.")
        low, high = design.matrix.min(axis=0), design.matrix.max(axis=0)
        for column in np.flatnonzero((low > 0) | (high < 0))[1:]:
            if isinstance(plain, Between):
                raise PriorError(
                    f"'{name}' is the value where {predictor.coding.names[column]} is 0, but in "
                    f"the data that runs from {low[column]:g} to {high[column]:g}. Put "
                    "between() on "
                    f"'{name}_centered', the value at the predictors' means."
                )
        return centred

    def _scales(self, coding: Coding, matrix: Floats) -> ColumnScales:
        return column_scales(coding, matrix, self._frame, self._weight, self._is_one_sided)

    def _group(
        self, group: Group, slopes: Floats, step: float, widenings: Mapping[Name, float]
    ) -> None:
        """Where a coefficient's default was widened, its slopes may vary as much more."""
        scales = self._scales(group.coding, slopes)
        ratios = np.array([widenings.get(name, 1.0) for name in group.coding.names])
        # Effects are at predictors = 0, where slopes far from their data spread the levels out.
        moves = np.linalg.inv(scales.centring) / scales.spread
        usual, reach = (np.linalg.norm(moves * r, axis=1) * step for r in (1.0, ratios))
        for name, usual_size, size in zip(group.scales, usual, reach, strict=True):
            if name in self._wider:
                size = max(size, 1 / self._wider[name].arguments[0])
            if size > usual_size:
                self._wider[name] = Prior("exponential", (1 / size,))
            self._assign(name, Prior("exponential", (1 / usual_size,)), _LOG, _LOG)
            self._priors.wide_scales[name] = WIDTH * size
        if group.correlations:
            prior = self._find(Name(group.correlation)) or _DEFAULT_LKJ
            if not isinstance(prior, LKJ):
                raise PriorError(f"The prior for {group.correlation!r} must be lkj(eta).")
            self._priors.correlations[group.correlation] = prior

    def _find(self, name: Name, siblings: Sequence[Name] = ()) -> Stated | None:
        """The prior stated for this very entry, or else for its whole variable."""
        self._known += [name.variable, str(name)]
        if _key(name) in self._stated:
            return read_prior(self._stated[_key(name)][1], str(name))
        if _key(name.variable) in self._stated:
            entry = (siblings.index(name), len(siblings)) if siblings else (0, 1)
            return read_prior(self._stated[_key(name.variable)][1], str(name), *entry)
        return None

    def _assign(
        self,
        name: Name,
        default: Prior,
        natural: Link | None,
        bounds: Link = LINKS["identity"],
        stated: Stated | None = None,
    ) -> None:
        """`natural` leads from between()'s units to a normal; `bounds` has the value's range."""
        stated = stated or self._find(name)
        if stated is not None:
            self._priors.stated.add(name)
        elif name in self._wider:
            default = self._wider[name]
            self._priors.widened.add(name)
        self._priors.crude[name] = float(default.quantile(np.array(0.5)))
        prior = stated or default
        if isinstance(prior, LKJ):
            raise PriorError(f"lkj() is for correlations, and '{name}' is not one.")
        if isinstance(prior, Between):
            prior = _from_between(prior, natural, bounds, name)
        if isinstance(prior, BambiPrior):
            prior = replace(prior, lower=bounds.lower, upper=bounds.upper)
        elif isinstance(prior, Prior):
            prior = prior.within(bounds.lower, bounds.upper)
        if (isinstance(prior, Prior) and not prior.mass > 0) or (
            isinstance(prior, Constant) and not bounds.lower < prior.value < bounds.upper
        ):
            raise PriorError(
                f"The prior for '{name}' has no mass in that parameter's range, "
                f"{bounds.lower:g} to {bounds.upper:g}."
            )
        self._priors.scalars[name] = prior


_LOG = LINKS["log"]
_LENGTH = Prior("inv_gamma", (3.0, 2.0))
_RATIO_SCALES = {"log": _LOG, "logit": _LOG, "cloglog": _LOG, "identity": LINKS["identity"]}


def _from_between(stated: Between, natural: Link | None, bounds: Link, name: Name) -> Prior:
    if natural is None:
        raise PriorError(f"Under this link '{name}' is no ratio, so use normal() for between().")
    if not natural.lower < stated.lower < stated.upper < natural.upper:
        raise PriorError(
            f"between() for '{name}' is in natural units, so both ends must lie strictly between "
            f"{natural.lower:g} and {natural.upper:g}."
        )
    if bounds.name == "logit":
        raise PriorError(f"'{name}' is a probability; give it a beta() or a uniform() prior.")
    low, high = np.sort(natural.apply(np.array([stated.lower, stated.upper])))
    arguments = (float(low + high) / 2, float(high - low) / _CENTRAL_95)
    return Prior("lognormal" if bounds.name == "log" else "normal", arguments)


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
