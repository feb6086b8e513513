import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, optimize, special, stats
from support import fixed

import formulasurv as fs

DATA = pd.DataFrame({"t": [2.0, 3, 5, 7, 11, 12], "g": list("aabbcc"), "x": [0.0, 1, 2, 0, 1, 3]})
SINGLE = {
    "exponential": ({}, stats.expon(scale=10)),
    "weibull": ({"shape": 0.4}, stats.weibull_min(0.4, scale=10 / special.gamma(3.5))),
    "gamma": ({"shape": 30}, stats.gamma(30, scale=1 / 3)),
    "lognormal": ({"sigma": 1.5}, stats.lognorm(1.5, scale=10)),
    "loglogistic": ({"shape": 1.3}, stats.burr12(1.3, 1, scale=10)),
    "gengamma": ({"sigma": 0.5, "Q": -1}, stats.invweibull(2, scale=10)),
}


def estimate(fit, kind, newdata=None, **options):
    return fit.predict(kind, {} if newdata is None else newdata, **options)["estimate"].to_numpy()


def area(survival, start, stop):
    edges = np.geomspace(max(start, 1e-9), stop, 30)
    return sum(integrate.quad(survival, a, b)[0] for a, b in itertools.pairwise(edges))


def assert_curves_match(fit, survival, density, given, rtol, newdata=None, **options):
    times, entry = np.array([5.0, 9.0, 14.0, 25.0]), survival(given)
    ahead = np.array([survival(t) for t in times]) / entry

    def ours(kind, at):
        return estimate(fit, kind, newdata, at=at, given=given or None, **options)

    assert_allclose(ours("survival", times), ahead, rtol=rtol, atol=1e-7)
    assert_allclose(ours("cdf", times), 1 - ahead, rtol=rtol, atol=1e-7)
    assert_allclose(ours("cumhaz", times), -np.log(ahead), rtol=rtol, atol=1e-7)
    assert_allclose(
        ours("hazard", times), [density(t) / survival(t) for t in times], rtol=10 * rtol
    )
    assert_allclose(
        ours("rmst", [9.0, 1e4]),
        [given + area(survival, given, t) / entry for t in (9.0, 1e4)],
        rtol=rtol,
    )
    quantiles = [
        optimize.brentq(lambda t, p=p: survival(t) / entry - 1 + p, 1e-9, 1e6) for p in (0.05, 0.5)
    ]
    assert_allclose(ours("quantile", [0.05, 0.5]), quantiles, rtol=rtol)


@pytest.mark.parametrize("given", [0.0, 4.0])
@pytest.mark.parametrize("family", SINGLE)
def test_curves_match_scipy(family, given):
    values, reference = SINGLE[family]
    fit = fixed("t ~ 1", DATA, family, {"Intercept": np.log(10)} | values)
    assert_curves_match(fit, reference.sf, reference.pdf, given, 1e-5)
    mean = given + (
        reference.mean() - (area(reference.sf, 0, given) if given else 0)
    ) / reference.sf(given)
    assert_allclose(estimate(fit, "mean", given=given or None), mean, rtol=1e-5)


@pytest.mark.parametrize("given", [0.0, 4.0])
@pytest.mark.parametrize(("shape", "spread"), [(0.7, 0.4), (8.0, 1.0)])
def test_averaged_curves_are_those_of_the_averaged_survival(shape, spread, given):
    values = {"Intercept": np.log(10), "1|g_sigma": spread, "shape": shape, "cure_Intercept": -1.5}
    fit = fixed(["t ~ 1 + (1|g)", "cure ~ 1"], DATA, "weibull", values)
    z, cured = np.linspace(-8, 8, 4001), special.expit(-1.5)
    levels = stats.weibull_min(shape, scale=10 * np.exp(spread * z) / special.gamma(1 + 1 / shape))
    scales, weights = (
        levels.kwds["scale"],
        stats.norm.pdf(z) / stats.norm.pdf(z).sum() * (1 - cured),
    )
    assert_curves_match(
        fit,
        lambda t: cured + weights @ np.exp(-((t / scales) ** shape)),
        lambda t: weights @ levels.pdf(t),
        given,
        1e-3,
    )
    assert estimate(fit, "quantile", at=0.9) == estimate(fit, "mean") == np.inf


