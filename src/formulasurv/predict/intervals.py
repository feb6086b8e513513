"""Medians and central intervals of draws."""

import numpy as np

from formulasurv.helpers.arrays import Floats

PROB = 0.95
NEGLIGIBLE_SHARE = 0.01
"""The share of draws that can be left out as undefined without changing what an interval says."""


def check_prob(prob: float) -> None:
    if not 0 < prob < 1:
        raise ValueError(f"prob is a probability, such as 0.95, not {prob!r}.")


def interval(draws: Floats, prob: float, attained: bool = False) -> Floats:
    """(lower, median, upper) over the first axis. Draws may be infinite; NaNs are left out.

    With `attained`, each is one of the draws, as suits counts: the ends are rounded outwards.
    """
    check_prob(prob)
    ordered = np.moveaxis(draws, 0, -1).copy()
    ordered.sort()
    last = np.maximum((~np.isnan(ordered)).sum(axis=-1, keepdims=True) - 1, 0)
    position = last * np.array([(1 - prob) / 2, 0.5, (1 + prob) / 2])
    if attained:
        position = np.round(position + np.array([-0.499, 0, 0.499]))
    below = np.take_along_axis(ordered, np.floor(position).astype(int), axis=-1)
    above = np.take_along_axis(ordered, np.ceil(position).astype(int), axis=-1)
    with np.errstate(invalid="ignore"):
        between = np.where(np.isinf(below), below, below + (above - below) * (position % 1))
    return np.moveaxis(between, -1, 0)
