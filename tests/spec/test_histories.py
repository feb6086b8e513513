"""Reading subject(), cause(), state() and strata()."""

import warnings

import numpy as np
import pandas as pd
import pytest
from histories import COMPETING, STATES, SUBJECT, competing, cut_and_shuffled, states, visits
from numpy.testing import assert_allclose
from scipy import stats
from support import fixed, names, needs_shared, shared_data

import formulasurv as fs

QUICK = {"draws": 200, "chains": 2, "seed": 1, "target_accept": 0.9}
pytestmark = pytest.mark.filterwarnings("ignore:.*(effective draws|chains disagree)")


def data_line(formula, data):
    return next(line for line in repr(fs.Model(formula, data)).splitlines() if "Data:" in line)


def all_results(formula, data, family, kind):
    fit = fs.fit(formula, data, family, **QUICK)
    rows = f"in {len(data):,} rows"
    assert rows in repr(fit.model)
    tables = [
        fit.summary(),
        fit.predict(kind, at=[1, 3]),
        fit.predict(kind, data, at=2, standardize=True),
        fit.curve_data(kind),
        fit.ppc_ecdf_data(draws=5, seed=1),
        fit.log_likelihood().mean(["chain", "draw"]).to_pandas(),
        fit.loo(refit=False).elpd_i.to_pandas(),
        fit.kfold(2).elpd_i.to_pandas(),
    ]
    return repr(fit.model).replace(rows, ""), tables


@pytest.mark.filterwarnings("ignore:The scores of")
@pytest.mark.parametrize(
    ("formula", "make", "family", "kind"),
    [
        (f"{SUBJECT} ~ arm + scale(z)", lambda: visits(40), "spline", "survival"),
        (f"{SUBJECT} ~ z + (1|id)", lambda: visits(25, recurrent=True), "weibull", "count"),
        (f"{STATES} ~ x", lambda: states(50), "gompertz", "occupancy"),
    ],
)
def test_cutting_and_shuffling_rows_changes_nothing(formula, make, family, kind):
    data, status = make(), ("to", "censored") if "state" in formula else ("event", 0)
    text, tables = all_results(formula, data, family, kind)
    for seed in range(2):
        other = cut_and_shuffled(data, np.random.default_rng(seed), *status)
        assert len(other) > 1.5 * len(data)
        other_text, other_tables = all_results(formula, other, family, kind)
        assert other_text == text
        for ours, theirs in zip(tables, other_tables, strict=True):
            assert ours.equals(theirs)


def test_a_history_has_the_likelihood_of_its_hazards_while_at_risk():
    data = pd.DataFrame(
        [
            (1, 0, 2, "well", "ill"),
            (1, 2, 3, "ill", "ill"),
            (1, 4, 6, "ill", "dead"),
            (2, 1, 5, "well", 0),
        ],
        columns=["id", "start", "stop", "from", "to"],
    )
    values = {"well->ill_Intercept": 1, "ill->dead_Intercept": 2, "sigma": 0.7}
    ours = fixed(f"{STATES} ~ 1", data, "lognormal", values).log_likelihood()[0, 0]
    a, b = (stats.lognorm(0.7, scale=np.exp(mean)) for mean in (1, 2))
    one = a.logpdf(2) + b.logsf(3) - b.logsf(2) + b.logpdf(6) - b.logsf(4)
    assert_allclose(ours.sel(row=[1, 2]), [one, a.logsf(5) - a.logsf(1)])
    assert data_line(f"{STATES} ~ 1", data).endswith(
        "2 subjects in 4 rows: 2 events (1 well->ill, 1 ill->dead), 1 censored; "
        "1 entered late; 1 gap"
    )


def test_a_cause_has_the_priors_and_likelihood_of_its_own_model():
    data = competing(200)
    joint = fs.Model(f"{COMPETING} ~ x + (1|centre)", data, "spline")._spec
    for part, cause in zip(joint.parts, ["death", "relapse"], strict=True):
        alone = fs.Model(f"Surv(t, c == '{cause}') ~ x + (1|centre)", data, "spline")._spec
        priors = {f"{cause}_{name}": prior for name, prior in alone.priors.scalars.items()}
        assert {str(name): prior for name, prior in part.priors.scalars.items()} == priors
        assert_allclose(part.records.bounds, alone.records.bounds)
        assert part.distribution.family.knots == alone.distribution.family.knots


