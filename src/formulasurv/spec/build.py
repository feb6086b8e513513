"""From the user's formulas, data, family and priors to a checked specification."""

from collections import Counter
from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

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
from formulasurv.spec.by_cause import by_cause
from formulasurv.spec.controls import check_controls
from formulasurv.spec.design import Design
from formulasurv.spec.distribution_choice import FamilyChoice, choose_distribution, choose_family
from formulasurv.spec.identifiability import check_identifiable
from formulasurv.spec.joint import Joint
from formulasurv.spec.names import Name
from formulasurv.spec.outcome.blank_cells import check_dropped_counts, fill_blank_cells
from formulasurv.spec.outcome.bounds import event_after_dropping
from formulasurv.spec.outcome.causes import check_dropped_rows
from formulasurv.spec.outcome.outcome import Outcome
from formulasurv.spec.outcome.proportions import weights_as_trials
from formulasurv.spec.outcome.read_outcome import read_outcome
from formulasurv.spec.predictor import Predictor
from formulasurv.spec.priors.assignment import Assigner, Priors
from formulasurv.spec.priors.stated import StatedPriors
from formulasurv.spec.specification import Specification
from formulasurv.spec.terms import SMOOTHS
from formulasurv.spec.terms.spline_steps import with_varying_effects
from formulasurv.spec.terms.term import Context
from formulasurv.spec.zero_families import spelt_out


class Saved(NamedTuple):
    """What a saved model's terms must be built with, to be as they were fitted."""

    stated: Container[Name]
    families: Sequence[FamilyChoice]
    """One for each of its parts, since each has knots of its own."""


def specify(
    formula: str | Sequence[str],
    data: frames.Data,
    family: FamilyChoice,
    link: str | None,
    priors: Mapping[str, Any] | None,
    saved: Saved | None = None,
) -> Specification:
    formulas, family = spelt_out(_as_list(formula), family)
    left, targets, sides = _parse(formulas)
    left = weights_as_trials(left, family)
    formulas[0], left, data, frame = _read_data(formulas[0], left, sides, data)
    evaluator, stated = Evaluator(SMOOTHS), StatedPriors(priors)

    chosen = choose_family(family, left, targets, evaluator, frame)
    # The outcome lacks its predictors, and the spline its knots, until each part is built.
    outcome, frame = read_outcome(left, chosen, evaluator, data, frame, _columns_of(sides))

    parts, factors = [], dict[frozenset[Node], Factor]()
    for number, (own, own_targets, own_sides) in enumerate(by_cause(outcome, targets, sides)):
        choice = saved.families[number] if saved else family
        distribution = choose_distribution(own, choice, link, own_targets)
        by_name = dict(zip([LOCATION, *map(str, own_targets)], own_sides, strict=True))
        with_priors = saved.stated if saved else stated.for_cause(own.prefix)
        context = Context(
            LOCATION, distribution, frame, evaluator, with_priors, saved is not None, own.prefix
        )
        predictors, design = _build_predictors(by_name, context, factors)
        own = replace(own, distribution=distribution, predictors=predictors)
        assigned = assign_priors(stated, own, design, wider={})
        parts.append(Specification(tuple(formulas), data, evaluator, own, design, assigned))
    stated.refuse_unused()

    spec = parts[0] if left.cause is None else Joint.of(outcome, parts)
    _check_names(spec)
    check_controls(spec.parts[0])
    check_identifiable(spec)
    return spec


def _columns_of(sides: list[RightSide]) -> list[str]:
    return [name for side in sides for name in side.columns()]


def _as_list(formula: str | Sequence[str]) -> list[str]:
    texts = [formula] if isinstance(formula, str) else formula
    if not (isinstance(texts, list | tuple) and texts and all(isinstance(t, str) for t in texts)):
        raise FormulaError("The formula comes first, as a string or a list of strings.")
    return list(texts)


def _parse(formulas: list[str]) -> tuple[LeftSide, list[Node], list[RightSide]]:
    """The response, what each further formula is for, and all the right sides."""
    (response, *targets), rights = zip(*map(parse_formula, formulas), strict=True)
    return read_left_side(response), targets, [read_right_side(right, SMOOTHS) for right in rights]


def _read_data(
    formula: str, left: LeftSide, sides: list[RightSide], data: frames.Data
) -> tuple[str, LeftSide, pd.DataFrame, pd.DataFrame]:
    """The main formula and its response, as they apply to the complete rows; and those rows, with
    all their columns and with those that the model reads."""
    predictors = _columns_of(sides)
    everything = frames.as_frame(data, left.columns() + predictors)
    frame = fill_blank_cells(left, frames.select(everything, left.columns() + predictors))
    # The cell that made a column text, such as its unit, may be in a row that is dropped.
    for node in dict.fromkeys(node for side in sides for node in side.variables):
        if isinstance(node, Column) and frame[node.name].dtype == object:
            refuse_numbers_as_text(frame[node.name], node.name)
    missing = frame[list(dict.fromkeys(left.columns(complete_only=True) + predictors))].isna()
    if left.bound is not None:
        missing["both bounds"] = frame[columns_of(left.value, left.bound)].isna().all(axis=1).array
    check_dropped_rows(left, frame, missing)
    check_dropped_counts(left, frame, missing)
    complete = frames.complete_rows(missing)
    if complete.all():
        return formula, left, everything, frame
    formula = _after_dropping(formula, frame, complete)
    left = replace(left, event=read_left_side(parse_formula(formula)[0]).event)
    return formula, left, everything[complete], frame[complete]


def _after_dropping(formula: str, frame: pd.DataFrame, complete: Bools) -> str:
    """A formula that means the same on the complete rows, which are all that a saved fit keeps."""
    left, right = parse_formula(formula)
    event = read_left_side(left).event
    if event is None or (explicit := event_after_dropping(event, frame, complete)) is event:
        return formula
    return spell_formula(rewrite(left, lambda node: explicit if node is event else node), right)


def _build_predictors(
    sides: dict[str, RightSide], context: Context, factors: dict[frozenset[Node], Factor]
) -> tuple[dict[str, Predictor], Design]:
    sides = with_varying_effects(sides, context.distribution.family)
    predictors = {
        name: Predictor(sides.get(name), replace(context, predictor=name), factors)
        for name in context.distribution.links
    }
    used = {g.factor.name: g.factor for own in predictors.values() for g in own.groups}
    codes = {name: factor.codes(context.frame) for name, factor in used.items()}
    return predictors, Design.of(predictors, context.frame, codes)


def assign_priors(
    stated: StatedPriors, outcome: Outcome, design: Design, wider: Mapping[Name, Prior]
) -> Priors:
    """`wider` has priors to use in place of some defaults."""
    records, stated = outcome.records, stated.for_cause(outcome.prefix)
    events = records.weight[np.isfinite(records.upper) & (records.weight > 0)].sum()
    if outcome.histories:
        records = outcome.histories.by_subject(records)
    assigner = Assigner(
        stated, outcome.distribution, records, events, outcome.rows, design.frame, wider
    )
    for name, predictor in outcome.predictors.items():
        scale = assigner.predictor_scale(name)
        scale.centre -= float(np.average(design.offsets[name], weights=assigner.weight))
        for term in predictor.terms:
            term.assign_priors(assigner, design.columns[term], scale)
        assigner.priors.plausible_changes[name] = scale.change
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
