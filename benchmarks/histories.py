"""Fits, predictions and plots of histories: on the real data in ../shared, and as subjects grow.

Name "real", "centres", or a number of simulated subjects. Each has its own peak memory.
"""

import resource
import sys
import time
import warnings
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import formulasurv as fs

SHARED = Path(__file__).parents[2] / "shared" / "data"
STATES = "Surv(start, stop, cause(to)) | subject(id) + state(from)"


def illness_and_death(subjects: int) -> pd.DataFrame:
    """Simulated, with Weibull hazards and a continuous predictor, so that no two are alike."""
    rng = np.random.default_rng(0)
    x, sex = rng.normal(size=subjects), rng.choice(["F", "M"], subjects)
    end = rng.uniform(60, 300, subjects)
    ill = 400 * np.exp(-0.3 * x) * rng.weibull(1.2, subjects)
    dead = 180 * np.exp(-0.5 * x - 0.2 * (sex == "M")) * rng.weibull(0.9, subjects)
    times = np.array([end, ill, dead])
    to = np.array(["censored", "ill", "dead"])[times.argmin(axis=0)]
    well = pd.DataFrame({"id": range(subjects), "start": 0.0, "stop": times.min(axis=0), "to": to})
    well = well.assign(x=x, sex=sex, **{"from": "well"})
    later = ill + rng.exponential(40, subjects)
    second = well.assign(start=ill, stop=np.minimum(later, end), **{"from": "ill"})
    second["to"] = np.where(later < end, "dead", "censored")
    return pd.concat([well, second[to == "ill"]], ignore_index=True)


def calls(fit, kind: str, at: float, arms: tuple | None, first_rows) -> dict:
    return {
        f"{kind}, each subject": lambda: fit.predict(kind, at=at),
        "survival, each subject": lambda: fit.predict("survival", at=at),
        "rmst, each subject": lambda: fit.predict("rmst", at=at),
        "hazard, each subject": lambda: fit.predict("hazard", at=at),
        "quantile, each subject": lambda: fit.predict("quantile", at=0.5),
        f"{kind}, standardised": lambda: fit.predict(kind, first_rows, at=at, standardize=True),
        "cumhaz, standardised": lambda: fit.predict("cumhaz", first_rows, at=at, standardize=True),
        f"{kind}, contrast": lambda: fit.contrast(kind, *arms, at=at, newdata=first_rows),
        "plot_curve": lambda: fit.plot_curve(kind),
        "plot_survival": fit.plot_survival,
        "plot_hazard": fit.plot_hazard,
        "plot_ppc_ecdf": fit.plot_ppc_ecdf,
        "plot_pit": fit.plot_pit,
        "loo": lambda: fit.loo(refit=False),
    }


def seconds(call, repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
        plt.close("all")
    return min(times)


def report(name, formula, data, kind, at, arms, first_rows=None, repeats=3) -> None:
    fits = []
    took = seconds(
        lambda: fits.append(fs.fit(formula, data, "spline", seed=1, progress=False)), repeats
    )
    print(
        f"{name}: fit {took:.2f} s, ok {fits[0].diagnose().ok}, peak {peak():.2f} GiB", flush=True
    )
    for label, call in calls(fits[0], kind, at, arms, first_rows).items():
        own = seconds(call, repeats)
        print(f"  {label}: {own:.2f} s, {own / took:.0%} of the fit", flush=True)
    print(f"  peak {peak():.2f} GiB")


def peak() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def real() -> None:
    states, mgus, bladder, pbc = (
        pd.read_csv(SHARED / f"{name}.csv")
        for name in ("mgus_states", "mgus", "bladder", "pbc_visits")
    )
    sexes = "sex", ["F", "M"]
    report("mgus_states", f"{STATES} ~ sex", states, "occupancy", 120, sexes)
    report("mgus", "Surv(time, cause(cause)) ~ age + sex", mgus, "incidence", 120, sexes)
    formula = "Surv(start, stop, event) | subject(id) ~ rx + number + (1|id)"
    report("bladder", formula, bladder, "count", 30, ("rx", [1, 2]))
    formula = "Surv(tstart, tstop, death) | subject(id) ~ age + edema + log(bili)"
    report("pbc_visits", formula, pbc, "cdf", 1826, ("edema", [0, 1]), pbc.query("tstart == 0"))


def centres() -> None:
    """With a made-up centre's effect on every hazard, which plots and contrasts average over."""
    data, sexes = pd.read_csv(SHARED / "mgus_states.csv"), ("sex", ["F", "M"])
    data["centre"] = data["id"] % 12
    report("mgus_states", f"{STATES} ~ sex + (1|centre)", data, "occupancy", 120, sexes, repeats=1)
    data = pd.read_csv(SHARED / "mgus.csv").assign(centre=lambda own: own["id"] % 12)
    formula = "Surv(time, cause(cause)) ~ age + sex + (1|centre)"
    report("mgus", formula, data, "incidence", 120, sexes, repeats=1)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    fs.fit(f"{STATES} ~ x", illness_and_death(200), "spline").plot_curve("occupancy")  # compile
    if sys.argv[1] == "real":
        real()
    elif sys.argv[1] == "centres":
        centres()
    else:
        data, name = illness_and_death(int(sys.argv[1])), f"{int(sys.argv[1]):,} subjects"
        report(name, f"{STATES} ~ x + sex", data, "occupancy", 120, ("sex", ["F", "M"]), repeats=1)
