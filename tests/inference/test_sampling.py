import os
import signal
import subprocess
import sys
import textwrap

import numpy as np
import pandas as pd
import pytest
from support import needs_shared, shared_data

import formulasurv as fs

HEADLINES = [
    ("count | trials(10) ~ time + (time|beaker)", "leaf_discs", None),
    ("t ~ 1 + (1|trial)", "simulated_beetles", "exponential"),
]


def python(code, **options):
    return subprocess.Popen(
        [sys.executable, "-c", textwrap.dedent(code)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        **options,
    )


@pytest.mark.parametrize(("formula", "data", "family"), HEADLINES)
def test_headline_formulas_need_no_tuning_on_any_seed(formula, data, family):
    model = fs.Model(formula, fs.load_dataset(data), family)
    for seed in range(20):
        fit = model.fit(seed=seed)
        summary = fit.summary()
        assert fit.diagnose().divergences == 0, seed
        assert summary["r_hat"].max() <= 1.01, seed
        assert summary["ess_bulk"].min() >= 1000, seed


@pytest.mark.parametrize(
    ("formula", "priors"),
    [
        ("t ~ 1", {"Intercept": "normal(150, 25)"}),
        ("t ~ 1 + (1|trial)", {"Intercept": "normal(150, 50)", "1|trial_sigma": "normal(0, 10)"}),
        ("t ~ 1 + (1|trial)", None),
    ],
)
def test_identity_link_needs_no_tuning(beetles, formula, priors):
    model = fs.Model(
        formula, beetles.query("defence == 'disarm'"), "exponential", link="identity", priors=priors
    )
    for seed in range(5):
        assert model.fit(seed=seed).diagnose().ok, seed


@needs_shared
def test_a_cure_model_that_mixes_slowly_needs_no_tuning():
    model = fs.Model(["Surv(recyrs, censrec) ~ group", "cure ~ group"], shared_data("bc"))
    for seed in range(4):
        assert model.fit(seed=seed).diagnose().ok, seed


def test_a_seed_repeats_a_fit_on_any_number_of_cores(discs):
    model = fs.Model(HEADLINES[0][0], discs)
    first, again, other = (
        model.fit(seed=s, cores=c).idata.posterior for s, c in [(3, 1), (3, 2), (4, 2)]
    )
    assert first.equals(again)
    assert not first.equals(other)


def test_a_stated_target_acceptance_is_kept_and_its_divergences_reported(beetles):
    with pytest.warns(fs.FormulasurvWarning, match="diverged"):
        fit = fs.fit(
            "t ~ 1 + (1|trial)", beetles, "exponential", link="identity", target_accept=0.3, seed=1
        )
    assert not fit.diagnose().ok
    assert fit.diagnose().divergences == fit.idata.sample_stats["diverging"].sum() > 0


def test_too_few_draws_are_not_ok(beetles):
    with pytest.warns(fs.FormulasurvWarning, match="too few effective draws"):
        fit = fs.fit("t ~ 1", beetles, "exponential", draws=50, chains=1, seed=1)
    assert fit.idata.posterior.sizes == {"chain": 1, "draw": 50}
    assert not fit.diagnose().ok


@pytest.mark.parametrize(
    "options",
    [{"draws": 0}, {"chains": 1.5}, {"target_accept": 1}, {"engine": "stan"}, {"method": "gibbs"}],
)
def test_bad_settings_are_named(beetles, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        fs.fit("t ~ 1", beetles, "exponential", **options)


def test_a_new_process_with_a_new_formula_compiles_nothing_and_prints_nothing(beetles):
    fs.fit("t ~ 1", beetles, "weibull", seed=1)
    process = python("""
        import sys
        from numba.core import event
        import formulasurv as fs
        with event.install_recorder("numba:compile") as compiles:
            formulas = ["Surv(time, status) ~ age + (age|disease)", "shape ~ sex"]
            fit = fs.fit(formulas, fs.load_dataset("kidney"))
            fit.predict("survival", at=100)
        assert not compiles.buffer
        assert not {"bambi", "pymc", "pytensor", "seaborn"} & set(sys.modules)
    """)
    out, errors = process.communicate()
    assert process.returncode == 0, errors
    assert out == ""


def test_a_long_run_shows_progress_and_ctrl_c_returns_nothing(disc_fit):
    process = python("""
        import signal
        import formulasurv as fs
        signal.signal(signal.SIGINT, signal.default_int_handler)
        discs = fs.load_dataset("leaf_discs")
        fs.fit("count | trials(10) ~ time + (time|beaker)", discs, draws=2_000_000)
        print("returned")
    """)
    seen = ""
    while "Sampling" not in seen and (character := process.stderr.read(1)):
        seen += character
    os.kill(process.pid, signal.SIGINT)
    out, errors = process.communicate(timeout=60)
    assert "Sampling" in seen
    assert "KeyboardInterrupt" in errors
    assert out == ""


def test_crossed_factors_recover_their_scales():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"a": rng.integers(150, size=3000), "b": rng.integers(60, size=3000)})
    first, second = rng.normal(0, 0.8, 150), rng.normal(0, 0.4, 60)
    data["y"] = rng.poisson(np.exp(1 + first[data.a] + second[data.b]))
    fit = fs.fit("y ~ 1 + (1|a) + (1|b)", data, "poisson", seed=1)
    summary = fit.summary()
    assert fit.diagnose().ok
    assert summary.loc["1|a_sigma", "median"] == pytest.approx(first.std(), rel=0.1)
    assert summary.loc["1|b_sigma", "median"] == pytest.approx(second.std(), rel=0.1)
    assert np.corrcoef(fit.idata.posterior["1|a"].mean(["chain", "draw"]), first)[0, 1] > 0.95


@pytest.mark.parametrize(
    "priors",
    [
        {"shape": "gamma(0.001, 0.001)"},
        {"shape": "inv_gamma(0.001, 0.001)"},
        {"age": "uniform(0, 10)"},
    ],
)
def test_vague_priors_need_no_tuning(kidney, priors):
    fit = fs.fit("Surv(time, status) ~ age + sex", kidney, priors=priors, seed=1)
    assert fit.diagnose().ok
    assert fit.diagnose().conflicts == ()


def test_a_window_far_in_the_lower_tail_has_the_right_shape():
    """Far below its scale, a Weibull's density is in proportion to t ** (shape - 1)."""
    t = 10 * np.random.default_rng(0).uniform(size=50) ** (1 / 20)
    priors = {"Intercept": 30, "shape": "uniform(0, 100)"}
    fit = fs.fit("t | trunc(lb=1, ub=10) ~ 1", {"t": t}, "weibull", priors=priors, seed=1)
    rate = -np.log(t / 10).sum()  # of the shape's gamma posterior
    shape = fit.summary().loc["shape"]
    assert shape["mean"] == pytest.approx(51 / rate, rel=0.02)
    assert shape["sd"] == pytest.approx(51**0.5 / rate, rel=0.1)


@pytest.mark.parametrize("shape", [30, 100])
def test_events_that_are_nearly_simultaneous_within_each_group(shape):
    rng, g = np.random.default_rng(0), np.repeat(np.arange(15), 8)
    t = np.exp(rng.normal(2, 1, 15)[g]) * rng.weibull(shape, 120)
    fit = fs.fit("t ~ 1 + (1|g)", {"t": t, "g": g}, "weibull", seed=1)
    assert fit.diagnose().ok
    assert fit.summary().loc["shape", "median"] == pytest.approx(shape, rel=0.25)
