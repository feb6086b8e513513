"""Simulated responses are observed as the data were: censored, truncated or seen at visits."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, stats

import formulasurv as fs
from formulasurv.likelihood import Records

SIZE, STUDIES = 400, 25

# Each family takes a location and the log of a shape. The first pair gives the real data, and the
# others are far from them on either side, as draws from a prior would be.
FAMILIES = {
    "weibull": lambda a, b: stats.weibull_min(np.exp(b), scale=np.exp(a)),
    "negativebinomial": lambda a, b: stats.nbinom(np.exp(b), 1 / (1 + np.exp(a - b))),
    "gaussian": lambda a, b: stats.norm(a, np.exp(b)),
}
TRUTHS = {
    "weibull": {"same": (2.3, 0.4), "lower": (1.0, -0.2), "higher": (3.2, 0.9)},
    "negativebinomial": {"same": (1.3, 1.0), "lower": (0.0, 0.0), "higher": (2.3, 1.5)},
    "gaussian": {"same": (0.0, 0.0), "lower": (-2.0, 0.5), "higher": (1.5, -0.5)},
}
INTERVALS = "Surv(a, b, type='interval2')"


def uncensored(rng, t):
    return "t", {"t": t}


def right_censored(rng, t):
    end = rng.uniform(0, 25, SIZE)
    return "Surv(t, e)", {"t": np.minimum(t, end), "e": t <= end}


def tied_and_weighted(rng, t):
    end = rng.choice([5, 10, 20], SIZE)
    rows = pd.DataFrame({"t": np.minimum(np.ceil(t), end), "e": t <= end})
    return "t | event(e) + weights(count)", rows.value_counts().reset_index()


def late_entry(rng, t):
    entry = rng.uniform(0, 8, SIZE) * (rng.random(SIZE) < 0.7)
    end = entry + rng.uniform(0, 15, SIZE)
    rows = pd.DataFrame({"s": entry, "t": np.minimum(t, end), "e": t <= end})
    return "Surv(s, t, e)", rows[t > entry]


def doubly_truncated(rng, t):
    start = rng.uniform(0, 8, SIZE)
    rows = pd.DataFrame({"t": t, "s": start, "u": start + 12})
    return "t | trunc(lb=s, ub=u)", rows.query("s < t < u")


def left_censored(rng, t):
    limit = rng.uniform(1, 10, SIZE)
    return "Surv(t, e, type='left')", {"t": np.maximum(t, limit), "e": t > limit}


def one_visit(rng, t):
    visit = rng.choice([3, 6, 9, 12, 20], SIZE)
    return "t | cens(c)", {"t": visit, "c": np.where(t <= visit, "left", "right")}


def irregular_visits(rng, t):
    gap = rng.choice([2, 3, 5], SIZE)
    before, last = np.floor(t / gap) * gap, gap * rng.integers(2, 8, SIZE)
    return INTERVALS, {"a": np.minimum(before, last), "b": np.where(t > last, np.inf, before + gap)}


def visits_after_late_entry(rng, t):
    entry = rng.choice([0, 2, 4], SIZE)
    before = entry + np.floor((t - entry) / 3) * 3
    rows = pd.DataFrame({"s": entry, "a": before, "b": before + 3, "c": "interval"})
    return "a | cens(c, b) + trunc(lb=s)", rows[t > entry]


def mixed(rng, t):
    visits, is_watched = irregular_visits(rng, t)[1], rng.random(SIZE) < 0.4
    return INTERVALS, {name: np.where(is_watched, t, bound) for name, bound in visits.items()}


def running_totals(rng, t):
    days = {"a": [3, 6, 9, 12], "b": [2, 6, 10, 20]}
    rows = [(s, day, (t[i::2] <= day).sum()) for i, s in enumerate(days) for day in days[s]]
    left = f"y | trials({SIZE // 2}) + cumulative(day, s)"
    return left, pd.DataFrame(rows, columns=["s", "day", "y"])


def capped_counts(rng, y):
    cap = rng.choice([4, 7], SIZE)
    return "y | cens(c)", {"y": np.minimum(y, cap), "c": y >= cap}


def positive_counts_in_classes(rng, y):
    y = y[y > 0]
    kind = np.select([y >= 8, y >= 4], ["right", "interval"], "none")
    rows = {"y": np.select([y >= 8, y >= 4], [8, 4], y), "c": kind, "most": 7}
    return "y | cens(c, most) + trunc(lb=1)", rows


def detection_limits(rng, y):
    kind = np.select([y < -0.5, y > 1], ["left", "right"], "none")
    return "y | cens(c)", {"y": np.clip(y, -0.5, 1), "c": kind}


DESIGNS = {
    uncensored: "weibull",
    right_censored: "weibull",
    tied_and_weighted: "weibull",
    late_entry: "weibull",
    doubly_truncated: "weibull",
    left_censored: "weibull",
    one_visit: "weibull",
    irregular_visits: "weibull",
    visits_after_late_entry: "weibull",
    mixed: "weibull",
    running_totals: "weibull",
    capped_counts: "negativebinomial",
    positive_counts_in_classes: "negativebinomial",
    detection_limits: "gaussian",
}


def distribution(design, truth):
    family = DESIGNS[design]
    return FAMILIES[family](*TRUTHS[family][truth])


@cache
def real_study(design):
    """The way of observing, and each individual's record and row."""
    rng = np.random.default_rng(0)
    left, data = design(rng, distribution(design, "same").rvs(SIZE, random_state=rng))
    outcome = fs.Model(f"{left} ~ 1", data, DESIGNS[design])._spec.outcome
    individuals, weight = outcome.individuals(SIZE)
    records = replace(outcome.records[individuals], weight=weight)
    return outcome.observation, records, outcome.rows[individuals]


