"""Every family, through every kind of row, against SciPy."""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special, stats
from support import assert_gradient_matches

from formulasurv.families.registry import FAMILIES, WITH_ZEROS
from formulasurv.likelihood import LINKS, Distribution, Likelihood, Records, Support
from formulasurv.likelihood.modifiers import MODIFIERS
from formulasurv.likelihood.modifiers.asymptotes import CEILING, FLOOR, FLOOR_AND_CEILING
from formulasurv.likelihood.modifiers.cure import CURE
from formulasurv.likelihood.modifiers.extra_zeros import EXTRA_ZEROS
from formulasurv.likelihood.modifiers.hurdle import HURDLE
from formulasurv.predict.elementwise import inverse_survival, mean
from formulasurv.predict.simulate import simulate


@dataclass
class Case:
    family: str
    values: tuple[float, ...]
    reference: Any
    trials: float = np.inf
    rtol: float = 1e-9
    modifiers: tuple = ()

    def __str__(self):
        return f"{self.family}{self.values}{'+'.join(map(str, self.modifiers))}"

    @property
    def distribution(self):
        family = FAMILIES[self.family]
        family = WITH_ZEROS.get(self.family, family) if HURDLE in self.modifiers else family
        return Distribution(family, family.links[0], self.modifiers)

    @property
    def linear(self):
        links = self.distribution.links.values()
        return [
            LINKS[link].apply(np.full((1, 1), float(v)))
            for link, v in zip(links, self.values, strict=True)
        ]


def gengamma(scale, sigma, q):
    return stats.gengamma(q**-2, q / sigma, scale=scale * (q**2) ** (sigma / q))


class WithZeros:
    """SciPy's distribution, with a weight of `rest` on it and whatever that leaves on zero."""

    def __init__(self, inner, rest, zero):
        self.inner, self.rest, self.zero = inner, rest, zero

    def logpmf(self, x):
        return np.where(x == 0, np.log(self.zero), np.log(self.rest) + self.inner.logpmf(x))

    def logpdf(self, x):
        return np.log(self.zero) if x == 0 else np.log(self.rest) + self.inner.logpdf(x)

    def sf(self, x):
        return np.where(x < 0, 1.0, self.rest * self.inner.sf(x))

    def cdf(self, x):
        return np.where(x < 0, 0.0, self.zero + self.rest * (self.inner.cdf(x) - self.inner.cdf(0)))

    def isf(self, share):
        return np.where(share < 1 - self.zero, self.inner.isf(np.minimum(share / self.rest, 1)), 0)

    def ppf(self, share):
        return self.isf(1 - np.asarray(share))

    def mean(self):
        return self.rest * self.inner.mean()


def inflated(family, values, inner, zi, trials=np.inf, modifiers=()):
    reference = WithZeros(inner, 1 - zi, zi + (1 - zi) * inner.pmf(0))
    return Case(family, (*values, zi), reference, trials, modifiers=(*modifiers, EXTRA_ZEROS))


def hurdle(family, values, inner, hu):
    reference = WithZeros(inner, (1 - hu) / inner.sf(0), hu)
    return Case(family, (*values, hu), reference, modifiers=(HURDLE,))


