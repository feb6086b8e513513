"""The families of docs/own_family.md, as a user would pass them."""

import pickle
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from support import ROOT, fixed, log_likelihood

import formulasurv as fs
from formulasurv.families import Parameter
from formulasurv.families.registry import FAMILIES

BLOCKS = re.findall(r"```python\n(.*?)```", (ROOT / "docs/own_family.md").read_text(), re.DOTALL)
FORMULA = "Surv(time, status) ~ sex"


def defined(*changes):
    """The page's two families, with each (old, new) replaced in their code."""
    code = re.sub(r"^(fit|counts) = .*|^print.*", "", BLOCKS[0] + BLOCKS[1], flags=re.MULTILINE)
    for old, new in changes:
        assert old in code
        code = code.replace(old, new)
    namespace = {"__name__": "a_script"}
    exec(code, namespace)
    return namespace["lomax"], namespace["geometric"]


LOMAX, GEOMETRIC = defined()


@pytest.fixture(scope="module")
def fit(kidney):
    return fs.fit([FORMULA, "cure ~ 1"], kidney, LOMAX, seed=1)


def test_both_families_match_scipy():
    data = {"y": np.array([1, 4, 2, 9]), "kind": ["none", "right", "left", "none"]}
    lomax, geometric = stats.lomax(2.5, scale=np.e), stats.geom(1 / (1 + np.e), loc=-1)
    assert_allclose(
        log_likelihood("y | cens(kind) ~ 1", data, LOMAX, {"Intercept": 1, "shape": 2.5}),
        [lomax.logpdf(1), lomax.logsf(4), lomax.logcdf(2), lomax.logpdf(9)],
    )
    assert_allclose(
        log_likelihood("y | cens(kind) ~ 1", data, GEOMETRIC, {"Intercept": 1}),
        [geometric.logpmf(1), geometric.logsf(3), geometric.logcdf(2), geometric.logpmf(9)],
    )


def test_a_saved_fit_needs_its_family_again(fit, kidney_fit, tmp_path):
    fit.save(path := tmp_path / "fit.nc")
    assert str(fs.load(path, family=LOMAX)) == str(fit)
    for wrong in (None, GEOMETRIC, "lomax", replace(LOMAX, parameters=(Parameter("k", ""),))):
        with pytest.raises(ValueError, match=r"'lomax'.*load\(path, family=\)"):
            fs.load(path, family=wrong)
    kidney_fit.save(path)
    with pytest.raises(ValueError, match="built-in family 'weibull'"):
        fs.load(path, family=LOMAX)


def test_refits_run_on_threads_and_pickling_is_refused(fit):
    with ThreadPoolExecutor(2) as executor:
        assert fit.kfold(2, executor=executor).elpd == fit.kfold(2).elpd
    with pytest.raises(TypeError, match="'lomax' is a family of your own"):
        pickle.dumps(fit)


def test_an_edited_family_is_compiled_afresh():
    """It has the same names and line numbers, which are all that the cache would see."""
    doubled, _ = defined(
        ("return log_shape +", "return log_shape + 0.6931471805599453 +"),
        ("np.exp(z) / shape", "np.exp(z) / shape / 2"),
    )
    values = log_likelihood("y ~ 1", {"y": [3.0]}, doubled, {"Intercept": 1, "shape": 2.5})
    assert_allclose(values, stats.lomax(5, scale=np.e).logpdf(3))


@pytest.mark.parametrize(
    ("which", "old", "new", "says"),
    [
        (0, "-log_scale - growth -", "-log_scale -", "density that agrees with its tails"),
        (0, "np.expm1(", "np.exp(", "inverse that agrees"),
        (1, "(point.value + 1.0) *", "(point.value + 2.0) *", "sum to 1"),
        (0, "return log_shape +", "return log_shape.value +", "not their .value"),
        (0, "return log_shape +", "return log_shape * log_shape / log_shape +", "avoid dividing"),
        (0, 'ratio="time"', 'ratio="hazard"', "doubling its location"),
        (0, 'links=("log",),\n    param', 'links="log",\n    param', "as tuples"),
        (1, "dual.exp(log_mean -", "dual.exp(-log_mean -", "density that agrees with its tails"),
        (0, "dual.softplus(point", "np.logaddexp(0, point", "lomax family cannot be compiled"),
        (0, "@inline\ndef standardise", "def standardise", "@inline"),
        (0, '"lomax"', '"weibull"', "name that no built-in family has"),
        (0, '"shape"', '"cure"', "distinct names"),
        (0, 'links=("log",),\n    param', 'links=("log", "probit"),\n    param', "links"),
        (1, "width=1", "width=2", "kernel whose width"),
    ],
)
def test_a_slip_is_named(which, old, new, says):
    with pytest.raises(ValueError, match=says):
        fs.Model("y ~ 1", {"y": [1, 2, 5]}, defined((old, new))[which])


def test_averages_over_groups_allow_for_a_steep_family():
    """This Weibull, unlike the built-in one, does not state its steepness."""
    weibull = FAMILIES["weibull"]
    own = replace(weibull, name="own", steepness=fs.Family.steepness)
    values, data = {"Intercept": 1, "shape": 15, "1|g_sigma": 1}, {"t": [1, 2], "g": [1, 2]}
    hazards = [
        fixed("t ~ (1|g)", data, family, values).predict("hazard", at=[1, 5], groups="average")
        for family in (own, "weibull")
    ]
    assert_allclose(hazards[0]["estimate"], hazards[1]["estimate"], rtol=1e-4)