def test_further_formulas_and_priors_are_for_one_cause_or_for_all():
    formulas = [f"{COMPETING} ~ x + arm", "death ~ x", "shape ~ arm", "relapse_shape ~ 1"]
    priors = {"x": "normal(0, 3)", "death_x": "normal(0, 7)"}
    model = fs.Model(formulas, competing(80), priors=priors)
    assert names(model) == [
        *["death_Intercept", "death_x", "death_shape_Intercept", "death_shape_arm[b]"],
        *["relapse_Intercept", "relapse_x", "relapse_arm[b]", "relapse_shape_Intercept"],
    ]
    shown = " ".join(repr(model).split())
    assert "death_x ~ normal(0, 7)" in shown
    assert "relapse_x ~ normal(0, 3)" in shown
    own = names(fs.Model([f"{STATES} ~ 1", "well -> ill ~ x"], states(60), "exponential"))
    assert [name for name in own if name.endswith("x")] == ["well->ill_x"]


@pytest.mark.parametrize(
    ("labels", "argument", "causes"),
    [
        ([0, 1, 2], "", "1 of cause 1, 2 of cause 2"),
        ([0.0, 1.0, 2.0], "", "1 of cause 1, 2 of cause 2"),
        ([" CENSORED", "a ", "b"], "", "1 a, 2 b"),
        (["0", "a", "b"], "", "1 a, 2 b"),
        (["alive", "a", "b"], ", censored='alive'", "1 a, 2 b"),
        ([2, 0, 1], ", censored=2", "1 of cause 0, 2 of cause 1"),
        ([-1, "a", "b"], ", censored=-1", "1 a, 2 b"),
    ],
)
def test_causes_are_read_as_people_type_them(labels, argument, causes):
    data = {"t": [1, 2, 3, 4], "c": [*labels, labels[2]]}
    assert data_line(f"Surv(t, cause(c{argument})) ~ 1", data).endswith(f"({causes}), 1 censored")


def changed(data, row, **values):
    data = data.copy()
    data.loc[row, list(values)] = list(values.values())
    return data


TWO = pd.DataFrame(
    [("ann", 0, 2.0, "well", "ill"), ("ann", 2, 5, "ill", "dead"), ("bo", 0, 3, "well", "dead")],
    columns=["id", "start", "stop", "from", "to"],
).assign(w=[1, 2, 1], hi=9, event=1)
RISKS = competing(30)
STRAY = {"id": [0, 1, 2, 2], "start": [0, 0, 0, 3], "stop": [1, 2, 3, 4], "event": [1, 1, 1, 0]}


