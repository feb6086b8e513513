"""The time that each call takes on small and on large data, and the peak memory that it adds."""

import tempfile
import time
import tracemalloc
import warnings
from pathlib import Path

import matplotlib.pyplot as plt
from cases import simulated_weibull

import formulasurv as fs

FORMULA = "Surv(time, status) ~ x + arm + (1|g)"
SIZES = ((200, 20), (50_000, 1_000))


def calls(data, fit, path) -> dict:
    return {
        "Model()": lambda: fs.Model(FORMULA, data),
        "summary": fit.summary,
        "summary, groups": lambda: fit.summary(groups=True),
        "diagnose": lambda: fs.Fit(fit.model, fit._posterior).diagnose(),
        "predict, mean": fit.predict,
        "predict, survival": lambda: fit.predict("survival", at=5),
        "predict, rmst": lambda: fit.predict("rmst", at=10),
        "predict, response": lambda: fit.predict("response"),
        "contrast, survival": lambda: fit.contrast("survival", "arm", [0, 1], at=5),
        "contrast, rmst": lambda: fit.contrast("rmst", "arm", [0, 1], at=10),
        "loo": lambda: fit.loo(refit=False),
        "loo by group": lambda: fit.loo(by="g", refit=False),
        "plot_ppc_ecdf": fit.plot_ppc_ecdf,
        "plot_bands": lambda: fit.plot_bands("x"),
        "plot_survival": fit.plot_survival,
        "plot_hazard": fit.plot_hazard,
        "plot_pit": fit.plot_pit,
        "plot_groups": fit.plot_groups,
        "plot_pairs": fit.plot_pairs,
        "plot_parallel": fit.plot_parallel,
        "plot_trace": fit.plot_trace,
        "plot_data": fit.model.plot_data,
        "save": lambda: fit.save(path),
        "load": lambda: fs.load(path),
    }


def seconds(call) -> float:
    start = time.perf_counter()
    call()
    plt.close("all")
    return time.perf_counter() - start


def measure(rows: int, groups: int, folder: str) -> dict[str, str]:
    data = simulated_weibull(rows, groups, slopes=False)
    data["arm"] = data.index % 2
    fits = []
    cells = {
        "fit": f"{seconds(lambda: fits.append(fs.fit(FORMULA, data, seed=1, progress=False))):.2f}"
    }
    is_large = rows == SIZES[-1][0]
    for name, call in calls(data, fits[0], Path(folder, "fit.nc")).items():
        cells[name] = f"{seconds(call):.2f}"
        if is_large:
            tracemalloc.start()  # in a run of its own, since it slows the call
            seconds(call)
            cells[name] += f" | {tracemalloc.get_traced_memory()[1] / 1e6:.0f}"
            tracemalloc.stop()
    return cells


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        _, small, large = (measure(*size, folder) for size in (SIZES[0], *SIZES))
    print("| Call | 200 rows, s | 50,000 rows, s | MB |\n|---|--:|--:|--:|")
    for name in small:
        print(f"| `{name}` | {small[name]} | {large[name]} |")
