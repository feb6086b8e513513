"""Histories on real data, against R's survival package."""

import pytest
from support import assert_agrees, needs_shared, shared_data

import formulasurv as fs

pytestmark = [needs_shared, pytest.mark.filterwarnings("ignore:Dropped")]
PBC = "Surv(tstart, tstop, death) | subject(id) ~ age + edema"


def coefficients(fit):
    medians = fit.summary()["median"].rename("estimate")
    terms = medians.index.str.replace("_", ":").str.replace(r"[\[\]]", "", regex=True)
    return medians.set_axis(terms.rename("term")).reset_index()


def test_split_rows_give_the_fit_to_one_row_a_subject():
    visits = shared_data("pbc_visits")
    whole = visits.groupby("id").last()
    ours, plain = (
        fs.fit(PBC, visits, seed=1),
        fs.fit("Surv(tstop, death) ~ age + edema", whole, seed=1),
    )
    assert "312 subjects in 1,807 rows: 125 events" in repr(ours)
    assert repr(ours.model).split("Priors")[1] == repr(plain.model).split("Priors")[1]
    assert ours.summary().equals(plain.summary())
    assert ours.predict("survival", at=1826).equals(plain.predict("survival", at=1826))
    average = ours.predict("survival", at=1826, standardize=True)["estimate"].item()
    assert average == pytest.approx(0.698, abs=0.003)
    assert ours.loo().se == pytest.approx(plain.loo().se) == pytest.approx(72, abs=0.5)


def test_a_changing_predictor_agrees_with_cox_and_its_curve_follows_kaplan_meier():
    fit = fs.fit(f"{PBC} + log(bili)", shared_data("pbc_visits"), "spline", seed=1)
    assert_agrees("pbc_varying", coefficients(fit))
    curve = fit.curve_data("survival", by=[]).set_index("at")["estimate"]
    curve = curve.reindex(curve.index.union([1826, 3652])).interpolate("index")
    assert_agrees("pbc_survival", curve.rename_axis("at").reset_index())


def test_pbc_survival():
    fit = fs.fit(PBC, shared_data("pbc_visits"), "spline", seed=1)
    assert_agrees("pbc_survival", fit.predict("survival", at=[1826, 3652], standardize=True))


def test_bladder_count():
    fit = fs.fit(
        "Surv(start, stop, event) | subject(id) ~ 1", shared_data("bladder"), "spline", seed=1
    )
    assert_agrees("bladder_count", fit.predict("count", at=[10, 20, 30], standardize=True))


def test_lung_strata():
    formula = "Surv(time, status) ~ age + ph.ecog + strata(sex)"
    assert_agrees(
        "lung_strata", coefficients(fs.fit(formula, shared_data("lung"), "spline", seed=1))
    )


def test_mgus_competing_risks():
    fit = fs.fit("Surv(time, cause(cause)) ~ age + sex", shared_data("mgus"), "spline", seed=1)
    assert_agrees("mgus_hazards", coefficients(fit))
    fit = fs.fit("Surv(time, cause(cause)) ~ 1", shared_data("mgus"), "spline", seed=1)
    assert_agrees("mgus_incidence", fit.predict("occupancy", at=[60, 120, 240], standardize=True))


def test_mgus_states():
    formula = "Surv(start, stop, cause(to)) | subject(id) + state(from) ~ sex"
    fit = fs.fit(formula, shared_data("mgus_states"), "spline", seed=1)
    assert_agrees("mgus_occupancy", fit.predict("occupancy", at=[60, 120, 240], standardize=True))
