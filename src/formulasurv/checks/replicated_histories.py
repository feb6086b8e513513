"""The table behind `plot_ppc_ecdf` for histories: a curve for each cause, or for each state."""

from typing import Any

import numpy as np

from formulasurv.checks.replicates import MOST_INDIVIDUALS, Replicated
from formulasurv.helpers.arrays import Floats, plotting_grid
from formulasurv.inference import Posterior
from formulasurv.likelihood.aalen_johansen import estimate, with_tied_spells
from formulasurv.likelihood.spells import Spells
from formulasurv.predict.histories.simulate import simulate_histories, subjects_to_follow
from formulasurv.predict.pointwise import thin_draws
from formulasurv.predict.quantities import Quantity
from formulasurv.spec import Specification, Split

_MOST_VALUES = 300
_SIMULATED_HAZARDS = 400_000


def checked_kind(spec: Specification) -> str:
    """The kind of curve that shows the most of these histories."""
    assert spec.outcome.histories is not None
    if spec.outcome.left.state is not None:
        return "occupancy"
    if spec.outcome.histories.scheme.recurrent.any():
        return "count"
    return "incidence" if spec.has_causes else "cdf"


def replicated_curves(
    posterior: Posterior, split: Split, draws: int | None, rng: np.random.Generator
) -> list[Replicated]:
    spec, kind = posterior.spec, checked_kind(posterior.spec)
    assert spec.outcome.histories is not None
    scheme = spec.outcome.histories.scheme
    real = with_tied_spells(subjects_to_follow(spec, MOST_INDIVIDUALS))
    count = draws or int(np.clip(_SIMULATED_HAZARDS // (len(real) * len(spec.parts)), 100, 1000))
    times: dict[int, Floats] = {}
    for code in np.unique(split.codes[real.row]):
        own = real[split.codes[real.row] == code]
        # At the very last time, hardly anyone is left to estimate from.
        stops = np.union1d(own.start.min(), own.stop[own.stop < own.stop.max()])
        times[code] = plotting_grid(stops, _MOST_VALUES)

    def curves(study: Spells) -> list[Floats]:
        codes = split.codes[study.row]
        return [estimate(kind, scheme, study[codes == code], at) for code, at in times.items()]

    studies = simulate_histories(spec, thin_draws(posterior.draws, count), real, rng)
    replicates = map(np.array, zip(*map(curves, studies), strict=True))
    entries: list[dict[str, Any]] = Quantity.of(spec, kind, 0).entry_labels
    return [
        Replicated(split.levels[code], at, observed[position], own[:, position], entry)
        for (code, at), observed, own in zip(times.items(), curves(real), replicates, strict=True)
        for position, entry in enumerate(entries)
    ]