@pytest.mark.parametrize(
    ("formula", "data", "options", "message"),
    [
        (f"{STATES} ~ 1", changed(TWO, 0, stop=2.5), {}, "subject 'ann' overlap: row 0"),
        ("Surv(stop, event) | subject(id) ~ 1", TWO, {}, r"'ann' overlap.*\(1\|id\)"),
        (f"{STATES} ~ 1", changed(TWO, 1, **{"from": "well"}), {}, "subject 'ann' does not follow"),
        (f"{STATES} ~ 1", changed(TWO, 1, **{"from": "Ill"}), {}, "'ill' and 'Ill'"),
        (f"{STATES} ~ 1", changed(TWO, 2, id="ann", start=6, stop=7), {}, "'ann' does not follow"),
        ([f"{STATES} ~ 1", "ill->well ~ 1"], TWO, {}, "'ill->well' has no events"),
        ([f"{COMPETING} ~ 1", "relaps ~ x"], RISKS, {}, "'relaps'. Did you mean 'relapse'"),
        ("Surv(t, cause(c, censored='gone')) ~ 1", RISKS, {}, "'gone'"),
        (f"{COMPETING} ~ 1", RISKS.replace("censored", "alive"), {}, "censored='alive'"),
        (f"{COMPETING} ~ 1", RISKS.replace("censored", None), {}, "some are blank"),
        (
            [f"{STATES} ~ 1", "ill->dead ~ w"],
            TWO.assign(w=[None, 2, None]),
            {},
            "'well' has a missing",
        ),
        (f"{SUBJECT} ~ 1", STRAY, {}, "Row 3 follows subject '2'"),
        (f"{COMPETING} ~ 1", RISKS.assign(c=0), {}, "'c' has no events"),
        ("Surv(t, cause(x)) ~ 1", RISKS, {}, "limit is 20"),
        ("Surv(t, c) ~ 1", RISKS, {}, r"Surv\(time, cause\(c\)\)"),
        ("Surv(t, centre) ~ 1", RISKS, {}, r"Surv\(time, cause\(centre\)\)"),
        (f"{STATES} ~ 1", TWO, {"family": "spline"}, "events of 'well->ill' at two or more"),
        (f"{STATES} + weights(w) ~ 1", TWO, {}, "'w' changes within subject 'ann'"),
        ("Surv(start, stop, cause(to)) | state(from) ~ 1", TWO, {}, r"needs subject\(\)"),
        ("Surv(stop, hi, type='interval2') | subject(id) ~ 1", TWO, {}, "interval censoring"),
        ("stop | cens(w, hi) + subject(id) ~ 1", TWO, {}, "interval censoring"),
        (f"{COMPETING} | trunc(ub=99) ~ 1", RISKS, {}, r"cause\(\) cannot be combined with trunc"),
        ("w | subject(id) ~ 1", TWO, {"family": "poisson"}, "family of event times"),
        ([f"{COMPETING} ~ 1", "cure ~ 1"], RISKS, {}, r"cure cannot be combined with cause\(\)"),
        ([f"{SUBJECT} ~ z", "cure ~ 1"], visits(9), {}, "cure cannot be combined"),
        (f"{COMPETING} ~ 1", RISKS, {"link": "identity"}, "identity link"),
        ("t ~ strata(arm)", RISKS, {"family": "gaussian"}, "model of event times"),
        ("Surv(t) ~ strata(arm) + strata(centre)", RISKS, {}, r"strata\(a, b\)"),
    ],
)
def test_bad_histories_are_refused_by_name(formula, data, options, message):
    with pytest.raises(ValueError, match=message):
        fs.Model(formula, data, **options)


def test_labels_with_no_events_get_a_warning():
    levels = ["censored", "death", "relapse", "stroke"]
    with pytest.warns(fs.FormulasurvWarning, match="'stroke' has no events"):
        fs.Model(f"{COMPETING} ~ 1", RISKS.assign(c=pd.Categorical(RISKS["c"], levels)))
    with pytest.warns(fs.FormulasurvWarning, match="No subject leaves the state 'ill'"):
        fs.Model(f"{STATES} ~ 1", changed(TWO, 1, to="censored"))
    with pytest.warns(fs.FormulasurvWarning, match="the row's own state"):
        fs.Model(
            f"{STATES} ~ 1", changed(changed(TWO, 0, to="0"), 1, **{"from": "well", "to": "well"})
        )
    with pytest.warns(fs.FormulasurvWarning, match="none is censored"):
        fs.Model("Surv(t, cause(centre + 1)) ~ 1", RISKS)


def test_cure_is_right_for_rows_that_only_continue_one_another():
    whole = visits(30).groupby("id").agg({"start": "min", "stop": "max", "event": "max"})
    cut = cut_and_shuffled(whole.reset_index(), np.random.default_rng(0), "event", 0)
    values = {"Intercept": 1, "shape": 1.3, "cure_Intercept": -0.5}
    ours = fixed([f"{SUBJECT} ~ 1", "cure ~ 1"], cut, "weibull", values)
    plain = fixed(["Surv(stop, event) ~ 1", "cure ~ 1"], whole, "weibull", values)
    assert_allclose(ours.log_likelihood(), plain.log_likelihood())
    assert ours.predict("survival", at=3).equals(plain.predict("survival", at=3))


