"""s() against mgcv, and against simulated curves."""

import json
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize
from support import SHARED, names, needs_shared, shared_data

import formulasurv as fs
from formulasurv.likelihood import LOCATION
from formulasurv.predict.hazard_ratios import hazard_ratio_tables
from formulasurv.spec import Name
from formulasurv.spec.terms.spline_bases import CubicBasis, CyclicBasis

GRID = np.linspace(0.02, 0.98, 25)


def wave(x):
    return np.sin(2 * np.pi * x)


@pytest.fixture(scope="module")
def data():
    rng, n = np.random.default_rng(1), 240
    x, g = np.linspace(0, 1, n), np.resize(["a", "b"], n)
    columns = {"x": x, "g": g, "z": rng.normal(size=n), "month": np.resize(np.arange(1, 13), n)}
    columns |= {"y": rng.normal(wave(x), 0.3), "t": np.exp(wave(x)) * rng.weibull(2, n)}
    return pd.DataFrame(columns).assign(two=1 + (g == "a"), event=rng.random(n) < 0.8)


def prior_curves(formula, data, newdata=None):
    fit = fs.prior_predictive(formula, data, "gaussian", draws=20, seed=1)
    return fit.predict_draws("linear", newdata).to_numpy()


def assert_follows(fit, newdata, truth):
    band = fit.predict("linear", newdata)
    assert (np.abs(band["estimate"] - truth) < band["upper"] - band["lower"]).all()
    assert (band["upper"] - band["lower"]).median() < 0.6


def test_basis_and_penalty_are_those_of_mgcv():
    # gam(y ~ s(x, bs="cr", k=5), sp=1): its degrees of freedom, and predictions at `new`.
    freedom, expected = 4.0904457, [-1.2697132, 4.2903072, 1.9049102, 11.3343437]
    x, new = np.array([0.3, 1, 1, 2.5, 4, 4.5, 7, 9, 12, 20]), np.array([-2.0, 3, 10, 25])
    y, basis = np.array([1, 3, 2, 5, 4, 6, 2, 1, 3, 7]), CubicBasis(x)
    basis.learn(5)
    fitted, predicted = (np.hstack([np.vander(v, 2), basis.columns(v)]) for v in (x, new))

    def solver(penalty):
        return np.linalg.solve(fitted.T @ fitted + np.diag([0, 0, *[penalty] * 3]), fitted.T)

    penalty = optimize.brentq(lambda p: np.trace(fitted @ solver(p)) - freedom, 1e-6, 1e3)
    assert_allclose(predicted @ solver(penalty) @ y, expected, atol=1e-5)


def test_cyclic_weights_are_the_curvature_and_the_curve_repeats():
    basis, x = CyclicBasis(np.arange(1.0, 13), 12), np.linspace(0, 12, 1202)
    basis.learn(10)
    curvature = np.diff(basis.columns(x), 2, axis=0)
    penalty = curvature.T @ curvature
    assert_allclose(penalty / penalty[0, 0], np.eye(8), atol=0.005)
    assert_allclose(basis.columns(x - 36), basis.columns(x), atol=1e-8)


def test_the_basis_that_saved_weights_refer_to_does_not_change():
    basis = CubicBasis(np.array([0.0, 1, 2, 4, 7, 11]))
    basis.learn(5)
    assert_allclose(
        basis.columns(np.array([3.0])), [[-0.8752042, -0.01304284, 0.27417002]], atol=1e-7
    )


@needs_shared
def test_the_motorcycle_curve_agrees_with_mgcv():
    answers = json.loads((SHARED / "reference/answers.json").read_text())
    theirs = pd.DataFrame(answers["mcycle"]["values"])
    fit = fs.fit("accel ~ s(times, k=20)", shared_data("mcycle"), "gaussian", seed=1)
    ours = fit.predict("mean", theirs[["times"]])
    assert ((ours["estimate"] - theirs["estimate"]).abs() < theirs["se"]).all()
    assert fit.engine == "compiled"
    assert fit.diagnose().ok
    assert list(fit.summary().index) == ["Intercept", "times", "s(times)_sigma", "sigma"]


def test_bands_cover_a_simulated_curve():
    rng, x, covered = np.random.default_rng(2), np.linspace(0, 1, 150), []
    for seed in range(20):
        study = {"x": x, "y": rng.normal(wave(x), 0.5)}
        fit = fs.fit("y ~ s(x)", study, "gaussian", chains=2, seed=seed)
        band = fit.predict("linear", {"x": GRID})
        covered.append((band["lower"] < wave(GRID)) & (wave(GRID) < band["upper"]))
    assert 0.90 <= np.mean(covered) <= 0.99


def test_a_straight_truth_comes_out_straight(data):
    fit = fs.fit("y ~ s(x)", data.assign(y=2 * data.x + 0.3 * data.z), "gaussian", seed=1)
    curve = fit.predict("linear", {"x": GRID})["estimate"]
    # The line's own standard error is 0.02 at its centre, and 0.04 at its ends.
    assert np.std(curve - np.polyval(np.polyfit(GRID, curve, 1), GRID)) < 0.02
    assert fit.summary().loc["x", "median"] == pytest.approx(2, abs=0.2)