def test_standardised_curves_are_those_of_the_rows_together():
    fit = fixed("t ~ x", DATA, "exponential", {"Intercept": 1.5, "x": 0.6})
    rows = stats.expon(scale=np.exp(1.5 + 0.6 * DATA.x))
    assert_curves_match(
        fit,
        lambda t: rows.sf(t).mean(),
        lambda t: rows.pdf(t).mean(),
        0.0,
        1e-5,
        DATA,
        standardize=True,
    )


def test_groups_in_two_formulas_are_averaged_together():
    values = {"Intercept": 2, "1|g_sigma": 0.5, "cure_Intercept": -1, "cure_1|g_sigma": 1.5}
    fit = fixed(["t ~ (1|g)", "cure ~ (1|g)"], DATA, "exponential", values)
    cured = stats.norm(-1, 1.5).expect(special.expit)
    rest = stats.norm(2, 0.5).expect(lambda x: np.exp(-6 * np.exp(-x)), lb=-5, ub=9)
    assert_allclose(estimate(fit, "cure"), cured, rtol=1e-4)
    assert_allclose(estimate(fit, "survival", at=6), cured + (1 - cured) * rest, rtol=1e-4)


@pytest.mark.parametrize(
    ("family", "values"),
    [
        ("loglogistic", {"shape": 0.9}),
        ("gompertz", {"shape": -0.5}),
        ("gengamma", {"sigma": 1, "Q": -1.2}),
    ],
)
def test_a_mean_that_does_not_exist_is_infinite(family, values):
    fit = fixed("t ~ 1", DATA, family, {"Intercept": -1} | values, draws=3)
    assert (fit.predict(newdata={})[["estimate", "lower", "upper"]] == np.inf).all(axis=None)
    assert estimate(fit, "mean", given=1) == np.inf
    assert 0 < estimate(fit, "rmst", at=50) < 50


def test_a_falling_gompertz_hazard_leaves_some_forever():
    fit = fixed("t ~ 1", DATA, "gompertz", {"Intercept": np.log(0.2), "shape": -0.5}, draws=4000)
    assert_allclose(
        estimate(fit, "rmst", at=200),
        area(lambda t: np.exp(0.4 * np.expm1(-t / 2)), 0, 200),
        rtol=1e-5,
    )
    assert estimate(fit, "quantile", at=0.5) == np.inf
    assert np.isinf(fit.predict_draws("response", {}, seed=1)).mean() == pytest.approx(
        np.exp(-0.4), abs=0.03
    )


def test_the_table_is_ordered_by_row_and_then_time(kidney_fit):
    new = {"age": [30, 60], "sex": "male"}
    table = kidney_fit.predict("survival", new, at=[10, 100, 50], prob=0.8)
    assert list(table) == ["age", "sex", "at", "estimate", "lower", "upper"]
    assert table[["age", "at"]].to_numpy().tolist() == [
        [a, t] for a in (30, 60) for t in (10, 100, 50)
    ]
    draws = kidney_fit.predict_draws("survival", new, at=[10, 100, 50])
    assert draws.dims == ("chain", "draw", "row", "at")
    expected = draws.quantile([0.5, 0.1, 0.9], ["chain", "draw"]).to_numpy().reshape(3, -1)
    assert_allclose(table[["estimate", "lower", "upper"]].T, expected)


