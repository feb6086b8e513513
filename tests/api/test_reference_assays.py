"""Excess zeros and dose-response curves on real data, against glmmTMB, MASS and drc."""

import numpy as np
import pandas as pd
import pytest
from support import assert_agrees, needs_shared, shared_data

import formulasurv as fs


@needs_shared
@pytest.mark.parametrize(("name", "zeros"), [("inflated", "zi"), ("hurdle", "hu")])
def test_salamanders(name, zeros):
    formulas = ["count ~ spp + mined + (1|site)", f"{zeros} ~ mined"]
    fit = fs.fit(formulas, shared_data("salamanders"), "negativebinomial", seed=1)
    assert (fit.engine, fit.diagnose().ok) == ("compiled", True)
    medians = fit.summary()["median"]
    terms = medians.index.str.replace(r"[\[\]]", "", regex=True).str.replace(f"{zeros}_", "zero:")
    ours = {"term": terms.str.replace("Intercept", "(Intercept)"), "estimate": medians.array}
    assert_agrees(f"salamanders_{name}", pd.DataFrame(ours))


@needs_shared
def test_selenium():
    dosed = shared_data("selenium").query("conc > 0")
    fit = fs.fit("dead | trials(total) ~ factor(type) * log(conc)", dosed, seed=1)
    table = fit.predict("effective_dose", {"type": [1, 2, 3, 4]}, along="conc", at=0.5)
    assert_agrees("selenium_lc50", table.assign(estimate=np.log(table["estimate"])))


@needs_shared
def test_earthworms():
    formulas = ["number | trials(total) ~ log(dose)", "ceiling ~ 1"]
    fit = fs.fit(formulas, shared_data("earthworms"), seed=1)
    assert fit.diagnose().ok
    ours = {
        "minus the slope": -fit.summary().loc["log(dose)", "median"],
        "ceiling": fit.predict("ceiling")["estimate"][0],
        "ED50": fit.predict("effective_dose")["estimate"][0],
    }
    assert_agrees("earthworms", pd.DataFrame({"term": list(ours), "estimate": ours.values()}))


def test_the_pooled_leaf_discs(discs):
    fit = fs.fit("count | trials(10) ~ time", discs, seed=1)
    found = fit.predict("effective_dose", {}, along="time", at=0.5).iloc[0]
    expected = pytest.approx([12.06, 11.53, 12.56], abs=0.05)
    assert list(found[["estimate", "lower", "upper"]]) == expected
