"""Models and fits in words."""

import numpy as np
import pandas as pd

from formulasurv import notebook
from formulasurv.arrays import Bools
from formulasurv.description import Description
from formulasurv.errors import counted
from formulasurv.evaluate.diagnosis import Diagnosis
from formulasurv.families.family import Support
from formulasurv.families.records import Records
from formulasurv.families.spline import SplineFamily
from formulasurv.formula.coding import Name
from formulasurv.posterior import Posterior

_METHODS = {"nuts": "NUTS", "variational": "variational inference"}
_FORMATS = {"ess_bulk": "{:.0f}".format, "ess_tail": "{:.0f}".format, "r_hat": "{:.3f}".format}


def model_text(description: Description) -> str:
    priors, shown = description.priors, {}
    for name in description.scalars:
        if name in priors.scalars:
            shown[str(name)] = f"{priors.scalars[name]}{_prior_notes(description, name)}"
        else:
            shown[name.variable] = str(priors.correlations[name.variable])
    width = max(map(len, shown))
    lines = [f"  {name:<{width}} ~ {prior}" for name, prior in shown.items()]
    return "\n".join([_aligned(_facts(description)), "Priors:", *lines])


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
    settings = posterior.settings
    draws = f"{counted(settings.chains, 'chain')} of {settings.draws:,}"
    draws += f", by {_METHODS.get(settings.method)} on the {settings.engine} engine"
    if posterior.is_prior:
        draws = f"{posterior.count:,} from the prior"
    return [*_facts(posterior.description), ("Draws", draws)]


def _facts(description: Description) -> list[tuple[str, str]]:
    distribution, response = description.distribution, description.response
    family, link = distribution.family, distribution.link
    predicted = family.location if link == "identity" else f"{link}({family.location})"
    if response.success is not None:
        predicted += f" of {response.success!r}"
    if distribution.cure:
        predicted += " among those not cured"
    facts = [("Formula" * (i == 0), text) for i, text in enumerate(description.formulas)]
    facts += [
        ("Family", f"{family.name}; the formula predicts {predicted}"),
        ("Data", _counts(description)),
    ]
    if isinstance(family, SplineFamily):
        facts.append(("Knots", ", ".join(f"{knot:.4g}" for knot in family.knots)))
    levels = [
        f"{name} ({len(factor.levels):,} levels)" for name, factor in description.factors.items()
    ]
    return facts + [("Groups", ", ".join(levels))] * bool(levels)


def _counts(description: Description) -> str:
    records, totals = description.response.records, description.response.totals
    support, weight = description.distribution.family.support, records.weight
    is_time, open_ended = support is Support.TIME, records.right_censored

    def total(rows: Bools, noun: str) -> str:
        return f"{weight[rows].sum():,.10g} {noun}"

    text = counted(len(description.frame), "row")
    if totals is not None:
        text += f" in {totals.series.max() + 1:,} series"
        events = counted(weight[~open_ended].sum(), "event")
        text += f": {events} between inspections, {total(open_ended, 'right-censored')}"
    elif is_time or not records.exact.all():
        text += f": {_censoring(records, is_time)}"
    elif support in (Support.SUCCESSES, Support.BINARY):
        successes, trials = np.sum(weight * records.lower), np.sum(weight * records.trials)
        text += f": {successes:,.10g} successes in {counted(trials, 'trial')}"
    if records.truncated.any():
        is_entry = is_time and np.isinf(records.window_upper).all()
        text += f"; {total(records.truncated, 'entered late' if is_entry else 'truncated')}"
    if description.left.weights is not None:
        text += f"; counted by weight, {weight.sum():,.10g} in all"
    return text


def _censoring(records: Records, is_time: bool) -> str:
    bounded = ~records.exact & ~records.right_censored
    left = bounded & (
        records.lower <= np.maximum(records.window_lower, 0.0 if is_time else -np.inf)
    )
    exact, right, before, between = (
        records.weight[rows].sum()
        for rows in (records.exact, records.right_censored, left, bounded & ~left)
    )

    def detail(totals: dict[str, float]) -> str:
        parts = [f"{total:,.10g} {kind}" for kind, total in totals.items() if total]
        return f" ({', '.join(parts)})" if parts else ""

    # An event is no less an event for being known only to lie before a time, or between two.
    if is_time and before + between:
        kinds = detail({"exact": exact, "left-censored": before, "interval-censored": between})
        return f"{counted(exact + before + between, 'event')}{kinds}, {right:,.10g} right-censored"
    kinds = detail({"right": right, "left": before, "interval": between})
    seen = counted(exact, "event" if is_time else "exact value")
    return f"{seen}, {right + before + between:,.10g} censored{kinds}"


def _prior_notes(description: Description, name: Name) -> str:
    priors = description.priors
    notes = [] if name in priors.stated else ["default"]
    intercepts = [
        p.coefficients[0]
        for p in description.predictors.values()
        if p.coding.intercept and p.coefficients[1:]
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
