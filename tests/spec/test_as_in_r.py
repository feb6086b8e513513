"""Formulas mean what they do in R. The values are from R 4.5.3 and its survival package."""

import random

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import design, fixed, log_likelihood, names

import formulasurv as fs
from formulasurv.data.expressions import Evaluator
from formulasurv.errors import DataError, FormulaError, unknown
from formulasurv.formula.parser import parse_expression
from formulasurv.formula.syntax import spell

DATA = pd.DataFrame(
    {
        "t": [2.0, 3, 5, 7, 11, 12, 4, 9],
        "x": [-2, 3, 1, -1, 4, -3, 5, 2],
        "z": [1, 4, 2, 8, 5, 7, 3, 6],
        "f": np.array([0, 0, 1, 1, 0, 1, 1, 0], dtype=bool),
        "h": np.array([0, 1, 0, 1, 1, 0, 1, 0], dtype=bool),
        "a": list("pqpqpqqp"),
        "k": [0, 1, 2, 5] * 2,
    }
)
MEAN_10 = {"Intercept": np.log(10)}


def fingerprints(matrix):
    """R's colSums(model.matrix(...) * 2^(0:7)), which spells a column of 0s and 1s in binary."""
    return dict(2 ** np.arange(8) @ matrix)


@pytest.mark.parametrize(
    ("right", "expected"),
    [
        ("0 + f", {"f[False]": 147, "f[True]": 108}),
        ("f", {"f": 108}),
        ("f:z", {"f:z[False]": 857, "f:z[True]": 488}),
        ("f * z", {"f": 108, "z": 1345, "f:z": 488}),
        ("f / z", {"f": 108, "f:z[False]": 857, "f:z[True]": 488}),
        ("I(x > 0):z", {"I(x > 0):z[False]": 289, "I(x > 0):z[True]": 1056}),
        ("(x > 0)", {"I(x > 0)": 214}),
        ("0 + z + f", {"z": 1345, "f[False]": 147, "f[True]": 108}),
        ("0 + a + f", {"a[p]": 149, "a[q]": 106, "f": 108}),
        ("0 + f + h", {"f[False]": 147, "f[True]": 108, "h": 90}),
        ("f / h", {"f": 108, "f:h[False, True]": 18, "f:h[True, True]": 72}),
        ("a / f", {"a[q]": 106, "a:f[p]": 4, "a:f[q]": 104}),
        ("f / a", {"f": 108, "f:a[False, q]": 2, "f:a[True, q]": 104}),
        ("a + z %in% a", {"a[q]": 106, "z:a[p]": 857, "z:a[q]": 488}),
    ],
)
def test_columns_are_those_of_model_matrix(right, expected):
    intercept = {} if right.startswith("0") else {"Intercept": 255}
    assert fingerprints(design(f"t ~ {right}", DATA)) == intercept | expected


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("as.factor(k)", {"1": 34, "2": 68, "5": 136}),
        ("relevel(factor(k), ref='2')", {"0": 17, "1": 34, "5": 136}),
        ("relevel(factor(k), 2)", {"0": 17, "2": 68, "5": 136}),
        ("relevel(as.factor(a), 'q')", {"p": 149}),
        ("factor(k, levels=c(5, 2, 1, 0))", {"2": 68, "1": 34, "0": 17}),
        ("factor(k, c(0, 1, 2, 5), c('no', 'lo', 'lo', 'hi'))", {"lo": 102, "hi": 136}),
        ("factor(k, labels=c('no', 'lo', 'lo', 'hi'))", {"lo": 102, "hi": 136}),
    ],
)
def test_factors_have_rs_levels_in_the_data_and_in_new_rows(term, expected):
    found = list(fingerprints(design(f"t ~ {term}", DATA)).items())
    assert found[1:] == [(f"{term}[{label}]", value) for label, value in expected.items()]
    fit = fs.prior_predictive(f"t ~ {term}", DATA, "gaussian", draws=3, seed=1)
    assert_allclose(fit.predict_draws(newdata=DATA[3:4]), fit.predict_draws()[:, :, 3:4])


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("!k == 1", [1, 0, 1, 1, 1, 0, 1, 1]),
        ("!k > 1 & x > 0", [0, 1, 0, 0, 1, 0, 0, 0]),
        ("!k - 1", [0, 1, 0, 0, 0, 1, 0, 0]),
        ("1 - !k == 1", [0, 1, 0, 0, 0, 1, 0, 0]),
        ("2 * !k - 1", [0, 2, 0, 0, 0, 2, 0, 0]),
        ("!f | h", [1, 1, 0, 1, 1, 0, 1, 1]),
        ("!!k", [0, 1, 1, 1, 0, 1, 1, 1]),
        ("!x %in% c(1, 2, 3)", [1, 0, 0, 1, 1, 1, 1, 0]),
        ("k %in% 1:2", [0, 1, 1, 0, 0, 1, 1, 0]),
        ("a %in% c('q')", [0, 1, 0, 1, 0, 1, 1, 0]),
        ("2 * k %in% c(0, 5)", [2, 0, 0, 2, 2, 0, 0, 2]),
        ("-x %% 3", [2, 0, 2, 1, 2, 0, 1, 1]),
        ("2 * z %% 3", [2, 2, 4, 4, 4, 2, 0, 0]),
        ("z %/% 3", [0, 1, 0, 2, 1, 2, 1, 2]),
    ],
)
def test_operators_have_rs_precedence(expression, expected):
    assert_array_equal(Evaluator().numbers(parse_expression(expression), DATA), expected)


