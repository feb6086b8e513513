import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

from formulasurv.native import elementary

SIZES = np.concatenate(
    [np.geomspace(1e-300, 700, 20_000), np.random.default_rng(0).uniform(0, 3, 20_000)]
)


def vectorised(function):
    return numba.njit(lambda values: np.array([function(x) for x in values]))


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("exp", np.append(SIZES, -SIZES)),
        ("expm1", np.append(SIZES, -SIZES)),
        ("log", np.concatenate([SIZES, 1 / SIZES, [5e-324, 1e-310, 1.7e308]])),
        ("log1p", np.append(SIZES, -SIZES[SIZES < 1])),
    ],
)
def test_elementary_functions_match_numpy(name, values):
    function = vectorised(getattr(elementary, name))
    assert_allclose(function(values), getattr(np, name)(values), rtol=1e-15)
    edges = np.array([0.0, np.inf, -np.inf, np.nan, -800.0])
    if name.startswith("exp"):
        edges = np.append(edges, 800.0)
    with np.errstate(all="ignore"):
        assert_array_equal(function(edges), getattr(np, name)(edges))


def test_fitted_series_match_scipy():
    assert_allclose(vectorised(elementary.scaled_erfc)(SIZES), special.erfcx(SIZES), rtol=1e-13)
    small = SIZES[SIZES <= 1]
    both = numba.njit(lambda x: elementary.log1p_and_logistic(x))
    complement = numba.njit(lambda x: elementary.log1mexp_and_slope(x)[0])
    assert_allclose(
        np.transpose([both(x) for x in small]), [np.log1p(small), 1 / (1 + small)], rtol=1e-13
    )
    assert_allclose(
        vectorised(complement)(-SIZES[SIZES > 1]),
        np.log1p(-np.exp(-SIZES[SIZES > 1])),
        rtol=1e-14,
    )