def test_strata_have_baselines_of_their_own_and_share_coefficients():
    data = competing(80)
    assert names(fs.Model("Surv(t) ~ x + strata(arm)", data)) == [
        *["Intercept", "x", "strata(arm)[b]", "shape_Intercept", "shape_strata(arm)[b]"]
    ]
    prior = fs.prior_predictive("Surv(t) ~ x + strata(arm)", data, "spline", draws=5, seed=1)
    rows = {"x": [0, 1, 0, 1], "arm": ["a", "a", "b", "b"]}
    logs = np.log(prior.predict_draws("hazard", rows, at=[0.3, 1, 3]))[0].to_numpy()
    slope = prior.idata.prior["x"][0].to_numpy()[:, None, None]
    assert_allclose(logs[:, 1::2] - logs[:, ::2] - slope, 0, atol=1e-6)
    assert {"spline_1_strata(arm)[a]", "spline_1_strata(arm)[b]"} < set(
        prior.summary(groups=True).index
    )
    crossed = names(fs.Model("Surv(t) ~ x:strata(arm, centre > 2)", data, "exponential"))
    assert len(crossed) == 8


CALLS = [
    lambda fit: fit.predict("survival", at=1, standardize=True),
    lambda fit: fit.contrast("survival", "arm", ["a", "b"], at=1),
    lambda fit: fit.predict("survival", visits(40), at=1, standardize=True),
    lambda fit: fit.loo(),
    lambda fit: fit.kfold(2),
    lambda fit: fit.plot_survival(),
    lambda fit: fit.plot_ppc_ecdf(),
    lambda fit: fit.plot_pit(),
    lambda fit: fit.model.calibrate(10),
]


def test_chained_rows_with_no_subject_fit_but_are_not_counted_as_people(tmp_path):
    data = visits(40)
    fit = fs.fit("Surv(start, stop, event) ~ arm", data, **QUICK)
    fit.save(tmp_path / "fit.nc")
    for call in CALLS:
        for own in (fit, fs.load(tmp_path / "fit.nc")):
            with pytest.raises(fs.DataError, match=r"subject\(id\)"):
                call(own)
    assert len(fit.predict("survival", at=1)) == len(data)
    assert fit.loo(by="id", refit=False).n_data_points == 40
    with pytest.warns(fs.FormulasurvWarning, match="chain into histories"):
        assert "log_likelihood" not in fit.to_arviz(prior=False).children


def is_chained(data):
    with warnings.catch_warnings(action="ignore"):
        model = fs.Model("Surv(start, stop, event) ~ 1", data, "exponential")
    return model._spec.outcome.chained_by is not None


@pytest.mark.parametrize("step", [None, 0.1])
@pytest.mark.parametrize("recurrent", [False, True])
def test_chains_are_found_with_no_column_that_names_them(step, recurrent):
    data = visits(80, recurrent=recurrent)[["start", "stop", "event"]]
    if step:
        data[["start", "stop"]] = np.ceil(data[["start", "stop"]] / step)
    assert is_chained(data)
    assert is_chained(data.sample(frac=1, random_state=0))


def test_delayed_entry_is_not_taken_for_chains():
    rng = np.random.default_rng(0)
    for _ in range(150):
        count, spread = int(10 ** rng.uniform(0.7, 3.3)), 10 ** rng.uniform(0.3, 2.5)
        start = np.floor(rng.uniform(0, spread, count)) * (
            rng.random(count) < rng.uniform(0.2, 1.3)
        )
        stop = start + np.ceil(rng.exponential(spread * 10 ** rng.uniform(-0.7, 0.7), count))
        data = pd.DataFrame({"start": start, "stop": stop, "event": rng.random(count) < 0.6})
        data = data.assign(id=range(count), age=rng.normal(60, 9, count).round())
        order = [["id"], ["start"], ["stop"], ["age", "start"]][rng.integers(4)]
        assert not is_chained(data.sort_values(order).drop(columns="id"))


@needs_shared
def test_real_chains_are_told_from_real_delayed_entry():
    channing = shared_data("channing").rename(columns={"entry": "start", "exit": "stop"})
    assert not is_chained(channing.rename(columns={"cens": "event"}).assign(event=1))
    pbc = shared_data("pbc_visits").rename(columns={"tstart": "start", "tstop": "stop"})
    for data in (shared_data("bladder"), pbc.assign(event=pbc["death"])):
        assert is_chained(data[["start", "stop", "event"]].sample(frac=1, random_state=0))
