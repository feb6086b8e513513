"""Rows are paired, labels kept and codes read as pandas and R do, and errors name the cause."""

import datetime
import io
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal
from support import design, names

import formulasurv as fs
from formulasurv.crossval import pooling
from formulasurv.errors import DataError
from formulasurv.spec.splits import labels_by

TIMES = [2, 3, 5, 7, 11, 12]
T = pd.Series(TIMES, index=list("abcdef"))
X = pd.Series([1, 0, 2, 5, 3, 4], index=list("abcdef"))
quiet = pytest.mark.filterwarnings("ignore::formulasurv.FormulasurvWarning")


def rows(formula, data):
    return fs.Model(formula, data, "gamma")._spec.frame


@quiet
@pytest.mark.parametrize(
    "data",
    [
        {"t": T, "x": X[::-1]},
        {"t": T[::-1], "x": X.drop("c")},
        {"t": T.to_dict(), "x": X[::-1].to_dict()},
        {"t": T[::-1], "x": list(X)},
        {"t": T.set_axis(["r"] * 6), "x": X.set_axis(["r"] * 6)},
    ],
)
def test_a_dict_is_paired_as_pandas_pairs_it(data):
    assert_frame_equal(rows("t ~ x", data), pd.DataFrame(data).dropna(), check_dtype=False)


def test_new_rows_and_unused_series_are_paired_by_label_too():
    fit = fs.prior_predictive("t ~ x + z", {"t": T, "x": X, "z": X**2, "g": X[::-1]}, "gamma")
    assert_frame_equal(fit.predict(newdata={"x": X, "z": X[::-1] ** 2}), fit.predict())
    assert_array_equal(labels_by(fit.model._spec, "g"), X)


def test_a_lab_sheet_is_paired_by_label_and_loses_no_series():
    assert_array_equal(fs.from_wide({"day": T, "dish": X[::-1]}, "day")["count"], X)
    with pytest.raises(DataError, match="differ in length"):
        fs.from_wide({"day": [1, 2, 3], "a": [0, 1, 2], "b": [0, 1]}, "day")


def test_series_that_cannot_be_paired_are_named():
    with pytest.raises(DataError, match="'t', 'x' cannot be paired"):
        rows("t ~ x", {"t": T, "x": X.set_axis(list("aabcde"))})
    with pytest.raises(DataError, match="'x' must have one value for each row"):
        rows("t ~ x", {"t": T, "x": np.ones((6, 2))})


@pytest.mark.parametrize("container", [pl.DataFrame, dict])
@pytest.mark.parametrize("labels", ["baba", "abab"])
def test_a_polars_categorical_is_sorted_and_an_enum_is_not(labels, container):
    for dtype, name in [(pl.Categorical, "g[b]"), (pl.Enum(["b", "a"]), "g[a]")]:
        data = container({"t": TIMES[:4], "g": pl.Series(list(labels), dtype=dtype)})
        assert names(fs.Model("t ~ g", data, "exponential")) == ["Intercept", name]


def test_an_unused_column_of_any_type_never_matters():
    used = {"t": TIMES, "x": list(X)}
    unused = [
        pl.Series([object()] * 6, dtype=pl.Object),
        pl.Series([2**100] * 6, dtype=pl.Int128),
        pl.Series([[2**100]] * 6, dtype=pl.List(pl.Int128)),
        pl.Series([{"a": 1}] * 6),
        pl.Series([b"\xff"] * 6),
        pl.Series([None] * 6),
        pl.Series([datetime.time(1)] * 6),
        pl.Series([1] * 6).cast(pl.Time),
        pl.Series([2**30] * 6).cast(pl.Date),
        pl.Series([2**62] * 6).cast(pl.Datetime("ms", "Asia/Tokyo")),
    ]
    tables = [pl.DataFrame(used | {"other": column}) for column in unused]
    unused += [np.ones((6, 2)), {1, 2}, X.to_frame(), X.set_axis(["r"] * 6)[:4], len, None]
    for data in tables + [used | {"other": column} for column in unused]:
        assert_frame_equal(design("t ~ x", data), design("t ~ x", used))


LONG = [2**60, 2**60 + 1, None, 2**60 + 2, 2**60, 2**60 + 1]


