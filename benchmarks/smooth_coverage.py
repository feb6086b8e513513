"""How much of a simulated curve the 95% band of s(x) covers, and how far its estimate bends."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

import formulasurv as fs

REPLICATES = int(sys.argv[1]) if sys.argv[1:] else 40
ROWS = 300
GRID = np.linspace(0.02, 0.98, 49)
CURVES: dict[str, Callable[[Any], Any]] = {
    "straight": lambda x: 2 * x - 1,
    "sine": lambda x: np.sin(2 * np.pi * x),
    "plateau": lambda x: 1 - 2 * np.exp(-5 * x),
    "bump": lambda x: 2 * np.exp(-(((x - 0.4) / 0.15) ** 2)) - 0.5,
}


def simulate(family: str, linear: Any, rng: np.random.Generator) -> tuple[str, dict[str, Any]]:
    """The left side of the formula, and its columns."""
    if family == "gaussian":
        return "y", {"y": rng.normal(linear, 0.5)}
    if family == "poisson":
        return "y", {"y": rng.poisson(np.exp(linear))}
    if family == "bernoulli":
        return "y", {"y": rng.random(ROWS) < special.expit(linear)}
    times = np.exp(linear) * rng.weibull(1.5, ROWS) / special.gamma(1 + 1 / 1.5)
    ends = rng.exponential(3, ROWS)
    return "Surv(t, event)", {"t": np.minimum(times, ends), "event": times <= ends}


def measure(family: str, curve: str, seed: int) -> dict[str, float]:
    rng = np.random.default_rng(seed)
    x = np.append([0, 1], rng.random(ROWS - 2))
    left, columns = simulate(family, CURVES[curve](x), rng)
    fit = fs.fit(f"{left} ~ s(x)", {"x": x, **columns}, family, seed=seed, progress=False)
    band, truth = fit.predict("linear", {"x": GRID}, prob=0.95), CURVES[curve](GRID)
    bend = band["estimate"] - np.polyval(np.polyfit(GRID, band["estimate"], 1), GRID)
    return {
        "covered": ((band["lower"] <= truth) & (truth <= band["upper"])).mean(),
        "bend": np.sqrt(np.mean(bend**2)) / np.mean((band["upper"] - band["lower"]) / 2),
        "failed": not fit.diagnose().ok,
    }


def main() -> None:
    print("| Family | Curve | Covered (se) | Median bend, in half-widths of the band | Not ok |")
    print("|---|---|---|---|---|")
    for family in ("gaussian", "poisson", "bernoulli", "weibull"):
        for curve in CURVES:
            runs = pd.DataFrame([measure(family, curve, seed) for seed in range(REPLICATES)])
            covered = f"{runs['covered'].mean():.1%} ({runs['covered'].sem():.1%})"
            cells = [family, curve, covered, f"{runs['bend'].median():.2f}", runs["failed"].sum()]
            print(f"| {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    main()
