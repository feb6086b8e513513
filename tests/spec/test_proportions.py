"""A proportion with its trials as weights, as R's glm takes it."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats
from support import fixed, log_likelihood

import formulasurv as fs

DOSES = pd.DataFrame(
    {"x": [0, 1, 2, 3, 4, 5, 6], "dead": [0, 1, 1, 0, 20, 29, 7], "n": [9, 8, 3, 0, 40, 41, 7]}
).eval("alive = n - dead")
SHARE = DOSES["dead"] / DOSES["n"]
DOSES = DOSES.assign(
    share=SHARE,
    rounded=SHARE.round(2),
    percent=(100 * SHARE).round(),
    typed=SHARE.round(3).astype(str).replace("nan", "#DIV/0!"),
)
TRUTH = {"Intercept": -2.0, "x": 0.6}
EXPECTED = stats.binom.logpmf(DOSES["dead"], DOSES["n"], special.expit(-2 + 0.6 * DOSES["x"]))


@pytest.mark.parametrize(
    ("left", "family"),
    [
        ("dead / n | weights(n)", None),
        ("I(dead / (dead + alive)) | weights(dead + alive)", None),
        ("weighted(dead / n, n)", "binomial"),
        ("dead / (dead + alive) | weights(n)", "binomial"),
        ("1 - alive / n | weights(n)", "binomial"),
        ("share | weights(n)", "binomial"),
        ("rounded | weights(n)", "binomial"),
        ("typed | weights(n)", "binomial"),
        ("percent / 100 | weights(n)", "binomial"),
    ],
)
def test_every_spelling_is_the_binomial_count(left, family):
    assert_allclose(log_likelihood(f"{left} ~ x", DOSES, family, TRUTH), EXPECTED, atol=1e-12)


@pytest.mark.parametrize("left", ["dead / n", "rounded"])
@pytest.mark.parametrize("family", ["binomial", "beta_binomial"])
def test_a_saved_fit_predicts_as_with_trials(left, family, tmp_path):
    data = DOSES.assign(x=DOSES["x"].where(DOSES["x"] != 1))
    with pytest.warns(fs.FormulasurvWarning, match="Dropped 1 row"):
        fixed(f"{left} | weights(n) ~ x", data, family, TRUTH, draws=20).save(tmp_path / "fit.nc")
    ours = fs.load(tmp_path / "fit.nc")
    theirs = fixed("dead | trials(n) ~ x", DOSES.drop(1), family, TRUTH, draws=20)
    assert_allclose(ours.log_likelihood(), theirs.log_likelihood())
    for table in (
        lambda fit: fit.predict("response", {"x": 2, "n": [5, 50]}, seed=1),
        lambda fit: fit.bands_data("x", seed=1),
    ):
        pd.testing.assert_frame_equal(table(ours), table(theirs))


def test_weights_stay_weights_in_other_families_and_beside_trials():
    data = DOSES.drop(3)
    ours = log_likelihood(
        "dead / n | weights(n) ~ 1", data, "gaussian", {"Intercept": 0, "sigma": 1}
    )
    assert_allclose(ours, data["n"] * stats.norm.logpdf(data["share"]))
    ours = log_likelihood("dead | trials(n) + weights(n) ~ x", data, None, TRUTH)
    assert_allclose(ours, data["n"] * np.delete(EXPECTED, 3))


@pytest.mark.parametrize(
    ("share", "n", "says"),
    [
        ([0.33, 0.33], [3, 300], "rounded too far.*row 1 has 0.33. That could be 98 to 100 out of"),
        ([0.33, 0.5], [3, 3], "no whole number out of 'n'.*row 1 has 0.5"),
        ([0, 33], [3, 3], r"row 1 has 33. For a percentage, write y / 100 \| weights\(n\)"),
        ([0.5, 0.5], [2, 2.5], "The number of trials, n, must be .*row 1 has 2.5"),
    ],
)
def test_a_share_that_gives_no_single_count_is_refused(share, n, says):
    with pytest.raises(fs.DataError, match=says):
        fs.Model("y | weights(n) ~ 1", {"y": share, "n": n}, "binomial")
