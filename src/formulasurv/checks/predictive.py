"""The predictive check that suits a model: of single values, or of histories."""

import numpy as np

from formulasurv.checks.replicated_histories import checked_kind, replicated_curves
from formulasurv.checks.replicates import Replicated, replicated_ecdfs
from formulasurv.inference import Posterior
from formulasurv.spec import Split


def replicate(
    posterior: Posterior, split: Split, draws: int | None, seed: int | None
) -> tuple[list[Replicated], str]:
    """The curves, and what kind of curve they are."""
    if draws is not None and draws < 1:
        raise ValueError(f"draws must be at least 1, not {draws!r}.")
    spec, rng = posterior.spec, np.random.default_rng(seed)
    spec.outcome.require_individuals("A predictive check")
    if spec.outcome.compound_histories:
        return replicated_curves(posterior, split, draws, rng), checked_kind(spec)
    return replicated_ecdfs(posterior, split, draws, rng), "ECDF"
