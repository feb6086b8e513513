"""Data as people have them, and data that no model can describe."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from support import log_likelihood, names

import formulasurv as fs
from formulasurv.checks.sensitivity import log_prior
from formulasurv.inference import Posterior, Settings
from formulasurv.predict.pointwise import total_log_likelihood
from formulasurv.spec import Name

CLEAN = pd.DataFrame(
    {
        "t": [2.0, 3, 5, 7, 11, 12],
        "c": ["none", "right", "none", "none", "right", "left"],
        "x": [1, 0, 2, 5, 3, 4],
        "arm": ["a", "b", "a", "b", "a", "b"],
        "g": [10, 10, 2, 2, 7, 7],
    }
)
FORMULA = "t | cens(c) ~ x + arm + (1|g)"

FORMS = {
    "nullable": lambda d: d.convert_dtypes(),
    "arrow": lambda d: d.convert_dtypes(dtype_backend="pyarrow"),
    "objects": lambda d: d.astype(object),
    "categories": lambda d: d.astype({"arm": "category", "c": "category", "g": "category"}),
    "float labels": lambda d: d.astype({"g": float}),
    "repeated index": lambda d: d.set_axis(["r"] * 6),
    "two-level index": lambda d: d.set_index(["arm", "g"], drop=False),
    "polars": pl.from_pandas,
    "dict": lambda d: d.to_dict("list") | {"note": "scalar", "stray": [1, 2]},
    "unused columns": lambda d: d.assign(junk=[{}, [], None, 1, "x", np.nan], empty=None),
    "spaces and case": lambda d: d.assign(
        c=d.c.str.upper() + " ", arm=[" a", "b ", "a", "b", "a ", "b"]
    ),
    "response as text": lambda d: d.assign(t=d.t.astype(str)),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_data_gives_the_same_model(form):
    expected, ours = (
        fs.prior_predictive(FORMULA, d, draws=20, seed=1) for d in (CLEAN, FORMS[form](CLEAN))
    )
    pd.testing.assert_frame_equal(ours.summary(groups=True), expected.summary(groups=True))
    assert_allclose(ours.log_likelihood(), expected.log_likelihood())


def test_the_data_are_not_changed_and_later_changes_do_not_reach_the_model():
    data = CLEAN.copy()
    prior = fs.prior_predictive(FORMULA, data, draws=5)
    pd.testing.assert_frame_equal(data, CLEAN)
    before = prior.log_likelihood()
    data.loc[0, "t"] = 99
    assert prior.log_likelihood().equals(before)


def test_incomplete_rows_are_dropped_and_counted():
    data = CLEAN.assign(x=[1, None, 2, 5, 3, 4], arm=["a", "b", " ", "b", "a", "b"], unused=np.nan)
    with pytest.warns(fs.FormulasurvWarning, match="Dropped 2 rows of 6 .*'x', 'arm'") as caught:
        prior = fs.prior_predictive(FORMULA, data, draws=5)
    assert caught[0].filename == __file__
    assert list(prior.log_likelihood()["row"]) == list(prior.predict().index) == [0, 3, 4, 5]


def test_the_reference_is_a_categoricals_first_level_in_use():
    data = CLEAN.assign(arm=pd.Categorical(CLEAN.arm, ["unused", "b", "a"]))
    assert names(fs.Model("t ~ arm", data, "exponential")) == ["Intercept", "arm[a]"]


def test_labelled_binary_responses_say_which_label_is_one():
    model = fs.Model("arm ~ 1", CLEAN, "bernoulli", priors={"Intercept": 1})
    assert "of 'b'" in str(model)
    assert_allclose(
        model.prior_predictive(draws=1).log_likelihood()[0, 0, :2],
        np.log([1, np.e]) - np.log1p(np.e),
    )


def test_dates_are_predictors_in_days():
    data = CLEAN.assign(when=pd.Timestamp("1970-01-01") + pd.to_timedelta(CLEAN.x, "D"))
    expected = log_likelihood("t ~ x", data, "exponential", {"Intercept": 1, "x": 0.2})
    assert_allclose(
        log_likelihood("t ~ when", data, "exponential", {"Intercept": 1, "when": 0.2}), expected
    )


@pytest.mark.parametrize(
    ("formula", "family", "changes", "says"),
    [
        (
            "t ~ 1",
            "weibull",
            {"t": [2, 3, -5, 7, 11, 12]},
            "'t' must be a time above zero: row 2 has -5",
        ),
        ("t ~ 1", "gaussian", {"t": [2, 3, np.inf, 7, 11, 12]}, "row 2 has inf"),
        ("t | trials(10) ~ 1", None, {}, "row 4 has 11.*more than its 10 trials"),
        ("t | trials(x / 2) ~ 1", None, {}, "number of trials.*row 0 has 0.5"),
        ("t ~ 1", "poisson", {"t": [2, 3.5, 5, 7, 11, 12]}, "whole number.*row 1 has 3.5"),
        ("x ~ 1", "bernoulli", {}, "0 or 1: row 2"),
        ("c ~ 1", "bernoulli", {}, "two labels"),
        ("t ~ 1", "binomial", {}, r"t \| trials\(n\)"),
        ("t | trials(20) ~ 1", "poisson", {}, "has no trials"),
        ("t ~ 1", None, {}, "'weibull'.*'poisson'"),
        ("t ~ 1", "wiebull", {}, "Unknown family 'wiebull'. Did you mean 'weibull'"),
        ("t ~ Arm", "gamma", {}, "Unknown column 'Arm'. Did you mean 'arm'"),
        ("t ~ log(x)", "gamma", {}, r"'log\(x\)' must be finite: row 1"),
        ("t ~ offset(log(x))", "poisson", {}, "offset.* row 1"),
        ("t ~ x", "gamma", {"x": 3}, "'x' is constant"),
        ("t ~ arm", "gamma", {"arm": "a"}, "'arm' is constant"),
        ("t ~ (1|g)", "gamma", {"g": 1}, "'g' has only one level"),
        ("t ~ arm", "gamma", {"arm": list("abAbab")}, "'A' and 'a' of 'arm' differ only in case"),
        ("t ~ x", "gamma", {"x": list("123456")}, "'x' holds numbers stored as text"),
        (
            "t ~ x",
            "gamma",
            {"x": ["1", "2", "n/a", "4", "5", "6"]},
            "numbers stored as text: row 2 has 'n/a'",
        ),
        ("t ~ x", "gamma", {"x": ["1,5", "2,5", "3", "4,1", "5", "6"]}, "row 0 has '1,5'"),
        ("t ~ 1", "gamma", {"t": ["2", "3", ">5", "7", "11", "12"]}, "row 2 has '>5'"),
        ("t ~ 1", "gamma", {"t": pd.date_range("2020", periods=6)}, "'t' holds dates"),
        ("t ~ x", "gamma", {"x": np.nan}, "No rows are left.*'x'"),
        ("t | cens(c) ~ 1", None, {"c": ["none"] * 5 + ["lost"]}, "row 5 has 'lost'"),
        ("t | weights(x - 1) ~ 1", "gamma", {}, "weight.*row 1 has -1"),
        ("t | trunc(lb=3) ~ 1", "poisson", {}, "outside its bounds: row 0"),
        ("t | cens(c) ~ 1", "t", {}, "cannot be censored"),
    ],
)
def test_bad_data_get_an_error_that_names_the_cause(formula, family, changes, says):
    with pytest.raises(ValueError, match=says):
        fs.Model(formula, CLEAN.assign(**changes), family)


@pytest.mark.parametrize(
    ("data", "says"),
    [
        (CLEAN.iloc[:0], "empty"),
        (pd.DataFrame(), "empty"),
        ({"t": [], "x": []}, "empty"),
        ({"t": [1, 2, 3], "x": [1, 2]}, "differ in length"),
        (pd.concat([CLEAN, CLEAN.x], axis=1), "more than one column named 'x'"),
        ("file.csv", "not str"),
    ],
)
def test_bad_tables_get_an_error_that_names_the_cause(data, says):
    with pytest.raises(ValueError, match=says):
        fs.Model("t ~ x", data, "gamma")


def test_collinear_predictors_are_named():
    with pytest.warns(fs.FormulasurvWarning, match="'twice' can be computed.*collinear"):
        fs.Model("t ~ x + arm + twice", CLEAN.assign(twice=2 * CLEAN.x + 1), "gamma")


def test_bundled_data(discs, beetles):
    assert list(beetles) == ["trial", "defence", "t"]
    assert discs.shape == (63, 3)
    with pytest.raises(ValueError, match="'leaf_discs'"):
        fs.load_dataset("../pyproject")


def test_a_lab_sheet_becomes_long(discs):
    sheet = discs.pivot(index="time", columns="beaker", values="count").reset_index()
    pd.testing.assert_frame_equal(fs.from_wide(sheet, "time", series="beaker"), discs)
    gappy = sheet.assign(b2=sheet.b2.where(sheet.time != 3), spare=np.nan)
    assert len(fs.from_wide(pl.from_pandas(gappy), "time")) == 62
    with pytest.raises(ValueError, match="'notes' must hold numbers: row 0"):
        fs.from_wide(sheet.assign(notes="cloudy"), "time")
    with pytest.raises(ValueError, match="Counts need a 'time': see row 20"):
        fs.from_wide(sheet.assign(time=sheet.time.where(sheet.time < 20)), "time")


def test_shuffling_renaming_and_relabelling_leave_the_posterior_density_unchanged(kidney):
    def log_density(data, age, group, effects):
        values = {"Intercept": 5, age: -0.01, "sex": -1, "shape": 1.2}
        model = fs.Model(f"Surv(time, status) ~ `{age}` + sex + (1|`{group}`)", data)
        draws = {name: np.array([values.get(name.variable, 0.7)]) for name in model._spec.scalars}
        levels = model._spec.factors[group].levels
        draws[Name(f"1|{group}")] = np.array([[effects[level] for level in levels]])
        posterior = Posterior(model._spec, draws, Settings(1, 1, 0))
        return (log_prior(posterior) + total_log_likelihood(model._spec, draws)).item()

    rng = np.random.default_rng(0)
    effects = dict(zip(range(1, 39), rng.normal(size=38), strict=True))
    expected = log_density(kidney, "age", "id", effects)
    for _ in range(20):
        age, group = ("".join(rng.choice(list("ab|~/ ,[(:$<"), 6)) + end for end in "xy")
        labels = dict(zip(effects, (f"p{n}" for n in rng.permutation(38)), strict=True))
        data = kidney.assign(id=kidney.id.map(labels)).rename(columns={"age": age, "id": group})
        relabelled = {labels[level]: value for level, value in effects.items()}
        assert log_density(
            data.sample(frac=1, random_state=rng), age, group, relabelled
        ) == pytest.approx(expected)


def test_more_draws_than_memory_should_hold_are_refused_at_once():
    model = fs.Model(FORMULA, CLEAN)
    for make in (model.fit, model.prior_predictive):
        with pytest.raises(ValueError, match=r"limit is 8 GB. Ask for fewer draws"):
            make(draws=10**9)
    with pytest.raises(ValueError, match=r"Use predict\(\)"):
        model.prior_predictive().predict_draws("survival", at=np.arange(10**6))
