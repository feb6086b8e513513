"""The simultaneous band around the ECDF of uniform values."""

import numpy as np
import pytest

from formulasurv.checks.uniformity import ecdf_differences


def test_the_simultaneous_band_has_its_stated_coverage():
    rng = np.random.default_rng(0)
    table = ecdf_differences({"": rng.random(80)}, 0.9)[""]
    value, lower, upper = table[["value", "lower", "upper"]].to_numpy().T
    curves = (rng.random((4000, 80, 1)) <= value).mean(axis=1) - value
    inside = (curves >= lower - 1e-12) & (curves <= upper + 1e-12)
    assert inside.all(axis=1).mean() == pytest.approx(0.9, abs=0.02)
