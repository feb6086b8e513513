"""What both engines provide: the same draws under the same names."""

from abc import ABC, abstractmethod

from formulasurv.helpers.arrays import Floats
from formulasurv.inference.posterior import Posterior, Trace
from formulasurv.inference.settings import Effort, Settings
from formulasurv.spec import Draws, Specification


class Engine(ABC):
    """Building one does, once, all that the runs of a model share."""

    def __init__(self, spec: Specification, settings: Settings) -> None:
        self.spec, self.settings = spec, settings

    @abstractmethod
    def sample(self, effort: Effort) -> Posterior:
        """One run of NUTS."""

    @abstractmethod
    def approximate(self) -> Posterior:
        """A variational fit, resampled by its importance weights."""

    @abstractmethod
    def name_draws(self, variables: dict[str, Floats]) -> Draws:
        """From the engine's own variables to the model's parameters."""

    def _posterior(self, trace: Trace) -> Posterior:
        draws = self.name_draws(trace.variables)
        return Posterior(self.spec, draws, self.settings, trace.statistics, trace.details)
