"""Whether the draws can be trusted, and what to do if not."""

from dataclasses import dataclass

import numpy as np

MIN_ESS = 400


@dataclass(frozen=True, repr=False)
class Diagnosis:
    """Whether a fit's draws can be trusted. Print it to see what is wrong, and what to do.

    You get one from `Fit.diagnose`, and can read these parameters as its attributes. A figure that
    does not apply to the fit's method keeps its default.

    Parameters
    ----------
    ok
        Whether sampling worked: every figure below is within its limit.
    messages
        Sentences that say what is wrong and what to do, or that all is well.
    divergences
        The number of moves on which the sampler lost accuracy, and so may have missed part of the
        posterior. There must be none.
    max_r_hat
        The largest R-hat in the summary, which is close to 1 when the chains agree. It must be at
        most 1.01.
    min_ess
        The fewest effective draws in the summary, bulk or tail: how many independent draws these
        are worth. There must be at least 400.
    min_bfmi
        The lowest of the chains' E-BFMI, a measure of how freely a chain moves between the centre
        and the tails. It must be at least 0.2.
    depth_share
        The share of draws that reached the limit on the number of steps (the tree depth), as
        happens when the data barely determine some parameters. It must be under 0.01.
    pareto_k
        For a variational fit, which is corrected by reweighting its draws: a high value means that
        a few draws carry most of the weight. It must be at most 0.7.
    conflicts
        The parameters whose priors the data contradict. The draws may be `ok` all the same.

    Examples
    --------
    >>> import formulasurv as fs
    >>> kidney = fs.load_dataset("kidney")
    >>> fit = fs.fit("Surv(time, status) ~ age + sex", kidney, seed=1)
    >>> diagnosis = fit.diagnose()
    >>> diagnosis.ok, diagnosis.divergences, diagnosis.conflicts
    (True, 0, ())
    """

    ok: bool
    messages: tuple[str, ...]
    divergences: int = 0
    max_r_hat: float = np.nan
    min_ess: float = np.nan
    min_bfmi: float = np.nan
    depth_share: float = 0.0
    pareto_k: float = np.nan
    conflicts: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return "\n".join(self.messages)
