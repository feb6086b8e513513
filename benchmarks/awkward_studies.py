"""How often default 95% intervals cover the truth, in simulated studies that strain the priors.

Arguments: the first seed and the number of studies of each kind.
"""

import sys
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

import formulasurv as fs


class Study(NamedTuple):
    formula: str
    data: pd.DataFrame
    family: str
    truth: dict[str, float]
    link: str | None = None


def observe(
    rng: np.random.Generator, right: str, data: pd.DataFrame, linear, truth: dict[str, float]
) -> Study:
    """Deaths out of a batch, or times of which the longest 30% are censored."""
    if rng.random() < 0.7:
        trials = 1 if len(data) > 20 else rng.choice([20, 60])
        dead = rng.binomial(trials, special.expit(linear))
        return Study(
            f"dead | trials({trials}) ~ {right}", data.assign(dead=dead), "binomial", truth
        )
    repeats = max(60 // len(data), 1)
    data, linear = data.loc[data.index.repeat(repeats)], np.repeat(np.asarray(linear), repeats)
    times = np.exp(np.minimum(linear, 50)) * rng.exponential(size=len(data))
    end = np.quantile(times, 0.7)
    data = data.assign(t=np.minimum(times, end), event=times <= end)
    return Study(f"Surv(t, event) ~ {right}", data, "exponential", truth)


def skewed(rng: np.random.Generator) -> Study:
    """A dose series, a lognormal predictor, or a normal one with one wild value."""
    x = [
        np.array([0, 0.3, 1, 3, 10, 100, 1000]),
        rng.lognormal(0, rng.uniform(1.5, 3), 150),
        np.append(rng.normal(2, 1, 99), 9999),
    ][rng.integers(3)]
    intercept, slope = rng.uniform(-2.5, -0.5), rng.uniform(0.4, 1.5)
    truth = {"Intercept": intercept, "x": slope}
    return observe(rng, "x", pd.DataFrame({"x": x}), intercept + slope * x, truth)


def steep(rng: np.random.Generator) -> Study:
    """Most of the change lies within a few of the concentrations."""
    conc = np.array([0.01, 0.1, 1, 3, 4, 5, 7, 10, 100, 1000])
    slope, middle = rng.uniform(2, 7), np.log(rng.uniform(3, 7))
    truth = {"Intercept": -slope * middle, "log(conc)": slope}
    linear = slope * (np.log(conc) - middle)
    return observe(rng, "log(conc)", pd.DataFrame({"conc": conc}), linear, truth)


def quadratic(rng: np.random.Generator) -> Study:
    """A peak, in a predictor whose values are far from zero."""
    x = rng.choice([10, 37, 300, 2000]) + (
        np.arange(-3, 4) if rng.random() < 0.6 else rng.uniform(-3, 3, 150)
    )
    top, peak, curvature = rng.uniform(0, 2), x.mean() + rng.uniform(-1, 1), -rng.uniform(0.1, 1)
    truth = {"x": -2 * curvature * peak, "I(x ** 2)": curvature}
    linear = top + curvature * (x - peak) ** 2
    return observe(rng, "x + I(x**2)", pd.DataFrame({"x": x}), linear, truth)


def identity_link(rng: np.random.Generator) -> Study:
    """Means that differ up to 300-fold, between two arms or along a line."""
    rows = rng.choice([20, 40, 80])
    x = np.arange(rows) % 2 if rng.random() < 0.5 else rng.uniform(0, 1, rows)
    intercept = rng.uniform(1, 5)
    slope = intercept * 300 ** rng.uniform(0.2, 1)
    mean, family = intercept + slope * x, rng.choice(["exponential", "gamma", "poisson"])
    shape = 1 if family == "exponential" else 3
    y = rng.poisson(mean) if family == "poisson" else rng.gamma(shape, mean / shape)
    truth = {"Intercept": intercept, "x": slope}
    return Study("y ~ x", pd.DataFrame({"x": x, "y": y}), str(family), truth, "identity")


def main(first: int = 0, count: int = 75) -> None:
    print("| Kind | Studies | Slope covered | All coefficients | `ok` |\n|---|--:|--:|--:|--:|")
    for kind in (skewed, steep, quadratic, identity_link):
        covered, ok = [], 0
        for seed in range(first, first + count):
            study = kind(np.random.default_rng(seed))
            fit = fs.fit(
                study.formula, study.data, study.family, link=study.link, seed=seed, progress=False
            )
            table, truth = fit.summary().loc[list(study.truth)], pd.Series(study.truth)
            covered.append(truth.between(table["lower"], table["upper"]).to_numpy())
            ok += fit.diagnose().ok
        shares = np.mean(covered, axis=0)
        name = kind.__name__.replace("_", " ")
        print(f"| {name} | {count} | {shares[-1]:.0%} | {shares.mean():.0%} | {ok} |", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore", fs.FormulasurvWarning)
    main(*map(int, sys.argv[1:]))
