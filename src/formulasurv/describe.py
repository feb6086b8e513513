"""From the user's formulas, data, family and priors to a checked description."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from formulasurv.arrays import Bools
from formulasurv.description import Description
from formulasurv.engines.bambi.families import BAMBI_FAMILIES, UNSUPPORTED
from formulasurv.errors import DataError, FormulaError, listing, unknown
from formulasurv.families import FAMILIES
from formulasurv.families.family import Family, Support
from formulasurv.families.likelihood import CURE, Distribution
from formulasurv.families.spline import SPLINE, Spline
from formulasurv.formula import frames
from formulasurv.formula.censoring import event_after_dropping
from formulasurv.formula.expressions import Evaluator
from formulasurv.formula.foreign import family_advice
from formulasurv.formula.left_side import LeftSide, read_left_side
from formulasurv.formula.levels import Factor, factorize
from formulasurv.formula.parser import parse_formula
from formulasurv.formula.predictor import Predictor, predictor_columns
from formulasurv.formula.response import read_response
from formulasurv.formula.syntax import Column, Node, columns_of, rewrite, spell_formula
from formulasurv.formula.terms import RightSide, read_right_side
from formulasurv.formula.text_cells import refuse_numbers_as_text
from formulasurv.identifiability import check_identifiable
from formulasurv.priors.assignment import assign_priors


def describe(
    formula: str | Sequence[str],
    data: frames.Data,
    family: str | Spline | None,
    link: str | None,
    priors: Mapping[str, Any] | None,
) -> Description:
    formulas = [formula] if isinstance(formula, str) else formula
    if not (
        isinstance(formulas, list | tuple)
        and formulas
        and all(isinstance(f, str) for f in formulas)
    ):
        raise FormulaError("The formula comes first, as a string or a list of strings.")
    (response_node, main), *further = [parse_formula(text) for text in formulas]
    left = read_left_side(response_node)
    sides = [read_right_side(node) for node in [main, *(right for _, right in further)]]
    data, frame, complete = _read_data(data, left, sides)
    if not complete.all():
        formulas = [_after_dropping(formulas[0], frame, complete), *formulas[1:]]
        left = read_left_side(parse_formula(formulas[0])[0])
        data, frame = data[complete], frame[complete]

    evaluator = Evaluator()
    chosen = (
        SPLINE if isinstance(family, Spline) else _choose_family(family, left, evaluator, frame)
    )
    response = read_response(left, chosen, evaluator, frame)
    if chosen is SPLINE:
        chosen = (family if isinstance(family, Spline) else Spline()).family(response.records)
    has_cure = any(str(target) == CURE.name for target, _ in further)
    distribution = Distribution(chosen, _choose_link(link, chosen), has_cure)
    if response.totals is not None:
        for name in (name for side in sides for name in predictor_columns(side)):
            advice = "A series is one batch of individuals, and time is part of the response."
            response.totals.require_constant(factorize(frame[name])[0], name, frame, advice)

    factors: dict[frozenset[Node], Factor] = {}
    positions = [0, *_positions([target for target, _ in further], distribution)]
    prefixes = ["", *(f"{parameter.name}_" for parameter in distribution.parameters)]
    predictors = {
        index: Predictor(prefixes[index], side, evaluator, frame, factors)
        for index, side in _with_varying_effects(
            dict(zip(positions, sides, strict=True)), chosen
        ).items()
    }
    codes = {factor.name: factor.codes(frame) for factor in factors.values()}
    designs = {index: predictor.design(frame, codes) for index, predictor in predictors.items()}

    description = Description(
        tuple(formulas),
        left,
        distribution,
        data,
        frame,
        response,
        predictors,
        designs,
        assign_priors(priors, distribution, response, predictors, designs, frame),
    )
    _check_names(description)
    check_identifiable(description)
    return description


def _read_data(
    data: frames.Data, left: LeftSide, sides: list[RightSide]
) -> tuple[pd.DataFrame, pd.DataFrame, Bools]:
    """All the columns, those that the model reads, and which rows lack nothing."""
    predictors = [name for side in sides for name in predictor_columns(side)]
    everything = frames.as_frame(data, left.columns() + predictors)
    frame = frames.select(everything, left.columns() + predictors)
    # The cell that made a column text, such as its unit, may be in a row that is dropped.
    for node in dict.fromkeys(node for side in sides for node in side.variables):
        if isinstance(node, Column) and frame[node.name].dtype == object:
            refuse_numbers_as_text(frame[node.name], node.name)
    missing = frame[list(dict.fromkeys(left.columns(complete_only=True) + predictors))].isna()
    if left.bound is not None:
        missing["both bounds"] = frame[columns_of(left.value, left.bound)].isna().all(axis=1).array
    return everything, frame, frames.complete_rows(missing)


def _after_dropping(formula: str, frame: pd.DataFrame, complete: Bools) -> str:
    """A formula that means the same on the complete rows, which are all that a saved fit keeps."""
    left, right = parse_formula(formula)
    event = read_left_side(left).event
    if event is None or (explicit := event_after_dropping(event, frame, complete)) is event:
        return formula
    return spell_formula(rewrite(left, lambda node: explicit if node is event else node), right)


def _choose_family(
    name: str | None, left: LeftSide, evaluator: Evaluator, frame: pd.DataFrame
) -> Family:
    if name is None:
        if left.has_trials and left.time is None:
            return FAMILIES["binomial"]
        if left.describes_times:
            return FAMILIES["weibull"]
        suggestions = _suggest_families(evaluator.evaluate(left.value, frame))
        raise ValueError(f"Choose a family for {str(left.value)!r}. Its values suit {suggestions}.")
    return family_named(name)


def family_named(name: str) -> Family:
    known = FAMILIES | BAMBI_FAMILIES
    key = str(name).strip().lower()
    if key in UNSUPPORTED:
        raise ValueError(
            f"The {key} family has a parameter for each category, which formulasurv cannot "
            "describe. Fit it with Bambi itself."
        )
    if key not in known:
        raise ValueError(unknown("family", name, known, family_advice(key)))
    return known[key]


def _suggest_families(values: Any) -> str:
    numbers = pd.to_numeric(pd.Series(values).astype(object), errors="coerce").astype(float)
    if numbers.isna().any() or numbers.isin([0, 1]).all():
        return "family='bernoulli'"
    options = []
    if (numbers > 0).all():
        options.append("'weibull', 'gamma', 'lognormal' or 'exponential' if they are times")
    if (numbers >= 0).all() and (numbers % 1 == 0).all():
        options.append(
            "'poisson' or 'negativebinomial' if they are counts (add trials() for a total)"
        )
    return "; ".join([*options, "'gaussian' if they are measurements"])


def _choose_link(link: str | None, family: Family) -> str:
    if link is not None and link not in family.links:
        raise ValueError(
            f"The {family.name} family predicts the {family.location} through the link "
            f"{' or '.join(map(repr, family.links))}, not {link!r}."
        )
    return link or family.links[0]


def _positions(targets: list[Node], distribution: Distribution) -> list[int]:
    """Where each further formula's parameter stands among the linear predictors."""
    family, names = distribution.family, [parameter.name for parameter in distribution.parameters]
    can_cure = family.support is Support.TIME and family.kernel is not None
    allowed = [parameter.name for parameter in family.parameters if not parameter.is_step]
    allowed += [CURE.name] * can_cure
    for count, target in enumerate(targets):
        if not isinstance(target, Column) or target.name not in allowed:
            options = f"one of {listing(allowed)}" if allowed else "a parameter, and it has none"
            raise target.place.error(
                f"A further formula of the {family.name} family is for {options}."
            )
        if target in targets[:count]:
            raise target.place.error(f"{target} has two formulas.")
    return [1 + names.index(str(target)) for target in targets]


