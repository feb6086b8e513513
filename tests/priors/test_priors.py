import random
import re

import bambi as bmb
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import formulasurv as fs
from formulasurv.errors import PriorError
from formulasurv.priors.notation import read_prior


def prior_draws(formula, data, family, priors, name, **options):
    prior = fs.prior_predictive(formula, data, family, priors=priors, draws=4000, seed=1, **options)
    return prior.idata.prior[name].to_numpy().ravel()


@pytest.mark.parametrize(
    ("name", "prior", "reference"),
    [
        ("Intercept", "normal(5, 2)", stats.norm(5, 2)),
        ("Intercept", "Normal(mu = log(100), sigma = 1/2)", stats.norm(np.log(100), 0.5)),
        ("Intercept", "student_t(30, -1, 2)", stats.t(30, -1, 2)),
        ("Intercept", bmb.Prior("Normal", mu=5, sigma=2), stats.norm(5, 2)),
        ("shape", "normal(1, 2)", stats.truncnorm(-0.5, np.inf, 1, 2)),
        ("shape", "cauchy(0, 1)", stats.halfcauchy()),
        ("shape", "exponential(4)", stats.expon(scale=0.25)),
        ("shape", "gamma(2, 0.5)", stats.gamma(2, scale=2)),
        ("shape", "inv_gamma(3, 2)", stats.invgamma(3, scale=2)),
        ("shape", "lognormal(1, 0.5)", stats.lognorm(0.5, scale=np.e)),
        ("shape", "uniform(-3, 5)", stats.uniform(0, 5)),
        ("shape", bmb.Prior("HalfNormal", sigma=3), stats.halfnorm(scale=3)),
    ],
)
def test_notation_follows_stan(beetles, name, prior, reference):
    assert (
        stats.kstest(
            prior_draws("t ~ 1", beetles, "gamma", {name: prior}, name), reference.cdf
        ).pvalue
        > 0.001
    )


@pytest.mark.parametrize(
    ("formula", "family", "link", "name", "natural"),
    [
        ("t ~ 1", "gamma", None, "Intercept", np.exp),
        ("t ~ 1", "gamma", "identity", "Intercept", np.positive),
        ("t | trials(999) ~ 1", None, None, "Intercept", special.expit),
        ("t ~ defence", "gamma", None, "defence", np.exp),
        ("t ~ 1", "gamma", None, "shape", np.positive),
    ],
)
def test_between_holds_95_percent_in_natural_units(beetles, formula, family, link, name, natural):
    draws = natural(
        prior_draws(formula, beetles, family, {name: "between(0.4, 0.8)"}, name, link=link)
    )
    assert_allclose([(draws < 0.4).mean(), (draws > 0.8).mean()], 0.025, atol=0.008)


def test_an_intercept_prior_is_at_zero_unless_it_says_centered(kidney):
    def linear(name, age):
        model = fs.Model("time ~ age", kidney, "gamma", priors={name: "normal(4, 0.1)"})
        return str(model), model.prior_predictive(seed=1).predict_draws(
            "linear", {"age": age}
        ).std()

    text, spread = linear("Intercept", 0)
    assert "at predictors = 0" in text
    assert spread == pytest.approx(0.1, rel=0.1)
    text, spread = linear("Intercept_centered", kidney.age.mean())
    assert "at the predictors' means" in text
    assert spread == pytest.approx(0.1, rel=0.1)


def test_bambis_nested_and_vector_priors_are_read(kidney):
    priors = {
        "1|id": bmb.Prior("Normal", mu=0, sigma=bmb.Prior("HalfNormal", sigma=0.25)),
        "disease": bmb.Prior("Normal", mu=[1, 2, 3], sigma=0.5),
    }
    text = str(fs.Model("time ~ disease + (1|id)", kidney, "gamma", priors=priors))
    assert "normal(0, 0.25) above 0" in text
    assert "disease[PKD]   ~ normal(3, 0.5)" in text


@pytest.mark.parametrize(
    ("priors", "says"),
    [
        (
            {"aeg": "normal(0, 1)"},
            r"Unknown prior name 'aeg'. Did you mean 'age'.*'1\|id_sigma'.*'shape'",
        ),
        ({"1|id": "normal(0, 1)"}, r"Did you mean '1\|id_sigma'"),
        ({"age": "nromal(0, 1)"}, "'age'.*Did you mean 'normal'"),
        ({"age": "normal(0)"}, r"normal\(mu, sigma\)"),
        ({"age": "normal(0, -1)"}, "sigma must be finite and above zero"),
        ({"age": "normal(0, 1) + 2"}, "Write a distribution"),
        ({"age": "normal(0, age)"}, "must be numbers"),
        ({"age": "lkj(2)"}, "for correlations"),
        ({"age": "between(-1, 1)"}, "natural units"),
        ({"age": ["normal(0, 1)"]}, "not list"),
        ({"shape": "uniform(-2, -1)"}, "no mass"),
        ({"id_corr": "normal(0, 1)"}, "must be lkj"),
        ({"Intercept": "between(50, 300)"}, "runs from 10 to 69.*'Intercept_centered'"),
        ({"Intercept": "normal(0, 1)", "Intercept_centered": "normal(0, 1)"}, "not to both"),
    ],
    ids=str,
)
def test_bad_priors_get_an_error_that_names_the_cause(kidney, priors, says):
    with pytest.raises(PriorError, match=says):
        fs.Model("time ~ age + (age|id)", kidney, "gamma", priors=priors)


