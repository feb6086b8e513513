"""Floors, ceilings, and controls at a dose of 0."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats
from support import fixed, log_likelihood

import formulasurv as fs

ASSAY = pd.DataFrame({"dose": [0, 0, 1, 2, 4, 8, 16], "dead": [1, 3, 3, 6, 11, 16, 18], "n": 20})
CURVE = "dead | trials(n) ~ log(dose)"
LINKS = {"logit": special.expit, "probit": special.ndtr, "cloglog": stats.gumbel_l.cdf}


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("slope", [1.5, -0.7])
def test_a_control_is_at_the_end_of_the_curve(link, slope):
    values = {"Intercept": -1, "log(dose)": slope, "floor_Intercept": -2, "ceiling_Intercept": 3}
    fit = fixed([CURVE, "floor ~ 1", "ceiling ~ 1"], ASSAY, None, values, link=link)
    with np.errstate(divide="ignore"):
        eta = -1 + slope * np.log(ASSAY["dose"])
    floor, ceiling = special.expit([-2, 3])
    p = floor + (ceiling - floor) * LINKS[link](eta)
    assert_allclose(fit.predict("probability")["estimate"], p)
    assert_allclose(fit.predict("linear")["estimate"], eta)
    assert_allclose(fit.log_likelihood()[0, 0], stats.binom.logpmf(ASSAY["dead"], 20, p))


def test_controls_that_did_not_respond_say_nothing():
    data = ASSAY.assign(dead=ASSAY["dead"] * (ASSAY["dose"] > 0))
    assert_allclose(log_likelihood(CURVE, data, None, {"log(dose)": 1})[:2], 0, atol=1e-12)
    kept, dropped = (fs.fit(CURVE, rows, seed=1).summary() for rows in (data, data[2:]))
    assert (abs(kept["median"] - dropped["median"]) < 0.15 * dropped["sd"]).all()


def test_controls_leave_the_slopes_prior_as_it_was():
    models = [fs.Model([CURVE, "floor ~ 1"], rows) for rows in (ASSAY, ASSAY[2:])]
    with_controls, without = (str(m).split("log(dose)")[-1].splitlines()[0] for m in models)
    assert with_controls == without


@pytest.mark.parametrize(
    ("formulas", "message"),
    [
        (CURVE, "successes in 2 controls, the first in row 0. Add the formula 'floor ~ 1'"),
        ([CURVE, "ceiling ~ 1"], "'floor ~ 1'"),
        ("n - dead | trials(n) ~ log10(dose)", "falls with the dose.*'ceiling ~ 1'"),
        (["n - dead | trials(n) ~ log(dose)", "floor ~ 1"], "'ceiling ~ 1'"),
        (["dead | trials(n) ~ s(log(dose))", "floor ~ 1"], "must be finite"),
        (["dead | trials(n) ~ log(dose - 1)", "floor ~ 1"], "must be finite"),
    ],
)
def test_controls_that_the_curve_cannot_reach_are_refused(formulas, message):
    with pytest.raises(fs.DataError, match=message):
        fs.Model(formulas, ASSAY)


def test_only_a_probability_has_controls():
    with pytest.raises(fs.DataError, match="must be finite"):
        fs.Model("dead ~ log(dose)", ASSAY, "poisson")


def test_a_slope_that_could_be_near_zero_samples_cleanly():
    """At a slope of 0 the controls jump to the other end of the curve."""
    fit = fs.fit([f"{CURVE} + (1|tank)", "floor ~ 1"], ASSAY[1:].assign(tank=range(6)), seed=1)
    assert fit.diagnose().ok


def test_controls_decide_the_direction_where_the_doses_lean_the_other_way():
    data = ASSAY.assign(dead=[1, 0, 11, 10, 10, 9, 9])
    fit = fs.fit([CURVE, "floor ~ 1"], data, seed=1)
    assert fit.diagnose().ok
    assert fit.summary().loc["log(dose)", "lower"] > 0
