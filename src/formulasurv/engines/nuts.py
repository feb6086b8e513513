"""Runs nutpie for either engine: settings, progress, interruption, and reruns after divergences."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import nutpie
import pyarrow

from formulasurv.arrays import Floats
from formulasurv.description import Description
from formulasurv.progress import progress_bar
from formulasurv.settings import Settings, is_cheap

_USUAL, _CAREFUL = 0.9, 0.99
_RERUNS = 3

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
class Trace:
    """Arrays whose first axis runs through each chain in turn."""

    variables: dict[str, Floats]
    statistics: dict[str, Any]
    details: dict[str, float]


@dataclass(frozen=True)
class Tuning:
    """What suits an engine's log density."""

    warmup: int
    row_cost: float = 1
    """How many of the compiled engine's rows one of its own costs, roughly."""
    options: Mapping[str, Any] = field(default_factory=dict)
    """For `nutpie.sample`, unless a wall is in the way."""


def sample(
    model: Any, description: Description, settings: Settings, tuning: Tuning, patient: bool
) -> Trace:
    """Sample and, unless the user chose a target acceptance, repeat with care if any diverge."""
    target, options = _USUAL, tuning.options
    if description.distribution.has_wall and description.groups:
        # Group effects beside a wall nearly always need small steps, and their paths turn early.
        target, options = _CAREFUL, {"extra_doublings": 1}
    if patient:
        options = {**options, "extra_doublings": 2}

    def run(target: float, **extra: float) -> Trace:
        return _run(model, settings, settings.warmup or tuning.warmup, target, {**options, **extra})

    if settings.target_accept is not None:
        return run(settings.target_accept)
    best = latest = run(target)
    for _ in range(_RERUNS):
        if _divergences(best) == 0 or not is_cheap(latest.statistics, description, tuning.row_cost):
            break
        # Past 0.99 a higher target barely shortens nutpie's steps, so they are capped outright.
        latest = run(_CAREFUL, max_step_size=float(np.median(latest.statistics["step_size"])) / 2)
        best = min(best, latest, key=_divergences)
    return best


def _divergences(trace: Trace) -> int:
    return int(trace.statistics["diverging"].sum())


def _run(
    model: Any, settings: Settings, warmup: int, target: float, options: Mapping[str, Any]
) -> Trace:
    start = time.perf_counter()
    total = settings.chains * (warmup + settings.draws)
    with progress_bar("Sampling", total, settings.progress) as bar:
        # Left to block, nutpie would catch Ctrl-C and return what it had as if that were all.
        sampler = nutpie.sample(
            model,
            draws=int(settings.draws),
            tune=int(warmup),
            chains=int(settings.chains),
            cores=int(min(settings.chains, settings.threads)),
            seed=settings.seed,
            target_accept=target,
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
            draws, statistics = sampler.wait().get_arrow_trace()
        except KeyboardInterrupt:
            sampler.cancel()
            raise
    return Trace(
        {name: _read(draws, name, warmup) for name in draws[0].column_names},
        {ours: _read(statistics, name, warmup)[:, 0] for name, ours in _STATISTICS.items()},
        {"target_accept": target, "seconds": time.perf_counter() - start},
    )


def _read(chains: list[Any], name: str, warmup: int) -> Any:
    """One column of the trace after warm-up, as (draws, entries)."""
    parts = []
    for chain in chains:
        column = pyarrow.array(chain.column(name)).slice(warmup)
        values = column.flatten() if pyarrow.types.is_nested(column.type) else column
        parts.append(values.to_numpy(zero_copy_only=False).reshape(len(column), -1))
    return np.concatenate(parts)
