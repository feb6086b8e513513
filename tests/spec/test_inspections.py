"""Events since the last inspection, and individuals that were lost along the way."""

import numpy as np
import pandas as pd
import pytest
from lifelines import KaplanMeierFitter, WeibullFitter
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats
from support import fixed, log_likelihood

import formulasurv as fs
from formulasurv.checks.calibration import simulate_study
from formulasurv.predict.bands import bands
from formulasurv.spec import Linear

NEW = "dead | trials(n) + inspections(day, vial, lost=gone)"
TOTAL = "total | trials(n) + cumulative(day, vial, lost=gone)"
VIALS = pd.DataFrame(
    {
        "vial": list("aaaabbb"),
        "day": [0, 2, 5, 9, 3, 4, 8],
        "dead": [0, 3, 2, 1, 1, 0, 3],
        "total": [0, 3, 5, 6, 1, 1, 4],
        "gone": [0, 1, 2, 1, 0, 2, 0],
        "n": [12, 12, 12, 12, 6, 6, 6],
    }
)
FLIES = pd.DataFrame(
    [
        *[(0, 2, 3), (2, 5, 2), (5, 9, 1), (0, np.inf, 1), (2, np.inf, 2), (5, np.inf, 1)],
        *[(9, np.inf, 2), (0, 3, 1), (4, 8, 3), (3, np.inf, 2)],
    ],
    columns=["lower", "upper", "copies"],
).pipe(lambda rows: rows.loc[rows.index.repeat(rows["copies"])].reset_index(drop=True))
WEIBULL = stats.weibull_min(1.5, scale=7)
TRUTH = {"Intercept": np.log(7 * special.gamma(1 + 1 / 1.5)), "shape": 1.5}
EACH = 1000
LARGE = pd.DataFrame(
    {"vial": "a", "day": [2, 5, 9], "dead": [130, 180, 100], "gone": [100, 270, 45], "n": EACH}
).assign(total=lambda rows: rows["dead"].cumsum())
RETAINED = np.cumprod([1 - 100 / 1000, 1 - 270 / 770, 1 - 45 / 320])


@pytest.mark.parametrize("left", [NEW, TOTAL])
def test_the_likelihood_is_that_of_the_individuals(left):
    ours = log_likelihood(f"{left} ~ 1", VIALS.sample(frac=1, random_state=0), "weibull", TRUTH)
    expected = np.log(WEIBULL.sf(FLIES["lower"]) - WEIBULL.sf(FLIES["upper"])).sum()
    assert ours.sum() == pytest.approx(expected)
    theirs = WeibullFitter().fit_interval_censoring(FLIES["lower"] + 1e-12, FLIES["upper"])
    best = {"Intercept": np.log(theirs.lambda_ * special.gamma(1 + 1 / theirs.rho_))}
    ours = log_likelihood(f"{left} ~ 1", VIALS, "weibull", best | {"shape": theirs.rho_})
    assert ours.sum() == pytest.approx(theirs.log_likelihood_)


def test_losses_with_weights_and_late_entry():
    data = VIALS.assign(dead=[0, 0, 2, 1, 1, 0, 3], gone=[0, 0, 2, 1, 0, 2, 0])
    ours = log_likelihood(f"{NEW} + trunc(lb=2.5) + weights(2) ~ 1", data, "weibull", TRUTH)
    flies = [(2.5, 5, 2), (5, 9, 1), (5, np.inf, 1), (9, np.inf, 6)]
    lower, upper, copies = np.transpose([*flies, (2.5, 3, 1), (3, np.inf, 2), (4, 8, 3)])
    chances = (WEIBULL.sf(lower) - WEIBULL.sf(upper)) / WEIBULL.sf(2.5)
    assert ours.sum() == pytest.approx(2 * copies @ np.log(chances))


def test_the_priors_and_the_tally_count_the_individuals():
    ours = str(fs.Model(f"{NEW} ~ 1", VIALS))
    assert "10 events between inspections, 8 right-censored (6 of them lost)" in ours
    theirs = str(fs.Model("Surv(lower, upper, type='interval2') ~ 1", FLIES))
    assert ours.split("Priors")[1] == theirs.split("Priors")[1]


def test_no_losses_add_no_records():
    plain = fs.Model("total | trials(n) + cumulative(day, vial) ~ 1", VIALS)._spec.records
    none_lost = fs.Model(f"{NEW} ~ 1", VIALS.assign(gone=0))._spec.records
    assert len(plain) == len(VIALS) + 2
    assert_array_equal([*none_lost.bounds, none_lost.weight], [*plain.bounds, plain.weight])


def test_a_saved_fit_keeps_its_losses(tmp_path):
    with pytest.warns(fs.FormulasurvWarning, match="Took 3 blank cells in 'gone'"):
        fit = fixed(f"{NEW} ~ 1", VIALS.replace({"gone": {0: np.nan}}), "weibull", TRUTH)
    fit.save(tmp_path / "fit.nc")
    expected = log_likelihood(f"{NEW} ~ 1", VIALS, "weibull", TRUTH)
    assert_allclose(fs.load(tmp_path / "fit.nc").log_likelihood()[0, 0], expected)


