"""The cost of a gradient: beside a bare loop for each family and kind of row, and by size.

The bare loop reads the same arrays as the model `y ~ x + (1|g)` and takes one vectorised exp for
each row. It sums what it finds, and so computes no gradient. Name families to run only those.
"""

import sys
import time
import warnings
from ctypes import c_double
from functools import partial

import numba
import numpy as np
import pandas as pd
from cases import simulated_weibull

import formulasurv as fs
from formulasurv.families.registry import FAMILIES
from formulasurv.inference.compiled.layout import Layout
from formulasurv.inference.compiled.nutpie_model import nutpie_model
from formulasurv.inference.compiled.pilot import pilot_fit
from formulasurv.likelihood import Support
from formulasurv.native.elementary import exp
from formulasurv.spec.terms.spline_steps import steps_of

ROWS, GROUPS = 100_000, 2_000
KINDS = {
    "exact": "",
    "right": "cens(censored)",
    "left": "cens(-censored)",
    "interval": "cens(2, y + 1)",
    "truncated": "trunc(lb=y / 2)",
}


@numba.njit(fastmath={"contract", "reassoc"}, error_model="numpy")
def bare_loop(y, trials, x, codes, effects, block):
    total = 0.0
    for start in range(0, len(y), len(block)):
        own, levels, responses = x[start:], codes[start:], y[start:]
        count = min(len(block), len(own))
        for i in range(count):
            block[i] = 0.3 * own[i] + effects[np.uint64(levels[i])]
        if trials is None:
            for i in range(count):
                total += exp(responses[i] - block[i])
        else:
            sizes = trials[start:]
            for i in range(count):
                total += sizes[i] * exp(responses[i] - block[i])
    return total


def best_seconds(call) -> float:
    times, deadline = [], time.perf_counter() + 0.5
    while len(times) < 5 or time.perf_counter() < deadline:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def gradient_seconds(model: fs.Model) -> float:
    layout = Layout(model._spec)
    density, theta = pilot_fit(layout)
    position = np.append(np.random.default_rng(0).normal(size=layout.unknowns), theta)
    # This is the callback that nutpie calls.
    function = nutpie_model(density, theta).compiled_logp_func.ctypes
    arrays = [c_double.from_buffer(array) for array in (position, position.copy(), np.empty(1))]
    return best_seconds(lambda: function(len(position), *arrays, density.problem.address))


def family_table() -> None:
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=ROWS), "g": rng.integers(GROUPS, size=ROWS)})
    data["censored"] = 1 * (np.arange(ROWS) >= 50)  # a few events, to place the spline's knots
    times = rng.weibull(1.5, ROWS) * np.exp(1 + 0.3 * data.x + rng.normal(0, 0.3, GROUPS)[data.g])
    arrays = data.x.to_numpy(), data.g.to_numpy(), np.zeros(GROUPS), np.empty(256)
    print(f"| Family | Bare loop, ns a row | {' | '.join(KINDS)} |\n|---|--:|{'--:|' * len(KINDS)}")
    for name, family in FAMILIES.items():
        if (
            not family.kernel
            or family.support is Support.BINARY
            or (sys.argv[1:] and name not in sys.argv[1:])
        ):
            continue
        trials = np.full(ROWS, 20.0) if family.support is Support.SUCCESSES else None
        bare = best_seconds(partial(bare_loop, np.log(times).to_numpy(), trials, *arrays))
        data["y"] = np.minimum(np.ceil(times), 18) if family.support.discrete else times
        cells = [f"{bare / ROWS * 1e9:.2f}"]
        for kind, term in KINDS.items():
            terms = " + ".join(filter(None, [None if trials is None else "trials(20)", term]))
            formula = f"y {'| ' + terms if terms else ''} ~ x + (1|g)"
            # Rows censored all one way say nothing on their own, so the priors must hold them.
            priors = {"Intercept": "normal(1, 0.001)", "x": "normal(0, 0.001)", "1|g_sigma": 0.01}
            held = priors | {
                p.name: "normal(1, 0.001)"
                for p in family.parameters
                if p.name not in steps_of(family)
            }
            model = fs.Model(
                formula, data, name, priors=held if kind in ("right", "left") else None
            )
            cells.append(f"{gradient_seconds(model) / bare:.1f}")
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def size_table() -> None:
    print("\n| Rows | Groups | ms a gradient | ns a row |\n|--:|--:|--:|--:|")
    for rows in (10_000, 100_000, 1_000_000):
        data = simulated_weibull(rows, rows // 50, slopes=False)
        seconds = gradient_seconds(fs.Model("Surv(time, status) ~ x + (1|g)", data))
        print(
            f"| {rows:,} | {rows // 50:,} | {seconds * 1e3:.3f} | {seconds / rows * 1e9:.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    family_table()
    if not sys.argv[1:]:
        size_table()