CASES = [
    Case("exponential", (3,), stats.expon(scale=3)),
    Case("weibull", (3, 1.5), stats.weibull_min(1.5, scale=3 / special.gamma(1 + 1 / 1.5))),
    Case("weibull", (20, 0.5), stats.weibull_min(0.5, scale=10)),
    Case("gamma", (3, 2), stats.gamma(2, scale=1.5)),
    Case("gamma", (3, 0.3), stats.gamma(0.3, scale=10)),
    Case("gamma", (3, 600), stats.gamma(600, scale=0.005), rtol=1e-8),
    Case("lognormal", (3, 0.7), stats.lognorm(0.7, scale=3)),
    Case("loglogistic", (3, 2.5), stats.burr12(2.5, 1, scale=3)),
    Case("gompertz", (0.2, 0.4), stats.gompertz(0.5, scale=2.5)),
    Case("gengamma", (3, 0.6, 1.4), gengamma(3, 0.6, 1.4)),
    Case("gengamma", (3, 0.6, -0.5), gengamma(3, 0.6, -0.5)),
    Case("gengamma", (3, 0.2, -0.05), gengamma(3, 0.2, -0.05), rtol=1e-8),
    Case("gengamma", (3, 0.6, 0), stats.lognorm(0.6, scale=3)),
    # With no steps the spline is Weibull; test_spline.py bends it.
    Case("spline", (0.25, 1.5, 0, 0, 0), stats.weibull_min(1.5, scale=2 * 0.5 ** (-1 / 1.5))),
    Case("binomial", (0.3,), stats.binom(60, 0.3), trials=60),
    Case("bernoulli", (0.3,), stats.bernoulli(0.3), trials=1),
    Case("beta_binomial", (0.3, 40), stats.betabinom(60, 12, 28), trials=60),
    Case("beta_binomial", (0.4, 0.5), stats.betabinom(60, 0.2, 0.3), trials=60),
    Case("poisson", (25,), stats.poisson(25)),
    Case("negativebinomial", (25, 4), stats.nbinom(4, 4 / 29)),
    Case("gaussian", (-2, 3), stats.norm(-2, 3)),
]
MODIFIED = [
    inflated("poisson", (25,), stats.poisson(25), 0.01),
    inflated("poisson", (1.5,), stats.poisson(1.5), 0.3),
    inflated("negativebinomial", (25, 4), stats.nbinom(4, 4 / 29), 0.3),
    inflated("binomial", (0.3,), stats.binom(60, 0.3), 0.2, trials=60),
    inflated("beta_binomial", (0.4, 0.5), stats.betabinom(60, 0.2, 0.3), 0.2, trials=60),
    hurdle("poisson", (25,), stats.poisson(25), 0.3),
    hurdle("poisson", (1.5,), stats.poisson(1.5), 0.01),
    hurdle("negativebinomial", (3, 0.5), stats.nbinom(0.5, 1 / 7), 0.2),
    hurdle("gamma", (3, 2), stats.gamma(2, scale=1.5), 0.2),
    hurdle("lognormal", (3, 0.7), stats.lognorm(0.7, scale=3), 0.01),
    Case("binomial", (0.25, 0.2), stats.binom(60, 0.4), 60, modifiers=(FLOOR,)),
    Case("binomial", (0.25, 0.8), stats.binom(60, 0.2), 60, modifiers=(CEILING,)),
    Case("binomial", (0.25, 0.1, 0.9), stats.binom(60, 0.3), 60, modifiers=(FLOOR_AND_CEILING,)),
    Case("beta_binomial", (0.125, 40, 0.2), stats.betabinom(60, 12, 28), 60, modifiers=(FLOOR,)),
    inflated("binomial", (0.25, 0.1, 0.9), stats.binom(60, 0.3), 0.2, 60, (FLOOR_AND_CEILING,)),
]
each_case = pytest.mark.parametrize("case", CASES + MODIFIED, ids=str)
TAILS = np.array([1e-60, 1e-12, 1e-4, 0.05, 0.4])


def points(case):
    """Values from far in the lower tail to far in the upper."""
    if FAMILIES[case.family].support.discrete:
        values = np.array([0, 1, 2, 9, 17, 25, 33, 50, 59, 60, 150, 400.0])
        return values[values <= case.trials]
    return np.unique(quantiles(case))


def quantiles(case):
    return np.concatenate([case.reference.ppf(TAILS), case.reference.isf(TAILS[::-1])])


def log_probability(case, lower, upper):
    reference = case.reference
    if FAMILIES[case.family].support.discrete:
        counts = np.arange(3000)
        inside = (counts > lower) & (counts <= upper)
        return special.logsumexp(reference.logpmf(counts[inside]))
    if reference.cdf(upper) < 0.5:
        return np.log(reference.cdf(upper) - reference.cdf(lower))
    return np.log(reference.sf(lower) - reference.sf(upper))


