"""A whole script in a new process (import, fit, summary, plot), with empty caches and with warm."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

DATA = Path(__file__).resolve().parents[1] / "src/formulasurv/data/bundled/leaf_discs.csv"
SCRIPTS = {
    "formulasurv": """
import pandas as pd, formulasurv as fs
fit = fs.fit("count | trials(10) ~ time + (time||beaker)", pd.read_csv(DATA), seed=1)
fit.summary()
fit.plot_trace().savefig("plot.png")
""",
    "Bambi": """
import pandas as pd, arviz as az, bambi as bmb
model = bmb.Model("p(count, 10) ~ time + (time|beaker)", pd.read_csv(DATA), family="binomial")
fit = model.fit(chains=4, inference_method="nutpie", random_seed=1, progressbar=False)
names = ["Intercept", "time", "1|beaker_sigma", "time|beaker_sigma"]
az.summary(fit, var_names=names)
az.plot_trace_dist(fit, var_names=names).savefig("plot.png")
""",
}


def seconds(code: str, folder: str) -> float:
    caches = {"NUMBA_CACHE_DIR": folder, "PYTENSOR_FLAGS": f"base_compiledir={folder}"}
    command, start = [sys.executable, "-c", f"DATA = {str(DATA)!r}\n{code}"], time.perf_counter()
    subprocess.run(command, cwd=folder, env=os.environ | caches, check=True, capture_output=True)
    return time.perf_counter() - start


if __name__ == "__main__":
    print("| | Empty caches, s | Warm, s | Import alone, s |\n|---|--:|--:|--:|")
    for name, code in SCRIPTS.items():
        with tempfile.TemporaryDirectory() as folder:
            cold, *warm = (seconds(code, folder) for _ in range(4))
            importing = seconds(f"import {name.lower()}", folder)
        print(
            f"| {name} | {cold:.1f} | {statistics.median(warm):.1f} | {importing:.2f} |", flush=True
        )
