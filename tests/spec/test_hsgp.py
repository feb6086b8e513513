"""hsgp() against PyMC's basis and spectral densities, and against exact Gaussian processes."""

import warnings

import bambi as bmb
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from numpy.testing import assert_allclose
from pymc.gp.hsgp_approx import calc_eigenvalues, calc_eigenvectors
from scipy import spatial
from support import ROOT

import formulasurv as fs
from formulasurv.spec.terms.hsgp import GaussianProcess

# Rasmussen and Williams (2006), equations 4.9 and 4.17, at a distance of r length scales
KERNELS = {
    "ExpQuad": lambda r: np.exp(-(r**2) / 2),
    "Matern32": lambda r: (1 + 3**0.5 * r) * np.exp(-(3**0.5) * r),
    "Matern52": lambda r: (1 + 5**0.5 * r + 5 * r**2 / 3) * np.exp(-(5**0.5) * r),
}
# The variables, the call's arguments, and the same as PyMC takes them
SHAPES = {
    "1d": (["x"], "x, m=6, L=8", [6], [8.0]),
    "2d": (["x", "z"], "x, z, m=c(3, 4), L=c(8, 3)", [3, 4], [8.0, 3.0]),
    "3d": (["x", "z", "w"], "x, z, w, m=c(4, 2, 3), L=c(8, 3, 5)", [4, 2, 3], [8.0, 3.0, 5.0]),
}


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    # x is skewed, so that its mean is not the middle of its range.
    x, z, w = 20 + 8 * rng.random(30) ** 2, rng.uniform(0, 3, 30), rng.uniform(-2, 2, 30)
    y = np.sin(x) + rng.normal(0, 0.3, 30)
    return pd.DataFrame({"x": x, "z": z, "w": w, "y": y, "site": list("cab") * 10})


def prior(term, data, *, draws=20, **parts):
    """Prior draws of a model that is this term alone, with these priors on its parts."""
    priors = {f"{term}_{part}": value for part, value in parts.items()}
    return fs.prior_predictive(
        f"y ~ 0 + {term}", data, "gaussian", priors=priors, draws=draws, seed=1
    )


def draws_of(fit, part):
    group = fit.idata["prior" if "prior" in fit.idata.children else "posterior"]
    [values] = [v for name, v in group.data_vars.items() if name.endswith(f")_{part}")]
    return values.to_numpy().reshape(-1, *values.shape[2:])


def curves(fit, newdata=None, kind="linear"):
    return np.concatenate(fit.predict_draws(kind, newdata).to_numpy())


def evaluate(tensor):
    return tensor.eval(mode="FAST_COMPILE")


def pymc_basis(centred, m, boundary):
    centred, boundary = np.asarray(centred), np.asarray(boundary)
    return evaluate(calc_eigenvectors(centred, boundary, calc_eigenvalues(boundary, m), m))


def pymc_sds(covariance, sigma, ell, m, boundary):
    kernel = sigma**2 * getattr(pm.gp.cov, covariance)(len(m), ls=ell)
    frequencies = np.sqrt(calc_eigenvalues(np.asarray(boundary), m))
    return np.sqrt(evaluate(kernel.power_spectral_density(frequencies)))


@pytest.mark.parametrize("shape", SHAPES)
def test_the_basis_is_pymcs_in_its_order(data, shape):
    variables, arguments, m, boundary = SHAPES[shape]
    fit = prior(f"hsgp({arguments})", data, draws=50, ell=0.5)
    basis = pymc_basis(data[variables] - data[variables].mean(), m, boundary)
    assert_allclose(curves(fit), draws_of(fit, "weights") @ basis.T, atol=1e-12)


@pytest.mark.parametrize("covariance", KERNELS)
@pytest.mark.parametrize("shape", SHAPES)
def test_the_weights_prior_sds_are_roots_of_pymcs_spectral_density(data, shape, covariance):
    _, arguments, m, boundary = SHAPES[shape]
    fit = prior(f"hsgp({arguments}, cov='{covariance}')", data, draws=200_000, sigma=1.7, ell=1.3)
    # The sd of 200,000 draws has a relative standard error of 0.16%.
    expected = pymc_sds(covariance, 1.7, 1.3, m, boundary)
    assert_allclose(draws_of(fit, "weights").std(axis=0), expected, rtol=0.008)