def observed_studies(design, truth, *, cured=0.0, ends=False):
    """Values that SciPy draws within each individual's window, and what is recorded of them."""
    observation, real, rows = real_study(design)
    rng, source = np.random.default_rng(1), distribution(design, truth)
    shape = (STUDIES, len(real))
    values = source.isf(
        rng.uniform(source.sf(real.window_upper), source.sf(real.window_lower), shape)
    )
    values[(rng.random(shape) < cured) & np.isinf(real.window_upper)] = np.inf
    return values, observe(
        observation, real, rows, values, rng, real.representative.max() if ends else np.inf
    )


def observe(observation, real, *arguments):
    """All the studies in one `Records`, with a row of bounds for each."""
    lower, upper = zip(
        *((s.lower, s.upper) for s in observation.observe(real, *arguments)), strict=True
    )
    return replace(real, lower=np.array(lower), upper=np.array(upper))


def pooled(studies):
    windows = {"window_lower": studies.window_lower, "window_upper": studies.window_upper}
    return Records.of(studies.lower, studies.upper, **windows)


def likelihood_ratio(records, design, truth):
    """Twice the log-likelihood ratio of the best fit to the truth, both by SciPy."""
    family = DESIGNS[design]
    exact, censored = records[records.exact], records[~records.exact]
    truncated = records[records.truncated]

    def deviance(parameters):
        model = FAMILIES[family](*parameters)
        log_density = model.logpmf if family == "negativebinomial" else model.logpdf
        inside = model.sf(censored.lower) - model.sf(censored.upper)
        visible = model.sf(truncated.window_lower) - model.sf(truncated.window_upper)
        return -2 * (log_density(exact.lower).sum() + np.log(inside).sum() - np.log(visible).sum())

    start = np.array(TRUTHS[family][truth])
    simplex = start + 0.05 * np.array([[0, 0], [1, 0], [0, 1]])
    options = {"initial_simplex": simplex, "xatol": 0.002, "fatol": 0.1}
    best = optimize.minimize(deviance, start, method="Nelder-Mead", options=options)
    assert best.success
    return deviance(start) - best.fun


# An error of about 4 standard errors, in a study of up to 10,000 individuals
CRITICAL_RATIO = stats.chi2(2).isf(1e-4)


@pytest.mark.parametrize("ends", [False, True], ids=["endless", "ending"])
@pytest.mark.parametrize("design", DESIGNS)
def test_bounds_hold_the_value_and_lie_in_the_window(design, ends):
    real = real_study(design)[1]
    for truth in TRUTHS[DESIGNS[design]]:
        values, seen = observed_studies(design, truth, ends=ends)
        assert seen.lower.shape == seen.upper.shape == values.shape
        assert np.where(seen.exact, seen.lower == values, seen.lower < values).all()
        assert (values <= seen.upper).all()
        assert ((real.window_lower <= seen.lower) & (seen.upper <= real.window_upper)).all()
        for name in ("window_lower", "window_upper", "trials", "weight"):
            assert_array_equal(getattr(seen, name), getattr(real, name))


