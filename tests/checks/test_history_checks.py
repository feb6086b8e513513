"""Checks, scores and plots of histories."""

import numpy as np
import pandas as pd
import pytest
from histories import COMPETING, STATES, SUBJECT, competing, states, visits
from lifelines import AalenJohansenFitter, KaplanMeierFitter, NelsonAalenFitter
from numpy.testing import assert_allclose
from scipy import integrate, special, stats
from support import fixed

import formulasurv as fs
from formulasurv.checks.pit import loo_pit
from formulasurv.crossval.units import units_of
from formulasurv.predict.histories.simulate import simulate_histories, subjects_to_follow


@pytest.fixture(scope="module")
def causes_fit():
    return fs.fit(f"{COMPETING} ~ x + arm + (1|centre)", competing(400), seed=1)


@pytest.fixture(scope="module")
def states_fit():
    return fs.fit(f"{STATES} ~ x", states(300), "exponential", seed=1)


@pytest.fixture(scope="module")
def frailty_fit():
    data = visits(120, recurrent=True, frailty=0.7)
    return fs.fit(f"{SUBJECT} ~ arm + z + (1|id)", data, seed=1)


@pytest.fixture(params=["causes_fit", "states_fit", "frailty_fit"])
def any_fit(request):
    return request.getfixturevalue(request.param)


def observed(formula, data, kind):
    return fs.prior_predictive(formula, data, draws=5, seed=1).curve_data(kind, by=[])


def test_the_data_s_own_curves_are_lifelines():
    data = competing(200).assign(
        w=np.arange(200) % 3 + 1, entry=lambda d: d["t"] * (d["x"] > 0.5) / 2
    )
    table = observed("Surv(entry, t, cause(c)) | weights(w) ~ 1", data, "incidence")
    codes = data["c"].map({"censored": 0, "death": 1, "relapse": 2})
    options = {"entry": data["entry"], "weights": data["w"]}
    theirs = AalenJohansenFitter(calculate_variance=False).fit(data["t"], codes, 2, **options)
    table = table[table["cause"] == "relapse"]
    assert_allclose(
        table["observed"], theirs.cumulative_density_.iloc[:, 0].asof(table["at"].to_numpy())
    )

    data = visits(60, recurrent=True)
    table = observed(f"{SUBJECT} ~ z", data, "count")
    events = np.sort(data["stop"][data["event"] == 1])
    steps = [1 / ((data["start"] < t) & (t <= data["stop"])).sum() for t in events]
    assert_allclose(
        table["observed"],
        np.append(0, np.cumsum(steps))[np.searchsorted(events, table["at"], "right")],
    )
    first = data[data.groupby("id")["event"].transform(lambda e: e.cumsum() - e) == 0]
    first = first.groupby("id")[["stop", "event"]].max()
    table = observed(f"{SUBJECT} ~ z", data, "survival")
    assert_allclose(
        table["observed"], KaplanMeierFitter().fit(*first.T.values).predict(table["at"])
    )
    table = observed("Surv(stop, event) ~ 1", first, "cumhaz")
    assert_allclose(
        table["observed"], NelsonAalenFitter().fit(*first.T.values).predict(table["at"])
    )


def test_with_no_censoring_aalen_johansen_counts_the_states():
    data = states(80).query("start < 3").assign(to=lambda d: d["to"].where(d["stop"] < 3, "0"))
    table = observed(f"{STATES} ~ 1", data.assign(stop=data["stop"].clip(upper=3)), "occupancy")
    for _, row in table[table["state"] == "ill"][:-1].iterrows():
        is_there = (data["start"] <= row["at"]) & (row["at"] < data["stop"])
        assert row["observed"] == pytest.approx((is_there & (data["from"] == "ill")).sum() / 80)


