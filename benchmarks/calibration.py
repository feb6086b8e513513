"""Simulation-based calibration of five hard models, and of one with a deliberate fault."""

import sys
from dataclasses import replace
from unittest import mock

import formulasurv as fs
from formulasurv.families.registry import FAMILIES

REPLICATES = int(sys.argv[1]) if sys.argv[1:] else 300


def report(name: str, model: fs.Model) -> None:
    result = model.calibrate(REPLICATES, seed=1, progress=False)
    cells = [
        name,
        REPLICATES,
        result.ranks.shape[1],
        ", ".join(result.failures) or "none",
        (result.divergences > 0).sum(),
    ]
    print(f"| {' | '.join(str(cell).replace('|', '\\|') for cell in cells)} |", flush=True)


def main() -> None:
    discs, kidney = fs.load_dataset("leaf_discs"), fs.load_dataset("kidney")
    frailty = "Surv(time, status) ~ age + sex + (1|id)"
    totals = ["count | trials(10) + cumulative(time, beaker) ~ 1 + (1|beaker)", "cure ~ 1"]
    print(
        "| Model | Replicates | Quantities | Not uniform | Fits that diverged "
        "|\n|---|--:|--:|---|--:|"
    )
    report(
        "correlated-slope binomial", fs.Model("count | trials(10) ~ time + (time|beaker)", discs)
    )
    report("censored Weibull with frailty", fs.Model(frailty, kidney))
    report("running totals with cure", fs.Model(totals, discs))
    cgd = fs.load_dataset("cgd")
    recurrent = "Surv(tstart, tstop, status) | subject(id) ~ treat + (1|id)"
    report("recurrent events with frailty", fs.Model(recurrent, cgd))
    waiting = fs.load_dataset("transplant").query("futime > 0")[::4]
    waiting["centre"] = [row % 10 for row in range(len(waiting))]  # made up
    competing = "Surv(futime, cause(event)) ~ sex + (1|centre)"
    report("competing risks with a centre effect", fs.Model(competing, waiting))
    # The data are drawn with the predictor as the scale, but scored with it as the mean.
    wrong = replace(
        FAMILIES["weibull"],
        draw=lambda rng, trials, mean, shape: mean * rng.weibull(shape, mean.shape),
    )
    with mock.patch.dict(FAMILIES, weibull=wrong):
        report("Weibull with scale and mean confused", fs.Model(frailty, kidney))


if __name__ == "__main__":
    main()
