"""Effective doses, against closed forms and SciPy's root finder."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special
from support import fixed

import formulasurv as fs

DATA = pd.DataFrame({"x": np.tile([1.0, 2, 4, 8, 16, 32], 2), "g": np.repeat(["a", "b"], 6)})
DATA = DATA.assign(y=np.tile([1, 2, 4, 6, 8, 9], 2), n=np.repeat([10, 30], 6))
SHARES = np.array([0.2, 0.5, 0.8])


def curve(right, values, *further, **options):
    return fixed([f"y | trials(n) ~ {right}", *further], DATA, None, values, **options)


def doses(fit, newdata, **options):
    return fit.predict("effective_dose", newdata, along="x", at=SHARES, **options)["estimate"]


@pytest.mark.parametrize(
    ("term", "slope", "inverse"),
    [
        ("x", 0.2, lambda u: u),
        ("log(x)", 1.5, np.exp),
        ("log10(x)", 3, lambda u: 10**u),
        ("sqrt(x)", 1, np.square),
        ("log(x + 1)", 1.5, np.expm1),
        ("I(1 / x)", 6, np.reciprocal),
    ],
)
def test_it_inverts_the_term(term, slope, inverse):
    shares = SHARES[::-1] if term == "I(1 / x)" else SHARES  # that curve falls
    expected = inverse((special.logit(shares) + 3) / slope)
    assert_allclose(doses(curve(term, {"Intercept": -3, term: slope}), {}), expected, rtol=5e-4)


@pytest.mark.parametrize("slope", [1.5, -1.5])
def test_the_share_is_of_the_way_between_the_ends(slope):
    values = {"Intercept": -2 * slope, "log(x)": slope, "floor_Intercept": -1}
    values |= {"ceiling_Intercept": 1, "zi_Intercept": -2}
    fit = curve("log(x)", values, "floor ~ 1", "ceiling ~ 1", "zi ~ 1", link="cloglog")
    start, *found, end = fit.predict("probability", {"x": [0, *doses(fit, {}), 1e30]})["estimate"]
    assert_allclose((np.array(found) - start) / (end - start), SHARES)


@pytest.mark.parametrize("groups", ["fitted", "typical", "new", "average"])
@pytest.mark.parametrize("effects", ["(1|g)", "(log(x)||g)"])
def test_it_is_where_the_probability_of_those_groups_reaches_the_share(groups, effects):
    values = {"Intercept": -3, "log(x)": 1.7, "1|g_sigma": 0.4}
    values |= {"log(x)|g_sigma": 0.15} if "||" in effects else {}
    fit, options = curve(f"log(x) + {effects}", values), {"groups": groups, "seed": 1}
    found = doses(fit, {"g": "b"}, **options)
    reached = fit.predict("probability", {"x": found.to_numpy(), "g": "b"}, **options)
    assert_allclose(reached["estimate"], SHARES, atol=1e-4)


def test_an_average_is_that_of_the_averaged_curve():
    values = {"Intercept": -3, "log(x)": 2, "g": -1, "floor_Intercept": -3, "floor_g": 3}
    fit = curve("log(x) + g", values, "floor ~ g")

    def probability(x):
        return fit.predict("probability", DATA.assign(x=x), standardize=True)["estimate"].item()

    start = probability(0)
    expected = [
        optimize.brentq(lambda x, q=q: probability(x) - start - q * (1 - start), 1, 32)
        for q in SHARES
    ]
    assert_allclose(doses(fit, None, standardize=True), expected, rtol=1e-5)


def test_a_ratio_is_the_relative_potency():
    fit = curve("log(x) + g", {"Intercept": -3, "log(x)": 2, "g": -1})
    table = fit.contrast("effective_dose", "g", ["a", "b"], at=SHARES, scale="ratio")
    assert_allclose(table["estimate"], np.exp(0.5))
    assert list(fit.predict("effective_dose")) == ["g", "at", "estimate", "lower", "upper"]


def test_along_a_smooth_each_draw_reaches_the_share(discs):
    fit = fs.fit("count | trials(10) ~ s(time)", discs, seed=1)
    found = fit.predict_draws("effective_dose", {}, at=0.3).to_numpy()[0, :20, 0, 0]
    reached = fit.predict_draws("probability", {"time": found}).to_numpy()[0, :20]
    assert_allclose(reached.diagonal(), 0.3, atol=1e-4)


def test_draws_that_never_get_there_are_kept():
    """The parabola's peak is below one half where the curvature is below -0.0075."""
    values = {"Intercept": -3, "x": 0.3, "I(x**2)": "uniform(-0.008, -0.006)"}
    fit = curve("x + I(x**2)", values, draws=2000)
    with pytest.warns(fs.FormulasurvWarning, match="2.% of the draws the curve never reaches"):
        table = fit.predict("effective_dose", {}, at=0.5)
    assert table["upper"].item() == np.inf
    assert table["estimate"].item() == pytest.approx(np.roots([-0.007, 0.3, -3]).min(), rel=0.02)


def test_a_dose_beyond_its_own_levels_range_gets_a_warning():
    data = DATA.assign(x=DATA["x"] * np.where(DATA["g"] == "b", 100, 1))
    fit = fixed("y | trials(n) ~ log(x) + g", data, None, {"Intercept": -3, "log(x)": 1, "g": -1})
    with pytest.warns(fs.FormulasurvWarning, match="54.6 lies outside .* 100 to 3200"):
        fit.predict("effective_dose", {"g": "b"})


def test_a_curve_of_unknown_direction_gets_a_warning():
    with pytest.warns(fs.FormulasurvWarning, match="runs the other way"):
        curve("x", {"Intercept": 0, "x": "normal(1, 1)"}, draws=200).predict("effective_dose", {})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fit.predict("effective_dose"), "along=: one of 'x', 'n'"),
        (lambda fit: fit.predict("effective_dose", along="g"), "Choose from 'x', 'n'"),
        (lambda fit: fit.predict("effective_dose", along="x", at=50), "between 0 and 1"),
        (lambda fit: fit.predict("mean", along="x"), "takes no along="),
        (lambda fit: fit.contrast("effective_dose", "x", [1, 2], along="x"), "Contrast another"),
    ],
)
def test_bad_requests(call, message):
    with pytest.raises(ValueError, match=message):
        call(curve("x + n + g", {}))