def rows_of_every_kind(case):
    """Records, with the log-likelihood that SciPy gives each."""
    values, reference = points(case), case.reference
    density = reference.logpmf if FAMILIES[case.family].support.discrete else reference.logpdf
    bounds = [(x, x) for x in values] + [(-np.inf, x) for x in values]
    bounds += [(x, np.inf) for x in values if x < case.trials] + list(itertools.pairwise(values))
    rows = [(*pair, -np.inf, np.inf) for pair in bounds]
    for first, second, third, last in zip(values, values[1:], values[2:], values[3:], strict=False):
        for window in [(first, np.inf), (-np.inf, last), (first, last)]:
            rows += [
                (second, second, *window),
                (second, third, *window),
                (second, window[1], *window),
            ]
    if case.distribution.family.support is Support.NON_NEGATIVE:  # a bound of 0 takes in the zeros
        rows = [row for row in rows if row[2] != 0 and (row[0] != 0 or row[1] == 0)]
    expected = [
        (density(low) if low == high else log_probability(case, low, high))
        - log_probability(case, *window)
        for low, high, *window in rows
    ]
    low, high, window_low, window_high = np.transpose(rows)
    records = Records.of(
        low, high, window_lower=window_low, window_upper=window_high, trials=case.trials
    )
    return records, np.array(expected)


def test_every_family_has_a_case():
    assert {case.family for case in CASES} == {name for name in FAMILIES if FAMILIES[name].kernel}


def test_every_modifier_has_a_case():
    assert {own for case in MODIFIED for own in case.modifiers} | {CURE} == set(MODIFIERS)


@each_case
@pytest.mark.parametrize("varying", [False, True])
def test_rows_match_scipy(case, varying):
    records, expected = rows_of_every_kind(case)
    scores = Likelihood(case.distribution, records, varying).values(case.linear)[0]
    assert np.isfinite(expected).all()
    assert_allclose(scores, expected, rtol=case.rtol, atol=case.rtol)


@each_case
def test_gradients_match_finite_differences(case):
    assert_gradient_matches(
        Likelihood(case.distribution, rows_of_every_kind(case)[0], False), case.linear
    )


@each_case
def test_mean_and_draws_match_scipy(case):
    rows = Records.of(np.zeros(20_000), 0.0, trials=case.trials)
    assert_allclose(
        mean(case.distribution, case.linear, rows[:1]), case.reference.mean(), rtol=1e-7
    )
    draws = simulate(case.distribution, case.linear, rows, np.random.default_rng(0))[0]
    marks = case.reference.ppf([0.05, 0.25, 0.5, 0.75, 0.95])
    assert_allclose((draws[:, None] <= marks).mean(axis=0), case.reference.cdf(marks), atol=0.015)


@pytest.mark.parametrize("case", [c for c in CASES + MODIFIED if c.family != "bernoulli"], ids=str)
@pytest.mark.parametrize("shares", [(0.3, 1.0), (0.9999, 1.0), (0.0, 0.02), (0.4, 0.6)])
def test_truncated_draws_follow_their_window(case, shares):
    reference = case.reference
    low = min(reference.ppf(shares[0]), case.trials - 3) if shares[0] else -np.inf
    high = max(reference.ppf(shares[1]), low) if shares[1] < 1 else np.inf
    rows = Records.of(
        np.zeros(10_000), 0.0, window_lower=low, window_upper=high, trials=case.trials
    )
    draws = simulate(case.distribution, case.linear, rows, np.random.default_rng(0))[0]
    assert low < draws.min() <= draws.max() <= high
    middle = np.median(draws)
    expected = np.exp(log_probability(case, low, middle) - log_probability(case, low, high))
    assert (draws <= middle).mean() == pytest.approx(expected, abs=0.02)
    if case.distribution.family.support is not Support.TIME:
        centre = mean(case.distribution, case.linear, rows[:1]).item()
        assert centre == pytest.approx(draws.mean(), abs=4 * draws.std() / 100 + 1e-9)


@pytest.mark.parametrize(
    "case", [c for c in CASES + MODIFIED if FAMILIES[c.family].inverse_survival], ids=str
)
def test_quantiles_match_scipy(case):
    upper = inverse_survival(case.distribution, case.linear, np.log(TAILS))[0]
    lower = inverse_survival(case.distribution, case.linear, np.log1p(-TAILS))[0]
    assert_allclose(np.concatenate([lower, upper[::-1]]), quantiles(case), rtol=1e-7)


