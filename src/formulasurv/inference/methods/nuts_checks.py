"""Whether a run of NUTS can be trusted, and what to do if not."""

from itertools import groupby

import numpy as np
import pandas as pd

from formulasurv.errors import counted, listing
from formulasurv.inference.diagnosis import MIN_ESS, Diagnosis
from formulasurv.inference.posterior import Posterior, Run

MAX_R_HAT = 1.01
MIN_BFMI = 0.2
MAX_DEPTH_SHARE = 0.01
_FIRST_DIVERGENCE = 5
"""It can mean bias, so it counts as badly as an R-hat of 1.05, or a fifth of the draws needed."""


def check_sampling(posterior: Posterior, table: pd.DataFrame) -> Diagnosis:
    """`table` is `Method.convergence` of the summary's parameters."""
    ess = table[["ess_bulk", "ess_tail"]].min(axis=1, skipna=False)
    divergences = int(posterior.diverging.sum())
    energy = posterior.by_chain(posterior.statistics["energy"])
    with np.errstate(all="ignore"):
        # E-BFMI: how far a draw moves the energy, beside how far it ranges (Betancourt, 2016).
        moves = (np.diff(energy) ** 2).sum(axis=1)
        bfmi = float(np.min(moves / (energy.var(axis=1) * energy.shape[1])))
    depth_share = float(posterior.statistics["reached_max_treedepth"].mean())

    problems = []
    if divergences:
        problems.append(
            f"{counted(divergences, 'draw')} of {posterior.count:,} diverged, so the estimates may "
            f"be biased. {_advice_on_divergences(posterior)}"
        )
    if unmixed := list(table.index[~(table["r_hat"] <= MAX_R_HAT)]):
        problems.append(
            f"The chains disagree on {listing(unmixed, 4)} (R-hat up to "
            f"{table['r_hat'].max():.3f}). Run more draws; if that does not help, look at "
            "plot_trace() and narrow the priors."
        )
    if scarce := list(table.index[~(ess >= MIN_ESS)]):
        problems.append(
            f"There are too few effective draws of {listing(scarce, 4)} (as few as "
            f"{ess.min():.0f}, of the {MIN_ESS} needed). Run more draws."
        )
    if not bfmi >= MIN_BFMI:
        problems.append(
            f"The sampler explored the tails poorly (E-BFMI {bfmi:.2f}). Give the scales "
            "lighter-tailed priors, or simplify the group terms."
        )
    if depth_share >= MAX_DEPTH_SHARE:
        problems.append(
            f"{depth_share:.0%} of draws hit the limit of tree depth, so some parameters are "
            "barely identified. Look at plot_pairs(), and narrow their priors or remove a term."
        )
    all_well = (
        f"Sampling went well: no divergences, R-hat at most {table['r_hat'].max():.3f}, and at "
        f"least {ess.min():,.0f} effective draws."
    )
    messages = tuple(problems or [all_well])
    messages += tuple(
        _describe_runs(list(own)) for _, own in groupby(posterior.runs, lambda r: r.of)
    )
    r_hat = table["r_hat"].max()
    return Diagnosis(not problems, messages, divergences, r_hat, ess.min(), bfmi, depth_share)


def shortfall(checks: Diagnosis) -> tuple[bool, float]:
    """Sorts runs from best to worst, by the worst of their figures as a multiple of its limit."""
    with np.errstate(divide="ignore"):
        multiples = [
            _FIRST_DIVERGENCE + checks.divergences / 10 if checks.divergences else 0,
            (checks.max_r_hat - 1) / (MAX_R_HAT - 1),
            np.divide(MIN_ESS, checks.min_ess),
            np.divide(MIN_BFMI, checks.min_bfmi),
            checks.depth_share / MAX_DEPTH_SHARE,
        ]
    return not checks.ok, float(np.nanmax(multiples))


def _describe_runs(runs: list[Run]) -> str:
    sentences = [f"{repr(runs[0].of) if runs[0].of else 'It'} took {len(runs)} runs."]
    for number, run in enumerate(runs, start=1):
        changes = []
        if run.effort.max_step_size is not None:
            changes.append(f"steps of at most {run.effort.max_step_size:.2g}")
        if run.effort.thinning > 1:
            changes.append(f"chains {run.effort.thinning} times as long, thinned")
        how = f", with {' and '.join(changes)}," if changes else ""
        if run.divergences:
            outcome = f"had {counted(run.divergences, 'divergence')}"
        else:
            outcome = f"had R-hat {run.max_r_hat:.3f} and {run.min_ess:,.0f} effective draws"
        sentences.append(f"Run {number}{how} {outcome}{' (kept)' if run.is_kept else ''}.")
    return " ".join(sentences)


def _advice_on_divergences(posterior: Posterior) -> str:
    if cause := posterior.spec.distribution.domain.cause_of_divergences:
        return cause
    if posterior.settings.target_accept is not None:
        return "Leave out target_accept, and it is raised as far as is needed."
    if all(run.effort.max_step_size is None for run in posterior.runs):
        return "Fit again with target_accept=0.99, and see plot_pairs() for where it happens."
    return "Smaller steps did not help. See where it happens in plot_pairs(); narrow those priors."