def test_the_default_scale_is_widened_only_for_a_curve_that_needs_it(data):
    def priors(y):
        return fs.Model("y ~ s(x, k=30)", data.assign(y=y), "gaussian")._spec.priors

    scale, fast = Name("s(x)_sigma"), priors(wave(6 * data.x) + 0.3 * data.z)
    assert scale in fast.widened
    assert 1 / fast.scalars[scale].arguments[0] > 5
    assert not priors(data.y).widened
    assert not priors(data.z).widened


def test_each_level_has_its_own_level_slope_and_wiggles(data):
    y = np.where(data.g == "a", data.y, 3 - 2 * data.x + 0.3 * data.z)
    fit = fs.fit("y ~ s(x, k=7, by=g)", data.assign(y=y), "gaussian", seed=1)
    assert_follows(fit, {"x": GRID, "g": "a"}, wave(GRID))
    assert_follows(fit, {"x": GRID, "g": "b"}, 3 - 2 * GRID)
    with pytest.raises(fs.DataError, match="'c'"):
        fit.predict("linear", {"x": 0.5, "g": "c"})


def test_a_number_multiplies_the_whole_curve(data):
    y = data.y - wave(data.x) + data.z * (2 + wave(data.x))
    fit = fs.fit("y ~ s(x, by=z)", data.assign(y=y), "gaussian", seed=1)
    assert_follows(fit, {"x": GRID, "z": 1.0}, 2 + wave(GRID))
    assert_follows(fit, {"x": GRID, "z": 0.0}, 0)


def test_a_number_that_may_be_a_category_gets_a_warning(data):
    with pytest.warns(fs.FormulasurvWarning, match=r"by=factor\(two\)"):
        fs.Model("y ~ s(x, by=two)", data, "gaussian")
    with warnings.catch_warnings(action="error"):
        fs.Model("y ~ s(x) + s(x, by=two)", data, "gaussian")


def test_a_season_is_found_beside_group_effects(data):
    rng, site = np.random.default_rng(3), np.arange(len(data)) // 24
    counts = rng.poisson(np.exp(2 + wave(data.month / 12) + rng.normal(0, 0.3, 10)[site]))
    formula = "y ~ s(month, bs='cc', period=12) + (1|site)"
    fit = fs.fit(formula, data.assign(y=counts, site=site), "poisson", seed=1)
    months = np.arange(0.0, 24)
    curve = fit.predict("linear", {"month": months}, groups="typical")["estimate"]
    assert_allclose(curve - curve.mean(), wave(months / 12), atol=0.2)
    assert fit.diagnose().ok


@pytest.mark.parametrize(
    ("right", "expected"),
    [
        ("s(x, k=5, bs='cr')", ["x", "s(x)_sigma"]),
        ("s(log(t), bs='tp')", ["log(t)", "s(log(t))_sigma"]),
        ("s(x / 2)", ["I(x / 2)", "s(x / 2)_sigma"]),
        ("s(x, by=g)", ["x", "g[b]", "x:g[b]", "s(x)_sigma"]),
        ("s(x, by=event)", ["x", "event", "x:event", "s(x)_sigma"]),
        ("s(x, by=z)", ["z", "center(x):z", "s(x)_sigma"]),
        ("s(x) + s(x, by=z)", ["x", "z", "x:z", "s(x)_sigma", "s(x, by=z)_sigma"]),
        ("s(month, bs='cc', period=12, by=g)", ["g[b]", "s(month)_sigma"]),
    ],
)
def test_names(data, right, expected):
    assert names(fs.Model(f"y ~ {right}", data, "gaussian")) == ["Intercept", *expected, "sigma"]


def test_a_further_formula_takes_a_smooth_and_its_prior(data):
    formulas, priors = ["Surv(t, event) ~ 1", "shape ~ s(x, k=5)"], {"shape_s(x)_sigma": 0.25}
    summary = fs.fit(formulas, data, priors=priors, seed=1).summary()
    assert summary.loc["shape_s(x)_sigma", "median"] == 0.25
    assert "shape_x" in summary.index


@pytest.mark.parametrize(("short", "long"), [("", "x + "), (", by=g", "x * g + ")])
def test_writing_out_the_straight_part_changes_nothing(data, short, long):
    curves = [prior_curves(f"y ~ {terms}s(x{short})", data) for terms in ("", long)]
    assert_allclose(*curves)


@pytest.mark.parametrize("right", ["s(x)", "s(x, by=g)", "s(x, by=z)", "s(x) + s(x, by=z)"])
def test_units_change_nothing(data, right):
    formula = f"y ~ {right}"
    data = data.assign(y=wave(3 * data.x) + data.y / 10)  # the default scale is widened for it
    other = data.assign(x=2000 + 365 * data.x, y=1e4 * data.y, z=data.z / 1e3)
    assert_allclose(prior_curves(formula, other) / 1e4, prior_curves(formula, data), atol=1e-6)


