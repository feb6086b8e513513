"""Models and fits in words."""

import numpy as np
import pandas as pd

from formulasurv.errors import counted
from formulasurv.families.spline import SplineFamily
from formulasurv.helpers import notebook
from formulasurv.inference import Diagnosis, Posterior, method_of
from formulasurv.likelihood import Support
from formulasurv.spec import Name, Specification

_FORMATS = {"ess_bulk": "{:.0f}".format, "ess_tail": "{:.0f}".format, "r_hat": "{:.3f}".format}


def model_text(spec: Specification) -> str:
    priors, shown = spec.priors, {}
    for part in spec.parts:
        for name in part.scalars:
            if name in priors.scalars:
                shown[str(name)] = f"{priors.scalars[name]}{_prior_notes(part, name)}"
            else:
                shown[name.variable] = str(priors.correlations[name.variable])
    width = max(map(len, shown))
    lines = [f"  {name:<{width}} ~ {prior}" for name, prior in shown.items()]
    return "\n".join([_aligned(_facts(spec)), "Priors:", *lines])


def fit_text(posterior: Posterior, summary: pd.DataFrame, diagnosis: Diagnosis) -> str:
    table = summary.to_string(float_format=_number, formatters=_FORMATS)
    return "\n\n".join([_aligned(_fit_facts(posterior)), table, str(diagnosis)])


def fit_html(posterior: Posterior, summary: pd.DataFrame, diagnosis: Diagnosis) -> str:
    table = summary.to_html(float_format=_number, formatters=_FORMATS, escape=True)
    return notebook.to_html(table, diagnosis.messages, _aligned(_fit_facts(posterior)))


def _number(value: float) -> str:
    return f"{value:.0f}" if 1e4 <= abs(value) < 1e7 else f"{value:.4g}"


def _aligned(facts: list[tuple[str, str]]) -> str:
    return "\n".join(f"{label + ':' if label else '':<9}{text}" for label, text in facts)


def _fit_facts(posterior: Posterior) -> list[tuple[str, str]]:
    return [*_facts(posterior.spec), ("Draws", method_of(posterior).describe(posterior.settings))]


def _facts(spec: Specification) -> list[tuple[str, str]]:
    family, histories = spec.distribution.family, spec.outcome.histories
    facts = [("Formula", spec.formulas[0]), *(("", further) for further in spec.formulas[1:])]
    if spec.has_causes:
        facts.append(("Family", f"{family.name}, for each hazard; the formula predicts"))
        facts += [("", f"{part.outcome.label}: {_predicted(part)}") for part in spec.parts]
    else:
        facts.append(("Family", f"{family.name}; the formula predicts {_predicted(spec)}"))
    facts.append(("Data", _counts(spec)))
    if histories and histories.changing:
        facts.append(("", f"changing within subjects: {', '.join(histories.changing)}"))
    for number, part in enumerate(spec.parts):
        if isinstance(spline := part.distribution.family, SplineFamily):
            of = f"{part.outcome.label}: " if spec.has_causes else ""
            knots = ", ".join(f"{knot:.4g}" for knot in spline.knots)
            facts.append(("" if number else "Knots", of + knots))
    levels = [f"{name} ({len(factor.levels):,} levels)" for name, factor in spec.factors.items()]
    if levels:
        facts.append(("Groups", ", ".join(levels)))
    return facts


def _predicted(spec: Specification) -> str:
    distribution, success = spec.distribution, spec.outcome.observation.success
    location, link = distribution.family.location, distribution.link
    text = location if link == "identity" else f"{link}({location})"
    if success is not None:
        text += f" of {success!r}"
    return text + "".join(f" {modifier.formula_describes}" for modifier in distribution.modifiers)


def _counts(spec: Specification) -> str:
    records, support = spec.records, spec.distribution.family.support
    text, weight = counted(len(spec.frame), "row"), records.weight
    if histories := spec.outcome.histories:
        text, weight = histories.tally(), weight[histories.spells.is_first]
    else:
        text += spec.outcome.observation.tally(records, support)
    if records.truncated.any() and not histories:
        is_entry = support is Support.TIME and np.isinf(records.window_upper).all()
        how = "entered late" if is_entry else "truncated"
        text += f"; {weight[records.truncated].sum():,.10g} {how}"
    if spec.outcome.left.weights is not None:
        text += f"; counted by weight, {weight.sum():,.10g} in all"
    return text


def _prior_notes(spec: Specification, name: Name) -> str:
    priors = spec.priors
    notes = [] if name in priors.stated else ["default"]
    terms = [predictor.population for predictor in spec.predictors.values()]
    intercepts = [
        own.coefficients[0] for own in terms if own.coding.intercept and len(own.coefficients) > 1
    ]
    if name in priors.centred or (name in intercepts and name not in priors.stated):
        notes.append("at the predictors' means")
    elif name in intercepts:
        notes.append("at predictors = 0")
    if name in priors.trimmed:
        notes.append("without far-out rows")
    if name in priors.widened:
        notes.append("widened to suit the data")
    return f"  ({', '.join(notes)})" if notes else ""
