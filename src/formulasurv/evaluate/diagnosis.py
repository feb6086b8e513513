"""Whether the draws can be trusted, and what to do if not."""

from dataclasses import dataclass, replace

import numpy as np

from formulasurv.errors import counted, listing
from formulasurv.evaluate.conflict import find_conflicts
from formulasurv.evaluate.summary import convergence
from formulasurv.posterior import Posterior, Run
from formulasurv.psis import good_k

MAX_R_HAT = 1.01
MIN_ESS = 400
MIN_BFMI = 0.2
MAX_DEPTH_SHARE = 0.01
_STUCK_R_HAT = 1.1
_FIRST_DIVERGENCE = 5
"""It can mean bias, so it counts as badly as an R-hat of 1.05, or a fifth of the draws needed."""


@dataclass(frozen=True, repr=False)
class Diagnosis:
    """The checks on a fit. Printing it gives its `messages`."""

    ok: bool
    """No divergences; R-hat at most 1.01 and bulk and tail ESS at least 400 in the summary;
    E-BFMI at least 0.2; and under 1% of draws at the limit of tree depth."""
    messages: tuple[str, ...]
    """Sentences that say what is wrong and what to do, or that all is well."""
    divergences: int = 0
    max_r_hat: float = np.nan
    min_ess: float = np.nan
    min_bfmi: float = np.nan
    depth_share: float = 0.0
    pareto_k: float = np.nan
    """Of a variational fit's importance weights. It is `ok` if this is at most 0.7 and the
    weights leave 400 effective draws."""
    conflicts: tuple[str, ...] = ()
    """The parameters whose priors the data contradict. The draws may be `ok` all the same."""

    def __repr__(self) -> str:
        return "\n".join(self.messages)


def add_conflicts(checks: Diagnosis, posterior: Posterior) -> Diagnosis:
    # Chains that are stuck apart would put the blame on a prior that is fine.
    is_unknown = posterior.is_prior or checks.max_r_hat > _STUCK_R_HAT
    found = {} if is_unknown else find_conflicts(posterior)
    return replace(checks, messages=(*checks.messages, *found.values()), conflicts=tuple(found))


def check_sampling(posterior: Posterior) -> Diagnosis:
    if posterior.is_prior:
        return Diagnosis(True, ("These are independent draws from the prior; nothing was fitted.",))
    if posterior.settings.method == "variational":
        return _diagnose_approximation(posterior)
    table = convergence(posterior, posterior.columns())
    ess = table[["ess_bulk", "ess_tail"]].min(axis=1, skipna=False)
    divergences = int(posterior.diverging.sum())
    energy = posterior.by_chain(posterior.statistics["energy"])
    with np.errstate(all="ignore"):
        bfmi = float(
            np.min((np.diff(energy) ** 2).sum(axis=1) / (energy.var(axis=1) * energy.shape[1]))
        )
    depth_share = float(posterior.statistics["reached_max_treedepth"].mean())

    problems = []
    if divergences:
        problems.append(
            f"{counted(divergences, 'draw')} of {posterior.count:,} diverged, so the estimates may "
            f"be biased. {_cure_for_divergences(posterior)}"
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
    if posterior.runs:
        messages += (_describe_runs(posterior.runs),)
    return Diagnosis(
        not problems, messages, divergences, table["r_hat"].max(), ess.min(), bfmi, depth_share
    )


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


def _describe_runs(runs: tuple[Run, ...]) -> str:
    sentences = [f"It took {len(runs)} runs."]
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


def _diagnose_approximation(posterior: Posterior) -> Diagnosis:
    k, ess = posterior.details["pareto_k"], posterior.details["ess"]
    ok = bool(k <= good_k(posterior.count) and ess >= MIN_ESS)
    figures = f"Pareto k is {k:.2f}, with {ess:,.0f} effective draws"
    messages = [f"The variational approximation is good: {figures}."]
    if not ok:
        messages = [
            f"The variational approximation cannot be trusted: {figures}. Use method='nuts'."
        ]
    if not posterior.details["resampled"]:
        messages.append("Its weights were too uneven to use, so the draws are uncorrected.")
    return Diagnosis(ok, tuple(messages), min_ess=ess, pareto_k=k)


def _cure_for_divergences(posterior: Posterior) -> str:
    if posterior.description.distribution.has_wall:
        return "The mean must stay above zero under this link; the log link has no such limit."
    if posterior.settings.target_accept is not None:
        return "Leave out target_accept, and it is raised as far as is needed."
    if all(run.effort.max_step_size is None for run in posterior.runs):
        return "Fit again with target_accept=0.99, and see plot_pairs() for where it happens."
    return "Smaller steps did not help. See where it happens in plot_pairs(); narrow those priors."
