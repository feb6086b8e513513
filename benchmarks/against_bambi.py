"""Effective draws per second, beside plain Bambi with nutpie on the same model and priors.

Each side runs once untimed, to warm its caches, and then with each seed, timed from the call that
builds the model to the finished fit. The measure is the bulk ESS of the worst coefficient, scale or
shape. Give parts of names to run only those cases.
"""

import logging
import sys
import time
import warnings
from functools import partial

import arviz as az
import bambi as bmb
import numpy as np
from cases import Case, cases

import formulasurv as fs
from formulasurv.engines.bambi.priors import to_bambi

SEEDS = (1, 2, 3)


def ours(case: Case, seed: int, draws: int | None = None):
    model = fs.Model(case.formula, case.data, case.family, link=case.link, priors=case.priors)
    return model.fit(seed=seed, draws=draws or 1000, progress=False).idata


def bambi_priors(case: Case) -> dict:
    """Our priors under Bambi's names. Its intercept prior, like our default, is at the means."""
    model = fs.Model(case.formula, case.data, case.family, link=case.link, priors=case.priors)
    priors = {}
    for name, prior in model._description.priors.scalars.items():
        if "|" in name.variable:
            priors[name.variable.removesuffix("_sigma")] = bmb.Prior(
                "Normal", mu=0, sigma=to_bambi(prior)
            )
        else:
            priors[name.variable.replace("shape", "alpha")] = to_bambi(prior)
    return priors


def theirs(case: Case, priors: dict, seed: int, draws: int | None = None):
    model = bmb.Model(
        case.bambi_formula, case.data, family=case.family, link=case.link, priors=priors
    )
    draws = draws or case.bambi_draws
    return model.fit(
        draws, tune=draws, chains=4, inference_method="nutpie", random_seed=seed, progressbar=False
    )


def measure(run) -> tuple[float, float, float, int]:
    """Median seconds, ESS and ESS per second over the seeds, and the divergences in all."""
    run(0, 10)
    results = []
    for seed in SEEDS:
        start = time.perf_counter()
        tree = run(seed)
        seconds = time.perf_counter() - start
        names = [name for name in tree.posterior.data_vars if "|" not in name or "_sigma" in name]
        ess = min(
            values.min().item() for values in az.ess(tree, var_names=names).data_vars.values()
        )
        results.append([seconds, ess, ess / seconds, tree.sample_stats["diverging"].sum().item()])
    return *np.median(results, axis=0)[:3], int(np.sum(results, axis=0)[3])


def main() -> None:
    warnings.simplefilter("ignore")
    logging.disable(logging.ERROR)
    print("| Case | s | ESS | ESS/s | Div. | Bambi: s | ESS | ESS/s | Div. | Ratio |")
    print("|---|" + "--:|" * 9)
    ratios = []
    for case in cases():
        if sys.argv[1:] and not any(part in case.name for part in sys.argv[1:]):
            continue
        sides = [measure(partial(ours, case)), measure(partial(theirs, case, bambi_priors(case)))]
        ratios.append(sides[0][2] / sides[1][2])
        cells = " | ".join(
            f"{s:.2f} | {ess:,.0f} | {rate:,.{int(rate < 20)}f} | {bad}"
            for s, ess, rate, bad in sides
        )
        print(f"| {case.name} | {cells} | {ratios[-1]:.1f} |", flush=True)
    print(f"\nGeometric mean of the ratios: {np.exp(np.log(ratios).mean()):.1f}")


if __name__ == "__main__":
    main()
