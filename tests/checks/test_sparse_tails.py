"""In a large study the curves are taken at some times only, which must cover a sparse tail."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import fixed

QUANTILES = (np.arange(3000) + 0.5) / 3000


@pytest.mark.parametrize(
    ("left", "values"),
    [
        ("Surv(t, e)", {"Intercept": 0.0}),
        ("Surv(t, cause(c))", {"a_Intercept": np.log(2), "b_Intercept": np.log(2)}),
    ],
)
def test_late_events_are_not_drawn_late(left, values):
    times = stats.expon.ppf(QUANTILES)
    data = pd.DataFrame({"t": times, "e": times > times[0], "c": ["a", "b"] * 1500})
    at = np.unique(
        fixed(f"{left} ~ 1", data, "exponential", values).ppc_ecdf_data(draws=1)["value"]
    )
    late = times[-20:-1]
    assert (at[np.searchsorted(at, late)] - late).max() < times.max() / 250
    assert len(at) <= 600


def test_counts_are_drawn_at_whole_numbers():
    data = {"y": stats.nbinom.ppf(QUANTILES, 1, 1e-3)}
    fit = fixed("y ~ 1", data, "poisson", {"Intercept": np.log(1000)})
    assert (fit.ppc_ecdf_data(draws=1)["value"] % 1 == 0).all()
