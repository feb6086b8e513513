"""Survival, hazard, quantiles and restricted means of a mixture of event times.

S is the mixture's survival function, f its density, and H = -log S its cumulative hazard.
"""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import integrate, special

from formulasurv.helpers.arrays import Bools, Floats
from formulasurv.likelihood import Records
from formulasurv.predict import elementwise
from formulasurv.predict.mixture import Mixture

_MOST_STEPS = 100
_LOG_FOREVER = 700
"""A log time that stands for infinity: exp() overflows just past it."""


class Curves:
    """Times run from 0, among those still free of the event at `given`, which may differ by row.

    Every method returns (draws, 1, rows). A mixture's hazard and quantiles are those of its
    averaged survival curve, not averages of its components' own.
    """

    def __init__(self, mixture: Mixture, given: Floats | float = 0.0) -> None:
        self.mixture, self.given = mixture, given

    def survival(self, time: Floats | float) -> Floats:
        return np.exp(-self.cumhaz(time))

    def cdf(self, time: float) -> Floats:
        if np.any(self.given) or time == 0:
            return -np.expm1(-self.cumhaz(time))
        cdfs = np.exp(self.mixture.log_probability(-np.inf, time))  # 1 - S would lose small ones
        return np.minimum(self.mixture.average(cdfs), 1.0)

    def cumhaz(self, time: Floats | float) -> Floats:
        return np.maximum(self._log_s_given - self._log_survival(np.maximum(time, self.given)), 0.0)

    def hazard(self, time: float) -> Floats:
        time = max(time, np.finfo(float).tiny)
        log_density = self.mixture.log_average(self.mixture.log_probability(time, time))
        log_survival = self._log_survival(time)
        log_hazard = np.where(log_survival == -np.inf, np.inf, log_density - log_survival)
        return np.where(time >= self.given, np.exp(log_hazard), 0.0)

    def rmst(self, time: Floats | float) -> Floats:
        """The area under the curve up to `time`. Setting t = v^4 smooths a steep fall at first."""
        start = np.minimum(time, self.given)
        span = time - start
        if not span.any():
            return self._where_defined(start)
        return start + self._area(lambda v: (start + span * v**4, 4 * span * v**3))

    def mean(self) -> Floats:
        """E(T | T > g) = g + (E(T) - RMST(g)) / S(g), which is exact even for heavy tails.

        The difference cancels where S(g) is small. There the tail is integrated, with t = g / v^2.
        """
        mixture = self.mixture
        means = elementwise.mean(mixture.distribution, mixture.linear, Records.of(0.0, 0.0))
        overall = mixture.average(means)
        if not np.any(self.given):
            return overall
        rest = (overall - Curves(mixture).rmst(self.given)) / np.exp(self._log_s_given)
        if (is_late := (self._log_s_given < -4) & np.isfinite(overall)).any():
            direct = self._area(lambda v: (self.given / v**2, 2 * self.given / v**3), is_late)
            rest = np.where(is_late, direct, rest)
        return self.given + np.where(np.isinf(overall), np.inf, rest)

    def quantile(self, probability: float) -> Floats:
        """Solves S(t) = (1 - p) S(given). The components' own quantiles bracket the root."""
        mixture, target = self.mixture, self._log_s_given + np.log1p(-probability)
        quantiles = elementwise.inverse_survival(mixture.distribution, mixture.linear, target)
        if mixture.is_single:
            return quantiles
        logs = _bounded_log(quantiles)
        low, high = logs.min(mixture.axes, keepdims=True), logs.max(mixture.axes, keepdims=True)
        never = (high == _LOG_FOREVER) & ~(self._log_survival(np.exp(high)) <= target)
        finite = np.where(logs < _LOG_FOREVER, logs, low)
        guess = np.clip(mixture.average(finite), low, high)
        for _ in range(_MOST_STEPS):
            guess, before = self._newton_step(guess, low, high, target), guess
            if not np.any(~never & (np.abs(guess - before) > 1e-6)):
                break
        return np.where(never, np.inf, np.exp(guess))

    def _newton_step(self, log_time: Floats, low: Floats, high: Floats, target: Floats) -> Floats:
        """Newton's step on log H against log t, which is nearly straight, with slope t f / (S H).

        It narrows the bracket `low`, `high` in place, and bisects if the step would leave it.
        """
        time = np.exp(log_time)
        log_survival = self._log_survival(time)
        log_density = self.mixture.log_average(self.mixture.log_probability(time, time))
        np.copyto(low, log_time, where=log_survival > target)
        np.copyto(high, log_time, where=log_survival <= target)
        with np.errstate(all="ignore"):
            slope = np.exp(log_density - log_survival + log_time) / -log_survival
            proposal = log_time - np.log(log_survival / target) / slope
        return np.where((proposal >= low) & (proposal <= high), proposal, (low + high) / 2)

    @cached_property
    def _log_s_given(self) -> Floats:
        return self._log_survival(self.given)

    def _log_survival(self, time: Floats | float) -> Floats:
        return self.mixture.log_average(self.mixture.log_probability(time, np.inf))

    def _where_defined(self, values: Floats) -> Floats:
        """NaN where S(given) is zero or NaN, since nothing can be conditioned on that."""
        return np.where(np.isfinite(self._log_s_given), values, np.nan)

    def _area(self, time_at: Callable[[float], Any], wanted: Bools | bool = True) -> Floats:
        """The area under the curve, as the integral of S(t(v)) |t'(v)| over v in (0, 1).

        `time_at` gives t(v) and |t'(v)|. The method is adaptive Gauss-Kronrod quadrature.
        """

        def height(v: float) -> Floats:
            time, slope = time_at(v)
            return np.nan_to_num(self.survival(time)) * slope * wanted

        # quad_vec always splits its range, at twice the cost, so it is first tried in one piece.
        quadrature = partial(integrate.quad_vec, height, 0, 1, epsrel=1e-3, norm="max")
        area, error = quadrature(limit=1, quadrature="gk21")
        if not error < 1e-4 * area.max():
            area, error = quadrature(limit=40, quadrature="gk15")
        return self._where_defined(area)


