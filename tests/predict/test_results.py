"""Every table keeps its rows and weights, and says what it holds."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, optimize, stats
from support import fixed

import formulasurv as fs
from formulasurv.spec.splits import labels_by

pytestmark = pytest.mark.filterwarnings("ignore:Dropped")

BOUNDS = ["estimate", "lower", "upper"]
GAPPY = pd.DataFrame({"t": [2, 3, 5, 7, 11, 12], "x": [1, np.nan, 2, 0, 1, 3]})
INDEXES = {
    "default": pd.RangeIndex(6),
    "text": pd.Index(list("abcdef"), name="patient"),
    "shuffled": pd.Index([5, 3, 1, 0, 2, 4]),
    "repeated": pd.Index([0, 1, 2, 0, 1, 2]),
    "dates": pd.date_range("2020", periods=6, tz="Asia/Tokyo"),
    "two levels": pd.MultiIndex.from_product([["b", "a"], [1, 2, 3]], names=["x", "at"]),
}
WEIGHTED = pd.DataFrame(
    {"t": [2, 3, 5, 7, 20, 30, 50, 70], "x": [0] * 4 + [1] * 4, "w": [9] * 4 + [1] * 4}
)
FOLLOWED = pd.DataFrame(
    {"t": [2.0, 3, 5, 7], "x": [0.0, 1, 2, 0], "since": [0, 4, 9, 6.5], "w": [1, 2, 3, 1]}
)


@pytest.mark.parametrize("index", INDEXES.values(), ids=INDEXES)
@pytest.mark.parametrize("as_newdata", [False, True])
def test_predictions_keep_their_rows_labels(index, as_newdata):
    data = GAPPY.set_axis(index)
    fit = fixed("t ~ x", data, "exponential", {"Intercept": 1, "x": 0.5})
    newdata, kept = data if as_newdata else None, index.delete(1)
    table = fit.predict("survival", newdata, at=3)
    pd.testing.assert_index_equal(table.index, kept)
    assert_allclose(table["estimate"], np.exp(-3 / np.exp(1 + 0.5 * data.x.dropna())))
    pd.testing.assert_index_equal(fit.predict("survival", newdata, at=[3, 4]).index, kept.repeat(2))
    pd.testing.assert_index_equal(fit.predict("mean", newdata).index, kept)
    for draws in (fit.predict_draws("survival", newdata, at=3), fit.log_likelihood()):
        assert list(draws.indexes["row"]) == list(kept)


@pytest.mark.parametrize("name", ["default", "text"])
def test_a_prediction_is_assigned_to_its_own_row_before_and_after_saving(tmp_path, name):
    data = GAPPY.set_axis(INDEXES[name])
    fit = fixed("t ~ x", data, "exponential", {"Intercept": 1, "x": 0.5})
    fit.save(tmp_path / "fit.nc")
    for own in (fit, fs.load(tmp_path / "fit.nc")):
        data["p"] = own.predict("survival", at=3)["estimate"]
        assert_allclose(data["p"], np.exp(-3 / np.exp(1 + 0.5 * data.x)))


def test_an_average_has_no_rows_label(kidney_fit):
    assert list(kidney_fit.predict("survival", at=[5, 9], standardize=True).index) == [0, 1]


def test_averages_use_the_weights_with_or_without_newdata():
    fit = fs.fit("t | weights(w) ~ x", WEIGHTED, "exponential", seed=1)

    def survival(newdata):
        return fit.predict("survival", newdata, at=5, standardize=True)["estimate"].item()

    assert survival(None) == survival(WEIGHTED) == pytest.approx(0.37, abs=0.01)
    assert survival(WEIGHTED[["x"]]) == pytest.approx(0.60, abs=0.01)
    assert survival({"x": [0, 1, 1], "w": [0.9, 0.1, np.nan]}) == pytest.approx(survival(None))
    with pytest.raises(ValueError, match=r"weight 'w'.*row 1"):
        survival({"x": [0, 1], "w": [1, -1]})
    assert len(fit.predict("survival", {"x": [0, 1], "w": [np.nan, -1]}, at=5)) == 2


def test_weights_act_as_repeated_rows_in_contrasts_and_plots():
    data = WEIGHTED.assign(z=np.arange(8.0), f=list("aaabbbbb"))
    values = {"Intercept": 1, "x": 0.5, "z": 0.2, "f": -0.3, "sigma": 1}
    weighted = fixed("t | weights(w) ~ x + z + f", data, "lognormal", values)
    repeated = fixed("t ~ x + z + f", data.loc[data.index.repeat(data.w)], "lognormal", values)
    for result in [
        lambda fit: fit.contrast("rmst", "x", [0, 1], at=9)[BOUNDS],
        lambda fit: fit.bands_data("x")[["z", *BOUNDS]],
        lambda fit: fit.plot_hazard_ratio("z").lines[0].get_xydata(),
        lambda fit: fit.plot_survival(by="f").lines[2].get_xydata(),
    ]:
        assert_allclose(result(weighted), result(repeated))
    pd.testing.assert_frame_equal(
        weighted.contrast("rmst", "x", [0, 1], at=9, newdata=data.drop(columns="x")),
        weighted.contrast("rmst", "x", [0, 1], at=9),
    )


def test_a_series_counts_by_its_size_and_not_by_its_inspections():
    data = pd.DataFrame(
        {"s": list("aaab"), "day": [1, 2, 3, 2], "y": [1, 2, 4, 9], "n": [10, 10, 10, 30]}
    ).eval("x = 1 * (s == 'b')")
    values = {"Intercept": 1, "x": 1}
    fit = fixed("y | trials(n) + cumulative(day, s) ~ x", data, "exponential", values)
    share = stats.expon(scale=np.exp([1, 2])).cdf(2)
    for newdata in (None, data, {"x": [0, 1], "n": [10, 30]}):
        cdf, count = (
            fit.predict(kind, newdata, at=2, standardize=True)["estimate"].item()
            for kind in ("cdf", "count")
        )
        assert cdf == pytest.approx(np.average(share, weights=[10, 30]))
        assert count == pytest.approx(np.mean(share * [10, 30]))


def test_tables_name_their_levels_and_times(kidney_fit):
    table = kidney_fit.contrast("survival", "sex", ["female", "male"], at=[60, 90], given=30)
    assert list(table) == ["level", "reference", "given", "at", *BOUNDS]
    assert table.iloc[:, :4].to_numpy().tolist() == [["male", "female", 30, t] for t in (60, 90)]
    assert list(kidney_fit.contrast("mean", "age", [30, 60])) == ["level", "reference", *BOUNDS]
    table = kidney_fit.predict("mean", {"age": 40, "sex": "male", "t": [3, 8]}, given="t")
    assert list(table) == ["age", "sex", "given", *BOUNDS]
    assert list(table["given"]) == [3, 8]


@pytest.mark.parametrize(
    ("kind", "at"),
    [(kind, [5, 20]) for kind in ("survival", "cdf", "hazard", "cumhaz", "rmst")]
    + [("quantile", [0.1, 0.6]), ("mean", None)],
)
@pytest.mark.parametrize("family", ["weibull", "spline"])
def test_a_column_gives_each_row_its_own_time_survived(kidney, family, kind, at):
    priors = {"Intercept": 3 if family == "weibull" else -3, "age": 0.01, "1|id_sigma": 0.5}
    fit = fixed("Surv(time, status) ~ age + (1|id)", kidney, family, priors, draws=3)
    rows = pd.DataFrame({"age": [30, 30, 60, 45], "since": [0, 9, 4, 150]})
    each = [fit.predict(kind, rows[i : i + 1], at=at, given=rows.since[i]) for i in range(4)]
    together = fit.predict(kind, rows, at=at, given="since")
    assert_allclose(together[BOUNDS], pd.concat(each)[BOUNDS], rtol=1e-3)


def test_given_reads_the_datas_own_column_and_drops_rows_without_it():
    data = FOLLOWED.assign(since=[0, 4, np.nan, 6.5])
    fit = fixed("t ~ 1", data, "exponential", {"Intercept": 1}, draws=2000)
    assert_allclose(fit.predict("mean", given="since")["estimate"], np.e + data.since.dropna())
    times = fit.predict_draws("response", given="since", seed=1).to_numpy()[0]
    assert stats.kstest((times - [0, 4, 6.5]).ravel() / np.e, "expon").pvalue > 0.001


def test_rows_are_conditioned_on_their_own_times_and_then_averaged():
    fit = fixed("t | weights(w) ~ x", FOLLOWED, "lognormal", {"Intercept": 1, "x": 0.5, "sigma": 1})
    rows, since = stats.lognorm(1, scale=np.exp(1 + 0.5 * FOLLOWED.x)), FOLLOWED.since.to_numpy()

    def average(values):
        return np.average(values / rows.sf(since), weights=FOLLOWED.w)

    def survival(time):
        return average(rows.sf(np.maximum(time, since)))

    area = integrate.quad(survival, 0, 12, points=since)[0]
    for kind, at, expected in [
        ("survival", 8, survival(8)),
        ("cdf", 8, 1 - survival(8)),
        ("cumhaz", 8, -np.log(survival(8))),
        ("hazard", 8, average(rows.pdf(8) * (since < 8)) / survival(8)),
        ("rmst", 12, area),
        ("mean", None, area + integrate.quad(survival, 12, np.inf)[0]),
        ("quantile", 0.3, optimize.brentq(lambda t: survival(t) - 0.7, 0, 99)),
    ]:
        table = fit.predict(kind, at=at, given="since", standardize=True)
        assert table["estimate"].item() == pytest.approx(expected, rel=1e-4)
        assert table["given"].item() == "since"


@pytest.mark.parametrize(
    ("given", "says"),
    [
        ("sinc", "Did you mean 'since'"),
        ("negative", "finite times from 0: row 1"),
        ("text", "must hold numbers"),
        ("date", "plain numbers"),
        ([1, 2], "name of a column"),
        (-1, "from 0"),
    ],
)
def test_bad_times_survived_are_refused(given, says):
    data = FOLLOWED.assign(negative=-FOLLOWED.since, text="a", date=pd.Timestamp("2020"))
    with pytest.raises(ValueError, match=says):
        fixed("t ~ 1", data, "exponential", {"Intercept": 1}).predict("mean", given=given)


def test_a_contrast_of_infinite_means_has_no_value():
    priors = {"Intercept": -1, "x": 0.5, "shape": "normal(-0.2, 0.1)"}
    fit = fixed("t ~ x", WEIGHTED, "gompertz", priors, draws=400)
    assert 0 < np.isfinite(fit.predict_draws("mean")).mean() < 0.1
    for scale in ("difference", "ratio"):
        with pytest.warns(fs.FormulasurvWarning, match="no value.*infinite.*'rmst'"):
            assert fit.contrast("mean", "x", [0, 1], scale=scale)[BOUNDS].isna().all(axis=None)
    with pytest.warns(fs.FormulasurvWarning, match="no value"):
        table = fit.contrast("quantile", "x", [0, 1], at=[0.1, 0.99])
    assert list(table["estimate"].isna()) == [False, True]


def test_a_new_group_is_one_group_whatever_the_rows_labels(beetles, beetle_fit):
    options = {"at": 100, "groups": "new", "seed": 1}
    arms = beetle_fit.predict_draws("survival", {"defence": ["arm", "disarm"]}, **options)
    expected = arms.diff("row").quantile([0.5, 0.025, 0.975])
    for newdata in (None, beetles, {}):
        table = beetle_fit.contrast(
            "survival", "defence", ["arm", "disarm"], newdata=newdata, **options
        )
        assert_allclose(table[BOUNDS].iloc[0], expected)
    armed = beetles.query("defence == 'arm'")
    assert_allclose(
        beetle_fit.predict_draws("survival", armed, standardize=True, **options), arms[:, :, :1]
    )


def test_both_arms_share_a_new_group_where_the_mean_must_stay_positive():
    priors = {"Intercept": 5, "x": 20, "1|g_sigma": 10}
    data = WEIGHTED.assign(g=[0, 1] * 4)
    fit = fixed("t ~ x + (1|g)", data, "exponential", priors, link="identity", draws=200)
    assert_allclose(fit.contrast("mean", "x", [0, 1], groups="new", seed=1)[BOUNDS], 20)


def test_by_takes_a_list_of_columns(kidney, kidney_fit):
    by = ["sex", "disease"]
    table = kidney_fit.ppc_ecdf_data(by=by, draws=5, seed=1)
    assert list(table)[:3] == [*by, "value"]
    times = kidney.assign(value=kidney.time.astype(float))
    assert len(times.merge(table, on=[*by, "value"])) == len(kidney)
    bands = kidney_fit.bands_data("age", by=by, seed=1)
    assert list(bands)[:4] == [*by, "age", "estimate"]
    assert_allclose(bands[BOUNDS], kidney_fit.predict(newdata=bands)[BOUNDS], rtol=1e-4)
    pd.testing.assert_frame_equal(
        *(kidney_fit.bands_data("age", by=b, seed=1) for b in ("sex", ["sex"]))
    )
    with pytest.raises(ValueError, match="list of names"):
        kidney_fit.ppc_ecdf_data(by=kidney.sex)


def test_combinations_whose_labels_would_run_together_stay_apart():
    data = FOLLOWED.assign(a=["p:q", "p"] * 2, b=["r", "q:r"] * 2).set_axis([7] * 4)
    column = labels_by(fs.Model("t ~ 1", data, "gamma")._spec, ["a", "b"])
    assert list(column) == ["'p:q':r", "p:'q:r'"] * 2
    assert column.name == "a:b"


def test_bands_say_where_the_other_predictors_are_held(kidney_fit):
    table = kidney_fit.bands_data("age", seed=1)
    assert set(table["sex"]) == {"female"}
    assert kidney_fit.plot_bands("age", seed=1).get_title() == "at sex = female"


def test_bands_by_another_name_for_the_groups_use_each_ones_own_effects(discs):
    data = discs.assign(jar=discs.beaker.str.upper())
    fit = fs.prior_predictive("count | trials(10) ~ time + (1|beaker)", data, draws=20, seed=1)
    assert_allclose(data.merge(fit.bands_data("time", by="jar"))[BOUNDS], fit.predict()[BOUNDS])


@pytest.mark.parametrize("left", ["y | trials(n)", "cbind(y, n - y)"])
def test_a_risk_is_averaged_over_individuals(left):
    data = pd.DataFrame({"y": [18, 30], "n": [900, 100], "x": [0, 1]})
    fit = fixed(f"{left} ~ x", data, None, {"Intercept": -4, "x": 3})
    risks = stats.logistic.cdf([-4, -1])
    for newdata in (None, data):
        average = fit.predict("probability", newdata, standardize=True)
        assert_allclose(average["estimate"], risks @ [0.9, 0.1])
    assert_allclose(fit.predict("mean", standardize=True)["estimate"], np.mean(risks * data.n))


@pytest.mark.parametrize("name", ["repeated", "dates", "two levels"])
def test_loo_names_the_rows_by_their_labels(name, tmp_path):
    expected = {
        "repeated": [0, 2, 0, 1, 2],
        "dates": INDEXES["dates"].tz_convert(None).delete(1),
        "two levels": ["b, 1", "b, 3", "a, 1", "a, 2", "a, 3"],
    }[name]
    fit = fs.fit("t ~ x", GAPPY.set_axis(INDEXES[name]), "exponential", seed=1)
    assert list(pd.Index(fit.loo().elpd_i["row"])) == list(expected)
    fit.to_arviz(seed=1).to_netcdf(tmp_path / "tree.nc", engine="h5netcdf")