def test_the_four_treatments_of_groups(disc_fit):
    draws = disc_fit.idata.posterior.to_dataset().stack(sample=["chain", "draw"])
    row = {"time": 12, "beaker": "b2"}

    def ours(kind, groups):
        return disc_fit.predict_draws(kind, row, groups=groups, seed=1).to_numpy().ravel()

    typical = (draws["Intercept"] + 12 * draws["time"]).to_numpy()
    own = (draws["1|beaker"] + 12 * draws["time|beaker"]).sel(beaker__factor_dim="b2").to_numpy()
    first, second = draws["1|beaker_sigma"].to_numpy(), 12 * draws["time|beaker_sigma"].to_numpy()
    spread = np.sqrt(first**2 + second**2 + 2 * first * second * draws["beaker_corr"].to_numpy()[0])
    assert_allclose(ours("linear", None), typical + own)
    assert_allclose(ours("mean", "fitted"), 10 * special.expit(typical + own))
    assert_allclose(ours("probability", "typical"), special.expit(typical))
    assert stats.kstest((ours("linear", "new") - typical) / spread, "norm").pvalue > 0.001
    z = stats.norm.ppf((np.arange(2000) + 0.5) / 2000)
    averaged = special.expit(typical[:, None] + spread[:, None] * z).mean(axis=1)
    assert_allclose(ours("probability", "average"), averaged, atol=1e-4)
    assert_allclose(
        disc_fit.predict_draws("probability", {"time": 12}).to_numpy().ravel(), averaged, atol=1e-4
    )
    for groups in ("new", "average"):
        assert ours("response", groups).mean() == pytest.approx(10 * averaged.mean(), abs=0.2)


def test_new_rows_bring_their_own_trials_and_offsets():
    data = DATA.assign(n=20)
    binomial = fixed("t | trials(n) ~ 1", data, None, {"Intercept": 0})
    assert_allclose(estimate(binomial, "mean", {"n": [4, 100]}), [2, 50])
    assert_allclose(estimate(binomial, "probability"), 0.5)
    with pytest.raises(ValueError, match="Unknown column 'n'"):
        binomial.predict(newdata={"x": 1})
    poisson = fixed("t ~ offset(log(n))", data, "poisson", {"Intercept": 0})
    assert_allclose(estimate(poisson, "mean", {"n": [4, 100]}), [4, 100])


def test_levels_match_by_label_whatever_their_type(kidney_fit):
    rows = [{"age": 40, "sex": "male", "id": label} for label in (7, 7.0, "7", " 7 ")]
    assert len({kidney_fit.predict(newdata=row)["estimate"].item() for row in rows}) == 1


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ({"kind": "surv"}, "Did you mean 'survival'"),
        ({"kind": "survival"}, "needs times"),
        ({"kind": "mean", "at": 3}, "takes no at"),
        ({"kind": "quantile", "at": 50}, "probabilities"),
        ({"kind": "hazard", "at": -1}, "times from 0"),
        ({"kind": "linear", "given": 3}, "given="),
        ({"groups": "all"}, "'typical'"),
        ({"prob": 95}, "such as 0.95"),
        ({"newdata": {"age": 3}}, "Unknown column 'sex'"),
        ({"newdata": {"age": 3, "sex": "male"}, "groups": "fitted"}, "needs the columns 'id'"),
    ],
)
def test_bad_requests_say_what_is_wanted(kidney_fit, arguments, says):
    with pytest.raises(ValueError, match=says):
        kidney_fit.predict(**arguments)


def test_bands_hold_the_data_and_widen_for_a_new_level(discs, disc_fit):
    table = disc_fit.bands_data("time", by="beaker", seed=1)
    assert list(table["beaker"].unique()) == ["b1", "b2", "b3", "new beaker"]
    joined = discs.merge(table)
    assert len(joined) == len(discs)
    assert (
        joined["count"].between(joined["predicted_lower"], joined["predicted_upper"]).mean() > 0.95
    )
    assert_allclose(joined["estimate"], disc_fit.predict()["estimate"])
    widths = table.eval("upper - lower").groupby(table["beaker"]).mean()
    assert widths.idxmax() == "new beaker"


def test_bands_of_a_level_use_that_levels_own_predictors(beetles):
    data = beetles.assign(x=np.tile(np.arange(5.0), 6))
    fit = fs.prior_predictive("t ~ x + defence + (1|trial)", data, "gamma", draws=50, seed=1)
    start = fit.bands_data("x", by="trial").query("x == 0")
    assert_allclose(start["estimate"][:6], fit.predict(newdata=data.query("x == 0"))["estimate"])