def test_a_right_model_s_curves_follow_the_data_s(any_fit):
    kind = "count" if "subject(id) ~" in repr(any_fit) else "occupancy"
    table = any_fit.curve_data(kind, by=[])
    table = table[table["at"] < 4]
    assert_allclose(table["estimate"], table["observed"], atol=0.07, rtol=0.05)
    check = any_fit.ppc_ecdf_data(seed=1)
    assert check["observed"].between(check["lower"], check["upper"]).mean() > 0.9


def test_a_check_of_each_cause_notices_a_wrong_shape():
    fit = fs.fit(f"{COMPETING} ~ x", competing(1500), "exponential", seed=1)
    table = fit.ppc_ecdf_data(seed=1)
    is_inside = table["observed"].between(table["lower"], table["upper"])
    assert (is_inside.groupby(table["cause"]).mean() < 0.7).all()
    assert all(
        stats.kstest(loo_pit(part, 1), "uniform").pvalue < 0.05 for part in fit._posterior.parts
    )


def test_a_right_model_has_uniform_pit_values(any_fit):
    for part in any_fit._posterior.parts:
        assert stats.kstest(loo_pit(part, 1), "uniform").pvalue > 0.001


def test_replicates_draw_times_and_causes_as_predicted():
    data = states(200).groupby("id").tail(1).assign(start=0.0, stop=2.0, to="0", **{"from": "well"})
    data = pd.concat([data.assign(id=data["id"] + 1000), states(30)])
    values = {"Intercept": 0.5, "well->ill_Intercept": 0, "shape": 0.7, "ill->well_shape": 2}
    fit = fixed(f"{STATES} ~ 1", data, "weibull", values, draws=300)
    spec, rng = fit._posterior.spec, np.random.default_rng(0)
    scheme, ends = spec.outcome.histories.scheme, []
    for study in simulate_histories(
        spec, fit._posterior.draws, subjects_to_follow(spec, 10**6), rng
    ):
        last = study[study.is_last & (study.subject >= 30)]
        assert (last.stop[~last.has_event] == 2).all()
        ends.append(np.where(last.has_event, scheme.destinations[last.transition], last.state))
    shares = np.bincount(np.concatenate(ends)) / 60_000
    expected = fit.predict("occupancy", {"x": [0]}, at=2)["estimate"]
    assert_allclose(shares, expected, atol=4 * 0.5 / 60_000**0.5)


def test_a_subject_is_left_out_whole_with_its_frailty_integrated(frailty_fit):
    data = visits(120, recurrent=True, frailty=0.7).query("id == 's7'")
    draw = {name: v[:1] for name, v in frailty_fit._posterior.draws.items()}
    p = {str(name): v.item() for name, v in draw.items() if v.size == 1}

    def density(effect):
        mean = np.exp(p["Intercept"] + p["arm[b]"] + p["z"] * data["z"] + effect)
        own = stats.weibull_min(p["shape"], scale=mean / special.gamma(1 + 1 / p["shape"]))
        logs = np.where(data["event"], own.logpdf(data["stop"]), own.logsf(data["stop"]))
        return np.exp((logs - own.logsf(data["start"])).sum()) * stats.norm.pdf(
            effect, 0, p["1|id_sigma"]
        )

    units = units_of(frailty_fit._posterior, None)
    (ours,) = units.reduce_log_likelihood(
        lambda v: [v], draw, np.array([units.labels.get_loc("s7")])
    )
    assert ours.item() == pytest.approx(np.log(integrate.quad(density, -6, 6)[0]), abs=2e-3)
    loo = frailty_fit.loo()
    assert (loo.n_data_points, loo.elpd_i.dims) == (120, ("id",))
    assert frailty_fit.to_arviz(predictive=False, prior=False)["log_likelihood"].sizes["id"] == 120


@pytest.mark.parametrize("by", [None, "centre"])
def test_the_score_of_competing_risks_is_the_sum_of_the_causes(causes_fit, by):
    formulas = [f"Surv(t, c == '{c}') ~ x + arm + (1|centre)" for c in ("death", "relapse")]
    apart = sum(fs.fit(f, competing(400), seed=2).loo(by=by).elpd for f in formulas)
    assert causes_fit.loo(by=by).elpd == pytest.approx(apart, abs=1)


