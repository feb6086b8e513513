"""Leaving out groups, refits and k-fold."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from distributed import Client
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats
from support import needs_shared, reference_cases, reference_model

import formulasurv as fs
from formulasurv.crossval.units import units_of

GROUP_CASES = reference_cases("group_loo")


@needs_shared
@pytest.mark.parametrize("name", GROUP_CASES)
def test_group_scores_agree_with_numerical_integration(name):
    case = GROUP_CASES[name]
    ours = reference_model(case).fit(draws=4000, seed=1).loo(by=case["by"])
    assert ours.elpd == pytest.approx(case["elpd"], abs=0.3)
    assert {str(k): v for k, v in ours.elpd_i.to_series().items()} == pytest.approx(
        case["elpd_by_group"], abs=0.15
    )


def study(seed=0, sites=8, spread=0.5):
    rng = np.random.default_rng(seed)
    site, tank = np.repeat(np.arange(sites), 12), np.tile(np.repeat([0, 1, 2], 4), sites)
    x, z = rng.normal(size=(2, len(site)))
    effects = rng.normal(0, spread, (sites, 5))
    linear = 1 + effects[site, 0] + (0.3 + effects[site, 1] / 2) * x + effects[site, 2 + tank] / 2
    data = pd.DataFrame(
        {"site": site, "tank": tank, "x": x, "z": z, "day": np.arange(len(site)) % 4}
    )
    return data.assign(count=rng.poisson(np.exp(linear)), y=rng.normal(linear, 0.5))


@pytest.mark.parametrize(
    ("groups", "is_exact"),
    [
        ("(1|site)", True),
        ("(x|site)", True),
        ("(1|site/tank)", True),
        ("(x|site) + (1|site:tank)", True),
        ("(x * z|site)", False),
    ],
)
def test_the_integral_is_the_gaussians_closed_form(groups, is_exact):
    data = study()
    fit = fs.fit(f"y ~ x + {groups}", data, "gaussian", seed=1)
    units = units_of(fit._posterior, "site")
    draws = {name: values[:40] for name, values in fit._posterior.draws.items()}
    ours = units.reduce_log_likelihood(list, draws, np.array([2]))
    rows, named = data[data.site == 2], {str(name): values for name, values in draws.items()}
    columns = {"Intercept": np.ones(12), "x": rows.x, "z": rows.z, "x:z": rows.x * rows.z}
    expected = []
    for s in range(40):
        scaled = {
            k: np.asarray(v) * named[n][s]
            for k, v in columns.items()
            if (n := f"{k.replace('Intercept', '1')}|site_sigma") in named
        }
        covariance = named["sigma"][s] ** 2 * np.eye(12)
        for a in scaled:
            for b in scaled:
                pair = named.get(f"site_corr[{a}, {b}]", named.get(f"site_corr[{b}, {a}]"))
                covariance += np.outer(scaled[a], scaled[b]) * (1 if a == b else pair[s])
        if "tank" in groups:
            covariance += named["1|site:tank_sigma"][s] ** 2 * np.equal.outer(
                *[rows.tank.to_numpy()] * 2
            )
        expected.append(
            stats.multivariate_normal(
                named["Intercept"][s] + named["x"][s] * rows.x, covariance
            ).logpdf(rows.y)
        )
    assert units.is_exact == is_exact
    if is_exact:
        assert_allclose(ours[0], expected, atol=0.005)
    else:
        assert np.exp(ours[0] - expected).mean() == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize(
    "groups", ["(x|site)", "(1|site/tank)", "(1|site) + (1|day)", "(x * z||site)"]
)
def test_group_scores_agree_with_brute_force_refits(groups):
    data = study()
    priors = {"Intercept": "normal(1, 1)", "x": "normal(0, 1)"}
    for name in fs.prior_predictive(f"count ~ x + {groups}", data, "poisson").summary().index:
        priors |= {name: "normal(0, 0.5)"} if name.endswith("_sigma") else {}
    # With this many draws, the Monte Carlo error of each difference is about 0.04.
    options = {"family": "poisson", "priors": priors, "draws": 8000, "seed": 1}
    ours = fs.fit(f"count ~ x + {groups}", data, **options).loo(by="site")
    for site in (0, 5):
        rows = data[data.site == site]
        refit = fs.fit(f"count ~ x + {groups}", data[data.site != site], **options)
        means = np.concatenate(
            [refit.predict_draws(newdata=rows, allow_new_levels=True, seed=s) for s in range(10)]
        )
        scores = stats.poisson.logpmf(rows["count"], means).sum(axis=-1)
        assert ours.elpd_i.sel(site=site) == pytest.approx(
            special.logsumexp(scores) - np.log(scores.size), abs=0.15
        )


def test_a_column_that_the_model_does_not_use_can_be_left_out():
    data, priors = study(spread=0.1), {"Intercept": "normal(0, 100)"}
    ours = fs.fit("count ~ 1", data, "poisson", priors=priors, seed=1).loo(by="site")
    # With a flat prior on the log rate, the rate's posterior is gamma and the prediction is known.
    own, rest = data[data.site == 3]["count"], data[data.site != 3]["count"]
    exact = stats.nbinom(rest.sum(), len(rest) / len(data)).logpmf(own.sum())
    exact += stats.multinomial(own.sum(), np.full(12, 1 / 12)).logpmf(own.to_numpy())
    assert ours.elpd_i.sel(site=3) == pytest.approx(exact, abs=0.05)


def test_leaving_out_groups_prefers_partial_pooling_only_when_groups_differ():
    def table(seed, spread):
        rng, site = np.random.default_rng(seed), np.repeat(np.arange(30), 8)
        data = {"site": site, "t": rng.weibull(2, 240) * np.exp(rng.normal(0, spread, 30))[site]}
        return fs.compare_pooling("t ~ (1|site)", data, "weibull", seed=seed).group_table

    for seed in range(3):
        differ, alike = table(seed, 0.6), table(seed, 0.0)
        assert list(differ.index) == ["partial", "complete"]
        assert "more than noise" in str(differ)
        assert "no clear winner" in str(alike)


@pytest.mark.parametrize(
    ("formula", "priors"), [("t ~ C(trial)", None), ("t ~ (1|trial)", {"1|trial_sigma": 2.5})]
)
def test_a_model_without_pooling_says_that_it_cannot_predict_a_new_level(beetles, formula, priors):
    with pytest.raises(ValueError, match="cannot predict a new one"):
        fs.fit(formula, beetles, "gamma", priors=priors, seed=1).loo(by="trial")


def test_an_arm_in_only_one_group_is_named(beetles):
    data = beetles.groupby("defence").head(8).assign(trial=lambda d: d.defence == "arm")
    fit = fs.fit("t ~ defence + (1|trial)", data, "gamma", seed=1)
    with pytest.raises(ValueError, match=r"Only one 'trial' informs 'defence\[disarm\]'"):
        fit.loo(by="trial")


def test_groups_may_be_combinations_of_columns(kidney):
    data = kidney.assign(both=kidney.sex + ":" + kidney.disease)
    fit = fs.fit("Surv(time, status) ~ age", data, seed=1)
    listed, joined = (fit.loo(by=by).elpd_i.to_series() for by in (["sex", "disease"], "both"))
    assert listed.index.name == "sex:disease"
    assert listed.to_dict() == pytest.approx(joined.to_dict())


@pytest.fixture(scope="module")
def outlier_fit():
    data = {"y": [0.1, -0.3, 0.5, 0.2, -0.6, 0.4, -0.1, 0.0, 0.3, 4.0]}
    return fs.fit(
        "y ~ 1",
        data,
        "gaussian",
        priors={"Intercept": "normal(0, 100)", "sigma": "lognormal(0, 100)"},
        seed=1,
    )


def test_a_high_pareto_k_is_refitted_or_named(outlier_fit):
    with pytest.warns(fs.FormulasurvWarning, match="row '9' are unreliable"):
        rough = outlier_fit.loo(refit=False)
    assert rough.warning
    assert rough.pareto_k[9] > 0.7
    mended = outlier_fit.loo()
    assert not mended.warning
    assert_array_equal(mended.elpd_i[:9], rough.elpd_i[:9])
    rest = np.array([0.1, -0.3, 0.5, 0.2, -0.6, 0.4, -0.1, 0.0, 0.3])
    exact = stats.t(8, rest.mean(), rest.std(ddof=1) * np.sqrt(10 / 9)).logpdf(4.0)
    assert abs(mended.elpd_i[9] - exact) < abs(rough.elpd_i[9] - exact)


def test_refits_stop_at_their_budget(kidney_fit):
    with pytest.warns(fs.FormulasurvWarning, match="unreliable"):
        none, two = (kidney_fit.loo(refit=budget) for budget in (0, 2))
    assert (none.pareto_k > 0.7).sum() - (two.pareto_k > 0.7).sum() == 2
    assert np.flatnonzero(none.elpd_i != two.elpd_i).tolist() == sorted(
        np.argsort(none.pareto_k.values)[-2:]
    )


@pytest.mark.parametrize("by", [None, "trial"])
def test_k_fold_with_a_fold_for_each_unit_is_loo(beetle_fit, by):
    assert_allclose(beetle_fit.kfold(100, by=by).elpd_i, beetle_fit.loo(by=by).elpd_i, atol=0.2)


def test_k_fold_splits_the_individuals_of_running_totals(totals_fit):
    result = totals_fit.kfold(5)
    assert result.n_folds == 5
    assert result.elpd == pytest.approx(totals_fit.loo().elpd, abs=2)


def test_compare_by_group_aligns_rows_in_another_order(beetles, beetle_fit):
    shuffled = beetles.sample(frac=1, random_state=1).astype(
        {"trial": pd.CategoricalDtype([6, 5, 4, 3, 2, 1])}
    )
    table = fs.compare(
        {"a": beetle_fit, "b": fs.fit("t ~ defence + (1|trial)", shuffled, "gamma", seed=2)},
        by="trial",
    )
    assert table["se_diff"].max() < 0.25


def test_results_do_not_depend_on_the_executor(beetle_fit, outlier_fit):
    def results(executor):
        return [
            beetle_fit.kfold(3, by="trial", executor=executor).elpd_i,
            outlier_fit.loo(executor=executor).elpd_i,
            beetle_fit.model.calibrate(10, seed=1, executor=executor).ranks,
        ]

    alone = results(None)
    with (
        ThreadPoolExecutor(2) as threads,
        Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as dask,
    ):
        for executor in (threads, dask.get_executor()):
            for ours, expected in zip(results(executor), alone, strict=True):
                assert_array_equal(ours, expected)


def test_models_and_fits_can_be_pickled(kidney_fit):
    assert kidney_fit.model.bambi.built
    copy = pickle.loads(pickle.dumps(kidney_fit))
    assert copy.predict("survival", at=50).equals(kidney_fit.predict("survival", at=50))


@pytest.mark.parametrize("by", [None, "x"])
def test_refits_keep_the_mean_positive_in_the_rows_left_out(by):
    data = {"x": [0, 1, 2, 3, 4, 5, 6, 7, 8, 12], "y": [40, 36, 30, 27, 20, 17, 11, 6, 4, 1]}
    fit = fs.fit("y ~ x", data, "poisson", link="identity", seed=1)
    assert_allclose(fit.kfold(10, by=by).elpd_i, fit.loo(by=by).elpd_i, atol=0.2)