class AveragedCurves:
    """The weighted average of rows' curves, each first conditioned on its own given time.

    Every method returns (draws, 1, 1).
    """

    def __init__(self, each: Curves, shares: Floats) -> None:
        self.each, self.shares = each, shares

    def survival(self, time: Floats | float) -> Floats:
        return self._average(self.each.survival(time))

    def cdf(self, time: float) -> Floats:
        return self._average(self.each.cdf(time))

    def cumhaz(self, time: float) -> Floats:
        logs = special.logsumexp(-self.each.cumhaz(time), -1, self.shares, keepdims=True)
        return np.maximum(-logs, 0.0)

    def hazard(self, time: float) -> Floats:
        """The rows' hazards, each weighted by its share of those still at risk."""
        at_risk = np.exp(self.cumhaz(time) - self.each.cumhaz(time))
        return self._average(np.where(at_risk == 0, 0.0, at_risk * self.each.hazard(time)))

    def rmst(self, time: float) -> Floats:
        return self._average(self.each.rmst(time))

    def mean(self) -> Floats:
        return self._average(self.each.mean())

    def quantile(self, probability: float) -> Floats:
        """By bisection in log time, between the rows' own quantiles."""
        logs = _bounded_log(self.each.quantile(probability))
        low, high = logs.min(axis=-1, keepdims=True), logs.max(axis=-1, keepdims=True)
        while np.any(high - low > 1e-6):
            middle = (low + high) / 2
            is_early = self.survival(np.exp(middle)) > 1 - probability
            low, high = np.where(is_early, middle, low), np.where(is_early, high, middle)
        return np.where(high == _LOG_FOREVER, np.inf, np.exp(high))

    def _average(self, values: Floats) -> Floats:
        return np.where(self.shares > 0, values * self.shares, 0.0).sum(axis=-1, keepdims=True)


def _bounded_log(times: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.clip(np.log(times), -_LOG_FOREVER, _LOG_FOREVER)
