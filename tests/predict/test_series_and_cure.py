"""Counts of running totals at each row's time, and predictions among the uncured."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats
from support import fixed

SHEET = pd.DataFrame({"day": [6, 2, 4, 3, 5], "dish": list("aaabb"), "n": [20, 20, 20, 10, 10]})
SHEET["y"] = [5, 1, 3, 2, 4]
TIMES = stats.expon(scale=4)


def totals(term, *further, draws=1, **values):
    formulas = [f"y | trials(n) + {term}(day, dish) ~ 1", *further]
    return fixed(formulas, SHEET, "exponential", {"Intercept": np.log(4), **values}, draws=draws)


@pytest.mark.parametrize(("term", "since"), [("cumulative", 0), ("inspections", [4, 0, 2, 0, 3])])
def test_the_mean_and_a_response_are_counts_like_the_datas(term, since):
    fit, share = totals(term, draws=4000), TIMES.cdf(SHEET["day"]) - TIMES.cdf(since)
    assert_allclose(fit.predict()["estimate"], SHEET["n"] * share)
    assert_allclose(fit.predict("mean", SHEET.drop(columns="y"))["estimate"], SHEET["n"] * share)
    counts = fit.predict_draws("response", seed=1).to_numpy()[0]
    assert_allclose(counts.mean(axis=0), SHEET["n"] * share, atol=0.15)
    assert_allclose(counts.var(axis=0), SHEET["n"] * share * (1 - share), rtol=0.1)
    assert_allclose(fit.predict("mean_time")["estimate"], 4)


def test_a_simulated_series_never_falls_however_long():
    rows = {"day": np.linspace(0, 10, 300), "n": 50}
    counts = totals("cumulative", draws=4000).predict_draws("response", rows, seed=1)
    assert (counts.diff("row") >= 0).all()


def test_the_uncured_have_the_familys_own_distribution():
    fit = totals("cumulative", "cure ~ 1", cure_Intercept=1, draws=2000)
    assert fit.predict("quantile", {}, at=0.5)["estimate"].item() == np.inf
    assert_allclose(fit.predict("quantile", {}, at=0.5, uncured=True)["estimate"], TIMES.median())
    assert_allclose(fit.predict("effective_dose", {}, along="day")["estimate"], TIMES.median())
    assert_allclose(fit.predict("mean_time", {}, uncured=True)["estimate"], 4)


def test_an_average_over_the_uncured_counts_each_row_by_its_share_of_them():
    data = {"t": [1.0, 2], "x": [0, 1]}
    values = {"Intercept": 0, "x": 2, "cure_Intercept": -1, "cure_x": 2}
    fit = fixed(["t ~ x", "cure ~ x"], data, "exponential", values, draws=4000)
    means, shares = np.exp([0, 2]), special.expit([1, -1])

    def predicted(kind, at=None):
        return fit.predict(kind, at=at, standardize=True, uncured=True)["estimate"].item()

    assert predicted("mean") == pytest.approx(shares @ means)
    assert predicted("survival", 2) == pytest.approx(shares @ np.exp(-2 / means))
    median = optimize.brentq(lambda t: shares @ np.exp(-t / means) - 0.5, 0, 9)
    assert predicted("quantile", 0.5) == pytest.approx(median)
    responses = fit.predict_draws("response", uncured=True, seed=1)
    assert_allclose(responses.mean(["chain", "draw"]), means, rtol=0.06)


@pytest.mark.parametrize(
    ("further", "options", "message"),
    [
        ([], {"kind": "survival", "at": 1, "uncured": True}, "Add the formula 'cure ~ 1'"),
        (["cure ~ 1"], {"kind": "cure", "uncured": True}, "'cure' is not one"),
        (["cure ~ 1"], {"kind": "mean", "uncured": True}, "ask for 'mean_time'"),
        ([], {"kind": "mean", "given": 2}, "ask for 'mean_time'"),
    ],
)
def test_bad_requests(further, options, message):
    with pytest.raises(ValueError, match=message):
        totals("cumulative", *further).predict(**options)