def test_rs_operators_can_be_spelled_again():
    rng, parsed = random.Random(0), 0
    pieces = [*"xy1!!-*:&<()", "==", "%in%", "%%", "%/%", "as_saved(", "`a b`"]
    for _ in range(20_000):
        try:
            node = parse_expression(" ".join(rng.choices(pieces, k=rng.randrange(2, 8))))
        except FormulaError:
            continue
        parsed += 1
        assert parse_expression(spell(node)) == node
    assert parsed > 200


def test_a_logical_without_an_intercept_has_a_mean_for_each_value():
    data = {"t": [70, 80, 90, 76, 220, 240, 260, 236], "f": [False] * 4 + [True] * 4}
    fit = fs.fit("t ~ 0 + f", data, "gamma", seed=1)
    assert_allclose(fit.predict(newdata={"f": [False, True]})["estimate"], [79, 239], rtol=0.02)


def test_a_logical_in_a_group_term_has_an_effect_for_each_value():
    found = names(fs.Model("t ~ (0 + f|k)", DATA, "exponential"))
    assert found[1:] == ["f|k_sigma[False]", "f|k_sigma[True]", "k_corr[f[False], f[True]]"]


def test_new_rows_may_give_a_logical_as_a_number():
    fit = fixed("t ~ 0 + f", DATA, "gaussian", {"f[False]": 2, "f[True]": 6})
    assert_allclose(fit.predict(newdata={"f": [0, 1, 0.25]})["estimate"], [2, 6, 3])
    assert fit.contrast("mean", "f", [False, True])["estimate"].item() == pytest.approx(4)
    with pytest.raises(DataError, match="'f' must be True or False: row 0 has 2"):
        fit.predict(newdata={"f": [2]})


def test_a_repeated_offset_counts_once():
    fit = fixed("t ~ offset(z) + offset(z)", DATA, "gaussian", {"Intercept": 0})
    assert_allclose(fit.predict()["estimate"], DATA.z)


@pytest.mark.parametrize("status", ["!s == 1", "s %in% c(2)", "!s %in% 0:1", "time2=s"])
def test_a_condition_on_the_status(status):
    data = {"t": [2, 3, 5, 7, 11, 12], "s": [2, 1, 2, 2, 1, 2]}
    assert "4 events" in str(fs.Model(f"Surv(t, {status}) ~ 1", data))


