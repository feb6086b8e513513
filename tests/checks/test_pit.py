"""The leave-one-out probability integral transform."""

import numpy as np
from numpy.testing import assert_allclose
from scipy import stats
from support import censored_study

import formulasurv as fs
from formulasurv.checks.pit import loo_pit
from formulasurv.checks.uniformity import ecdf_differences, is_inside


def is_uniform(fit):
    return is_inside(ecdf_differences({"": loo_pit(fit._posterior, 1)}, 0.99)[""])


def test_pit_is_uniform_for_counts_only_under_the_right_model():
    counts = {"y": np.random.default_rng(0).negative_binomial(0.8, 0.4, 500)}
    assert is_uniform(fs.fit("y ~ 1", counts, "negativebinomial", seed=1))
    assert not is_uniform(fs.fit("y ~ 1", counts, "poisson", seed=1))


def test_pit_is_uniform_for_censored_late_entries_only_under_the_right_model():
    rng = np.random.default_rng(0)
    data = (
        censored_study(rng, rng.lognormal(2, 0.5, 900))
        .assign(entry=rng.uniform(0, 5, 900))
        .query("t > entry")
    )
    assert is_uniform(fit := fs.fit("Surv(entry, t, event) ~ 1", data, "lognormal", seed=1))
    assert not is_uniform(fs.fit("Surv(entry, t, event) ~ 1", data, "exponential", seed=1))
    assert fit.plot_pit(seed=1).get_xlabel() == "LOO-PIT"


def test_pit_of_a_gaussian_is_the_left_out_students_t():
    y = np.random.default_rng(0).normal(size=25)
    fit = fs.fit(
        "y ~ 1",
        {"y": y},
        "gaussian",
        priors={"Intercept": "normal(0, 100)", "sigma": "lognormal(0, 100)"},
        seed=1,
    )
    rests = [np.delete(y, i) for i in range(25)]
    expected = [
        stats.t(23, r.mean(), r.std(ddof=1) * np.sqrt(25 / 24)).cdf(v)
        for r, v in zip(rests, y, strict=True)
    ]
    assert_allclose(loo_pit(fit._posterior, 1), expected, atol=0.006)