def test_any_text_is_a_prior_or_our_own_error():
    rng, read = random.Random(0), 0
    pieces = [
        *"()(),,-*/=^ 0125.e",
        "normal(",
        "1e999",
        "lkj(",
        "log(",
        "'a'",
        "x",
        "[",
        "]",
        "None",
        "mean(",
        "C(",
    ]
    for _ in range(5000):
        text = list(rng.choice(["normal(0, 1)", "between(1, 2)", "student_t(3, 0, 1)", "lkj(2)"]))
        for _ in range(rng.randrange(1, 3)):
            position = rng.randrange(len(text) + 1)
            text[position : position + rng.randrange(2)] = rng.choices(pieces, k=rng.randrange(2))
        try:
            read_prior("".join(text), "x")
            read += 1
        except PriorError:
            pass
    assert 100 < read < 4000


@pytest.mark.parametrize(
    ("formula", "family", "link"),
    [
        ("Surv(time, status) ~ age * sex + (1|id)", "weibull", None),
        ("Surv(time, status) ~ 0 + disease + age", "lognormal", None),
        ("Surv(time, status) ~ age + sex", "gompertz", None),
        ("time ~ age + (1|disease)", "gamma", "identity"),
        ("time ~ age + (1|id)", "gaussian", None),
    ],
)
def test_default_priors_do_not_depend_on_units_or_origins(kidney, formula, family, link):
    other = kidney.assign(time=kidney.time * 86_400.0, age=1.7e9 + kidney.age * 3600.0)
    first, second = (
        fs.prior_predictive(formula, d, family, link=link, draws=200, seed=1)
        for d in (kidney, other)
    )
    # The density of an exact time is per unit of time.
    exact = kidney.status if "Surv" in formula else np.ones(len(kidney))
    shift = np.log(86_400) * np.asarray(exact)
    assert_allclose(second.log_likelihood() + shift, first.log_likelihood(), rtol=1e-5, atol=1e-5)


def test_default_priors_of_group_slopes_do_not_depend_on_units(discs):
    formula = "count | trials(10) ~ time + (time|beaker)"
    first, second = (
        fs.prior_predictive(formula, d, seed=1) for d in (discs, discs.assign(time=discs.time * 60))
    )
    assert_allclose(first.log_likelihood(), second.log_likelihood(), rtol=1e-7, atol=1e-7)


def test_whole_weights_give_the_priors_of_repeated_rows(kidney):
    data = kidney.assign(w=kidney.id % 3)
    weighted = fs.Model("time | weights(w) ~ age * sex + (1|disease)", data, "gamma")
    repeated = fs.Model(
        "time ~ age * sex + (1|disease)", data.loc[data.index.repeat(data.w)], "gamma"
    )
    assert str(weighted).split("Priors")[1] == str(repeated).split("Priors")[1]


@pytest.mark.parametrize(
    "family",
    [
        "exponential",
        "weibull",
        "gamma",
        "lognormal",
        "loglogistic",
        "gengamma",
        "poisson",
        "negativebinomial",
    ],
)
def test_default_prior_predictions_are_finite_and_of_the_datas_size(kidney, family):
    prior = fs.prior_predictive("time ~ age + sex + (1|id)", kidney, family, seed=1)
    draws = prior.predict_draws("response", seed=1)
    assert np.isfinite(draws).all()
    assert 0.2 < draws.median() / kidney.time.median() < 5


def test_identity_link_prior_draws_keep_the_mean_positive(beetles):
    prior = fs.prior_predictive(
        "t ~ 1 + (1|trial)", beetles, "exponential", link="identity", seed=1
    )
    assert prior.idata.prior.sizes["draw"] == 1000
    for groups in ("fitted", "new", "average"):
        assert (prior.predict_draws("response", groups=groups, seed=1) > 0).mean() > 0.999


def test_lkj_draws_have_the_known_marginal():
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 4)), columns=list("yabc")).assign(
        g=[0, 1] * 10
    )
    draws = prior_draws("y ~ (a + b + c|g)", data, "gaussian", {"g_corr": "lkj(1.5)"}, "g_corr")
    for pair in draws.reshape(-1, 6).T:
        assert stats.kstest(pair, stats.beta(2.5, 2.5, -1, 2).cdf).pvalue > 0.001


@pytest.mark.parametrize("term", ['C(sex, ref="male")', "I(age*.5)", "I(age^2)", "log( age )"])
def test_a_prior_may_be_named_as_the_formula_spells_its_term(kidney, term):
    prior = fs.prior_predictive(f"time ~ {term}", kidney, "gamma", priors={term: 0.001}, draws=10)
    assert prior.summary()["mean"].iloc[1] == pytest.approx(0.001)


def test_rounding_does_not_show_in_the_printed_priors(kidney):
    formula = "Surv(time, status) ~ age + sex"
    assert re.search(r"sex\[male\] .*\(default\)", str(fs.Model(formula, kidney)))
    crossed = str(fs.Model(f"{formula} + age:sex", kidney))
    assert re.search(r"\n  sex\[male\] .*at the predictors' means", crossed)
    assert "normal(0, 1.175)" in str(fs.Model(formula, kidney, priors={"sex": "between(0.1, 10)"}))