@pytest.mark.parametrize(
    ("left", "expected"),
    [
        ("Surv(t, s, type='left')", -7.341736802),
        ("Surv(t, s + 1, type='left')", -7.341736802),
        ("Surv(t, event=s == 1, type='left')", -7.341736802),
        ("Surv(t, hi, code, type='interval')", -6.143109024),
        ("Surv(t, hi, code, 'interval')", -6.143109024),
        ("Surv(start, end, type='interval2')", -6.143109024),
        ("t | cens(c, y2=hi)", -6.143109024),
        ("t | cens(c, upper=hi)", -6.143109024),
    ],
)
def test_responses_have_survregs_likelihood(left, expected):
    data = {
        "t": [2, 3, 5, 7],
        "hi": [None, None, None, 9],
        "s": [1, 0, 1, 0],
        "code": [0, 1, 2, 3],
        "c": ["right", "none", "left", "interval"],
        "start": [2, 3, -np.inf, 7],
        "end": [np.inf, 3, 5, 9],
    }
    total = log_likelihood(f"{left} ~ 1", data, "exponential", MEAN_10).sum()
    assert total == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize(
    ("formula", "says"),
    [
        ("t ~ x + cluster(k)", r"\(1\|k\)"),
        ("t ~ frailty(k, distribution='gamma')", r"\(1\|k\)"),
        ("t ~ rcs(x, 4)", r"ns\(x, df=3\)"),
        ("t ~ pspline(log(z))", r"write s\(log\(z\)\)"),
        ("t ~ te(x, z)", r"hsgp\(x"),
        ("t ~ strat(a)", r"strata\(a\)"),
        ("t ~ pmin(x, 2)", "as a column beforehand"),
        ("t ~ as.numeric(f)", r"I\(1 \* \(f\)\)"),
        ("t | rate(z) ~ x", r"offset\(log\(z\)\)"),
        ("surv(t, f) ~ x", "capital S"),
        ("survival::Surv(t, f) ~ x", "without its package"),
        ("t ~ S(a)", "compared with a reference"),
        ("t ~ I(f && h)", "single &"),
        ("t ~ relevel(a, a)", "one label"),
        ("t ~ .", "Name each"),
        ("t ~ I(x * pi)", "write 3.14"),
        ("t ~ I(0 < x < 2)", "cannot be chained"),
        ("t ~ x > 0", r"inside I\(\)"),
        ("t ~ a %in% c('p')", r"inside I\(\)"),
        ("t ~ I(x %in% z)", "needs values"),
        ("t ~ I(k %in% 1:1e9)", "up to 1,000"),
        ("t ~ I(1:8)", "a value for each row"),
        ("t ~ I(z > 0)", "is constant"),
        ("t ~ relevel(factor(k), ref=5)", "a number is a position, from 1 to 4"),
        ("t ~ relevel(a, 'r')", "Unknown level 'r'"),
        ("t ~ factor(k, levels=0:2)", "outside its levels: row 3"),
        ("t ~ factor(a, labels=c('u', 'v'))", "Give levels="),
        ("Surv(t, z, type='interval') ~ 1", "type='interval2'"),
        ("Surv(t, t + 1, k, type='interval') ~ 1", "no code of Surv.*row 3 has 5"),
        ("t | cens(k, z, y2=z) ~ 1", "do not match"),
    ],
)
def test_what_cannot_be_read_says_what_to_write(formula, says):
    with pytest.raises(ValueError, match=says) as error:
        fs.Model(formula, DATA, "weibull")
    assert "Did you mean" not in str(error.value)


def test_an_event_with_no_time_at_risk_is_warned_of():
    with pytest.warns(fs.FormulasurvWarning, match="1 event came with no time at risk.*row 0"):
        fs.Model("Surv(0 * t + 2, t, !f) ~ 1", DATA)


def test_an_undefined_comparison_is_warned_of():
    with pytest.warns(fs.FormulasurvWarning, match=r"log\(x\) > 0 is undefined in some rows"):
        fs.Model("t ~ I(log(x) > 0)", DATA, "weibull")


def test_a_reference_that_no_row_has_is_warned_of():
    data = DATA.assign(a=pd.Categorical(DATA.a, ["p", "q", "r"]))
    with pytest.warns(fs.FormulasurvWarning, match="No row has the reference"):
        fs.Model("t ~ relevel(a, 'r')", data, "weibull")


@pytest.mark.parametrize(
    ("family", "ours"),
    [
        ("cox", "spline"),
        ("nbinom2", "negativebinomial"),
        ("Negative Binomial", "negativebinomial"),
        ("normal", "gaussian"),
        ("quasibinomial", "beta_binomial"),
        ("inverse.gaussian", "wald"),
        ("weibullPH", "weibull"),
    ],
)
def test_other_packages_families_lead_to_ours(family, ours):
    with pytest.raises(ValueError, match=f"Unknown family.*'{ours}'") as error:
        fs.Model("t ~ x", DATA, family)
    assert "Choose from" not in str(error.value)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("sxe", "sex"),
        ("dose", "dose_mg_per_kg"),
        ("sigma", "1|trial_sigma"),
        ("stage", None),
        ("cox", None),
        ("s", None),
        ("", None),
    ],
)
def test_only_a_likely_name_is_suggested(typed, meant):
    message = unknown("name", typed, ["sex", "age", "cos", "dose_mg_per_kg", "1|trial_sigma"])
    assert f"Did you mean {meant!r}" in message if meant else "Did you mean" not in message
