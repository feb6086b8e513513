"""`model.bambi` predicts from the user's own frame, and agrees with our predictions."""

import arviz as az
import bambi as bmb
import numpy as np
import pandas as pd
import polars as pl
import pymc as pm
import pytest
import xarray as xr
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import stats

import formulasurv as fs
from formulasurv.inference.bambi import Translation
from formulasurv.likelihood import LOCATION

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")  # from inside Bambi


def study(rows=60, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "t": rng.gamma(2, 3, rows),
            "e": rng.integers(0, 2, rows),
            "y": rng.integers(1, 6, rows),
            "n": rng.integers(6, 9, rows),
            "x": rng.permutation(np.linspace(1, 3, rows)),
            "dose, mg": rng.uniform(1, 2, rows),
            "alpha": rng.normal(size=rows),
            "arm": pd.Categorical(
                rng.choice(["low", "high", "none"], rows), ["none", "low", "high"]
            ),
            "old": rng.random(rows) < 0.5,
            "level": rng.choice([0.5, 2.0, 10.0], rows),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 99, rows), "D"),
            "site": np.resize([10, 9, 100], rows),
            "ward": np.resize(["b", "a"], rows),
        },
        index=rng.permutation(rows) + 100,
    )


def some_draws(formula, family, data=None, draws=20, **options):
    """Draws from the prior serve as well as any to compare two ways of predicting."""
    fit = fs.prior_predictive(
        formula, study() if data is None else data, family, draws=draws, seed=1, **options
    )
    return fit, xr.DataTree.from_dict({"posterior": fit.idata["prior"].to_dataset()})


MODELS = {
    "categories": ("t ~ arm * old + C(level) + ward", "gamma", {"mu": "mean"}),
    "no intercept": ("t ~ 0 + arm + arm:x", "weibull", {"mu": "mean"}),
    "transforms": ("t ~ log(x) * scale(`dose, mg`) + I(x > 2) + day", "gaussian", {"mu": "mean"}),
    "splines": ("t ~ bs(x, df=4):ward + poly(alpha, 2)", "gaussian", {"mu": "mean"}),
    "one of Bambi's names": ("t ~ alpha", "weibull", {"mu": "mean"}),
    "offsets": ("y ~ x + offset(log(n)) + offset(alpha)", "poisson", {"mu": "mean"}),
    "trials": ("y | trials(n) ~ arm + (1|site)", "binomial", {"p": "probability"}),
    "groups": ("t ~ x + (log(x) + arm|site) + (1|site:ward)", "gamma", {"mu": "mean"}),
    "groups alone": ("t ~ 0 + (0 + arm|site)", "gamma", {"mu": "mean"}),
    "no predictors": ("t ~ 1", "gamma", {"mu": "mean"}),
    "smooth": ("t ~ arm + offset(x) + hsgp(x, m=5, c=2, by=site)", "gaussian", {"mu": "mean"}),
    "further formula": (
        ["t ~ arm", "shape ~ log(x) + (1|site)"],
        "gamma",
        {"mu": "mean", "alpha": "shape"},
    ),
    "censored": ("Surv(t, e) ~ arm * x + (1|site)", "weibull", {"location": "mean"}),
    "cure": (["Surv(t, e) ~ x", "cure ~ arm + offset(x)"], "weibull", {"cure": "cure"}),
    "weights": ("y | trials(n) + weights(x) ~ arm", "binomial", {"location": "probability"}),
}


@pytest.mark.parametrize("name", MODELS)
def test_bambi_predicts_new_rows_as_we_do(name):
    formula, family, kinds = MODELS[name]
    fit, idata = some_draws(formula, family)
    model = fit.model.bambi
    # Few rows, so that nothing learnt from the data could be learnt again from them.
    new = study().iloc[[5, 2, 2]].astype({"arm": str}).assign(x=[1.5, 2.5, 2.9]).drop(columns="t")
    for data in (None, new):
        theirs = model.predict(idata, data=data, inplace=False)["posterior"]
        for parameter, kind in kinds.items():
            assert_allclose(theirs[parameter], fit.predict_draws(kind, data), rtol=1e-7)
    # Bambi chooses the values of every predictor but this one.
    varied = model.data.columns[-1]
    for parameter, kind in kinds.items():
        table = bmb.interpret.predictions(model, idata, varied, target=parameter).summary
        expected = fit.predict_draws(kind, table).mean(["chain", "draw"])
        assert_allclose(table["estimate"], expected, rtol=1e-7)