@pytest.mark.parametrize(
    "case", [c for c in CASES if FAMILIES[c.family].support is Support.TIME], ids=str
)
def test_cure_mixes_in_those_who_never_have_the_event(case):
    early, late, cured, reference = *case.reference.ppf([0.2, 0.7]), 0.3, case.reference
    records = Records.of(
        np.array([late, late, -np.inf, early, late]),
        np.array([late, np.inf, late, late, late]),
        window_lower=np.array([-np.inf] * 4 + [early]),
    )
    distribution = Distribution(case.distribution.family, case.distribution.link, (CURE,))
    likelihood, linear = (
        Likelihood(distribution, records, False),
        [*case.linear, special.logit([[cured]])],
    )
    density = 0.7 * reference.pdf(late)
    expected = [density, cured + 0.7 * 0.3, 0.7 * 0.7, 0.7 * 0.5, density / (cured + 0.7 * 0.8)]
    assert_allclose(np.exp(likelihood.values(linear)[0]), expected, rtol=1e-7)
    assert_gradient_matches(likelihood, linear)


@pytest.mark.parametrize(
    ("family", "link"),
    [(f.name, link) for f in FAMILIES.values() if f.kernel for link in f.links[1:]],
)
def test_other_links_give_the_same_distribution(family, link):
    case = next(case for case in CASES if case.family == family)
    if link == "log":
        case = Case("gaussian", (2, 3), stats.norm(2, 3))
    records, expected = rows_of_every_kind(case)
    likelihood = Likelihood(Distribution(FAMILIES[family], link), records, False)
    linear = [LINKS[link].apply(np.full((1, 1), float(case.values[0]))), *case.linear[1:]]
    assert_allclose(likelihood.values(linear)[0], expected, rtol=1e-8, atol=1e-8)
    assert_gradient_matches(likelihood, linear)


@pytest.mark.parametrize("shape", [-0.3, -1e-9, 0.0, 1e-5])
def test_gompertz_with_a_flat_or_falling_hazard(shape):
    times = np.array([0.01, 1.0, 8.0, 300.0])
    cumulative = np.array(
        [integrate.quad(lambda t: 0.2 * np.exp(shape * t), 0, end)[0] for end in times]
    )
    records = Records.of(np.tile(times, 2), np.append(times, [np.inf] * 4))
    likelihood = Likelihood(Distribution(FAMILIES["gompertz"], "log"), records, False)
    linear = [np.log([[0.2]]), np.array([[shape]])]
    expected = np.append(np.log(0.2) + shape * times - cumulative, -cumulative)
    assert_allclose(likelihood.values(linear)[0], expected, rtol=1e-9)
    assert_gradient_matches(likelihood, linear)


def test_an_interval_where_even_the_cdf_underflows():
    likelihood = Likelihood(
        Distribution(FAMILIES["lognormal"], "log"), Records.of(np.exp(-4.1), np.exp(-4.0)), False
    )
    linear = [np.zeros((1, 1)), np.log([[0.1]])]
    assert_allclose(likelihood.values(linear), stats.norm.logcdf(-40))
    assert_gradient_matches(likelihood, linear)


def test_a_huge_negative_binomial_shape_is_poisson():
    counts = np.array([0.0, 3, 40])
    likelihood = Likelihood(
        Distribution(FAMILIES["negativebinomial"], "log"), Records.of(counts, counts), False
    )
    assert_allclose(
        likelihood.values([np.log([[5.0]]), np.log([[1e14]])])[0], stats.poisson(5).logpmf(counts)
    )


def test_a_count_tail_too_long_to_sum_is_taken_as_a_complement():
    shape, centre = 1e-6, 1e4
    likelihood = Likelihood(
        Distribution(FAMILIES["negativebinomial"], "log"), Records.of(0.0, np.inf), False
    )
    expected = stats.nbinom(shape, shape / (shape + centre)).logsf(0)
    assert_allclose(likelihood.values([np.log([[centre]]), np.log([[shape]])]), expected)