@quiet
@pytest.mark.parametrize(
    "data",
    [
        pl.DataFrame({"t": TIMES, "id": LONG}),
        pl.DataFrame({"t": TIMES, "id": pl.Series(LONG, dtype=pl.UInt64)}),
        pl.DataFrame({"t": TIMES, "id": pl.Series(LONG, dtype=pl.Int128)}),
        pl.DataFrame({"t": TIMES, "id": LONG}).to_arrow(),
        pd.DataFrame({"t": TIMES, "id": pd.array(LONG, dtype="int64[pyarrow]")}),
        {"t": TIMES, "id": LONG},
        {"t": TIMES, "id": pl.Series(LONG)},
        {"t": T, "id": pd.Series([n for n in LONG if n], index=list("abdef"))},
    ],
)
def test_long_integer_labels_stay_distinct_beside_a_null(data):
    factor = fs.Model("t ~ (1|id)", data, "gamma")._spec.factors["id"]
    assert factor.levels == [2**60, 2**60 + 1, 2**60 + 2]


def test_labels_too_long_for_numbers_are_kept_or_warned_of():
    data = {"t": TIMES, "id": [10**30 + i % 3 for i in range(6)]}
    assert "id (3 levels)" in str(fs.Model("t ~ (1|id)", data, "gamma"))
    with pytest.warns(fs.FormulasurvWarning, match="'id' are too long for floats"):
        fs.Model("t ~ (1|id)", data | {"id": [2.0**60, 2.0**61] * 3}, "gamma")


def test_a_saved_column_keeps_long_integers_beside_a_null(tmp_path):
    fit = fs.prior_predictive("t ~ 1", {"t": TIMES, "id": LONG}, "gamma", draws=2)
    fit.save(tmp_path / "fit.nc", columns=["id"])
    saved = fs.load(tmp_path / "fit.nc").model._spec.data["id"]
    assert saved.array.equals(pd.array(LONG, dtype="Int64"))


ONLY_EVENT_DROPPED = pd.DataFrame(
    {"t": TIMES, "status": [2, 1, 1, 1, 1, 1], "x": [None, 1, 2, 0, 1, 3], "g": list("aabbcc")}
)


@quiet
@pytest.mark.parametrize(
    "left", ["Surv(t, status)", "t | event(status)", "Surv(0 * t, t, status) | weights(status)"]
)
def test_status_codes_are_read_before_rows_are_dropped(left, tmp_path):
    model = fs.Model(f"{left} ~ x + (1|g)", ONLY_EVENT_DROPPED)
    model.prior_predictive(draws=2).save(tmp_path / "fit.nc")
    versions = pooling.versions(model._spec, "g").values()
    rebuilt = [fs.Model(formulas, model._spec.data) for formulas, _ in versions]
    for own in (model, fs.load(tmp_path / "fit.nc").model, *rebuilt):
        assert np.isposinf(own._spec.records.upper).all()
        assert_array_equal(own._spec.records.weight, [1] * 5)


@quiet
def test_a_dropped_row_matters_only_if_it_changes_what_the_codes_mean():
    def model(status):
        return fs.Model("Surv(t,status) ~ x", ONLY_EVENT_DROPPED.assign(status=status))

    for first in (0, 1, 9, None, "lost"):
        text = str(model([first, 1, 1, 1, 1, 1]))
        assert "5 events" in text
        assert "Surv(t,status) ~ x" in text
    with pytest.raises(DataError, match="'0', '1', '2'"):
        model([0, 1, 2, 1, 2, 1])


@pytest.mark.parametrize("values", [[1, 0] * 3, [True, False] * 3, ["yes", "no"] * 3])
@pytest.mark.parametrize("name", ["CNSR", "censored", "isCensored", "os_censor", "alive"])
def test_a_censoring_flag_used_as_an_event_flag_is_warned_of(name, values):
    for left in (f"Surv(t, {name})", f"t | event({name})"):
        with pytest.warns(fs.FormulasurvWarning, match=rf"cens\({name}\)"):
            fs.Model(f"{left} ~ 1", {"t": TIMES, name: values})


@pytest.mark.parametrize(
    ("left", "name", "values"),
    [
        ("Surv(t, {} == 0)", "CNSR", [1, 0]),
        ("Surv(t, {})", "uncensored", [1, 0]),
        ("Surv(t, {})", "not_censored", [1, 0]),
        ("Surv(t, {})", "censrec", [1, 0]),
        ("Surv(t, {})", "censoring", ["event", "censored"]),
        ("t | cens({})", "censor_status", [1, 0]),
        ("t | cens({})", "status", ["none", "right"]),
    ],
)
def test_a_flag_that_is_used_as_it_is_named_is_not_warned_of(left, name, values):
    with warnings.catch_warnings(action="error", category=fs.FormulasurvWarning):
        model = fs.Model(f"{left.format(name)} ~ 1", {"t": TIMES, name: values * 3})
    assert "3 events" in str(model)