def test_each_draw_of_the_weights_has_its_own_scale_and_length_scale(data):
    fit = prior("hsgp(x, m=6, L=8)", data, draws=20_000, ell="uniform(0.5, 4)")
    sigma, ell = (draws_of(fit, part)[:, None] for part in ("sigma", "ell"))
    frequencies = np.arange(1, 7) * np.pi / 16
    density = sigma**2 * np.sqrt(2 * np.pi) * ell * np.exp(-((ell * frequencies) ** 2) / 2)
    assert_allclose((draws_of(fit, "weights") / np.sqrt(density)).std(axis=0), 1, rtol=0.025)


@pytest.mark.parametrize("covariance", KERNELS)
@pytest.mark.parametrize("shape", ["x, m=60, L=12", "x, z, m=c(30, 20), L=c(11, 7)"])
def test_the_curves_prior_covariance_is_the_exact_kernel(data, shape, covariance):
    fit = prior(f"hsgp({shape}, cov='{covariance}')", data, draws=20_000, sigma=1.5, ell=2)
    distances = spatial.distance.pdist(data[["x", "z"] if "z" in shape else ["x"]])
    expected = KERNELS[covariance](spatial.distance.squareform(distances) / 2)
    # Each entry has a standard error of at most 0.01. The kernels differ by up to 0.12.
    assert_allclose(np.cov(curves(fit).T) / 1.5**2, expected, atol=0.04)


@pytest.fixture(scope="module")
def fitted(data):
    term = "hsgp(x, m=40, c=2.5, by=site, cov='Matern52')"
    priors = {term: {"sigma": 1.2, "ell": 2}, "sigma": 0.5}
    return fs.fit(f"y ~ 0 + {term}", data, "gaussian", priors=priors, chains=2, cores=1, seed=1)


def test_a_fit_with_fixed_scales_is_the_exact_gaussian_process_posterior(data, fitted):
    def kernel(a, b):
        same_site = np.equal.outer(a["site"].to_numpy(), b["site"].to_numpy())
        distances = spatial.distance.cdist(a[["x"]], b[["x"]])
        return 1.2**2 * KERNELS["Matern52"](distances / 2) * same_site

    new = pd.DataFrame({"x": np.tile([19.5, 21, 24, 27], 3), "site": np.repeat(list("abc"), 4)})
    # Rasmussen and Williams (2006), equations 2.23 and 2.24
    gain = np.linalg.solve(kernel(data, data) + 0.5**2 * np.eye(30), kernel(data, new)).T
    mean, sd = gain @ data["y"], np.sqrt(np.diag(kernel(new, new) - gain @ kernel(data, new)))
    assert fitted.engine == "bambi"
    assert fitted.diagnose().ok
    assert_allclose((curves(fitted, new).mean(axis=0) - mean) / sd, 0, atol=0.1)
    assert_allclose(curves(fitted, new).std(axis=0), sd, rtol=0.08)


def test_a_fit_predicts_the_same_after_saving(fitted, tmp_path):
    fitted.save(tmp_path / "fit.nc")
    new = {"x": [21, 26], "site": ["c", "a"]}
    assert_allclose(curves(fs.load(tmp_path / "fit.nc"), new), curves(fitted, new), rtol=1e-12)


def test_by_gives_each_level_its_own_weights_in_the_order_of_the_levels(data):
    fit = prior("hsgp(x, m=6, L=8, by=site)", data, draws=50_000, sigma=1.7, ell=1.3)
    weights = draws_of(fit, "weights")
    own = weights.reshape(-1, 3, 6)[:20, data["site"].map({"a": 0, "b": 1, "c": 2})]
    basis = pymc_basis(data[["x"]] - data["x"].mean(), [6], [8.0])
    assert_allclose(curves(fit)[:20], (own * basis).sum(axis=2), atol=1e-12)
    standard = weights / np.tile(pymc_sds("ExpQuad", 1.7, 1.3, [6], [8.0]), 3)
    assert_allclose(np.cov(standard.T), np.eye(18), atol=0.03)


def test_c_sets_the_boundary_as_a_multiple_of_the_furthest_row_from_the_mean(data):
    x, z = (data[["x", "z"]] - data[["x", "z"]].mean()).abs().max()
    by_boundary = prior(f"hsgp(x, z, m=4, L=c({1.5 * x}, {2 * z}))", data)
    assert_allclose(curves(prior("hsgp(x, z, m=4, c=c(1.5, 2))", data)), curves(by_boundary))


