import random

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from support import design, log_likelihood, names

import formulasurv as fs
from formulasurv.errors import DataError, FormulaError
from formulasurv.formula.parser import parse_expression, parse_formula
from formulasurv.formula.right_side import read_right_side, spell_right_side
from formulasurv.formula.syntax import spell


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "y": rng.poisson(4, 48),
            "x": rng.uniform(1, 2, 48),
            "z": rng.normal(size=48),
            "a": np.tile(["p", "q"], 24),
            "b": np.repeat(["u", "v", "w"], 16),
            "g": np.arange(48) // 3 % 4,
            "ph.ecog": rng.normal(size=48),
        }
    )


@pytest.mark.parametrize(
    ("right", "columns"),
    [
        ("x * a", ["Intercept", "x", "a[q]", "x:a[q]"]),
        ("0 + a + b", ["a[p]", "a[q]", "b[v]", "b[w]"]),
        ("x - 1", ["x"]),
        ("-1 + x + x", ["x"]),
        ("a:x", ["Intercept", "a:x[p]", "a:x[q]"]),
        ("a / x", ["Intercept", "a[q]", "a:x[p]", "a:x[q]"]),
        ("a:b + b + a", ["Intercept", "b[v]", "b[w]", "a[q]", "a:b[q, v]", "a:b[q, w]"]),
        ("(x + z + a)^2 - a:x", ["Intercept", "x", "z", "a[q]", "x:z", "z:a[q]"]),
        ("C(g)", ["Intercept", "C(g)[1]", "C(g)[2]", "C(g)[3]"]),
        ("factor(b, ref='v')", ["Intercept", "factor(b, ref='v')[u]", "factor(b, ref='v')[w]"]),
        ("poly(x,2) + ph.ecog", ["Intercept", "poly(x, 2)[0]", "poly(x, 2)[1]", "ph.ecog"]),
        ("I(x^2) + {z*2}", ["Intercept", "I(x ** 2)", "I(z * 2)"]),
    ],
)
def test_terms_expand_as_in_lme4(data, right, columns):
    matrix = design(f"y ~ {right}", data)
    assert list(matrix) == columns
    assert np.linalg.matrix_rank(matrix) == len(columns)


def test_an_interaction_without_its_margins_spans_every_cell(data):
    assert np.linalg.matrix_rank(design("y ~ a:b", data)) == design("y ~ a:b", data).shape[1] == 6


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("I(-x**2)", lambda d: -(d.x**2)),
        ("I(2**-x)", lambda d: 2**-d.x),
        ("I(x - z - 1)", lambda d: d.x - d.z - 1),
        ("I(x / 2 * z)", lambda d: d.x / 2 * d.z),
        ("I(2^x^2)", lambda d: 2 ** (d.x**2)),
        ("log(sqrt(exp(x)))", lambda d: d.x / 2),
        ("scale(x)", lambda d: (d.x - d.x.mean()) / d.x.std(ddof=0)),
        ("I(b == 'v' | x > 1.5)", lambda d: (d.b == "v") | (d.x > 1.5)),
    ],
)
def test_expressions_follow_arithmetic(data, term, expected):
    assert_allclose(design(f"y ~ {term}", data).iloc[:, 1], expected(data))


def test_group_terms_have_bambis_names(data):
    model = fs.Model("y ~ (x + a|g) + (1|b:a) + (0 + z||b)", data, "negativebinomial")
    assert names(model) == [
        "Intercept",
        "1|g_sigma",
        "x|g_sigma",
        "a|g_sigma[q]",
        "g_corr[Intercept, x]",
        "g_corr[Intercept, a[q]]",
        "g_corr[x, a[q]]",
        "1|b:a_sigma",
        "z|b_sigma",
        "shape",
    ]
    levels = model.prior_predictive(draws=10).summary(groups=True).index
    assert {"1|g[0]", "a|g[q, 3]", "1|b:a[u:p]"} <= set(levels)


def test_offsets_add_up(data):
    ours = log_likelihood("y ~ offset(log(x)) + offset(z)", data, "poisson", {"Intercept": 0.5})
    rate = data.x * np.exp(0.5 + data.z)
    assert_allclose(ours, stats.poisson(rate).logpmf(data.y))


@pytest.mark.parametrize("left", ["cbind(y, 20 - y)", "p(y, 20)", "y | trials(n = 10 + 10)"])
def test_spellings_of_trials_agree(data, left):
    expected = log_likelihood("y | trials(20) ~ 1", data, None, {"Intercept": -1})
    assert_allclose(log_likelihood(f"{left} ~ 1", data, None, {"Intercept": -1}), expected)


