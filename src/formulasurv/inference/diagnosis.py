"""Whether the draws can be trusted, and what to do if not."""

from dataclasses import dataclass

import numpy as np

MIN_ESS = 400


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
