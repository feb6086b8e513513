"""ns(): a natural cubic spline, with the columns that R's splines::ns gives."""

from typing import Any

import numpy as np
from scipy.interpolate import BSpline

from formulasurv.helpers.arrays import Floats


def straight_beyond_ends(spline: BSpline, x: Floats) -> Floats:
    """Its columns at x, each continued along its tangent outside the first and last knots."""
    inside = np.clip(x, spline.t[0], spline.t[-1])
    values, is_beyond = spline(inside), x != inside
    values[is_beyond] += (x - inside)[is_beyond, None] * spline(inside[is_beyond], nu=1)
    return values


class NaturalSpline:
    """Like formulae's transforms, it places its knots at its first call and then keeps them."""

    def __init__(self) -> None:
        self._spline: BSpline | None = None

    def __call__(self, x: Floats, *arguments: Any, **keywords: Any) -> Floats:
        if self._spline is None:
            names = ["df", "knots", "intercept", "Boundary.knots"]
            options = dict(zip(names, arguments, strict=False)) | keywords
            if len(options) < len(arguments) + len(keywords) or not set(options) <= set(names):
                raise ValueError("ns() takes df= or knots=, and Boundary.knots= and intercept=.")
            self._spline = _natural_basis(x, *map(options.get, names))
        return straight_beyond_ends(self._spline, x)


def _natural_basis(x: Floats, df: Any, knots: Any, intercept: Any, boundary: Any) -> BSpline:
    """The combinations of cubic B-splines that have no curvature at either boundary."""
    if intercept not in (None, True, False):
        raise ValueError("intercept= takes True or False.")
    ends = np.sort(np.array([x.min(), x.max()] if boundary is None else boundary, float, ndmin=1))
    if len(ends) != 2 or not -np.inf < ends[0] < ends[1] < np.inf:
        raise ValueError("Boundary.knots= takes two different numbers, such as c(0, 10).")
    inner = _inner_knots(x, ends, df, knots, least_df=2 if intercept else 1)
    padded = np.concatenate([np.repeat(ends[0], 4), inner, np.repeat(ends[1], 4)])
    kept = np.eye(len(inner) + 4)[:, 0 if intercept else 1 :]
    # Adding zero turns -0.0 into 0.0, whose sign would otherwise choose QR's reflections.
    curvatures = BSpline(padded, kept, 3)(ends, nu=2) + 0.0
    null_space = np.linalg.qr(curvatures.T, mode="complete").Q[:, 2:]
    return BSpline(padded, kept @ null_space, 3)


def _inner_knots(x: Floats, ends: Floats, df: Any, knots: Any, least_df: int) -> Floats:
    if knots is not None:
        inner = np.sort(np.array(knots, dtype=float, ndmin=1))
        if df is not None and df != len(inner) + least_df:
            raise ValueError(f"these knots give df={len(inner) + least_df}. Leave df= out.")
        advice = "Move them, or give Boundary.knots=."
    else:
        df = least_df if df is None else df
        if type(df) is not int or df < least_df:
            raise ValueError(f"df= takes a whole number, {least_df} or more.")
        within = x[(ends[0] <= x) & (x <= ends[1])]
        if not len(within):
            raise ValueError("no value lies between its Boundary.knots.")
        inner = np.quantile(within, np.linspace(0, 1, df - least_df + 2)[1:-1])
        advice = "Many values are tied at one end, so lower df=, give knots=, or use s()."
    if not ((ends[0] < inner) & (inner < ends[1])).all():
        raise ValueError(
            f"its knots must lie strictly between {ends[0]:g} and {ends[1]:g}. {advice}"
        )
    return inner