def test_interpret_agrees_with_our_predictions(kidney, kidney_fit):
    model, idata = kidney_fit.model.bambi, kidney_fit.idata

    def means(**changes):
        return kidney_fit.predict_draws("mean", kidney.assign(**changes))

    contrast = bmb.interpret.comparisons(model, idata, "sex", average_by="all").summary
    assert contrast["value"].tolist() == ["female_vs_male"]
    assert contrast["estimate"][0] == pytest.approx(
        (means(sex="male") - means(sex="female")).mean().item()
    )
    slope = bmb.interpret.slopes(model, idata, {"age": 50}, average_by="all").summary
    expected = (means(age=50) * idata["posterior"]["age"]).mean().item()
    assert slope["estimate"][0] == pytest.approx(expected, rel=1e-4)
    assert "location" not in idata["posterior"]


def test_interpret_draws_its_plots():
    fit, idata = some_draws("Surv(t, e) ~ log(x) * arm + old + C(level) + (1|site)", "weibull")
    interpret, model = bmb.interpret, fit.model.bambi
    for plot in [
        interpret.plot_predictions(model, idata, ["x", "arm"]),
        interpret.plot_comparisons(model, idata, "old", "level"),
        interpret.plot_slopes(model, idata, "x", "site"),
    ]:
        figure = Figure()
        plot.on(figure).plot()
        assert figure.axes[0].has_data()


def test_draws_that_bambi_made_mean_what_ours_do():
    data = study()
    model = fs.Model("t ~ I(x + 50) * arm + (1|site)", data, "gamma", priors={"shape": 2}).bambi
    prior = model.prior_predictive(draws=5, random_seed=1)["prior"].to_dataset()
    idata = xr.DataTree.from_dict({"posterior": prior.drop_vars(["mu", "alpha"])})
    model.predict(idata, "response", pl.from_pandas(data))
    assert_allclose(idata["posterior"]["mu"], prior["mu"], rtol=1e-8)
    assert idata["posterior_predictive"]["t"].shape == (1, 5, 60)
    reference = idata["posterior"]["mu"][..., np.flatnonzero(data.arm == "none")[0]]
    row = data[data.arm == "none"].iloc[0]
    linear = prior["Intercept"] + prior["I(x + 50)"] * (row.x + 50)
    assert_allclose(np.log(reference), linear + prior["1|site"].sel(site__factor_dim=str(row.site)))


@pytest.mark.parametrize("uncentred", [False, True])
@pytest.mark.parametrize("keeps_intercept", [False, True])
def test_any_invertible_centring_is_undone(keeps_intercept, uncentred):
    spec = fs.Model("t ~ x + arm", study(), "gaussian")._spec
    spec.priors.centring[LOCATION] = np.random.default_rng(0).normal(size=(4, 4))
    if keeps_intercept:
        spec.priors.centring[LOCATION][:, 0] = [1, 0, 0, 0]
    translation = Translation(spec, uncentred=uncentred)
    term = spec.predictors[LOCATION].population
    model = translation.model.backend.model
    sampled = [model[translation.variables[name]] for name in term.coefficients]
    *centred, mean = pm.draw([*sampled, model["mu"]], random_seed=1, mode="FAST_COMPILE")
    coefficients = np.linalg.solve(spec.priors.centring[LOCATION], centred)
    assert_allclose(mean, spec.design.columns[term] @ coefficients)


def test_the_users_model_has_the_density_that_the_engine_samples():
    formulas = ["Surv(t, e) ~ x * arm + (1|site)", "shape ~ poly(x, 2)"]
    model, densities = fs.Model(formulas, study(), priors={"x": "normal(1, 2)"}), []
    for theirs in (Translation(model._spec).model, model.bambi):
        rng, built = np.random.default_rng(0), theirs.backend.model
        point = {v.name: rng.normal(0, 0.3, 3 if v.ndim else ()) for v in built.value_vars}
        densities.append(built.compile_logp(mode="FAST_COMPILE")(point))
    assert np.isfinite(densities[0])
    assert densities[0] == pytest.approx(densities[1], rel=1e-10)


def test_groups_can_be_left_out_or_new():
    fit, idata = some_draws("t ~ arm + (x|site)", "gamma")
    model, new = fit.model.bambi, {"arm": ["low", "none"], "x": [1.0, 2.0]}
    typical = model.predict(idata, data=new, inplace=False, include_group_specific=False)
    assert_allclose(typical["posterior"]["mu"], fit.predict_draws("mean", new, groups="typical"))
    new["site"] = [7, 9]
    with pytest.raises(ValueError, match="new groups"):
        model.predict(idata, data=new, inplace=False)
    mixed = model.predict(idata, data=new, inplace=False, sample_new_groups=True)["posterior"]
    assert_allclose(mixed["mu"][..., 1], fit.predict_draws("mean", pd.DataFrame(new)[1:])[..., 0])


