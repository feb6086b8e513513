"""The models that the benchmarks time. Those on files in ../shared are left out if it is absent."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

import formulasurv as fs

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"


@dataclass
class Case:
    name: str
    data: pd.DataFrame
    formula: str | list[str]
    bambi_formula: str | list[str]
    """Empty if Bambi has no formula for the model. It then gets it from our Bambi engine."""
    family: str
    link: str | None = None
    priors: dict[str, str] = field(default_factory=dict)
    bambi_family: str | None = None


def simulated_weibull(rows: int, groups: int, slopes: bool = True) -> pd.DataFrame:
    """Group intercepts and slopes, with about 30% of the rows right-censored."""
    rng = np.random.default_rng(0)
    g, x = rng.integers(groups, size=rows), rng.normal(size=rows)
    slope = 0.3 + slopes * rng.normal(0, 0.2, groups)
    time = np.exp(2 + rng.normal(0, 0.5, groups)[g] + slope[g] * x) * rng.weibull(1.5, rows)
    end = rng.exponential(20, rows)
    return pd.DataFrame(
        {"time": np.minimum(time, end), "status": 1 * (time <= end), "x": x, "g": g}
    )


def _survival(
    name: str, data: pd.DataFrame, right: str, family: str = "weibull", **options
) -> Case:
    data = data.assign(kind=np.where(data.status == 1, "none", "right"))
    bambi_formula = f"censored(time, kind) ~ {right.replace('||', '|')}"
    return Case(name, data, f"Surv(time, status) ~ {right}", bambi_formula, family, **options)


def _alike(name: str, data: pd.DataFrame, formula: str, family: str, **options) -> Case:
    return Case(name, data, formula, formula.replace("||", "|"), family, **options)


def _with_zeros(data: pd.DataFrame, kind: str, zeros: str) -> Case:
    main, family = "count ~ spp + mined + (1|site)", "negativebinomial"
    ours, theirs = [main, f"{zeros} ~ mined"], [main, "psi ~ mined"]
    name = f"salamanders, {kind.replace('_', '-')}"
    return Case(name, data, ours, theirs, family, bambi_family=f"{kind}_{family}")


def cases() -> list[Case]:
    beetles, discs = fs.load_dataset("simulated_beetles"), fs.load_dataset("leaf_discs")
    if SHARED.is_dir():
        beetles = pd.read_csv(SHARED / "beetles.csv").set_axis(beetles.columns, axis=1)
    found = [
        _alike("beetles", beetles, "t ~ 1 + (1|trial)", "exponential"),
        _alike(
            "beetles, identity link",
            beetles.query("defence == 'disarm'"),
            "t ~ 1 + (1|trial)",
            "exponential",
            link="identity",
            priors={"Intercept": "normal(150, 50)", "1|trial_sigma": "normal(0, 10)"},
        ),
        _alike("leaf discs", discs, "p(count, 10) ~ time + (time||beaker)", "binomial"),
        _survival("kidney", fs.load_dataset("kidney"), "age + sex + (1|id)"),
    ]
    if SHARED.is_dir():
        data = {path.stem: pd.read_csv(path) for path in SHARED.glob("*.csv")}
        verbagg = "y ~ Anger + Gender + btype + situ + (1|id) + (1|item)"
        found += [
            _survival("rats", data["rats"], "rx + (1|litter)", "lognormal"),
            _survival("diabetic", data["diabetic"], "trt + risk + (1|id)"),
            _alike("cbpp", data["cbpp"], "p(incidence, size) ~ C(period) + (1|herd)", "binomial"),
            _alike(
                "sleepstudy", data["sleepstudy"], "Reaction ~ Days + (Days||Subject)", "gaussian"
            ),
            _alike("verbagg", data["verbagg"], verbagg, "bernoulli"),
            _with_zeros(data["salamanders"], "zero_inflated", "zi"),
            _with_zeros(data["salamanders"], "hurdle", "hu"),
            _alike(
                "selenium",
                data["selenium"].query("conc > 0"),
                "p(dead, total) ~ C(type) * log(conc)",
                "binomial",
            ),
            Case(
                "earthworms",
                data["earthworms"],
                ["p(number, total) ~ log(dose)", "ceiling ~ 1"],
                "",
                "binomial",
            ),
            Case("mcycle", data["mcycle"], "accel ~ s(times, k=20)", "", "gaussian"),
        ]
    return [
        *found,
        _survival("simulated, 5,000 rows", simulated_weibull(5_000, 50), "x + (x||g)"),
        _survival("simulated, 50,000 rows", simulated_weibull(50_000, 1_000), "x + (x||g)"),
    ]
