"""Kaplan-Meier's and Turnbull's estimates, against lifelines and closed forms."""

import numpy as np
import pandas as pd
import pytest
from lifelines import KaplanMeierFitter
from numpy.testing import assert_allclose
from scipy import optimize
from support import fixed

import formulasurv as fs
from formulasurv.likelihood import Records
from formulasurv.likelihood.estimators import observed_cdf


def test_the_observed_curve_is_kaplan_meier_with_entry_and_weights(kidney):
    data = kidney.assign(entry=kidney.time * (kidney.id % 3) // 4, w=1 + kidney.id % 2)
    table = fs.prior_predictive("Surv(entry, time, status) | weights(w) ~ 1", data).ppc_ecdf_data(
        draws=5
    )
    theirs = KaplanMeierFitter().fit(data.time, data.status, entry=data.entry, weights=data.w)
    assert list(table) == ["value", "observed", "lower", "median", "upper"]
    assert list(table["value"]) == sorted(set(data.time))
    assert_allclose(table["observed"], theirs.cumulative_density_at_times(table["value"]))


def test_turnbulls_estimate_agrees_with_lifelines():
    rng = np.random.default_rng(0)
    times, width = rng.weibull(1.5, 150) * 10, rng.choice([2, 3, 5], 150)
    lower = np.floor(times / width) * width
    edges, cdf = observed_cdf(Records.of(lower, lower + width))
    # lifelines' intervals include their lower ends.
    theirs = KaplanMeierFitter().fit_interval_censoring(lower + 1e-6, lower + width, tol=1e-8)
    expected = 1 - theirs.survival_function_.reindex([6.0, 10.0, 15.0]).min(axis=1)
    assert_allclose(cdf[np.isin(edges, [6, 10, 15])], expected, atol=0.01)


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_times_that_differ_only_by_rounding_are_ties(unit):
    # As computed, the censoring comes just before the event, and the late entry just before both.
    data = pd.DataFrame({"t": [70.3 - 70.1, 60.3 - 60.1, 1, 2], "s": [0, 0, 0, 0.3 - 0.1]}) * unit
    assert data.t[1] < data.s[3] < data.t[0]
    fit = fs.prior_predictive("Surv(s, t, e) ~ 1", data.assign(e=[1, 0, 1, 1]), draws=5, seed=1)
    expected = [1 / 3, 2 / 3, 1]  # from R's survfit
    assert_allclose(fit.ppc_ecdf_data()["observed"], expected)
    assert_allclose(1 - fit.plot_survival().lines[1].get_ydata()[1:], expected)
    assert_allclose(fit.model.plot_data().axes[1].lines[0].get_ydata()[1:], expected)


def test_turnbulls_estimate_of_rows_inspected_once_is_isotonic_regression():
    rng = np.random.default_rng(0)
    visit = np.sort(rng.uniform(0, 25, 500))
    had_event = 10 * rng.weibull(1.5, 500) <= visit
    data = {"t": visit, "c": np.where(had_event, "left", "right")}
    fit = fixed("t | cens(c) ~ 1", data, "weibull", {"Intercept": 2.2, "shape": 1.5}, draws=5)
    expected = optimize.isotonic_regression(had_event).x
    assert_allclose(fit.ppc_ecdf_data()["observed"], expected, atol=1e-6)
    assert_allclose(1 - fit.plot_survival().lines[1].get_ydata()[1:], expected, atol=1e-6)


def test_turnbulls_estimate_under_right_truncation_is_kaplan_meier_backwards():
    rng = np.random.default_rng(0)
    times, ends = 10 * rng.weibull(1.5, 300), rng.uniform(5, 40, 300)
    times, ends = times[times < ends], ends[times < ends]
    edges, cdf = observed_cdf(Records.of(times, times, window_upper=ends))
    theirs = KaplanMeierFitter().fit(50 - times, entry=50 - ends)
    expected = theirs.survival_function_at_times(50 - edges[edges < times.max()] - 1e-9)
    assert_allclose(cdf[edges < times.max()], expected, atol=1e-5)


def test_an_early_event_in_the_first_to_enter_does_not_end_turnbulls_curve():
    rng = np.random.default_rng(0)
    times, entry = 10 * rng.weibull(1.5, 2000), np.sort(rng.uniform(0, 8, 2000))
    times[0] = 1
    times, entry = times[times > entry], entry[times > entry]
    lower = entry + (times - entry) // 2 * 2
    edges, cdf = observed_cdf(Records.of(lower, lower + 2, window_lower=entry))
    assert np.interp(10, edges, cdf) == pytest.approx(1 - np.exp(-1), abs=0.06)
