import numpy as np
import pandas as pd
import pytest

import formulasurv as fs

DATA = pd.DataFrame({"t": [2, 3, 5, 7, 11, 12], "x": [1, np.nan, 2, 0, 1, 3]})
INDEXES = {
    "default": pd.RangeIndex(6),
    "text": pd.Index(["a", "b", " a", "A", "é", "f"], name="patient"),
    "mixed": pd.Index([1, "b", "c", 2.5, 7, "1"]),
    "repeated": pd.Index([0, 1, 2, 0, 1, 2]),
    "categories": pd.CategoricalIndex(list("bacbac"), list("cba")),
    "dates": pd.date_range("2020", periods=6),
    "zoned dates": pd.date_range("2020", periods=6, tz="Asia/Tokyo"),
    "two levels": pd.MultiIndex.from_product([["b", "a"], [1, 2, 3]], names=["x", None]),
}


@pytest.mark.filterwarnings("ignore:Dropped")
@pytest.mark.parametrize("index", INDEXES.values(), ids=INDEXES)
def test_a_loaded_fit_has_the_rows_own_labels(tmp_path, index):
    fit = fs.prior_predictive("t ~ x", DATA.set_axis(index), "exponential", draws=5, seed=1)
    fit.save(tmp_path / "fit.nc")
    loaded = fs.load(tmp_path / "fit.nc").predict().index
    assert list(loaded) == list(index.delete(1))
    assert loaded.names == index.names
