import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from support import log_likelihood

import formulasurv as fs

FORMULA = "count | trials(n) + cumulative(day, arm:dish) ~ 1"
ASSAY = pd.DataFrame(
    {
        "arm": list("aaabb"),
        "dish": 1,
        "day": [0, 2, 5, 3, 4],
        "count": [0, 3, 7, 1, 5],
        "n": [10, 10, 10, 5, 5],
    }
)
MEAN_4 = {"Intercept": np.log(4)}


def test_each_row_carries_its_new_events_and_the_last_its_survivors():
    cdf = stats.expon(scale=4).cdf
    expected = [
        0,
        3 * np.log(cdf(2)),
        4 * np.log(cdf(5) - cdf(2)) + 3 * np.log(1 - cdf(5)),
        np.log(cdf(3)),
        4 * np.log(cdf(4) - cdf(3)),
    ]
    assert_allclose(log_likelihood(FORMULA, ASSAY, "exponential", MEAN_4), expected)
    order = [4, 2, 0, 3, 1]
    assert_allclose(
        log_likelihood(FORMULA, ASSAY.iloc[order], "exponential", MEAN_4), np.array(expected)[order]
    )
    assert "2 series: 12 events between inspections, 3 right-censored" in str(
        fs.Model(FORMULA, ASSAY)
    )


def test_a_missed_inspection_widens_the_interval():
    with pytest.warns(fs.FormulasurvWarning, match="Dropped 1 row"):
        scores = log_likelihood(
            FORMULA, ASSAY.assign(count=[0, None, 7, 1, 5]), "exponential", MEAN_4
        )
    assert scores[1] == pytest.approx(7 * np.log(1 - np.exp(-1.25)) - 3 * 1.25)


def test_running_totals_are_the_individuals_intervals(discs, totals_fit):
    new = discs.assign(new=discs.groupby("beaker")["count"].diff().fillna(0).astype(int))
    individuals = new.loc[new.index.repeat(new.new)].eval("before = time - 1")
    fit = fs.fit("Surv(before, time, type='interval2') ~ 1 + (1|beaker)", individuals, seed=1)
    assert str(fit.model).split("Priors")[1] == str(totals_fit.model).split("Priors")[1]
    assert_allclose(fit.summary()["median"], totals_fit.summary()["median"], atol=0.05)
    assert_allclose(
        [fit.loo().elpd, fit.loo().se], [totals_fit.loo().elpd, totals_fit.loo().se], atol=0.3
    )


def test_replicated_totals_never_fall(discs, totals_fit):
    counts = totals_fit.to_arviz(seed=1).posterior_predictive["count"].to_numpy().reshape(-1, 3, 21)
    assert (np.diff(counts) >= 0).all()
    expected = totals_fit.predict_draws("count", {"beaker": "b2"}, at=np.arange(21)).mean(
        ["chain", "draw"]
    )
    assert_allclose(counts[:, 1].mean(axis=0), expected[0], atol=0.12)
    table = totals_fit.bands_data("time", by="beaker", seed=1)
    assert (
        table.groupby("beaker")[["estimate", "predicted_lower", "predicted_upper"]].diff().dropna()
        >= 0
    ).all(axis=None)


@pytest.mark.parametrize(
    ("formula", "changes", "says"),
    [
        (FORMULA, {"count": [0, 3, 2, 1, 5]}, "cannot fall: row 2 has 2"),
        (FORMULA, {"count": [1, 3, 7, 1, 5]}, "by time 0: row 0"),
        (FORMULA, {"count": [0, 3, 7, 1, 6]}, "row 4 has 6"),
        (FORMULA, {"arm": "a", "day": [0, 2, 5, 2, 4]}, "counted twice"),
        (FORMULA, {"n": [10, 10, 9, 5, 5]}, "'trials' must not change within a series: see row 2"),
        (FORMULA + " + day", {}, "'day' must not change within a series"),
        ("count | cumulative(day, arm) ~ 1", {}, "size of each series"),
    ],
)
def test_impossible_totals_name_their_row(formula, changes, says):
    with pytest.raises(ValueError, match=says):
        fs.Model(formula, ASSAY.assign(**changes))