@pytest.mark.parametrize("design", [design for design in DESIGNS if DESIGNS[design] == "weibull"])
def test_no_event_is_seen_after_the_end_and_the_cured_are_right_censored(design):
    values, seen = observed_studies(design, "higher", cured=0.3, ends=True)
    end = real_study(design)[1].representative.max()
    assert (values > end).any()
    assert not seen.exact[values > end].any()
    assert np.isfinite(seen.lower[np.isinf(values)]).all()
    assert np.isinf(seen.upper[np.isinf(values)]).all()


@pytest.mark.parametrize("truth", ["same", "lower", "higher"])
@pytest.mark.parametrize("design", DESIGNS)
def test_maximum_likelihood_on_what_is_observed_recovers_the_truth(design, truth):
    seen = observed_studies(design, truth, ends=truth == "higher")[1]
    assert likelihood_ratio(pooled(seen), design, truth) < CRITICAL_RATIO


def test_maximum_likelihood_notices_coarsening_that_is_not_at_random():
    # The tempting mistake: report each value as any of the real records that hold it.
    real, rng = real_study(irregular_visits)[1], np.random.default_rng(2)
    values = observed_studies(irregular_visits, "same")[0].reshape(-1, 1)
    holds = (real.lower < values) & (values <= real.upper)
    borrowed = real[(holds * rng.random(holds.shape)).argmax(axis=1)]
    assert holds.any(axis=1).all()
    assert likelihood_ratio(borrowed, irregular_visits, "same") > CRITICAL_RATIO


def shares(records, design):
    """Of exact, right-censored, left-censored and interval-censored records."""
    floor = np.maximum(records.window_lower, 0 if DESIGNS[design] == "weibull" else -np.inf)
    kinds = np.select([records.exact, records.right_censored, records.lower <= floor], [0, 1, 2], 3)
    return np.bincount(kinds, minlength=4) / len(records)


@pytest.mark.parametrize("design", DESIGNS)
def test_each_kind_of_record_is_as_common_as_in_the_data(design):
    real, seen = real_study(design)[1], pooled(observed_studies(design, "same")[1])
    # The real shares are those of one sample, so allow three of its largest standard errors.
    assert_allclose(shares(seen, design), shares(real, design), atol=3 * 0.5 / np.sqrt(len(real)))


def test_a_censored_row_keeps_its_time_and_an_event_is_followed_at_least_as_long():
    observation, real, rows = real_study(right_censored)
    never = np.full((STUDIES, SIZE), np.inf)
    ends = observe(observation, real, rows, never, np.random.default_rng(1), np.inf).lower
    assert (ends[:, ~real.exact] == real.lower[~real.exact]).all()
    assert (ends[:, real.exact] >= real.lower[real.exact]).all()
    # The real follow-up was uniform up to 25. Few rows are left to show it past 15.
    times = np.array([5, 10, 15])
    assert_allclose([(ends <= time).mean() for time in times], times / 25, atol=0.075)


def test_running_totals_are_seen_at_the_inspections_of_their_own_series():
    data = {"dish": ["a", "a", "b", "b"], "day": [2, 6, 5, 3], "y": [0, 1, 1, 0]}
    outcome = fs.Model("y | trials(1) + cumulative(day, dish) ~ 1", data)._spec.outcome
    individuals = outcome.individuals(2)[0]
    values = np.repeat([[1.0], [3.0], [5.5], [7.0]], 2, axis=1)
    seen = observe(
        outcome.observation,
        outcome.records[individuals],
        outcome.rows[individuals],
        values,
        np.random.default_rng(1),
        np.inf,
    )
    assert_array_equal(seen.lower.T, [[0, 2, 2, 6], [0, 0, 5, 5]])
    assert_array_equal(seen.upper.T, [[2, 6, 6, np.inf], [3, 3, np.inf, np.inf]])
