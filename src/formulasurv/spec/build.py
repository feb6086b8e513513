"""From the user's formulas, data, family and priors to a checked specification."""

from collections import Counter
from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from formulasurv.data import frames
from formulasurv.data.expressions import Evaluator
from formulasurv.data.levels import Factor
from formulasurv.data.text_cells import refuse_numbers_as_text
from formulasurv.errors import DataError, FormulaError
from formulasurv.formula.left_side import LeftSide, read_left_side
from formulasurv.formula.parser import parse_formula
from formulasurv.formula.right_side import RightSide, read_right_side
from formulasurv.formula.syntax import Column, Node, columns_of, rewrite, spell_formula
from formulasurv.helpers.arrays import Bools
from formulasurv.likelihood import LOCATION
from formulasurv.priors.distributions import Prior
from formulasurv.spec.design import Design
from formulasurv.spec.distribution_choice import FamilyChoice, choose_distribution, choose_family
from formulasurv.spec.identifiability import check_identifiable
from formulasurv.spec.names import Name
from formulasurv.spec.outcome.bounds import event_after_dropping
from formulasurv.spec.outcome.outcome import Outcome
from formulasurv.spec.outcome.response import read_response
from formulasurv.spec.predictor import Predictor
from formulasurv.spec.priors.assignment import Assigner, Priors
from formulasurv.spec.priors.stated import StatedPriors
from formulasurv.spec.specification import Specification
from formulasurv.spec.terms import SMOOTHS
from formulasurv.spec.terms.spline_steps import with_varying_effects
from formulasurv.spec.terms.term import Context


def specify(
    formula: str | Sequence[str],
    data: frames.Data,
    family: FamilyChoice,
    link: str | None,
    priors: Mapping[str, Any] | None,
    once_stated: Container[Name] | None = None,
) -> Specification:
    """`once_stated` is for a saved model, whose terms must be built as its own priors had them."""
    formulas, left, targets, sides = _parse(formula)
    formulas[0], left, data, frame = _read_data(formulas[0], left, sides, data)
    evaluator, stated = Evaluator(SMOOTHS), StatedPriors(priors)

    chosen = choose_family(family, left, evaluator, frame)
    records, rows, observation = read_response(left, chosen, evaluator, frame)
    distribution = choose_distribution(chosen, family, link, targets, records)
    observation.check_predictors(frame, [name for side in sides for name in side.columns()])

    by_name = dict(zip([LOCATION, *map(str, targets)], sides, strict=True))
    is_saved = once_stated is not None
    context = Context(LOCATION, distribution, frame, evaluator, once_stated or stated, is_saved)
    predictors = _build_predictors(with_varying_effects(by_name, distribution.family), context)
    factors = {g.factor.name: g.factor for own in predictors.values() for g in own.groups}
    design = Design.of(predictors, frame, {name: own.codes(frame) for name, own in factors.items()})
    outcome = Outcome(left, records, rows, observation, distribution, predictors)

    assigned = assign_priors(stated, outcome, design, wider={})
    spec = Specification(tuple(formulas), data, evaluator, outcome, design, assigned)
    _check_names(spec)
    check_identifiable(spec)
    return spec


def _parse(formula: str | Sequence[str]) -> tuple[list[str], LeftSide, list[Node], list[RightSide]]:
    """The texts, the response, what each further formula is for, and all the right sides."""
    texts = [formula] if isinstance(formula, str) else formula
    if not (isinstance(texts, list | tuple) and texts and all(isinstance(t, str) for t in texts)):
        raise FormulaError("The formula comes first, as a string or a list of strings.")
    (response, *targets), rights = zip(*map(parse_formula, texts), strict=True)
    left = read_left_side(response)
    return list(texts), left, targets, [read_right_side(right, SMOOTHS) for right in rights]


def _read_data(
    formula: str, left: LeftSide, sides: list[RightSide], data: frames.Data
) -> tuple[str, LeftSide, pd.DataFrame, pd.DataFrame]:
    """The main formula and its response, as they apply to the complete rows; and those rows, with
    all their columns and with those that the model reads."""
    predictors = [name for side in sides for name in side.columns()]
    everything = frames.as_frame(data, left.columns() + predictors)
    frame = frames.select(everything, left.columns() + predictors)
    # The cell that made a column text, such as its unit, may be in a row that is dropped.
    for node in dict.fromkeys(node for side in sides for node in side.variables):
        if isinstance(node, Column) and frame[node.name].dtype == object:
            refuse_numbers_as_text(frame[node.name], node.name)
    missing = frame[list(dict.fromkeys(left.columns(complete_only=True) + predictors))].isna()
    if left.bound is not None:
        missing["both bounds"] = frame[columns_of(left.value, left.bound)].isna().all(axis=1).array
    complete = frames.complete_rows(missing)
    if complete.all():
        return formula, left, everything, frame
    formula = _after_dropping(formula, frame, complete)
    return formula, read_left_side(parse_formula(formula)[0]), everything[complete], frame[complete]


def _after_dropping(formula: str, frame: pd.DataFrame, complete: Bools) -> str:
    """A formula that means the same on the complete rows, which are all that a saved fit keeps."""
    left, right = parse_formula(formula)
    event = read_left_side(left).event
    if event is None or (explicit := event_after_dropping(event, frame, complete)) is event:
        return formula
    return spell_formula(rewrite(left, lambda node: explicit if node is event else node), right)


def _build_predictors(sides: dict[str, RightSide], context: Context) -> dict[str, Predictor]:
    factors: dict[frozenset[Node], Factor] = {}
    return {
        name: Predictor(sides.get(name), replace(context, predictor=name), factors)
        for name in context.distribution.links
    }


def assign_priors(
    stated: StatedPriors, outcome: Outcome, design: Design, wider: Mapping[Name, Prior]
) -> Priors:
    """`wider` has priors to use in place of some defaults."""
    records, rows = outcome.records, outcome.rows
    assigner = Assigner(stated, outcome.distribution, records, rows, design.frame, wider)
    for name, predictor in outcome.predictors.items():
        scale = assigner.predictor_scale(name)
        scale.centre -= float(np.average(design.offsets[name], weights=assigner.weight))
        for term in predictor.terms:
            term.assign_priors(assigner, design.columns[term], scale)
        assigner.priors.plausible_changes[name] = scale.change
    stated.refuse_unused()
    return assigner.priors


def _check_names(spec: Specification) -> None:
    effects = [name for group in spec.groups for name in group.effects]
    for name, count in Counter(effects).items():
        if count > 1:
            raise FormulaError(
                f"Two group terms both give the effects '{name}'. Leave the intercept out of one, "
                "as in (1|g) + (0 + x|g)."
            )
    names = [*spec.scalars, *spec.shrunk_scalars, *spec.vectors]
    variables = {(name.variable, name.label is None) for name in names}
    taken = Counter([*map(str, names), "chain", "draw"])
    taken.update(variable for variable, plain in variables if not plain)
    for text, count in taken.items():
        if count > 1:
            raise DataError(f"{text!r} would be the name of two parameters. Rename that column.")
    if not names:
        raise FormulaError("The model has no parameters. Write '~ 1' for an intercept alone.")
