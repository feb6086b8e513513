"""Fits and refits are run, checked and rerun in one way, and say what happened."""

import time
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import formulasurv as fs
from formulasurv.inference import nutpie_run

DATA = {"y": [0.1, -0.3, 0.5, 0.2, -0.6, 0.4, -0.1, 0.0, 0.3, 4.0]}
MODEL = fs.Model("y ~ 1", DATA, "gaussian")


@pytest.fixture
def diverge(monkeypatch):
    """Marks draws as divergent: in each run, as many as the given function of its effort says."""
    sample, traces = nutpie_run.sample, []

    def install(count_for):
        def marked(model, settings, tuning, effort):
            trace = sample(model, settings, tuning, effort)
            flags = np.arange(settings.chains * settings.draws) < count_for(effort)
            traces.append(replace(trace, statistics=trace.statistics | {"diverging": flags}))
            return traces[-1]

        monkeypatch.setattr(nutpie_run, "sample", marked)
        return traces

    return install


def at_first(effort):
    return 7 if effort.max_step_size is None else 0


def test_a_rerun_is_printed_and_saved(diverge, tmp_path):
    diverge(at_first)
    fit = MODEL.fit(seed=1)
    assert fit.diagnose().ok
    assert "It took 2 runs. Run 1 had 7 divergences. Run 2, with steps of at most" in str(fit)
    fit.save(tmp_path / "fit.nc")
    assert str(fs.load(tmp_path / "fit.nc")) == str(fit)


def test_a_fit_that_needs_one_run_mentions_none():
    assert "run" not in str(MODEL.fit(seed=1).diagnose()).casefold()


def test_the_best_run_is_kept(diverge):
    counts = iter([30, 2, 9, 50])
    traces = diverge(lambda _: next(counts))
    with pytest.warns(fs.FormulasurvWarning, match=r"had 2 divergences \(kept\)"):
        fit = MODEL.fit(seed=1)
    assert fit.diagnose().divergences == 2
    assert "Smaller steps did not help" in str(fit)
    assert_array_equal(fit.idata.sample_stats["lp"].values.ravel(), traces[1].statistics["lp"])


@pytest.mark.filterwarnings("ignore:(There are too few|The chains disagree)")
@pytest.mark.parametrize("seed", range(5))
def test_a_short_run_without_divergences_is_better_than_one_with_any(diverge, seed):
    diverge(lambda effort: int(effort.max_step_size is None))
    assert MODEL.fit(draws=150, seed=seed).diagnose().divergences == 0


REFITS = {
    "loo": (lambda fit: fit.loo(refit=1), 1),
    "kfold": (lambda fit: fit.kfold(3), 3),
}


@pytest.mark.parametrize(("refit", "count"), REFITS.values(), ids=REFITS)
def test_refits_are_rerun_as_a_fit_is(diverge, refit, count):
    fit = MODEL.fit(seed=1)
    traces = diverge(at_first)
    assert not refit(fit).warning
    assert len(traces) == 2 * count


@pytest.mark.parametrize(("refit", "count"), REFITS.values(), ids=REFITS)
def test_a_refit_that_fails_its_checks_is_reported(diverge, refit, count):
    fit = MODEL.fit(seed=1)
    diverge(lambda _: 5)
    with pytest.warns(fs.FormulasurvWarning, match=f"{count} refits? failed.* 5 draws of 4,000"):
        assert refit(fit).warning


def test_calibration_reruns_its_fits_and_reports_those_that_fail(diverge):
    diverge(at_first)
    assert all(diagnosis.ok for diagnosis in MODEL.calibrate(10, seed=1).diagnoses)
    diverge(lambda _: 5)
    assert "10 of the fits failed their checks" in str(MODEL.calibrate(10, seed=1))


@pytest.mark.filterwarnings("ignore:The scores")
def test_the_number_of_refits_does_not_depend_on_the_clock(kidney, monkeypatch):
    def scores():
        return fs.fit("Surv(time, status) ~ sex + (1|id)", kidney[:30], seed=1).loo().pareto_k

    usual = scores()
    assert (usual == 0).any()
    clock = time.perf_counter
    monkeypatch.setattr(time, "perf_counter", lambda: 1000 * clock())
    assert_array_equal(scores(), usual)
