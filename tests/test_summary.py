import arviz as az
import numpy as np
import pytest
from numpy.testing import assert_allclose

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
