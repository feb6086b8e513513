"""Large fits. Name one of `RUNS`: each has its own process, and so its own peak memory."""

import resource
import sys
import time

import numpy as np
import pandas as pd
from cases import simulated_weibull

import formulasurv as fs


def timed(label: str, call):
    start = time.perf_counter()
    result = call()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"{label}: {time.perf_counter() - start:.1f} s, peak {peak:.2f} GiB", flush=True)
    return result


def million() -> None:
    data = simulated_weibull(1_000_000, 20_000, slopes=False)
    model = timed("Model()", lambda: fs.Model("Surv(time, status) ~ x + (1|g)", data))
    fit = timed("fit", lambda: model.fit(seed=1, progress=False))
    print(fit.diagnose())
    timed("loo", lambda: fit.loo(refit=False))


def crossed() -> None:
    rng = np.random.default_rng(0)
    data = pd.DataFrame(
        {"a": rng.integers(3000, size=70_000), "b": rng.integers(1000, size=70_000)}
    )
    linear = rng.normal(0, 1, 3000)[data.a] + rng.normal(0, 0.5, 1000)[data.b]
    data["y"] = linear + rng.logistic(size=len(data)) > 0
    fit = timed(
        "fit", lambda: fs.fit("y ~ 1 + (1|a) + (1|b)", data, "bernoulli", seed=1, progress=False)
    )
    print(fit.diagnose())


def cores_and_variational() -> None:
    model = fs.Model("Surv(time, status) ~ x + (x||g)", simulated_weibull(50_000, 1_000))
    model.fit(draws=10, warmup=10)
    timed("NUTS on one core", lambda: model.fit(seed=1, cores=1, progress=False))
    exact = timed("NUTS on two", lambda: model.fit(seed=1, cores=2, progress=False)).summary()
    fit = timed("variational", lambda: model.fit(seed=1, method="variational", progress=False))
    print(fit.diagnose())
    print(
        "Its medians are within "
        f"{((fit.summary() - exact)['median'] / exact['sd']).abs().max():.2f} sd."
    )


def group_loo() -> None:
    model = fs.Model("Surv(time, status) ~ trt + risk + (1|id)", fs.load_dataset("diabetic"))
    model.fit(seed=0).loo(by="id")
    fit = timed("one fit, of the 197 that refitting would take", lambda: model.fit(seed=1))
    timed("loo(by='id')", lambda: fit.loo(by="id"))


RUNS = {run.__name__: run for run in (million, crossed, cores_and_variational, group_loo)}

if __name__ == "__main__":
    RUNS[sys.argv[1]]()