@pytest.mark.filterwarnings("ignore:The scores of")
def test_the_only_subject_at_risk_of_a_transition_can_be_left_out():
    data = states(30, rates={("well", "dead"): 0.3})
    sole = {
        "id": 99,
        "start": [0, 1],
        "stop": [1, 2],
        "from": ["well", "ill"],
        "to": ["ill", "dead"],
    }
    fit = fs.fit(f"{STATES} ~ 1", pd.concat([data, pd.DataFrame(sole)]), "exponential", seed=1)
    scores = fit.kfold(3).elpd_i
    assert np.isfinite(scores).all()
    assert scores.idxmin() == 99
    assert len(fit.plot_pit().axes) == 3


def test_whole_weights_are_repeated_subjects():
    data = states(40).assign(w=lambda d: 1 + d["id"] % 2)
    copies = pd.concat([data, data[data["w"] == 2].assign(id=lambda d: d["id"] + 100)])
    weighted = fs.fit(f"{STATES} + weights(w) ~ 1", data, "exponential", seed=1)
    repeated = fs.fit(f"{STATES} ~ 1", copies, "exponential", seed=1)
    assert repr(weighted.model).split("Priors")[1] == repr(repeated.model).split("Priors")[1]
    ours, theirs = weighted.loo(), repeated.loo()
    assert ours.n_data_points == theirs.n_data_points == 60
    assert_allclose([ours.elpd, ours.se], [theirs.elpd, theirs.se], atol=0.4)
    tables = [fit.ppc_ecdf_data(seed=1) for fit in (weighted, repeated)]
    assert_allclose(tables[0]["observed"], tables[1]["observed"], atol=1e-12)
    widths = [(table["upper"] - table["lower"]).mean() for table in tables]
    assert widths[0] == pytest.approx(widths[1], rel=0.1)


def test_models_that_cut_histories_differently_are_compared_by_subject(frailty_fit):
    data = visits(120, recurrent=True, frailty=0.7)
    without = fs.fit(f"{SUBJECT} ~ arm + (1|id)", data[::-1], seed=1)
    table = fs.compare({"with": frailty_fit, "without": without})
    differences = (without.loo().elpd_i - frailty_fit.loo().elpd_i).to_numpy()
    assert table.loc["without", "se_diff"] == pytest.approx(differences.std(ddof=1) * 120**0.5)
    shorter = fs.fit(f"{SUBJECT} ~ arm", data.drop(index=1), seed=1)
    with pytest.raises(ValueError, match="subject 's0' has other times"):
        fs.compare({"with": frailty_fit, "shorter": shorter})
    with pytest.raises(ValueError, match="'z' changes within subject"):
        frailty_fit.loo(by="z")


def test_pooling_is_compared_for_causes_and_for_frailty():
    pooling = fs.compare_pooling(f"{SUBJECT} ~ z + (1|id)", visits(60, 0, True, 1.0), seed=1)
    assert list(pooling.table.index) == ["partial", "complete"]
    assert repr(pooling).startswith("Leaving out a whole id")
    formulas, priors = (
        [f"{STATES} ~ (1|centre)", "well->ill ~ x"],
        {"1|centre_sigma": "exponential(2)"},
    )
    pooling = fs.compare_pooling(formulas, states(80), "exponential", priors=priors, seed=1)
    assert repr(pooling).startswith("Leaving out a subject")
    assert pooling.plot().axes


@pytest.mark.parametrize(
    ("formula", "make"),
    [
        (f"{COMPETING} ~ x + (1|centre)", lambda: competing(40)),
        (f"{SUBJECT} ~ z + (1|id)", lambda: visits(12, recurrent=True)),
    ],
)
def test_calibration_passes(formula, make):
    priors = {"Intercept": "normal(1, 0.5)", "shape": "lognormal(0, 0.3)"}
    assert fs.Model(formula, make(), priors=priors).calibrate(60, draws=150, chains=2, seed=1).ok


