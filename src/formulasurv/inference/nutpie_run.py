"""One run of nutpie, for either engine: its options, progress and interruption."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import nutpie
import pyarrow

from formulasurv.helpers.progress import progress_bar
from formulasurv.inference.posterior import Trace
from formulasurv.inference.settings import Effort, Settings

_STATISTICS = {
    "diverging": "diverging",
    "energy": "energy",
    "logp": "lp",
    "depth": "tree_depth",
    "maxdepth_reached": "reached_max_treedepth",
    "n_steps": "n_steps",
    "step_size": "step_size",
    "mean_tree_accept": "acceptance_rate",
}


@dataclass(frozen=True)
class Tuning:
    """What suits an engine's log density."""

    warmup: int
    options: Mapping[str, Any] = field(default_factory=dict)
    """For `nutpie.sample`. Each must leave the posterior exact, as test_exactness.py checks:
    `extra_doublings` and `mindepth` do not."""


def sample(model: Any, settings: Settings, tuning: Tuning, effort: Effort) -> Trace:
    warmup, draws = int(settings.warmup or tuning.warmup), int(settings.draws) * effort.thinning
    options = dict(tuning.options)
    if effort.max_step_size is not None:
        options["max_step_size"] = effort.max_step_size
    with progress_bar("Sampling", settings.chains * (warmup + draws), settings.progress) as bar:
        # Left to block, nutpie would catch Ctrl-C and return what it had as if that were all.
        sampler = nutpie.sample(
            model,
            draws=draws,
            tune=warmup,
            chains=int(settings.chains),
            cores=int(min(settings.chains, settings.threads)),
            seed=settings.seed,
            target_accept=effort.target_accept,
            blocking=False,
            return_raw_trace=True,
            progress_bar=False,
            progress_callback=lambda chains: bar.update(
                sum(c.finished_draws for c in chains) - bar.n
            ),
            progress_rate=200,
            **options,
        )
        try:
            values, records = sampler.wait().get_arrow_trace()
        except KeyboardInterrupt:
            sampler.cancel()
            raise
    variables = {n: _read(values, n, warmup, effort.thinning) for n in values[0].column_names}
    # Each row holds the transitions that led to one kept draw.
    blocks = {
        ours: _read(records, name, warmup).reshape(-1, effort.thinning)
        for name, ours in _STATISTICS.items()
    }
    statistics = {name: block[:, -1] for name, block in blocks.items()}
    statistics["diverging"] = blocks["diverging"].any(axis=1)
    statistics["n_steps"] = blocks["n_steps"].sum(axis=1)
    return Trace(variables, statistics, {"target_accept": effort.target_accept})


def _read(chains: list[Any], name: str, warmup: int, thinning: int = 1) -> Any:
    """One column of the trace after warm-up, as (draws, entries)."""
    parts = []
    for chain in chains:
        column = pyarrow.array(chain.column(name)).slice(warmup)
        values = column.flatten() if pyarrow.types.is_nested(column.type) else column
        table = values.to_numpy(zero_copy_only=False).reshape(len(column), -1)
        parts.append(table[thinning - 1 :: thinning])
    return np.concatenate(parts)