@quiet
@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("2,03.01.2024\n3,04.01.2024", "'x' holds dates.*row 0 has '03.01.2024'.*to_datetime"),
        ("03.01.2024,1\n04.01.2024,2", "'t' must hold numbers.*That is a date"),
        ("1:30,1\n2:45,2", "clock time"),
        (",mg/l\n2,1\n3,2\n5,4", "row 0 has 'mg/l'.*row of units"),
        ("days,mg/l\n2,1\n3,2\n5,4", "row 0 has 'mg/l'.*row of units"),
        ("2,a\n3,#REF!\n5,b", "spreadsheet's error: row 1"),
        ("2,1\n3,2\n,n.d.\n5,4", "row 2 has 'n.d.'"),
        ('2,"1,5"\n3,2\n5,4', "row 0 has '1,5'.*decimal=','"),
    ],
)
def test_text_among_numbers_is_traced_to_its_cause(text, says):
    data = pd.read_csv(io.StringIO(f"t,x\n{text}"))
    with pytest.raises(DataError, match=says):
        rows("t ~ x", data)


def test_no_cell_is_blamed_when_all_are_numbers():
    with pytest.raises(DataError, match=r"stored as text\. Convert it"):
        rows("t ~ x", {"t": T, "x": X.astype(str)})


@pytest.mark.parametrize("dtype", ["float32", "Float32", "float32[pyarrow]"])
@pytest.mark.parametrize("right", ["I(dose > 0.1)", "I(dose %in% c(0.1))", "factor(dose)"])
def test_short_floats_are_the_decimals_that_were_typed(dtype, right):
    data = pd.DataFrame({"t": TIMES, "dose": [0, 0.1, 0.5] * 2})
    short = data.astype({"dose": dtype})
    assert_frame_equal(design(f"t ~ {right}", short), design(f"t ~ {right}", data))


def test_levels_that_differ_only_by_rounding_are_warned_of():
    with pytest.warns(fs.FormulasurvWarning, match="differ only by rounding"):
        design("t ~ factor(dose)", {"t": TIMES, "dose": [0.3, 0.1 * 3, 0.5] * 2})


def test_bounds_that_differ_only_by_rounding_are_an_exact_time():
    data = {"lo": [0.3, 70.3 - 70.1, 1], "hi": [0.1 + 0.2, 0.2, 2]}
    assert "2 exact, 1 interval" in str(fs.Model("Surv(lo, hi, type='interval2') ~ 1", data))


@pytest.mark.parametrize("term", ["I(arm != 'placebo')", "I(arm %in% c('low', 'high'))"])
def test_new_rows_of_a_compared_column_have_their_labels_checked(term):
    data = {"t": TIMES, "arm": ["placebo", "low", "high"] * 2}
    prior = fs.prior_predictive(f"t ~ {term}", data, "exponential", draws=5)
    with pytest.raises(DataError, match="'High' where the fitted data had 'high'"):
        prior.contrast("mean", "arm", ["placebo", "High"])
    with pytest.warns(fs.FormulasurvWarning, match="'control', which the fitted data lacked"):
        prior.predict(newdata={"arm": ["control"]})


def test_reasons_for_censoring_get_the_right_advice():
    with pytest.raises(DataError, match="as in CNSR == 0"):
        fs.Model("Surv(t, CNSR) ~ 1", {"t": TIMES, "CNSR": [0, 0, 0, 0, 1, 2]})


@pytest.mark.filterwarnings("error::formulasurv.FormulasurvWarning")
def test_an_arm_without_events_is_a_level_of_the_term():
    data = {"t": TIMES, "event": [1, 0, 1, 1, 0, 0], "age": [30, 40, 50, 60, 70, 80]}
    fs.Model("Surv(t, event) ~ factor(age > 50)", data)
    with pytest.raises(fs.FormulasurvWarning, match=r"I\(age > 60\) 'True' has no events"):
        fs.Model("Surv(t, event) ~ I(age > 60)", data)
