"""Proportional hazards with a smooth baseline: a natural cubic spline in log time.

    log H(t) = log(rate * reference) + the integral of slope(x) from log(reference) to log(t)

The slope is a positive mix of B-splines, so H always rises. The logs of the mix's weights take a
random walk around log(shape), whose steps are the family's further parameters. With no steps the
family is Weibull, and beyond the outer knots it is Weibull whatever the steps.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev
from scipy.interpolate import BSpline

from formulasurv.errors import DataError
from formulasurv.families import spline_kernel
from formulasurv.families.standard import NODES, WEIGHTS
from formulasurv.helpers.arrays import Floats, weighted_quantiles
from formulasurv.likelihood import Family, Parameter, Records, Support

MAX_KNOTS = 20
_INTERPOLATED = 14


@dataclass(frozen=True)
class Spline:
    """The spline family with knots of your choice, to pass as `family=`.

    Use it where you would use a Cox model: it has proportional hazards, and estimates a smooth
    baseline hazard from the data. `family="spline"` is short for `Spline()`. The prior keeps the
    curve smooth, so it does little harm to have more knots than you need.

    Parameters
    ----------
    knots
        The number of inner knots, which go at quantiles of the event times, or a list of their
        times. There may be up to 20. The two outer knots are at the first and the last event.

    Examples
    --------
    >>> import formulasurv as fs
    >>> kidney = fs.load_dataset("kidney")
    >>> print(fs.Model("Surv(time, status) ~ sex", kidney, fs.Spline(knots=[30, 90])))
    Formula: Surv(time, status) ~ sex
    ...
    Knots:   2, 30, 90, 562
    ...
    """

    knots: int | Sequence[float] = 5

    def __post_init__(self) -> None:
        is_count = isinstance(self.knots, int | np.integer) and 0 <= self.knots <= MAX_KNOTS
        if not (is_count or (np.ndim(self.knots) == 1 and np.size(self.knots) <= MAX_KNOTS)):
            raise ValueError(
                f"knots must be a count up to {MAX_KNOTS}, or a list of times, not {self.knots!r}."
            )

    def family(self, records: Records, of: str = "") -> Family:
        """With its knots placed among these records. In a message, `of` says whose events."""
        events = records[np.isfinite(records.upper) & (records.weight > 0)]
        times = (np.maximum(events.lower, 0) + events.upper) / 2
        if len(np.unique(times)) < 2:
            raise DataError(
                f"The spline family needs events{of} at two or more times. Use 'weibull'."
            )

        def quantiles(shares: Any) -> Floats:
            return weighted_quantiles(times, shares, events.weight)

        if np.ndim(self.knots):
            inner = np.asarray(self.knots, dtype=float)
            if not ((times.min() < inner) & (inner < times.max())).all():
                raise DataError(
                    f"Knots must lie between the first and last events{of}, {times.min():g} and "
                    f"{times.max():g}."
                )
        else:
            inner = quantiles(np.linspace(0, 1, np.add(self.knots, 2))[1:-1])
        knots = np.unique([times.min(), *inner, times.max()])
        return spline_family(tuple(knots), float(quantiles(0.5)))


@dataclass(frozen=True, eq=False)
class SplineFamily(Family):
    knots: tuple[float, ...] = ()
    reference: float = 1.0

    @property
    def steps(self) -> tuple[Parameter, ...]:
        return self.parameters[1:]

    def __reduce__(self) -> tuple[Any, ...]:
        return spline_family, (self.knots, self.reference)


def spline_family(knots: tuple[float, ...], reference: float) -> Family:
    baseline = _Baseline(np.log(knots), np.log(reference))
    steps = [
        Parameter(f"spline_{k}", "normal(0, 0.5)", "identity") for k in range(1, len(knots) - 1)
    ]
    return SplineFamily(
        "spline",
        Support.TIME,
        location=f"mean hazard up to time {reference:.4g}",
        links=("log",),
        parameters=(Parameter("shape", "lognormal(0.25, 1)"), *steps),
        mean=baseline.mean,
        draw=lambda rng, trials, *values: baseline.inverse_survival(
            -rng.standard_exponential(values[0].shape), *values
        ),
        inverse_survival=baseline.inverse_survival,
        kernel=baseline,
        ratio="hazard",
        hazard_power=lambda *parameters: np.array(1.0),
        knots=knots,
        reference=reference,
    )


class _Baseline:
    """The basis, as the compiled kernel and the NumPy functions need it."""

    def __init__(self, knots: Floats, origin: float) -> None:
        self.knots, self.origin, self.width = knots, origin, len(knots)
        # Tying the outer pairs of B-splines makes the slope level off at the outer knots.
        tied = np.pad(np.eye(len(knots) - 1), [(1, 1), (0, 0)], mode="edge")
        self.slope = BSpline(np.pad(knots, 2, mode="edge"), tied, 2)
        self.rise = self.slope.antiderivative()

    @property
    def address(self) -> int:
        return spline_kernel.address()

    def points(self, values: Floats, trials: Floats) -> Floats:
        """Rows: log time, the origin, and each basis function's integral and then its value."""
        x = np.log(values)
        inside = np.clip(x, self.knots[0], self.knots[-1])
        slopes = self.slope(inside).T
        rises = (self.rise(inside) - self.rise(self.origin)).T + slopes * (x - inside)
        return np.ascontiguousarray(np.vstack([x, np.full(len(x), self.origin), rises, slopes]))

    def inverse_survival(
        self, log_survival: Floats, rate: Floats, shape: Floats, *steps: Floats
    ) -> Floats:
        walk = np.cumsum(np.stack(np.broadcast_arrays(0 * shape, *steps), axis=-1), axis=-1)
        weights = shape[..., None] * np.exp(walk - walk.mean(axis=-1, keepdims=True))
        heights = weights @ (self.rise(self.knots) - self.rise(self.origin)).T
        slopes = weights @ self.slope(self.knots).T
        target = np.log(-log_survival / rate) - self.origin
        inner_knots = range(1, len(self.knots) - 1)
        piece = sum((target > heights[..., k] for k in inner_knots), np.zeros(1, int))
        target, piece, _ = np.broadcast_arrays(target, piece, heights[..., 0])

        def ends(table: Floats) -> list[Floats]:
            table = np.broadcast_to(table, (*piece.shape, len(self.knots)))
            return [np.take_along_axis(table, k[..., None], -1)[..., 0] for k in (piece, piece + 1)]

        # A cubic piece is fixed by the heights and slopes at its ends.
        (low, high), (first, last), width = ends(heights), ends(slopes), np.diff(self.knots)[piece]
        a = first * width
        c = a + last * width - 2 * (high - low)
        b, wanted = high - low - a - c, np.clip(target, low, high) - low
        u = wanted / (high - low)
        for _ in range(50):
            step = (u * (a + u * (b + u * c)) - wanted) / (a + u * (2 * b + 3 * u * c))
            u = np.clip(u - step, u / 2, (1 + u) / 2)
            if not np.any(np.abs(step) > 1e-6):
                break
        beyond = np.minimum(target - low, 0) / first + np.maximum(target - high, 0) / last
        return np.exp(self.knots[piece] + u * width + beyond)

    def mean(self, rate: Floats, *others: Floats) -> Floats:
        cells = rate[0].size
        if cells <= _INTERPOLATED or any(values[0].size > 1 for values in others):
            # Over the eighth root of the survival probability, the integrand has no sharp peak.
            terms = (self.inverse_survival(8 * np.log(u), rate, *others) * 8 * u**7 for u in NODES)
            return np.asarray(sum(map(np.multiply, WEIGHTS, terms, strict=True)))
        # Within a draw the log mean is a smooth function of the log rate alone.
        logs = np.log(rate).reshape(len(rate), cells)
        centre, reach = (logs.max(axis=1) + logs.min(axis=1)) / 2, np.ptp(logs, axis=1) / 2 + 1e-9
        nodes = chebyshev.chebpts1(_INTERPOLATED)
        rates = np.exp(centre[:, None] + np.outer(reach, nodes))
        means = self.mean(rates, *(values.reshape(-1, 1) for values in others))
        series = np.linalg.solve(chebyshev.chebvander(nodes, _INTERPOLATED - 1), np.log(means).T)
        log_means = chebyshev.chebval((logs.T - centre) / reach, series, tensor=False)
        return np.exp(log_means).T.reshape(rate.shape)


SPLINE = spline_family((0.5, 1.0, 2.0, 4.0, 8.0), 2.0)
"""Stands in for the family until the data have placed its knots."""
