"""What every way of making draws provides."""

from abc import ABC, abstractmethod

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats

from formulasurv.errors import counted
from formulasurv.helpers.arrays import Floats
from formulasurv.inference.diagnosis import Diagnosis
from formulasurv.inference.posterior import Posterior
from formulasurv.inference.settings import Settings
from formulasurv.priors.distributions import Constant
from formulasurv.spec import Name, Specification

_LEAST_DRAWS = 8


class Method(ABC):
    label: str

    @abstractmethod
    def fit(self, spec: Specification, settings: Settings) -> tuple[Posterior, Diagnosis]:
        """The draws, after any reruns, and their checks."""

    @abstractmethod
    def diagnose(self, posterior: Posterior) -> Diagnosis:
        """Whether the draws can be trusted."""

    @abstractmethod
    def gradients(self, posterior: Posterior) -> float:
        """How many gradients of the log density they took."""

    def describe(self, settings: Settings) -> str:
        """How many draws were made, and how, for the printout."""
        draws = f"{counted(settings.chains, 'chain')} of {settings.draws:,}"
        return f"{draws}, by {self.label} on the {settings.engine} engine"

    def convergence(self, posterior: Posterior, columns: dict[Name, Floats]) -> pd.DataFrame:
        """`ess_bulk, ess_tail, r_hat`, for the parameters that are not fixed."""
        priors = posterior.spec.priors.scalars
        free = [name for name in columns if not isinstance(priors.get(name), Constant)]
        table = pd.DataFrame(np.nan, list(map(str, free)), ["ess_bulk", "ess_tail", "r_hat"])
        if not free or posterior.settings.draws < _LEAST_DRAWS:
            return table
        values = np.array([posterior.by_chain(columns[name]) for name in free])
        return table.assign(**self._mixing(posterior, values))

    @np.errstate(all="ignore")
    def _mixing(self, posterior: Posterior, values: Floats) -> dict[str, Floats | float]:
        """Of (parameters, chains, draws), as Vehtari et al. (2021) define them."""
        count, chains, draws = values.shape
        # ArviZ's R-hat wants two chains, so a single one is compared with its own second half.
        pairs = values if chains > 1 else values[:, 0, : draws // 2 * 2].reshape(count, 2, -1)
        return {
            "ess_bulk": array_stats.ess(values, method="bulk"),
            "ess_tail": array_stats.ess(values, method="tail", prob=(0.05, 0.95)),
            "r_hat": array_stats.rhat(pairs),
        }
