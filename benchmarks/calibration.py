"""Simulation-based calibration of hard models, and of one with a deliberate fault.

Give the number of replicates, and then parts of names to run only those models.
"""

import sys
from dataclasses import replace
from unittest import mock

import formulasurv as fs
from formulasurv.families.registry import FAMILIES

REPLICATES = int(sys.argv[1]) if sys.argv[1:] else 300


def report(name: str, model: fs.Model) -> None:
    if sys.argv[2:] and not any(part in name for part in sys.argv[2:]):
        return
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
    report(
        "zero-inflated with groups",
        fs.Model(["count ~ time + (1|beaker)", "zi ~ 1 + (1|beaker)"], discs, "poisson"),
    )
    assay = {"dose": [0, 1, 2, 4, 8, 16] * 3, "dead": [1, 3, 6, 11, 16, 18] * 3}  # made up
    report(
        "dose-response with a floor",
        fs.Model(["dead | trials(20) ~ log(dose)", "floor ~ 1"], assay),
    )
    report("binomial smooth", fs.Model("count | trials(10) ~ s(time)", discs))
    # The data are drawn with the predictor as the scale, but scored with it as the mean.
    wrong = replace(
        FAMILIES["weibull"],
        draw=lambda rng, trials, mean, shape: mean * rng.weibull(shape, mean.shape),
    )
    with mock.patch.dict(FAMILIES, weibull=wrong):
        report("Weibull with scale and mean confused", fs.Model(frailty, kidney))


if __name__ == "__main__":
    main()
