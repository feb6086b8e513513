import json
import pickle
import re
import subprocess
import sys

import bambi as bmb
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from support import ROOT

import formulasurv as fs
from formulasurv.storage.migration import formulas_from_format_1

FIXTURES = ROOT / "tests" / "fixtures"
DATA = pd.DataFrame(
    {
        "t": [2, 3, 5, 7, 11, 12],
        "c": [0, 1, 0, 0, 1, 0],
        "dose mg/l": [0.0, 1, 2, 0, 1, 3],
        "g": [10, 10, 2, 2, 7, 7],
        "patient": [f"secret name {i}" for i in range(6)],
    }
)
FORMULA = "t | cens(c) ~ scale(`dose mg/l`) + (1 | g)"
FINGERPRINT = """(
    str(fit), str(fit.model), fit.engine, fit.summary(groups=True).to_csv(), fit.idata.to_dict(),
    fit.log_likelihood(), fit.predict_draws("response", groups="new", seed=1),
)"""


def assert_same(first, second):
    assert first[:4] == second[:4]
    assert xr.DataTree.from_dict(first[4]).identical(xr.DataTree.from_dict(second[4]))
    assert all(a.identical(b) for a, b in zip(first[5:], second[5:], strict=True))


@pytest.fixture(scope="module")
def fit():
    return fs.fit(
        FORMULA, DATA, priors={"shape": "gamma(4, 2)", "1|g_sigma": "normal(0, 0.3)"}, seed=1
    )


