"""Cross-validation scores, whichever way they were found."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from arviz_stats.utils import ELPDDataLOO, ELPDDataLOOKFold

from formulasurv.crossval.individuals import Individuals, can_spell_out
from formulasurv.errors import counted, listing, warn
from formulasurv.helpers.arrays import Floats, Ints
from formulasurv.helpers.psis import good_k

_MOST_INDIVIDUALS = 5_000_000


def standard_error(values: Floats, repeats: Floats) -> float:
    """Of the total of values that each occur `repeats` times."""
    with np.errstate(all="ignore"):
        squares = repeats @ (values - np.average(values, weights=repeats)) ** 2
        return float(np.sqrt(squares * repeats.sum() / (repeats.sum() - 1)))


@dataclass(frozen=True)
class Scores:
    """One entry for each distinct thing left out."""

    elpd: Floats
    within: Floats
    """Its log predictive density when it is left in."""
    pareto_k: Floats
    repeats: Floats
    """How many such things there are: a whole weight, or else 1."""
    owners: Ints
    """Its position in `labels`: the row or the group that it is reported under."""
    labels: pd.Index
    draws: int
    folds: int | None = None
    failed_refits: Mapping[str, str] = field(default_factory=dict)
    """For each refit that failed its checks, what it left out and what was wrong. Its scores have
    an infinite `pareto_k`."""

    @property
    def total(self) -> float:
        return float(self.repeats @ self.elpd)

    @property
    def unreliable(self) -> pd.Index:
        return self.labels[np.unique(self.owners[self.pareto_k > good_k(self.draws)])]

    @property
    def caveat(self) -> str:
        if len(self.unreliable) == 0:
            return ""
        which = f"{self.labels.name} {listing(self.unreliable)}"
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
            "p": float(self.repeats @ (self.within - self.elpd)),
            "n_samples": self.draws,
            "n_data_points": int(self.repeats.sum()),
            "scale": "log",
            "warning": len(self.unreliable) > 0,
        }
        # az.compare takes each entry for one individual. Given no entries, it refuses to compare.
        elpd_i = pareto_k = None
        if can_spell_out(self.repeats, _MOST_INDIVIDUALS):
            each = Individuals(self.owners, self.repeats, self.labels)
            elpd_i, pareto_k = (each.label(v[each.units]) for v in (self.elpd, self.pareto_k))
        if self.folds:
            return ELPDDataLOOKFold(**common, elpd_i=elpd_i, good_k=None, n_folds=self.folds)
        return ELPDDataLOO(**common, elpd_i=elpd_i, good_k=good_k(self.draws), pareto_k=pareto_k)
