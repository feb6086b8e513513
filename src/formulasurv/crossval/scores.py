"""Cross-validation scores, whichever way they were found."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from arviz_stats.utils import ELPDDataLOO, ELPDDataLOOKFold

from formulasurv.crossval.individuals import Individuals, can_repeat
from formulasurv.crossval.units import Units
from formulasurv.errors import counted, listing, warn
from formulasurv.helpers.arrays import Floats, Ints
from formulasurv.helpers.psis import good_k

_MOST_INDIVIDUALS = 5_000_000


def standard_error(values: Floats, repeats: Floats) -> float:
    """Of the total of values that each occur `repeats` times: sqrt(n var), for n in all."""
    with np.errstate(all="ignore"):
        squares = repeats @ (values - np.average(values, weights=repeats)) ** 2
        return float(np.sqrt(squares * repeats.sum() / (repeats.sum() - 1)))


@dataclass(frozen=True)
class Scores:
    """One entry for each unit; in K-fold, one for each fold that has some of its individuals."""

    units: Units
    unit: Ints
    """Which of them the entry is for."""
    repeats: Floats
    """How many individuals it stands for: a whole weight, or else 1."""
    elpd: Floats
    """The log predictive density of one of them, when it is left out."""
    lpd: Floats
    """The same when it is left in. The differences add up to the effective number of parameters."""
    pareto_k: Floats
    draws: int
    failed_refits: Mapping[str, str]
    """For each refit that failed its checks, what it left out and what was wrong. Its scores have
    an infinite `pareto_k`."""
    folds: int | None = None

    @property
    def total(self) -> float:
        return float(self.repeats @ self.elpd)

    @property
    def unreliable(self) -> pd.Index:
        doubtful = self.unit[self.pareto_k > good_k(self.draws)]
        return self.units.labels[np.unique(self.units.label_codes[doubtful])]

    @property
    def caveat(self) -> str:
        if len(self.unreliable) == 0:
            return ""
        which = f"{self.units.labels.name} {listing(self.unreliable)}"
        if self.failed_refits:
            first, problem = next(iter(self.failed_refits.items()))
            refits = counted(len(self.failed_refits), "refit")
            return (
                f"The scores of {which} are unreliable: {refits} failed the checks that a fit must "
                f"pass. Without {first}: {problem}"
            )
        if self.folds:
            return f"The scores of {which} are unreliable: their Pareto k is high."
        return (
            f"The scores of {which} are unreliable: their Pareto k is high, and no refit mended "
            f"them. Allow more refits with refit=, or use kfold()."
        )

    def to_arviz(self) -> Any:
        """Also warns of any scores that are unreliable."""
        if self.caveat:
            warn(self.caveat)
        common = {
            "elpd": self.total,
            "se": standard_error(self.elpd, self.repeats),
            "p": float(self.repeats @ (self.lpd - self.elpd)),
            "n_samples": self.draws,
            "n_data_points": int(self.repeats.sum()),
            "scale": "log",
            "warning": len(self.unreliable) > 0,
        }
        # az.compare takes each entry for one individual. Given no entries, it refuses to compare.
        elpd_i = pareto_k = None
        if can_repeat(self.repeats, _MOST_INDIVIDUALS):
            each = Individuals(self.units.label_codes[self.unit], self.repeats, self.units.labels)
            elpd_i, pareto_k = (each.label(v[each.units]) for v in (self.elpd, self.pareto_k))
        if self.folds:
            return ELPDDataLOOKFold(**common, elpd_i=elpd_i, good_k=None, n_folds=self.folds)
        return ELPDDataLOO(**common, elpd_i=elpd_i, good_k=good_k(self.draws), pareto_k=pareto_k)