@pytest.fixture
def path(fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    return tmp_path / "fit.nc"


def test_a_loaded_fit_is_the_same_in_a_new_process(fit, path):
    code = "import sys, pickle, formulasurv as fs\nfit = fs.load(sys.argv[1])\n"
    code += f"pickle.dump({FINGERPRINT}, sys.stdout.buffer)"
    output = subprocess.run(
        [sys.executable, "-c", code, path], capture_output=True, check=True
    ).stdout
    assert_same(pickle.loads(output), eval(FINGERPRINT))
    loaded = fs.load(path)
    assert loaded.loo(by="g").elpd == fit.loo(by="g").elpd
    assert loaded.model.fit(seed=1).idata.posterior.equals(fit.idata.posterior)
    assert loaded.idata.posterior["g__factor_dim"].dtype.kind == "i"


def every_kind_of_column():
    return DATA.assign(
        arm=pd.Categorical(list("bababa"), ["b", "unused", "a"]),
        text=list('éé""<<'),
        flag=DATA.c == 1,
        when=pd.date_range("2020", periods=6, tz="Asia/Tokyo"),
        end=pd.array([None, 4, None, None, None, None], dtype="Int64"),
        band=pd.cut(DATA.t, 2),
    ).set_axis(list("uvwxyz"))


@pytest.mark.filterwarnings("ignore::formulasurv.FormulasurvWarning")
@pytest.mark.parametrize(
    ("formula", "family", "priors"),
    [
        ("t ~ arm + text + flag + when + (arm|band:g)", "gamma", {"shape": 2}),
        (["t | cens(2 * (t == 3), end) ~ tve(arm)", "cure ~ 1"], fs.Spline(1), None),
        ("t ~ 0 + (1|text)", "negativebinomial", {"shape": bmb.Prior("Laplace", mu=1, b=2)}),
    ],
)
def test_every_kind_of_column_and_prior_survives(tmp_path, formula, family, priors):
    original = fs.prior_predictive(
        formula, every_kind_of_column(), family, priors=priors, draws=20, seed=1
    )
    original.save(tmp_path / "prior.nc")
    assert_same(
        *(eval(FINGERPRINT, {"fit": fit}) for fit in (original, fs.load(tmp_path / "prior.nc")))
    )


def test_columns_that_the_model_does_not_use_are_saved_only_on_request(fit, path):
    assert b"secret" not in path.read_bytes()
    fit.save(path, columns=["patient"])
    assert len(fs.load(path).loo(by="patient", refit=False).elpd_i) == 6


def test_format_1_still_opens():
    old = fs.load(FIXTURES / "format_1.nc")
    expected = pd.read_csv(FIXTURES / "format_1.csv")
    assert_allclose(
        old.log_likelihood().mean(["chain", "draw"]), expected["log_likelihood"], rtol=1e-9
    )
    assert_allclose(old.predict("survival", at=6)["estimate"], expected["survival"], rtol=1e-9)
    assert "normal(0, 0.3) above 0" in str(old.model)


SAVED = json.loads((FIXTURES / "saved" / "expected.json").read_text())
OLD_FILES = {f"saved/{name}": values for name, values in SAVED.items()}
for stem in ("format_1_logicals", "format_2", "format_3", "format_4"):
    OLD_FILES[f"{stem}.nc"] = json.loads((FIXTURES / f"{stem}.json").read_text())


@pytest.mark.parametrize("name", OLD_FILES)
def test_an_old_file_gives_the_values_that_it_gave_when_saved(name, tmp_path):
    expected, old = OLD_FILES[name], fs.load(FIXTURES / name)
    old.save(tmp_path / "again.nc")
    for fit in (old, fs.load(tmp_path / "again.nc")):
        table = fit.predict(expected["kind"], at=expected["at"])
        assert_allclose(table["estimate"][:5], expected["estimate"], rtol=1e-9)
        total = fit.log_likelihood().sum("row").mean()
        assert_allclose(total, expected["log_likelihood"], rtol=1e-9)
        means = fit.summary()["mean"].to_dict()
        if "psi" in expected["means"]:
            means["psi"] = 1 - fit.predict_draws("zi").mean().item()
            del means["zi_Intercept"]
        assert means == pytest.approx(expected["means"], rel=1e-9)


def test_an_old_model_is_the_same_when_it_is_built_or_fitted_again():
    old = fs.load(FIXTURES / "format_1_logicals.nc")
    saved = old.model._spec
    built = fs.Model(saved.formulas, saved.data, "weibull")._spec
    assert built.scalars == saved.scalars
    assert_allclose(built.outcome.records.upper, saved.outcome.records.upper)
    assert list(old.model.fit(draws=300, seed=1).summary().index) == list(old.summary().index)


@pytest.mark.parametrize(
    ("right", "migrated"),
    [
        ("f*x+I(x>0)+(f|g)", None),
        ("0+C(f)+I(!f & x>0)+I(!(x>1))+(1|f)", None),
        ("f:x + log(2 + f) + (1|f)", "as_saved(f):x + log(2 + f) + (1 | f)"),
        ("f * x - x", "as_saved(f) * x - x"),
        ("f + (0 + f|g)", "as_saved(f) + (0 + as_saved(f) | g)"),
        ("f + x + tve(f:x)", "as_saved(f) + x + tve(as_saved(f):x)"),
        ("0 + I(x > -1)", "0 + as_saved(I(x > -1))"),
        ("I(2 * !x + g)", "I(2 * as_saved(!x) + g)"),
        ("I(!-!x + g)", "I(as_saved(!-as_saved(!x)) + g)"),
        ("I(!x < 1 < g - 5)", "I(as_saved(as_saved(!x) < 1) < g - 5)"),
        ("offset(x) + offset(x)", "offset(x) + offset(as_saved(x))"),
    ],
)
def test_a_format_1_formula_is_rewritten_only_where_its_meaning_would_change(right, migrated):
    data = DATA.assign(f=DATA.c == 1, x=DATA["dose mg/l"])
    assert formulas_from_format_1([f"t ~ {right}"], data) == [f"t ~ {migrated or right}"]


def test_a_place_that_cannot_hold_the_file_is_named(fit, tmp_path):
    with pytest.raises(FileNotFoundError, match="results does not exist"):
        fit.save(tmp_path / "results" / "fit.nc")
    with pytest.raises(IsADirectoryError, match="is a folder"):
        fit.save(tmp_path)


def test_bad_files_get_a_clear_error(fit, path):
    whole, tree = path.read_bytes(), xr.load_datatree(path, engine="h5netcdf")
    start = whole.index(fit.idata.posterior["shape"].to_numpy()[0, :4].tobytes())
    for content in (
        whole[: len(whole) // 2],
        b"",
        b"t,c\n1,0\n",
        whole[:start] + bytes(8) + whole[start + 8 :],
    ):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="cut short, damaged, or not a netCDF"):
            fs.load(path)
    fit.idata.to_netcdf(path, engine="h5netcdf")
    with pytest.raises(ValueError, match="not a fit that formulasurv saved"):
        fs.load(path)
    tree.attrs["formulasurv_format"] = 99
    tree.to_netcdf(path, engine="h5netcdf")
    with pytest.raises(ValueError, match=r"format 99.*Upgrade"):
        fs.load(path)


def test_a_save_that_is_killed_leaves_the_earlier_file_whole(path):
    before = path.read_bytes()
    code = """
import os, signal, sys, h5py, formulasurv as fs
fit = fs.load(sys.argv[1])
h5py.Dataset.__setitem__ = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
fit.save(sys.argv[1])
"""
    assert subprocess.run([sys.executable, "-c", code, path], check=False).returncode == -9
    assert len(list(path.parent.glob(".*.partial"))) == 1
    assert path.read_bytes() == before
    assert np.isfinite(fs.load(path).summary()["mean"]).all()


@pytest.mark.parametrize(("name", "zeros"), [("psi_formula", "zi"), ("psi_scalar", "hu")])
def test_bambis_psi_and_alpha_are_converted(name, zeros, tmp_path):
    expected = json.loads((FIXTURES / "psi.json").read_text())[name]
    old = fs.load(FIXTURES / f"{name}.nc")
    old.save(tmp_path / "again.nc")
    for fit in (old, fs.load(tmp_path / "again.nc")):
        mean, zero, shape = (
            fit.predict_draws(kind).mean(["chain", "draw"])[:5] for kind in ("mean", zeros, "shape")
        )
        assert_allclose([mean, 1 - zero, shape], [expected[k] for k in ("mean", "psi", "alpha")])
        assert_allclose(fit.log_likelihood().sum("row")[0, :5], expected["log_likelihood"])
    # A stated normal(1, 0.5) is mirrored. The logit of a beta(2, 2) has an sd of 1.136.
    assert re.search(r"zi_x +~ normal\(-1, 0.5\)|hu_Intercept ~ normal\(0, 1.13", str(old.model))


def test_a_converted_fit_can_be_fitted_again():
    old = fs.load(FIXTURES / "psi_scalar.nc")
    before, after = old.summary(), old.model.fit(seed=1).summary()
    assert (abs(after["median"] - before["median"]) < after["sd"]).all()