def test_each_cause_s_hazard_ratio_uses_its_own_shape(causes_fit):
    ratios = causes_fit.summary(ratios="hazard")["median"]
    options = {"at": 2, "scale": "ratio", "newdata": {"arm": ["a"]}, "groups": "typical"}
    table = causes_fit.contrast("hazard", "x", [0, 1], **options)
    assert_allclose(table["estimate"], ratios[["death_x", "relapse_x"]])


def test_causes_get_colours_or_panels(causes_fit):
    ax = causes_fit.plot_curve("incidence", by=[])
    legend = [text.get_text() for text in ax.get_legend().get_texts()]
    assert legend == ["death", "relapse", "95% band", "observed"]
    for figure in (causes_fit.plot_curve("incidence"), causes_fit.plot_ppc_ecdf(draws=9)):
        assert [ax.get_title() for ax in figure.axes] == ["cause = death", "cause = relapse"]
    table = causes_fit.curve_data("incidence", newdata={"x": [0, 1], "arm": "a"})
    assert list(table) == ["row", "x", "arm", "cause", "at", "estimate", "lower", "upper"]


def test_every_plot_draws_or_refuses_by_name(any_fit):
    for plot in ("survival", "hazard", "hazard_ratio", "pit", "trace"):
        assert getattr(any_fit, f"plot_{plot}")().figure.axes
    assert any_fit.model.plot_data().axes
    assert any_fit.plot_curve("rmst").has_data()
    with pytest.raises(ValueError, match="plot_curve"):
        any_fit.plot_bands("x")
    if "state(from)" in repr(any_fit):
        with pytest.raises(fs.DataError, match="'from' changes within subject"):
            any_fit.plot_curve("occupancy", by="from")


def test_with_late_entry_and_no_predictors_the_plotted_curve_is_the_prediction():
    data = states(40)
    data[["start", "stop"]] += 1 + data[["id"]].to_numpy() / 4
    fit = fixed(f"{STATES} ~ 1", data, "exponential", {"Intercept": 1, "ill->dead_Intercept": 0})
    table = fit.curve_data("occupancy")
    expected = fit.predict("occupancy", {"x": [0]}, at=table["at"].unique(), given=1)
    assert_allclose(table["estimate"], expected["estimate"], atol=1e-8)


@pytest.mark.filterwarnings("ignore:.*(effective draws|chains disagree)")
def test_a_plotted_curve_is_the_standardised_prediction():
    fit = fs.fit(f"{COMPETING} ~ x + arm + (1|centre)", competing(400), draws=100, seed=1)
    table = fit.curve_data("incidence", by=[])
    options = {"at": table["at"].unique()[::12], "standardize": True, "groups": "average"}
    both = fit.predict("incidence", **options).merge(table, on=["cause", "at"])
    assert_allclose(both["estimate_x"], both["estimate_y"], atol=0.004)
    assert_allclose(both["upper_x"], both["upper_y"], atol=0.015)


def test_histories_are_saved_whole(any_fit, tmp_path):
    any_fit.save(tmp_path / "fit.nc")
    loaded = fs.load(tmp_path / "fit.nc")
    assert (repr(loaded), repr(loaded.model)) == (repr(any_fit), repr(any_fit.model))
    assert loaded.log_likelihood().equals(any_fit.log_likelihood())
    assert loaded.predict("cumhaz", at=2).equals(any_fit.predict("cumhaz", at=2))


@pytest.mark.parametrize("options", [{"engine": "bambi"}, {"method": "variational"}])
def test_other_engines_and_methods_agree(options):
    data = states(150, rates={("well", "ill"): 0.3, ("ill", "dead"): 0.4})
    model = fs.Model([f"{STATES} ~ x", "ill->dead ~ (1|centre)"], data, "weibull")
    ours, theirs = model.fit(seed=1).summary(), model.fit(seed=1, **options).summary()
    assert (np.abs(ours["median"] - theirs["median"]) < 0.2 * ours["sd"]).all()
