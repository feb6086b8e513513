"""The prior distributions that both engines know."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import stats

from formulasurv.helpers.arrays import Floats


@dataclass(frozen=True)
class Kind:
    """A distribution, with its arguments in Stan's order."""

    pymc: str
    arguments: dict[str, str]
    """Stan's name for each argument, and PyMC's."""
    scipy: Callable[..., tuple[Any, ...]]
    """SciPy's distribution, followed by its arguments."""
    signed: tuple[str, ...] = ()
    """The arguments that need not be positive."""


KINDS = {
    "normal": Kind(
        "Normal", {"mu": "mu", "sigma": "sigma"}, lambda m, s: (stats.norm, m, s), ("mu",)
    ),
    "student_t": Kind(
        "StudentT",
        {"nu": "nu", "mu": "mu", "sigma": "sigma"},
        lambda nu, m, s: (stats.t, nu, m, s),
        ("mu",),
    ),
    "cauchy": Kind(
        "Cauchy", {"mu": "alpha", "sigma": "beta"}, lambda m, s: (stats.cauchy, m, s), ("mu",)
    ),
    "exponential": Kind("Exponential", {"rate": "lam"}, lambda rate: (stats.expon, 0, 1 / rate)),
    "gamma": Kind(
        "Gamma", {"shape": "alpha", "rate": "beta"}, lambda a, b: (stats.gamma, a, 0, 1 / b)
    ),
    "inv_gamma": Kind(
        "InverseGamma", {"shape": "alpha", "scale": "beta"}, lambda a, b: (stats.invgamma, a, 0, b)
    ),
    "lognormal": Kind(
        "LogNormal",
        {"mu": "mu", "sigma": "sigma"},
        lambda m, s: (stats.lognorm, s, 0, np.exp(m)),
        ("mu",),
    ),
    "beta": Kind("Beta", {"a": "alpha", "b": "beta"}, lambda a, b: (stats.beta, a, b)),
    "uniform": Kind(
        "Uniform",
        {"lower": "lower", "upper": "upper"},
        lambda a, b: (stats.uniform, a, b - a),
        ("lower", "upper"),
    ),
}


@dataclass(frozen=True)
class Prior:
    """One of `KINDS`, perhaps cut off at `lower` and `upper`."""

    kind: str
    arguments: tuple[float, ...]
    lower: float = -np.inf
    upper: float = np.inf

    def __str__(self) -> str:
        text = f"{self.kind}({', '.join(f'{value:.4g}' for value in self.arguments)})"
        if not self.is_cut:
            return text
        low, high = self.support
        return f"{text} above {low:g}" if high == np.inf else f"{text} from {low:g} to {high:g}"

    def _scipy(self, method: str, *values: Any) -> Any:
        distribution, *arguments = KINDS[self.kind].scipy(*self.arguments)
        return getattr(distribution, method)(*values, *arguments)

    @property
    def support(self) -> tuple[float, float]:
        low, high = self._scipy("support")
        return max(float(low), self.lower), min(float(high), self.upper)

    @property
    def is_cut(self) -> bool:
        return self.support != self._scipy("support")

    @property
    def mass(self) -> float:
        """How much of the distribution the cut leaves."""
        return float(self._scipy("sf", self.lower) - self._scipy("sf", self.upper))

    def within(self, lower: float, upper: float) -> Self:
        return replace(self, lower=max(self.lower, lower), upper=min(self.upper, upper))

    def log_density(self, values: Floats) -> Floats:
        """Within the support, and up to a constant."""
        return self._scipy("logpdf", values)

    def quantile(self, probabilities: Floats) -> Floats:
        above_lower, above_upper = self._scipy("sf", [self.lower, self.upper])
        with np.errstate(divide="ignore", over="ignore"):  # a vague prior's may be infinite
            return self._scipy("isf", above_lower + probabilities * (above_upper - above_lower))


@dataclass(frozen=True)
class Constant:
    """A parameter that is fixed, not estimated."""

    value: float

    def __str__(self) -> str:
        return f"constant({self.value:.4g})"

    def quantile(self, probabilities: Floats) -> Floats:
        return np.full(np.shape(probabilities), self.value)


@dataclass(frozen=True)
class BambiPrior:
    """A `bambi.Prior` that only the Bambi engine can use, and the range of its parameter."""

    original: Any
    lower: float = -np.inf
    upper: float = np.inf

    def __str__(self) -> str:
        return str(self.original) + (f" above {self.lower:g}" if self.lower > -np.inf else "")


AnyPrior = Prior | Constant | BambiPrior
