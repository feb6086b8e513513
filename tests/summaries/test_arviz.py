"""ArviZ's own checks run on `to_arviz()`, and read it rightly."""

import arviz as az
import numpy as np
import pandas as pd
import pytest
from lifelines import KaplanMeierFitter
from numpy.testing import assert_allclose, assert_array_equal
from support import fixed

import formulasurv as fs

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")  # from inside ArviZ


def test_the_censored_check_draws_the_weighted_kaplan_meier_curve(kidney):
    data = kidney.assign(w=kidney.id % 3)
    fit = fs.fit("Surv(time, status) | weights(w) ~ sex", data, seed=1)
    with pytest.warns(fs.FormulasurvWarning, match="only plot_ppc_censored"):
        tree = fit.to_arviz(seed=1)
    plots = az.plot_ppc_censored(tree, num_samples=5, extrapolation_factor=None)
    times, survival = plots.viz["observed_km"]["time"].item().get_data()
    counted = data[data.w > 0]
    reference = KaplanMeierFitter().fit(counted.time, counted.status, weights=counted.w)
    assert_allclose(survival, reference.predict(times))
    assert list(tree["posterior_predictive"]["row"]) == list(data.index.repeat(data.w))


def test_the_rootogram_counts_weighted_rows():
    data = pd.DataFrame({"y": [0, 1, 2, 3, 9], "n": [30, 20, 8, 2, 0]})
    tree = fs.fit("y | weights(n) ~ 1", data, "poisson", seed=1).to_arviz(seed=1)
    plots = az.plot_ppc_rootogram(tree)
    assert_array_equal(plots.viz["observed_markers"]["y"].item().get_offsets(), data[:4])
    zeros = (tree["posterior_predictive"]["y"] == 0).sum("individual").mean()
    assert zeros == pytest.approx(60 * np.exp(-0.7), rel=0.02)
    assert tree["prior_predictive"]["y"].dtype.kind == "i"


def test_running_totals_are_counts_and_never_event_times(discs, totals_fit):
    tree = totals_fit.to_arviz(seed=1)
    assert_array_equal(tree["observed_data"]["count"], discs["count"])
    assert list(tree["observed_data"].data_vars) == ["count"]
    assert "observed_markers" in az.plot_ppc_rootogram(tree).viz
    assert tree["log_likelihood"]["time"].sizes["individual"] == 30


def test_prior_groups_serve_the_prior_and_sensitivity_plots(beetles):
    priors = {"defence": "normal(2, 0.3)"}
    fit = fs.fit("t ~ defence", beetles, "gamma", priors=priors, seed=1)
    tree = fit.to_arviz(seed=1)
    slopes = tree["prior"]["defence"]
    assert_allclose([slopes.mean(), slopes.std()], [2, 0.3], atol=0.04)
    theirs = az.psense_summary(tree, round_to=8)[["prior", "likelihood"]]
    assert_allclose(theirs, fit.sensitivity().loc[theirs.index, list(theirs)], atol=1e-6)
    for plot in (az.plot_prior_posterior, az.plot_psense_dist, az.plot_psense_quantities):
        assert plot(tree, var_names=["shape"]).viz["figure"].item().axes[0].has_data()
    assert tree.identical(fit.to_arviz(seed=1))
    assert not {"prior", "log_prior", "prior_predictive"} & set(fit.to_arviz(prior=False).children)


def test_a_prior_with_no_draws_leaves_the_rest_of_the_tree(beetles):
    fit = fs.fit("t ~ defence", beetles, "gamma", priors={"defence": "normal(0, 1e4)"}, seed=1)
    with pytest.warns(fs.FormulasurvWarning, match="no draws from the prior"):
        tree = fit.to_arviz()
    assert {"log_prior", "posterior_predictive"} <= set(tree.children)
    assert "prior" not in tree.children


INF = np.inf
UNREADABLE = {
    "left": ("t | cens(c) ~ 1", "exponential", [0, -1, 1], [2, 0, 5], [2, 3, INF]),
    "interval": ("t | cens(c, t + 1) ~ 1", "exponential", [0, 2, 1], [2, 3, 5], [2, 4, INF]),
    "entry": ("t | cens(c) + trunc(lb=1) ~ 1", "exponential", [0, 0, 1], [2, 3, 5], [2, 3, INF]),
    "cure": (["t | cens(c) ~ 1", "cure ~ 1"], "exponential", [0, 0, 1], [2, 3, 5], [2, 3, INF]),
    "weights": ("t | weights(c) ~ 1", "exponential", [0.5, 1, 2], [2, 3, 5], [2, 3, 5]),
    "counts": ("t | cens(c) ~ 1", "poisson", [0, -1, 1], [2, 0, 5], [2, 3, INF]),
}


@pytest.mark.parametrize("name", UNREADABLE)
def test_what_arviz_would_misread_comes_as_bounds(name):
    formula, family, codes, lower, upper = UNREADABLE[name]
    fit = fixed(formula, {"t": [2, 3, 5], "c": codes}, family, {"Intercept": 1})
    with pytest.warns(fs.FormulasurvWarning, match="no observed_data"):
        tree = fit.to_arviz()
    assert "observed_data" not in tree.children
    assert_array_equal(tree["constant_data"]["t_lower"], lower)
    assert_array_equal(tree["constant_data"]["t_upper"], upper)


def test_a_falling_gompertz_hazard_is_a_cure_too():
    data, values = {"t": [2, 3, 5], "c": [0, 0, 1]}, {"Intercept": -1, "shape": -0.3}
    with pytest.warns(fs.FormulasurvWarning, match="never has the event"):
        tree = fixed("t | cens(c) ~ 1", data, "gompertz", values, draws=100).to_arviz()
    assert "observed_data" not in tree.children


@pytest.mark.filterwarnings("error::formulasurv.FormulasurvWarning")
def test_uncensored_times_are_all_events_and_need_no_warning():
    fit = fixed("t | trunc(lb=1) ~ 1", {"t": [2, 3, 5]}, "exponential", {"Intercept": 1})
    tree = fit.to_arviz()
    assert_array_equal(tree["observed_data"]["t"], [2, 3, 5])
    assert_array_equal(tree["constant_data"]["t"], [1, 1, 1])