def test_scale_measures_the_length_scale_in_diagonals_of_the_data(data):
    diagonal = np.hypot(np.ptp(data["x"]), np.ptp(data["z"]))
    scaled = prior("hsgp(x, z, m=4, c=2, scale=True)", data, ell=0.3)
    plain = prior("hsgp(x, z, m=4, c=2, scale=False)", data, ell=0.3 * diagonal)
    assert_allclose(curves(scaled), curves(plain))


@pytest.mark.parametrize(("stated", "scale"), [({}, True), ({"ell": "inv_gamma(3, 2)"}, False)])
def test_the_variables_are_scaled_unless_the_length_scale_has_a_stated_prior(data, stated, scale):
    default, same, other = (
        curves(prior(f"hsgp(x, m=6, c=2{option})", data, **stated))
        for option in ("", f", scale={scale}", f", scale={not scale}")
    )
    assert_allclose(default, same)
    assert not np.allclose(default, other, atol=0.1)


def test_the_default_priors_do_not_depend_on_units_or_origins(data):
    term = "hsgp(x, z, m=c(3, 4), c=1.5)"
    moved = data.assign(x=1000 * data["x"] - 5, z=1000 * data["z"] + 70, y=60 * data["y"])
    assert_allclose(curves(prior(term, moved)), 60 * curves(prior(term, data)))


@pytest.mark.parametrize(
    "stated",
    [{}, {"ell": "inv_gamma(3, 2)"}, {"ell": 2}, {"ell": bmb.Prior("Gamma", alpha=4, beta=2)}],
    ids=["default", "the default stated", "constant", "bambi"],
)
def test_the_length_scale_keeps_its_prior_and_its_units_after_saving(data, stated, tmp_path):
    fit = prior("hsgp(x, m=6, c=2)", data, **stated)
    fit.save(tmp_path / "fit.nc")
    loaded = fs.load(tmp_path / "fit.nc")
    assert str(loaded.model) == str(fit.model)
    assert_allclose(curves(loaded), curves(fit))
    assert_allclose(curves(loaded.model.prior_predictive(draws=20, seed=1)), curves(fit))


def test_a_file_whose_weights_pymc_drew_gives_pymcs_curves(data):
    # Prior draws of y ~ 0 + hsgp(x, z, m=c(3, 4), L=c(8, 3), by=site), with a stated length scale
    fit = fs.load(ROOT / "tests" / "fixtures" / "hsgp_by_site_2d.nc")
    basis = pymc_basis(data[["x", "z"]] - data[["x", "z"]].mean(), [3, 4], [8.0, 3.0])
    site_b = draws_of(fit, "weights")[:, 12:24]
    assert_allclose(curves(fit, data.assign(site="b")), site_b @ basis.T, atol=1e-12)


def test_a_further_formula_takes_its_own_curve(data):
    term = "hsgp(z, m=5, L=3)"
    formulas = ["y ~ x", f"sigma ~ {term}"]
    priors = {"sigma_Intercept": -1, f"sigma_{term}_ell": 1}
    fit = fs.prior_predictive(formulas, data, "gaussian", priors=priors, draws=20, seed=1)
    basis = pymc_basis(data[["z"]] - data["z"].mean(), [5], [3.0])
    assert f"sigma_{term}_sigma" in fit.summary().index
    assert_allclose(np.log(curves(fit, kind="sigma")), draws_of(fit, "weights") @ basis.T - 1)


def test_new_rows_use_the_centre_the_boundary_and_the_unit_of_the_data(data):
    fit, new = prior("hsgp(x, m=6, c=2)", data), np.array([18.0, 25.0, 30.0])
    centre, unit = data["x"].mean(), np.ptp(data["x"])
    boundary = 2 * (data["x"] - centre).abs().max()
    basis = pymc_basis((new[:, None] - centre) / unit, [6], [boundary / unit])
    assert_allclose(curves(fit, {"x": new}), draws_of(fit, "weights") @ basis.T, atol=1e-12)


@pytest.mark.parametrize("side", [-1, 1])
def test_only_rows_beyond_the_boundary_get_a_warning(data, side):
    fit, centre = prior("hsgp(x, z, m=3, L=c(8, 3))", data), data[["x", "z"]].mean()
    with warnings.catch_warnings(action="error"):
        fit.predict("linear", dict(centre + side * np.array([7.99, 2.99])))
    with pytest.warns(fs.FormulasurvWarning, match=r"beyond the boundary of hsgp\(x, z"):
        fit.predict("linear", dict(centre + side * np.array([0, 3.01])))