def test_new_rows_keep_the_basis_and_beyond_the_data_it_is_straight(data):
    with warnings.catch_warnings(action="error", category=fs.FormulasurvWarning):
        assert_allclose(
            prior_curves("y ~ s(x)", data, data[-3:]), prior_curves("y ~ s(x)", data)[..., -3:]
        )
    with pytest.warns(fs.FormulasurvWarning, match=r"s\(x\) was fitted from 0 to 1.*straight"):
        curves = prior_curves("y ~ s(x)", data, {"x": [0.999, 1, 2, 3]})
    slopes = np.diff(curves) / [0.001, 1, 1]
    assert_allclose(slopes, np.broadcast_to(slopes[..., :1], slopes.shape), atol=1e-3)


def test_the_default_k_comes_down_to_the_distinct_values(data):
    x = np.resize([0.1 + 0.2, 0.3, 1, 2, 5], len(data))
    spec = fs.Model("y ~ s(x)", data.assign(x=x), "gaussian")._spec
    assert spec.predictors[LOCATION].smooths[0].length == 2


def test_a_survival_fit_is_saved_pickled_and_compared_by_level(data, tmp_path):
    fit = fs.fit("Surv(t, event) ~ s(x, bs='cc', period=1, k=5, by=g)", data, seed=1)
    fit.save(tmp_path / "fit.nc")
    for copy in (fs.load(tmp_path / "fit.nc"), pickle.loads(pickle.dumps(fit))):
        assert copy.predict().equals(fit.predict())
    tables = hazard_ratio_tables(fit._posterior, "x", [0.25, 0.75], None, 0.999)[0][""]
    assert len(tables) == 2
    for table in tables.values():  # a shape of 2, and log times that differ by 2
        assert ((table["lower"] < np.exp(4)) & (np.exp(4) < table["upper"])).all()


@pytest.mark.parametrize(
    ("right", "says"),
    [
        ("s(month, k=13)", "month has 12 distinct values. Lower it to 12"),
        ("s(two)", "Write two without s"),
        ("s(x, k=2)", "whole number from 3 to 100"),
        ("s(x, k=z)", "whole number"),
        ("s(x, 5)", "Name its options"),
        ("s(x, z)", r"s\(x\) \+ s\(z\)"),
        ("te(x, z)", r"ns\(x, df=3\) \* ns"),
        ("s(g)", r"is a category.*\(1\|g\)"),
        ("s(g, bs='re')", r"\(1\|g\)"),
        ("s(x, g, bs='fs')", r"s\(x, by=g\)"),
        ("s(x, bs='ps')", "no basis 'ps'"),
        ("s(month, bs='cc')", r"s\(month, bs='cc', period=12\)"),
        ("s(month, bs='cr', period=12)", "takes bs='cc'"),
        ("s(month, bs='cc', period=0)", "above zero"),
        ("s(x, fx=TRUE)", r"ns\(x, df=3\)"),
        ("s(x, m=1)", r"do not match s\(x, k=, by="),
        ("s(x):g", r"s\(x, by=g\)"),
        ("(s(x)|g)", r"s\(x, by=g\)"),
        ("s(x, by='g')", "without quotes"),
        ("s(x, by=x)", "other than x"),
        ("s(x, by=g:event)", "Combine the categories"),
        ("s(x, by=strata(g))", r"add strata\(g\) as a term"),
        ("s(x, by=factor(z))", "2,400 columns"),
        ("s(x) + s(x, k=5)", r"s\(x\) twice"),
    ],
)
def test_a_bad_call_says_what_to_write(data, right, says):
    with pytest.raises(fs.FormulaError, match=says):
        fs.Model(f"y ~ {right}", data, "gaussian")


def test_a_value_that_is_not_finite_is_refused(data):
    with pytest.raises(fs.DataError, match=r"In s\(log\(x\)\), log\(x\) must be finite: row 0"):
        fs.Model("y ~ s(log(x))", data, "gaussian")


def test_the_straight_part_is_not_shown_as_a_ratio(data):
    fit = fs.prior_predictive("Surv(t, event) ~ z + s(x, by=g)", data, draws=50, seed=1)
    table, parts = fit.summary(ratios="hazard"), ["x", "g[b]", "x:g[b]"]
    assert (table.loc[parts, "ratio"] == "none: part of s(x)").all()
    assert table.loc[parts, "median"].equals(fit.summary().loc[parts, "median"])
    assert table.loc["z", "ratio"] == "hazard"


def test_bambi_is_shown_a_numeric_by_as_a_number(data):
    model = fs.Model("y ~ s(x, by=z) + s(t, by=factor(two))", data, "gaussian")
    assert [model.bambi.data[name].dtype.kind for name in ("z", "two")] == ["f", "O"]
