"""Pareto-smoothed importance sampling, against ArviZ's."""

import numpy as np
from arviz_stats.base import array_stats
from numpy.testing import assert_allclose

from formulasurv.helpers import psis


def test_psis_agrees_with_arviz():
    rng = np.random.default_rng(0)
    scores = -np.vstack(
        [rng.normal(size=2000), rng.exponential(0.9, 2000), rng.standard_t(5, 2000)]
    )
    for ours, theirs in zip(
        psis.smooth(-scores, 0.8), array_stats.psislw(scores, 0.8), strict=True
    ):
        assert_allclose(ours, theirs, rtol=1e-9)


def test_a_constant_score_is_no_trouble():
    log_weights, k = psis.smooth(np.zeros((1, 1000)))
    assert_allclose(np.exp(log_weights), 1e-3)
    assert k == 0