@pytest.mark.parametrize(
    ("marked", "says"),
    [
        ("y ~ x + 1»|g", "in parentheses"),
        ("y ~ x »z", "Expected an operator"),
        ("y ~ (x + z»", r"Expected '\)'"),
        ("y ~ x»)", "Expected an operator"),
        ("y ~ x +»", "Expected a column"),
        ("y »x", "response ~ predictors"),
        ("y ~ x »~ z", "Expected an operator"),
        ("y ~ x »# note", "Unexpected character"),
        ("y ~ »`x", "never closed"),
        ("y ~ x + »2", "not a term"),
        ("y ~ x»^2", r"I\(x\*\*2\)"),
        ("y ~ x - »z", "not there"),
        ("y ~ »lg(x)", "Did you mean 'log'"),
        ("y ~ »log(x, 2)", "do not match"),
        ("y ~ »__import__('os')", "Unknown function"),
        ("y ~ x:»offset(z)", "of its own"),
        ("y ~ (0»|g)", "no effects"),
        ("y ~ x * (1»|g)", "on its own"),
        ("y | »trails(10) ~ x", r"Did you mean 'trials\(\)'"),
        ("y | trials(9) + »trials(9) ~ x", "repeats"),
        ("»3 ~ x", "must be a column"),
    ],
)
def test_a_syntax_error_points_at_the_place(data, marked, says):
    with pytest.raises(FormulaError, match=says) as error:
        fs.Model(marked.replace("»", ""), data, "poisson")
    assert str(error.value).splitlines()[-1] == " " * (4 + marked.index("»")) + "^"


@pytest.mark.parametrize(
    ("formula", "says"),
    [
        ("y ~ " + "x + " * 3000 + "x", "limit is 10,000"),
        ("y ~ " + "(" * 200 + "x" + ")" * 200, "nested more than"),
        ("y ~ I(" + "-" * 2000 + "x)", "nested more than"),
        ("y ~ " + "*".join(f"I(x + {i})" for i in range(30)), "more than 1,000 terms"),
        ("y ~ poly(x, 1000000000)", "distinct values"),
        ("y ~ C(x):C(z)", "limits are 2,000 columns"),
        ("y ~ (1|g) + (x|g)", "Two group terms"),
        (["y ~ x", "shape ~ x"], "one of 'zi', 'hu'"),
        ("y ~ 0", "no parameters"),
    ],
    ids=range(9),
)
def test_impossible_formulas_are_refused(data, formula, says):
    with pytest.raises(ValueError, match=says):
        fs.Model(formula, data, "poisson")


PIECES = [*"xzabg01+-*/:|()(),~^=`'[]{} é\n", "||", "df=4", "2.5", "==", "!", "%in%", "1:3"]
PIECES += [f"{name}(" for name in ["log", "C", "bs", "poly", "I", "offset", "scale", "c", "mean"]]
PIECES += ["relevel(", "factor(", "levels=", "as_saved("]


@pytest.mark.filterwarnings("ignore::formulasurv.FormulasurvWarning")
def test_any_text_is_a_model_or_our_own_error(data):
    rng, built = random.Random(0), 0
    valid = [
        "x",
        "a * b",
        "(1|g)",
        "(x||b)",
        "bs(x, df=4)",
        "log(x)",
        "C(g)",
        "poly(z, 2)",
        "offset(z)",
        "I(x^2)",
        "I(g %in% c(1, 2)):z",
        "relevel(factor(g, c(3, 2, 1, 0)), 2)",
    ]
    for _ in range(3000):
        text = list(
            f"{rng.choice(['y', 'y | trunc(ub=99)', 'Surv(y, a == b)'])} ~ "
            f"{' + '.join(rng.sample(valid, 2))}"
        )
        for _ in range(rng.randrange(1, 4)):
            position = rng.randrange(len(text) + 1)
            text[position : position + rng.randrange(2)] = rng.choices(PIECES, k=rng.randrange(2))
        try:
            fs.Model("".join(text), data, "poisson")
            built += 1
        except FormulaError, DataError:
            pass
    assert 100 < built < 2000


def test_no_token_is_ignored_and_spelling_round_trips():
    rng, parsed = random.Random(1), 0
    for _ in range(20_000):
        text = "".join(
            rng.choices([*"xy1+-*:|()", "f(", ",", "`a b`", "'s'", "**"], k=rng.randrange(1, 9))
        )
        try:
            node = parse_expression(text)
        except FormulaError:
            continue
        parsed += 1
        assert spell(node).replace(" ", "") == text.replace(" ", "")
    assert parsed > 500


def test_a_right_side_can_be_spelled_again():
    side = read_right_side(
        parse_formula("y ~ `a b`*C(g) - 1 + offset(log(n)) + (x||s/`t|u`)")[1], ()
    )
    assert read_right_side(parse_expression(spell_right_side(side)), ()) == side
