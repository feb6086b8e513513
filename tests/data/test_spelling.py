"""Labels and headers as people type them."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from support import ROOT, design, names

import formulasurv as fs
from formulasurv.errors import DataError

CITY = "S\N{LATIN SMALL LETTER A WITH TILDE}o Paulo"
CLEAN = pd.DataFrame({"t": [2.0, 3, 5, 7, 11, 12], "site": [CITY, "Oslo"] * 3})
LOOKALIKES = [
    "Sa\N{COMBINING TILDE}o Paulo",
    CITY.replace(" ", "\N{NO-BREAK SPACE}"),
    CITY.replace(" ", " \n"),
    CITY.replace("S", "\N{FULLWIDTH LATIN CAPITAL LETTER S}"),
    CITY + "\N{ZERO WIDTH SPACE}",
]


def with_first(label):
    return CLEAN.assign(site=[label, *CLEAN.site[1:]])


@pytest.mark.parametrize("label", LOOKALIKES)
def test_labels_that_look_alike_are_one(label):
    for formula in ("t ~ site", f"t ~ I(site == '{CITY}')"):
        assert_frame_equal(design(formula, with_first(label)), design(formula, CLEAN))
    assert_allclose(design(f"t ~ I(site == '{label}')", CLEAN).iloc[:, 1], [1, 0] * 3)
    fit = fs.prior_predictive("t ~ (1|site)", with_first(label), "gamma", draws=10)
    assert list(fit.idata.prior["site__factor_dim"]) == ["Oslo", CITY]
    assert_allclose(*(fit.predict_draws(newdata={"site": [own]}) for own in (label, CITY)))


@pytest.mark.parametrize("label", [CITY.upper(), f"{CITY}."])
@pytest.mark.parametrize("formula", ["t ~ site", "t ~ (1|site)", f"Surv(t, site == '{CITY}') ~ 1"])
def test_labels_that_may_be_one_are_named(formula, label):
    with pytest.raises(DataError, match="of 'site' differ only in"):
        fs.Model(formula, with_first(label), "gamma")


def test_categories_stay_apart_with_a_warning():
    data = pd.DataFrame({"t": CLEAN.t, "gene": pd.Categorical(["AA", "Aa"] * 3)})
    with pytest.warns(fs.FormulasurvWarning, match="'AA' and 'Aa' of 'gene' differ only in case"):
        assert "gene[Aa]" in names(fs.Model("t ~ gene", data, "gamma"))


def test_spaces_around_headers_are_ignored():
    typed = pd.read_csv(io.StringIO(CLEAN.to_csv().replace(",", " , ")))
    assert_frame_equal(design("t ~ site", typed), design("t ~ site", CLEAN))
    with pytest.raises(DataError, match="more than one column named 't'"):
        design("t ~ site", typed.assign(**{"t ": 1.0}))
    assert design("site == 'Oslo' ~ t", typed.assign(t=np.arange(6.0))).t.max() == 5


@pytest.mark.parametrize(
    ("text", "advice"),
    [(CLEAN.to_csv(sep=";"), "sep=';'"), ("A title,,\n" + CLEAN.to_csv(), "skiprows=")],
)
def test_a_misread_file_is_explained(text, advice):
    with pytest.raises(DataError, match=advice):
        fs.Model("t ~ site", pd.read_csv(io.StringIO(text)), "gamma")


def test_a_saved_fit_keeps_the_labels_that_it_was_fitted_to(tmp_path):
    """The file has format 1, with look-alike labels as separate levels."""
    fit = fs.load(ROOT / "tests" / "fixtures" / "format_1_lookalikes.nc")
    fit.save(tmp_path / "again.nc")
    for opened in (fit, fs.load(tmp_path / "again.nc")):
        levels = list(opened.idata.posterior["site__factor_dim"].to_numpy())
        assert levels == sorted(["Oslo", "Oslo.", CITY, LOOKALIKES[0]])
        table, effects = opened.predict("linear"), opened.idata.posterior
        expected = (effects["Intercept"] + effects["1|site"]).median(["chain", "draw"])
        assert_allclose(table["estimate"], expected.sel(site__factor_dim=list(table["site"])))
