"""Effective draws per second, beside plain Bambi with nutpie on the same model and priors.

Each side runs once untimed, to warm its caches, and then with each seed, timed from the call that
builds the model to the finished fit. The measure is the bulk ESS of the worst coefficient, scale or
shape. A run that reaches the cap on time is stopped, and scored as if it had just then finished
with every draw effective. Give parts of names to run only those cases.

By default PyMC uses half of the cores, as if the rest were hyperthreads; --all-cores lifts that.
"""

import logging
import os
import signal
import sys
import time
import warnings
from functools import partial

import arviz as az
import bambi as bmb
import numpy as np
from cases import Case, cases

import formulasurv as fs
from formulasurv.inference.bambi.priors import to_bambi

SEEDS = (1, 2, 3)
CHAINS, DRAWS = 4, 1000
CAP_SECONDS = 300
ALL_CORES = "--all-cores" in sys.argv
WANTED = [word for word in sys.argv[1:] if not word.startswith("--")]


def ours(case: Case, seed: int, draws: int = DRAWS):
    model = fs.Model(case.formula, case.data, case.family, link=case.link, priors=case.priors)
    return model.fit(seed=seed, draws=draws, chains=CHAINS, progress=False).idata


def bambi_priors(case: Case) -> dict:
    """Our priors under Bambi's names. Its intercept prior, like our default, is at the means."""
    model = fs.Model(case.formula, case.data, case.family, link=case.link, priors=case.priors)
    priors = {}
    for name, prior in model._spec.priors.scalars.items():
        if "|" in name.variable:
            priors[name.variable.removesuffix("_sigma")] = bmb.Prior(
                "Normal", mu=0, sigma=to_bambi(prior)
            )
        elif name.variable.startswith(("zi_", "hu_")):
            mean, sd = prior.arguments  # psi is one minus these, so its logit has the other sign
            priors.setdefault("psi", {})[name.variable[3:]] = bmb.Prior(
                "Normal", mu=-mean, sigma=sd
            )
        else:
            priors[name.variable.replace("shape", "alpha")] = to_bambi(prior)
    return priors


def theirs(case: Case, priors: dict, seed: int, draws: int = DRAWS):
    if not case.bambi_formula:
        model = fs.Model(case.formula, case.data, case.family)
        options = {"draws": draws, "chains": CHAINS, "target_accept": 0.8, "progress": False}
        return model.fit(engine="bambi", seed=seed, **options).idata
    formula, family = (
        bmb.Formula(*np.atleast_1d(case.bambi_formula).tolist()),
        case.bambi_family or case.family,
    )
    model = bmb.Model(formula, case.data, family=family, link=case.link, priors=priors)
    return model.fit(
        draws,
        tune=draws,
        chains=CHAINS,
        inference_method="nutpie",
        cores=os.cpu_count() if ALL_CORES else None,
        random_seed=seed,
        progressbar=False,
    )


def _stop(*_) -> None:
    raise TimeoutError


def one_run(run, seed: int) -> tuple[float, float, int]:
    """Seconds, ESS and divergences."""
    start = time.perf_counter()
    signal.alarm(CAP_SECONDS)
    try:
        tree = run(seed)
    except TimeoutError:
        return CAP_SECONDS, CHAINS * DRAWS, 0
    finally:
        signal.alarm(0)
    seconds = time.perf_counter() - start
    names = [name for name in tree.posterior.data_vars if "|" not in name or "_sigma" in name]
    names = [name for name in names if not name.endswith("_weights")]
    ess = min(values.min().item() for values in az.ess(tree, var_names=names).data_vars.values())
    return seconds, ess, tree.sample_stats["diverging"].sum().item()


def measure(run) -> tuple[float, float, float, int]:
    """Median seconds, ESS and ESS per second over the seeds, and the divergences in all."""
    run(0, 10)
    results = [(s, ess, ess / s, bad) for s, ess, bad in (one_run(run, seed) for seed in SEEDS)]
    return *np.median(results, axis=0)[:3], int(np.sum(results, axis=0)[3])


def main() -> None:
    warnings.simplefilter("ignore")
    logging.disable(logging.ERROR)
    print("| Case | s | ESS | ESS/s | Div. | Bambi: s | ESS | ESS/s | Div. | Ratio |")
    print("|---|" + "--:|" * 9)
    signal.signal(signal.SIGALRM, _stop)
    ratios = []
    for case in cases():
        if WANTED and not any(part in case.name for part in WANTED):
            continue
        sides = [measure(partial(ours, case)), measure(partial(theirs, case, bambi_priors(case)))]
        ratios.append(sides[0][2] / sides[1][2])
        capped = bool(sides[1][0] >= CAP_SECONDS)
        cells = " | ".join(
            f"{s:.2f} | {ess:,.0f} | {rate:,.{int(rate < 20)}f} | {bad}"
            for s, ess, rate, bad in sides
        )
        print(f"| {case.name} | {cells} | {'over ' * capped}{ratios[-1]:.1f} |", flush=True)
    print(f"\nGeometric mean of the ratios: {np.exp(np.log(ratios).mean()):.1f}")


if __name__ == "__main__":
    main()