def test_an_offset_that_was_zero_in_the_data_counts_in_new_rows():
    fit, idata = some_draws("y ~ x + offset(log(n))", "poisson", study().assign(n=1))
    mean = fit.model.bambi.predict(idata, data={"x": 2, "n": [1, 3]}, inplace=False)["posterior"]
    assert_allclose(mean["mu"][..., 1], 3 * mean["mu"][..., 0])


def test_new_responses_allow_for_cure_truncation_and_trials():
    def responses(formula, family, priors, new):
        fit, idata = some_draws(formula, family, draws=4000, priors=priors)
        fit.model.bambi.predict(idata, "response", new, random_seed=1)
        (values,) = idata["posterior_predictive"].data_vars.values()
        return values.to_numpy()[0]

    priors = {"Intercept": np.log(4), "cure_Intercept": 0}
    times = responses(["Surv(t, e) ~ 1", "cure ~ 1"], "exponential", priors, {"x": [0]})
    assert np.isinf(times).mean() == pytest.approx(0.5, abs=0.03)
    assert stats.kstest(times[np.isfinite(times)], stats.expon(scale=4).cdf).pvalue > 0.001
    times = responses("t ~ 1", "lognormal", {"Intercept": 1, "sigma": 0.5}, {"x": [0]})
    assert stats.kstest(np.log(times[:, 0]), stats.norm(1, 0.5).cdf).pvalue > 0.001
    counts = responses("y | trunc(lb=1) ~ 1", "poisson", {"Intercept": 0}, {"x": [0]})
    assert (counts.dtype.kind, counts.min()) == ("i", 1)
    counts = responses("y | trials(n) ~ 1", "binomial", {"Intercept": 0}, {"n": [2, 100]})
    assert_allclose(counts.mean(axis=0), [1, 50], rtol=0.05)


@pytest.mark.parametrize(
    ("formula", "family"), [("log(t) ~ arm", "gaussian"), ("cbind(y, n - y) ~ arm", "binomial")]
)
def test_bambi_scores_new_rows_as_we_do(formula, family):
    fit, idata = some_draws(formula, family)
    fit.model.bambi.compute_log_likelihood(idata, study()[:7])
    (theirs,) = idata["log_likelihood"].data_vars.values()
    assert_allclose(theirs, fit.log_likelihood()[..., :7], rtol=1e-6)


def test_what_bambi_cannot_do_is_refused_by_name():
    fit, idata = some_draws("Surv(t, e) ~ arm + x", "weibull", study().assign(e=1))
    model = fit.model.bambi
    with pytest.raises(NotImplementedError, match="censored"):
        model.compute_log_likelihood(idata, study())
    for new, says in [
        ({"arm": ["low"]}, "Unknown column 'x'"),
        ({"arm": ["low", "low"], "x": [1, None]}, "'x' is missing: see row 1"),
        ({"arm": ["placebo"], "x": [1]}, "no coefficient for 'placebo'"),
    ]:
        with pytest.raises(ValueError, match=says):
            model.predict(idata, data=new)
    with pytest.raises(ValueError, match="no posterior"):
        model.predict(fit.idata)


def test_predicting_in_place_leaves_our_draws_as_they_were():
    fit, idata = some_draws("t ~ alpha + arm", "weibull")
    before = idata["posterior"].to_dataset()
    for rows in (3, 5):
        fit.model.bambi.predict(idata, data=study()[:rows])
        assert idata["posterior"]["mu"].shape == (1, 20, rows)
    assert idata["posterior"].to_dataset().drop_dims("__obs__").identical(before)
    fit, idata = some_draws("t ~ mu", "weibull", study().rename(columns={"x": "mu"}))
    with pytest.raises(ValueError, match="replace the draws of 'mu'"):
        fit.model.bambi.predict(idata)


def test_replicates_come_with_the_counts_that_arviz_compares_them_to():
    data = study()
    fit = fs.fit("y ~ x", data, "poisson", draws=500, seed=1)
    tree = fit.model.bambi.predict(fit.idata, kind="response", inplace=False)
    assert tree["observed_data"]["y"].to_numpy().tolist() == data.y.tolist()
    az.plot_ppc_rootogram(tree)


def test_censored_times_are_never_set_beside_replicates():
    fit = fs.fit("Surv(t, e) ~ x", study(), draws=500, seed=1)
    tree = fit.idata.copy()
    tree["observed_data"] = xr.Dataset({"t": ("__obs__", study().t)})
    with pytest.warns(fs.FormulasurvWarning, match="not censored"):
        fit.model.bambi.predict(tree, kind="response")
    assert not tree["observed_data"].data_vars
