import pickle
import subprocess
import sys

import bambi as bmb
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from helpers import ROOT
from numpy.testing import assert_allclose

import formulasurv as fs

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
    old = fs.load(ROOT / "tests" / "fixtures" / "format_1.nc")
    expected = pd.read_csv(ROOT / "tests" / "fixtures" / "format_1.csv")
    assert_allclose(
        old.log_likelihood().mean(["chain", "draw"]), expected["log_likelihood"], rtol=1e-9
    )
    assert_allclose(old.predict("survival", at=6)["estimate"], expected["survival"], rtol=1e-9)
    assert "normal(0, 0.3) above 0" in str(old.model)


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
    tree.attrs["formulasurv_format"] = 2
    tree.to_netcdf(path, engine="h5netcdf")
    with pytest.raises(ValueError, match=r"format 2.*Upgrade"):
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
