"""Small simulated studies under identity and inverse links, each beside its log-link twin.

Arguments: the first seed and the number of studies.
"""

import sys
import time
import warnings

import numpy as np
import pandas as pd

import formulasurv as fs

MODELS = [
    ("exponential", "identity"),
    ("gamma", "inverse"),
    ("poisson", "identity"),
    ("weibull", "identity"),
    ("gamma", "identity"),
    ("negativebinomial", "identity"),
    ("exponential", "inverse"),
]
RIGHT_SIDES = ["x", "1 + (1|g)", "arm + x", "x + (1|g)", "arm * x + (1|g)", "x + (x|g)"]


def study(seed: int) -> tuple[str, pd.DataFrame, str, str]:
    """A formula, its data, a family and a link. In some groups the mean comes close to zero."""
    rng = np.random.default_rng(seed)
    (family, link), right = MODELS[seed % len(MODELS)], RIGHT_SIDES[seed % len(RIGHT_SIDES)]
    rows, groups = rng.choice([30, 60, 120]), rng.choice([4, 8, 15])
    data = pd.DataFrame(
        {
            "x": rng.uniform(0, 2, rows),
            "arm": rng.permutation(np.resize(["a", "b"], rows)),
            "g": np.arange(rows) % groups,
        }
    )
    linear = np.ones(rows)
    if "|g" in right:
        linear = rng.lognormal(0, rng.choice([0.2, 0.5, 1.0]), groups)[data.g]
    if "x" in right:
        linear = linear + rng.choice([0, 0.5, 3]) * data.x
    if "arm" in right:
        linear = linear + rng.choice([0, 2]) * (data.arm == "b")
    mean = rng.choice([0.5, 3, 20]) * np.asarray(linear if link == "identity" else 1 / linear)
    if family in ("poisson", "negativebinomial"):
        noise = rng.gamma(3, 1 / 3, rows) if family == "negativebinomial" else 1
        return f"y ~ {right}", data.assign(y=rng.poisson(mean * noise)), family, link
    shape = 1 if family == "exponential" else rng.choice([0.8, 2, 4])
    times = mean * (
        rng.weibull(shape, rows) if family == "weibull" else rng.gamma(shape, 1 / shape, rows)
    )
    end = np.quantile(times, rng.choice([1, 1, 0.7]))
    data = data.assign(t=np.minimum(times, end), event=times <= end)
    return f"Surv(t, event) ~ {right}", data, family, link


def timed_fit(formula: str, data: pd.DataFrame, family: str, link: str) -> tuple[float, fs.Fit]:
    """The quicker of two identical fits, so that loading a family does not count."""
    seconds = []
    for _ in range(2):
        start = time.perf_counter()
        fit = fs.fit(formula, data, family, link=link, seed=1, progress=False)
        seconds.append(time.perf_counter() - start)
    return min(seconds), fit


def main(first: int = 0, count: int = 50) -> None:
    results = []
    for seed in range(first, first + count):
        formula, data, family, link = study(seed)
        seconds, fit = timed_fit(formula, data, family, link)
        twin_seconds, _ = timed_fit(formula, data, family, "log")
        results.append(
            {
                "seed": seed,
                "model": f"{family}, {link}: {formula}",
                "rows": len(data),
                "ok": fit.diagnose().ok,
                "seconds": seconds,
                "times its twin": seconds / twin_seconds,
            }
        )
    table = pd.DataFrame(results).set_index("seed")
    print(table.round(2).to_string())
    ratios = table["times its twin"]
    print(
        f"{table['ok'].sum()} of {count} are ok. Against the log link they take "
        f"{ratios.median():.1f} times as long at the median, and {ratios.max():.1f} at most."
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore", fs.FormulasurvWarning)
    main(*map(int, sys.argv[1:]))