@pytest.mark.parametrize("left", [NEW, TOTAL])
def test_replicated_counts_leave_out_the_lost(left):
    fit = fixed(f"{left} ~ 1", LARGE, "weibull", TRUTH, draws=2000)
    name, tree = left.split()[0], fit.to_arviz(seed=1)
    expected = EACH * RETAINED * np.diff(WEIBULL.cdf([0, 2, 5, 9]))
    counts = tree["prior_predictive"][name].mean(["chain", "draw"])
    assert_allclose(counts, expected if left == NEW else expected.cumsum(), atol=1.5)
    assert_array_equal(tree["observed_data"][name], LARGE[name])


def test_simulated_individuals_are_lost_as_often_as_real_ones_whatever_their_times():
    data = LARGE.assign(**{name: 200 * LARGE[name] for name in ["dead", "gone", "n"]})
    posterior = fixed(f"{NEW} ~ 1", data, "weibull", TRUTH)._posterior
    truth = Linear.fitted(posterior.spec, posterior.draws)
    study = simulate_study(posterior.spec, truth, np.random.default_rng(0)).records
    shares = pd.DataFrame({"upper": study.upper, "lower": study.lower}).value_counts(normalize=True)
    survival = WEIBULL.sf([0, 2, 5, 9])
    events = RETAINED * -np.diff(survival)
    censored = survival * -np.diff([1, *RETAINED, 0])
    assert_allclose(shares.sort_index(), [*events, *censored], atol=0.004)


def test_the_points_of_a_band_plot_are_kaplan_meier_s():
    posterior = fixed(f"{NEW} ~ 1", VIALS[:4], "weibull", TRUTH, draws=5)._posterior
    drawn = bands(posterior.spec, posterior.draws, "day", None, None, 0.9, 1)
    flies = FLIES[:12]
    died = np.isfinite(flies["upper"])
    theirs = KaplanMeierFitter().fit(flies["upper"].where(died, flies["lower"]), died)
    assert_allclose(drawn.observed["y"], 12 * theirs.cumulative_density_at_times([0, 2, 5, 9]))
    assert drawn.observed["censored"].tolist() == [False, True, True, True]
    assert (drawn.y_label, "Kaplan-Meier" in drawn.note) == ("cumulative dead", True)


def changed(name, row, value):
    return VIALS.assign(**{name: VIALS[name].where(VIALS.index != row, value)})


@pytest.mark.parametrize(
    ("left", "data", "says"),
    [
        (
            NEW,
            changed("gone", 2, 7),
            "'dead' and the losses in 'gone'.*row 2.*7 lost, with 8 of 12",
        ),
        (TOTAL, changed("gone", 6, 1), "row 6. It has 3 new events and 1 lost, with 3 of 6 left"),
        (NEW, VIALS.assign(dead=VIALS["total"]), "row 3.*write cumulative"),
        (TOTAL, VIALS.assign(total=VIALS["dead"]), "cannot fall: row 2.*write inspections"),
        (NEW, changed("gone", 1, -1), "'gone', must be .*row 1 has -1"),
        (NEW, changed("gone", 1, 0.5), "'gone', must be .*row 1 has 0.5"),
        (NEW, changed("gone", 1, np.nan), "'gone' has both zeros and blank cells: see row 1"),
        (NEW, changed("dead", 4, np.nan), "what a blank 'dead' means: see row 4"),
        (NEW, changed("day", 4, np.nan), "lacks 'day': see row 4"),
        (NEW, changed("vial", 4, None), "lacks 'vial': see row 4"),
        (TOTAL, changed("total", 2, np.nan), "lacks 'total': see row 2"),
        (NEW.replace("lost=", ""), VIALS, "Join the columns of a series with ':'"),
        (f"{NEW} + cumulative(day)", VIALS, "repeats what the response already says"),
        (f"{NEW} + subject(vial)", VIALS, r"cannot be combined with inspections\(\)"),
    ],
)
def test_impossible_or_ambiguous_counts_name_their_cause(left, data, says):
    with pytest.raises(ValueError, match=says):
        fs.Model(f"{left} ~ 1", data)


@pytest.mark.parametrize(
    "extra",
    [
        {"vial": ["b"], "day": [10], "n": [6]},
        {"vial": ["c", "c"], "day": [1, 2], "dead": [1, 2], "gone": [0, 1]},
        {"vial": [None]},
    ],
    ids=["after the last death", "a whole series", "an empty row"],
)
def test_rows_that_take_nothing_from_the_others_are_dropped(extra):
    data = pd.concat([VIALS, pd.DataFrame(extra)], ignore_index=True)
    with pytest.warns(fs.FormulasurvWarning, match="Dropped"):
        ours = log_likelihood(f"{NEW} ~ 1", data, "weibull", TRUTH)
    assert_allclose(ours, log_likelihood(f"{NEW} ~ 1", VIALS, "weibull", TRUTH))


def test_running_totals_that_fit_as_new_events_get_a_warning(discs):
    with pytest.warns(fs.FormulasurvWarning, match="'count' never falls"):
        fs.Model("count | trials(500) + inspections(time, beaker) ~ 1", discs)
