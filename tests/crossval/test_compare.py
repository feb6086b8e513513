import arviz as az
import numpy as np
import pytest
from numpy.testing import assert_allclose

import formulasurv as fs


def test_loo_agrees_with_arviz(disc_fit):
    ours, theirs = disc_fit.loo(refit=False), az.loo(disc_fit.to_arviz(), pointwise=True)
    assert isinstance(ours, az.ELPDData)
    assert_allclose([ours.elpd, ours.se, ours.p], [theirs.elpd, theirs.se, theirs.p], atol=0.02)
    assert_allclose(ours.elpd_i, theirs.elpd_i, atol=0.01)


def test_whole_weights_score_as_repeated_rows_and_fractional_ones_as_rows(beetles):
    data = beetles.assign(w=beetles.trial % 3)
    weighted = fs.fit("t | weights(w) ~ defence", data, "gamma", seed=1).loo()
    repeated = fs.fit("t ~ defence", data.loc[data.index.repeat(data.w)], "gamma", seed=1).loo()
    assert_allclose([weighted.elpd, weighted.se], [repeated.elpd, repeated.se], atol=0.25)
    assert list(weighted.elpd_i["row"]) == list(data.index.repeat(data.w))
    assert_allclose(weighted.elpd_i, repeated.elpd_i, atol=0.1)
    fractional = fs.fit("t | weights(trial / 4) ~ defence", data, "gamma", seed=1)
    assert fractional.loo().elpd == pytest.approx(az.loo(fractional.to_arviz()).elpd, abs=0.02)


def test_compare_agrees_with_arviz(beetles, beetle_fit):
    fits = {
        "exponential": fs.fit("t ~ defence", beetles, "exponential", seed=1),
        "gamma": beetle_fit,
    }
    fits["lognormal"] = fs.fit("t ~ defence", beetles, "lognormal", seed=1)
    ours = fs.compare(fits)
    theirs = az.compare({name: fit.loo() for name, fit in fits.items()}, round_to="none")
    assert list(ours) == ["elpd", "se", "elpd_diff", "se_diff", "weight", "dse"]
    assert list(ours.index) == list(theirs.index)
    assert_allclose(ours.iloc[:, :4], theirs[["elpd", "se", "elpd_diff", "dse"]], atol=1e-9)
    assert_allclose(ours["weight"], theirs["weight"], atol=0.01)


@pytest.mark.parametrize(
    ("response", "individuals"),
    [
        ("time | weights(count)", lambda data: data["count"].sum()),
        ("time | weights(count / 7)", lambda data: (data["count"] > 0).sum()),
        ("count | trials(10) + cumulative(time, beaker)", lambda data: 30),
    ],
)
def test_arviz_compares_weighted_fits_as_we_do(discs, response, individuals):
    data = discs[discs.time > 0]
    fits = {
        name: fs.fit(f"{response} ~ {terms}", data, "weibull", seed=1)
        for name, terms in [("pooled", "1"), ("apart", "beaker")]
    }
    ours = fs.compare(fits, refit=False)
    count = individuals(data)
    scores = {name: fit.loo(refit=False) for name, fit in fits.items()}
    trees = {name: fit.to_arviz(predictive=False, prior=False) for name, fit in fits.items()}
    assert scores["pooled"].n_data_points == count
    for given in (scores, trees):
        theirs = az.compare(given, round_to="none").loc[ours.index]
        columns = ["elpd", "se", "elpd_diff", "dse", "weight"]
        assert_allclose(ours[columns], theirs[columns], atol=0.01)


def test_arviz_refuses_scores_of_too_many_individuals_to_list():
    data = {"t": [1.0, 2, 3, 5], "w": 1e9}
    fit = fs.fit("t | weights(w) ~ 1", data, "exponential", seed=1)
    scores = fit.loo()
    assert scores.elpd == pytest.approx(-4e9 * (1 + np.log(2.75)))
    with pytest.raises(ValueError, match="missing pointwise"):
        az.compare({"a": scores, "b": scores})
    with pytest.warns(fs.FormulasurvWarning, match="4,000,000,000 individuals"):
        assert set(fit.to_arviz().children) == {"posterior", "sample_stats", "log_prior", "prior"}


def test_arviz_plots_our_table(beetles, beetle_fit):
    table = fs.compare({"a": beetle_fit, "b": fs.fit("t ~ 1", beetles, "exponential", seed=1)})
    axes = az.plot_compare(table).viz["plot"].item()
    gap, se = table.iloc[1][["elpd_diff", "se_diff"]]
    assert_allclose(axes.lines[1].get_xdata(), [gap - se, gap + se])
    assert "dse" not in repr(table) + table._repr_html_()


@pytest.mark.parametrize("keep_labels", [True, False])
def test_compare_aligns_the_same_rows_in_another_order(beetles, beetle_fit, keep_labels):
    shuffled = beetles.sample(frac=1, random_state=1, ignore_index=not keep_labels)
    table = fs.compare(
        {"a": beetle_fit, "b": fs.fit("t ~ defence + (1|trial)", shuffled, "gamma", seed=2)}
    )
    assert table["se_diff"].max() < 0.15
    assert "no clear winner" in str(table)


@pytest.mark.parametrize(
    ("formula", "family", "rows", "says"),
    [
        ("t ~ 1", "gamma", slice(1, None), "different rows"),
        ("log(t) ~ 1", "gaussian", slice(None), "'t' and 'log\\(t\\)'"),
        ("t | cens(t > 200) ~ 1", "gamma", slice(None), "censoring"),
        ("t ~ 1", "poisson", slice(None), "counts"),
    ],
)
def test_compare_refuses_models_of_different_things(
    beetles, beetle_fit, formula, family, rows, says
):
    # Prior draws cannot be scored, so the refusal must come before any scoring.
    other = fs.prior_predictive(formula, beetles[rows], family)
    with pytest.raises(ValueError, match=says):
        fs.compare({"a": beetle_fit, "b": other})


def test_compare_pooling_fits_three_versions(discs):
    priors = {"time": "normal(0, 1)", "1|beaker_sigma": "exponential(1)", "beaker_corr": "lkj(3)"}
    result = fs.compare_pooling(
        "count | trials(10) ~ time + (time|beaker)", discs, priors=priors, seed=1
    )
    assert sorted(result.table.index) == list(result.fits) == ["complete", "none", "partial"]
    assert result.table.index[-1] == "complete"
    assert list(result.fits["complete"].summary().index) == ["Intercept", "time"]
    assert all("normal(0, 1)" in str(fit.model) for fit in result.fits.values())
    separate = fs.fit("count | trials(10) ~ time * beaker", discs, seed=1)
    assert_allclose(
        result.fits["none"].predict()["estimate"], separate.predict()["estimate"], atol=0.25
    )


def test_compare_pooling_keeps_other_factors_and_needs_to_know_which(kidney):
    formula, data = (
        "`t (d)` ~ sex + (1|disease) + (1|`a|b`)",
        kidney.assign(**{"t (d)": kidney.time, "a|b": kidney.id % 5}),
    )
    with pytest.raises(ValueError, match="group="):
        fs.compare_pooling(formula, data, "weibull")
    result = fs.compare_pooling(formula, data, "weibull", group="disease", seed=1)
    assert list(result.fits["complete"].summary().index) == [
        "Intercept",
        "sex[male]",
        "1|a|b_sigma",
        "shape",
    ]
    assert result.fits["none"].diagnose().ok
