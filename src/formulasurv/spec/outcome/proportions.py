"""A proportion weighted by its number of trials, which is how R's glm takes a binomial count."""

from dataclasses import replace

import numpy as np
import pandas as pd

from formulasurv.data.frames import refuse_rows
from formulasurv.families.registry import family_named
from formulasurv.formula.foreign import family_advice
from formulasurv.formula.left_side import LeftSide
from formulasurv.formula.syntax import Bracketed, Call, Node, Operation, spell
from formulasurv.helpers.arrays import Floats, Ints
from formulasurv.likelihood import Family, Support

_MOST_DECIMALS = 7
_NOISE = 1e-8


def weights_as_trials(left: LeftSide, family: object) -> LeftSide:
    """`y / n | weights(n)` or `share | weights(n)` as successes in n trials, if `family` has them.

    With no family only the first is taken so, since a share alone could be for a beta regression.
    """
    if left.weights is None or left.has_trials or left.describes_times:
        return left
    if isinstance(family, str):
        family = family_named(family, family_advice(family))
    needs_trials = isinstance(family, Family) and family.support is Support.SUCCESSES
    share, trials = _bare(left.value), _bare(left.weights)
    if isinstance(share, Operation) and share.operators == ("/",):
        successes, total = map(_bare, share.operands)
        if total == trials and (needs_trials or family is None):
            return replace(left, value=successes, trials=trials, weights=None)
    if not needs_trials:
        return left
    factors = (Bracketed(x.place, x) if isinstance(x, Operation) else x for x in (share, trials))
    product = Operation(share.place, ("*",), tuple(factors))
    return replace(left, value=product, proportion=share, trials=trials, weights=None)


def _bare(node: Node) -> Node:
    """Without brackets or I() around it."""
    is_wrapped = isinstance(node, Bracketed) or (isinstance(node, Call) and node.function == "I")
    return _bare(node.children[0]) if is_wrapped and len(node.children) == 1 else node


def successes_of(left: LeftSide, share: Floats, trials: Floats, frame: pd.DataFrame) -> Floats:
    """The one count that gives each share, to as many decimals as it was written with."""
    assert left.proportion is not None
    assert left.trials is not None
    name, total = spell(left.proportion), spell(left.trials)
    share = np.where(trials == 0, 0.0, share)
    refuse_rows(
        ~((share >= 0) & (share <= 1 + _NOISE)),
        frame,
        f"With weights() as its trials, {name!r} must be a proportion from 0 to 1",
        f"For a percentage, write {name} / 100 | weights({total}). "
        f"For a count, write {name} | trials({total}).",
        share,
    )
    product = share * trials
    is_whole = np.abs(product - np.round(product)) < _NOISE
    if is_whole.all():
        return np.round(product)
    # The column was rounded. A cell such as 0.5 may have lost its last zeros.
    own = _decimals(share)
    decimals = np.where(is_whole, own.max(), np.maximum(own, min(2, own.max())))
    slack = trials * 0.5 * 10.0**-decimals + _NOISE
    least = np.maximum(np.ceil(product - slack), 0)
    most = np.minimum(np.floor(product + slack), trials)
    instead = f"give the counts themselves: y | trials({total})."
    problem = f"{name!r} is no whole number out of {total!r}, even allowing for rounding"
    advice = f"Correct one of the two, or {instead}"
    refuse_rows(least > most, frame, problem, advice, share)
    row = np.argmax(least < most)
    advice = (
        f"That could be {least[row]:,.0f} to {most[row]:,.0f} out of {trials[row]:,.0f}. "
        f"Keep more decimals, or {instead}"
    )
    refuse_rows(
        least < most, frame, f"{name!r} is rounded too far to give its count", advice, share
    )
    return least


def _decimals(values: Floats) -> Ints:
    """How many each was written with, from 1 up to `_MOST_DECIMALS`."""
    has_more = [np.abs(values - np.round(values, n)) > 1e-12 for n in range(1, _MOST_DECIMALS)]
    return 1 + np.sum(has_more, axis=0)