def _with_varying_effects(sides: dict[int, RightSide], family: Family) -> dict[int, RightSide]:
    """A term in tve() enters the formulas of the spline's shape and of each of its steps."""
    for index, side in sides.items():
        if side.varying and (index or family.name != SPLINE.name):
            raise side.varying[0][0].place.error(
                "tve() goes in the main formula of family='spline'."
            )
    varying = sorted(sides[0].varying, key=len)
    for index in range(1, 1 + len(family.parameters)) if varying else ():
        side = sides.get(index, RightSide())
        sides[index] = replace(
            side, terms=side.terms + [term for term in varying if term not in side.terms]
        )
    return dict(sorted(sides.items()))


def _check_names(description: Description) -> None:
    effects = [name for group in description.groups for name in group.effects]
    for name, count in Counter(effects).items():
        if count > 1:
            raise FormulaError(
                f"Two group terms both give the effects '{name}'. Leave the intercept out of one, "
                "as in (1|g) + (0 + x|g)."
            )
    names = description.scalars + description.steps + effects
    variables = {(name.variable, name.label is None) for name in names}
    taken = Counter([*map(str, names), "chain", "draw"])
    taken.update(variable for variable, plain in variables if not plain)
    for text, count in taken.items():
        if count > 1:
            raise DataError(f"{text!r} would be the name of two parameters. Rename that column.")
    if not names:
        raise FormulaError("The model has no parameters. Write '~ 1' for an intercept alone.")