USAGE = "takes its variables, m=, one of c= and L=, and optionally by=, cov= and scale="
LIMITS = "needs a boundary beyond its data, and 2 to 2,000 terms"


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("hsgp(m=5, c=2)", USAGE),
        ("hsgp(x, c=2)", USAGE),
        ("hsgp(x, m=5)", USAGE),
        ("hsgp(x, m=5, c=2, L=9)", USAGE),
        ("hsgp(x, m=5, c=2, iso=False)", USAGE),
        ("hsgp(x, m=5, c=z)", USAGE),
        ("hsgp(x, m=5, c=2, cov='Matern')", "Unknown covariance 'Matern'.*'ExpQuad', 'Matern32'"),
        ("hsgp(x, m=5, c=1)", LIMITS),
        ("hsgp(x, z, m=5, L=c(8, 1))", LIMITS),
        ("hsgp(x, z, m=c(5, 1), c=2)", LIMITS),
        ("hsgp(x, z, m=45, c=2)", LIMITS),
        ("hsgp(x, m=700, c=2, by=site)", LIMITS),
        ("hsgp(x, m=5, c=2):site", "must be added as a term of its own"),
        ("(hsgp(x, m=5, c=2)|site)", "Only ordinary terms can vary by group"),
    ],
)
def test_a_call_that_cannot_be_used_is_refused(data, term, message):
    with pytest.raises(fs.FormulaError, match=message):
        fs.Model(f"y ~ {term}", data, "gaussian")


def test_variables_must_be_finite_numbers(data):
    with pytest.raises(fs.DataError, match="'site' must hold numbers"):
        prior("hsgp(site, m=5, c=2)", data)
    with pytest.raises(fs.DataError, match=r"variables of hsgp\(log\(w\).* must be finite"):
        prior("hsgp(log(w), m=5, c=2)", data)
    with pytest.raises(fs.DataError, match="must be finite"):
        prior("hsgp(log(x), m=5, c=2)", data).predict("linear", {"x": 0})


def test_a_new_level_of_by_is_refused(data):
    with pytest.raises(fs.DataError, match=r"by=site\) was not fitted to 'd'"):
        prior("hsgp(x, m=5, c=2, by=site)", data).predict("linear", {"x": 22, "site": "d"})


def test_the_compiled_engine_refuses_it(data):
    with pytest.raises(ValueError, match="hsgp"):
        fs.fit("y ~ hsgp(x, m=5, c=2)", data, "gaussian", engine="compiled")


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("hsgp(x, m=5, c=2, by='site')", "without quotes"),
        ("hsgp(x, m=5.7, c=2)", "m= takes a whole number"),
        ("hsgp(x, m='a', c=2)", "m= takes a whole number"),
        ("hsgp(x, m=c(3, 4), c=2)", "one for each variable"),
        ("hsgp(x, m=5, L=Inf)", "L= takes a finite number"),
        ("hsgp(x, m=5, c=2, scale='no')", "True or False"),
        ("hsgp(x, m=5, c=2, cov=c('a', 'b'))", "Unknown covariance"),
        ("hsgp(0 * x, m=5, L=2)", "must vary"),
        ("hsgp(x, w, m=4294967296, c=2)", "2 to 2,000 terms"),
    ],
)
def test_a_slip_in_an_option_is_named(data, term, message):
    with pytest.raises(fs.FormulaError, match=message):
        fs.Model(f"y ~ {term}", data, "gaussian")


def test_a_fit_that_was_saved_with_such_a_slip_still_opens(data, monkeypatch, tmp_path):
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(GaussianProcess, "_check_options", lambda *arguments: None)
        saved = prior("hsgp(x, m=5.7, c=2, by='site')", data)
    saved.save(tmp_path / "fit.nc")
    assert fs.load(tmp_path / "fit.nc").predict().equals(saved.predict())


def test_a_repeated_term_counts_once(data):
    twice = prior("hsgp(x, m=5, c=2) + hsgp(x, m=5, c=2)", data)
    assert twice.predict().equals(prior("hsgp(x, m=5, c=2)", data).predict())


@pytest.mark.parametrize("call", ["hsgp(x, m=5, c=2)", "offset(x)", "tve(x)"])
@pytest.mark.parametrize("right", ["w - {}", "w:{}", "log({})", "(1|{})", "(w:{}|site)"])
def test_a_special_term_must_stand_alone(data, call, right):
    with pytest.raises(fs.FormulaError, match="must be added as a term of its own"):
        fs.Model(f"y ~ {right.format(call)}", data, "gaussian")
