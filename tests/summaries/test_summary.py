import arviz as az
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import fixed

import formulasurv as fs


def test_the_summary_agrees_with_arviz(disc_fit):
    ours = disc_fit.summary(groups=True)
    theirs = az.summary(disc_fit.idata, ci_prob=0.95, ci_kind="eti", round_to="none").loc[
        ours.index
    ]
    assert list(ours) == ["mean", "sd", "lower", "median", "upper", "ess_bulk", "ess_tail", "r_hat"]
    assert_allclose(
        ours[["mean", "sd", "ess_bulk", "r_hat"]], theirs[["mean", "sd", "ess_bulk", "r_hat"]]
    )
    assert_allclose(ours[["lower", "upper"]], theirs[["eti95_lb", "eti95_ub"]])
    assert ours.loc["time", "ess_tail"] == pytest.approx(
        az.ess(disc_fit.idata, method="tail", prob=(0.05, 0.95))["time"].item()
    )
    assert disc_fit.diagnose().min_bfmi == pytest.approx(
        az.bfmi(disc_fit.idata)["energy"].min().item(), rel=0.01
    )


def test_ratios_are_taken_draw_by_draw(kidney_fit, disc_fit):
    draws = kidney_fit.idata.posterior
    time, hazard = kidney_fit.summary(ratios=True), kidney_fit.summary(ratios="hazard")
    assert list(time["ratio"]) == ["", "time", "time", "", ""]
    assert time.loc["age", "mean"] == pytest.approx(np.exp(draws["age"]).mean().item())
    assert hazard.loc["age", "mean"] == pytest.approx(
        np.exp(-draws["shape"] * draws["age"]).mean().item()
    )
    assert disc_fit.summary(ratios=True).loc["time", "ratio"] == "odds"


def test_a_time_varying_effect_is_a_ratio_at_the_time_that_it_names(kidney):
    fit = fixed("Surv(time, status) ~ age + tve(sex)", kidney, "spline", {"sex": 1.12}, draws=5)
    table = fit.summary(ratios=True)
    kind, time = table.loc["sex[male]", "ratio"].split(" at time ")
    female, male = fit.predict("cumhaz", {"age": 0, "sex": ["female", "male"]}, at=float(time))[
        "estimate"
    ]
    assert (kind, table.loc["age", "ratio"]) == ("cumulative hazard", "hazard")
    assert table.loc["sex[male]", "median"] == pytest.approx(male / female)
    assert male / female == pytest.approx(3.1, abs=0.05)


@pytest.mark.parametrize(
    ("formulas", "family", "name", "kind"),
    [
        (["t ~ x", "cure ~ x"], "weibull", "x", "time among the uncured"),
        (["t ~ x", "cure ~ x"], "weibull", "cure_x", "odds of cure"),
        (["t ~ x", "shape ~ x"], "weibull", "x", "mean time"),
        (["t ~ x", "shape ~ x"], "weibull", "shape_x", "shape"),
        (["t ~ x", "shape ~ x"], "gompertz", "x", "hazard at time 0"),
        (["t ~ x", "shape ~ x"], "negativebinomial", "x", "rate"),
        ("t ~ x", "hurdle_gamma", "x", "mean past the hurdle"),
        ("t ~ x", "hurdle_poisson", "x", "rate past the hurdle"),
        ("t | trials(9) ~ x", "zero_inflated_binomial", "x", "odds apart from the extra zeros"),
        ("t | trunc(lb=1) ~ x", "poisson", "x", "rate before truncation"),
    ],
)
def test_a_ratio_says_what_it_is_of_and_for_whom(formulas, family, name, kind):
    data = {"t": [2, 3, 5, 7], "x": [0, 1, 0, 1]}
    row = fixed(formulas, data, family, {name: 0.5}, draws=2).summary(ratios=True).loc[name]
    assert (row["ratio"], row["median"]) == (kind, pytest.approx(np.exp(0.5)))


def test_a_difference_among_ratios_says_that_it_is_none(kidney):
    fit = fixed(["time ~ 1", "shape ~ age"], kidney, "gompertz", {"shape_age": 1e-4}, draws=2)
    row = fit.summary(ratios=True).loc["shape_age"]
    assert (row["ratio"], row["median"]) == ("none: a difference in shape", pytest.approx(1e-4))


def test_events_between_inspections_are_counted_as_events():
    data = pd.DataFrame({"a": [0, 2, 4, 6], "b": [2, 4, 6, np.inf], "w": [1, 2, 4, 5]})
    text = str(fs.Model("Surv(a, b, type='interval2') | weights(w) ~ 1", data))
    assert "4 rows: 7 events (1 left-censored, 6 interval-censored), 5 right-censored" in text


def test_ratios_that_do_not_exist_are_refused(beetles, beetle_fit):
    with pytest.raises(ValueError, match="no single hazard ratio"):
        beetle_fit.summary(ratios="hazard")
    with pytest.raises(ValueError, match="no single hazard ratio"):
        fs.prior_predictive(["t ~ defence", "shape ~ defence"], beetles, "weibull").summary(
            ratios="hazard"
        )
    with pytest.raises(ValueError, match="identity"):
        fs.prior_predictive("t ~ defence", beetles, "gaussian").summary(ratios=True)


def test_printing_a_fit_says_what_was_read_and_how_it_went(kidney_fit):
    text = str(kidney_fit)
    for part in [
        "Surv(time, status)",
        "58 events, 18 censored",
        "id (38 levels)",
        "compiled",
        "sex[male]",
        "no divergences",
    ]:
        assert part in text


def test_names_stay_text_in_the_notebook_display(beetles):
    data = beetles.assign(**{"<script>": beetles.defence + "<b>"})
    html = fs.prior_predictive("t ~ `<script>`", data, "gamma")._repr_html_()
    assert "<script>" not in html
    assert "<b>" not in html
    assert "&lt;script&gt;" in html
