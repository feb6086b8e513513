"""Effects that each level of a factor has for itself: lme4's random effects."""

import itertools
from collections.abc import Mapping
from functools import reduce

import numpy as np
import pandas as pd

from formulasurv.data.levels import Factor
from formulasurv.errors import DataError, PriorError
from formulasurv.formula.right_side import GroupTerm
from formulasurv.helpers.arrays import Floats, Ints
from formulasurv.priors.correlation import correlation_factor, partial_priors
from formulasurv.priors.distributions import Prior
from formulasurv.priors.notation import LKJ
from formulasurv.spec.coding import Coding
from formulasurv.spec.names import INTERCEPT, Draws, Name
from formulasurv.spec.priors.assignment import WIDTH, Assigner, PredictorScale, Priors
from formulasurv.spec.terms.term import Context, Term

MAX_EFFECTS = 50
_DEFAULT_LKJ = LKJ(2.0)


class Group(Term):
    summary_order = 2
    factor: Factor
    length: int

    def __init__(self, term: GroupTerm, factor: Factor, context: Context) -> None:
        self.factor, self.length = factor, len(factor.levels)
        self.coding = Coding(
            term.effects, context.evaluator, context.frame, context.allows_controls
        )
        names, prefix = self.coding.names, context.prefix
        if len(names) > MAX_EFFECTS:
            raise DataError(
                f"Each level of {factor.name!r} would have {len(names):,} effects and the limit is "
                f"{MAX_EFFECTS}. Nest the factors instead: (1|a/b)."
            )
        self.coefficients = self.effects = [
            Name(f"{prefix}{'1' if slope == INTERCEPT else slope}|{factor.name}", label)
            for slope, label in names
        ]
        self.scales = [Name(f"{variable}_sigma", label) for variable, label in self.effects]
        self.correlation = f"{prefix}{factor.name}_corr"
        self.correlations = {
            (i, j): Name(self.correlation, f"{names[i]}, {names[j]}")
            for i, j in itertools.combinations(range(len(names)), 2)
            if term.correlated
        }
        """The name of each correlation, by the positions of its two effects."""
        self.summarised = [*self.scales, *self.correlations.values()]

    def columns(self, frame: pd.DataFrame) -> Floats:
        return self.coding.matrix(frame)

    def value(self, draws: Draws, columns: Floats, codes: Mapping[str, Ints]) -> Floats:
        levels, pairs = codes[self.factor.name], zip(self.effects, columns.T, strict=True)
        return reduce(np.add, (np.take(draws[name], levels, axis=1) * x for name, x in pairs))

    def assign_priors(self, assigner: Assigner, columns: Floats, scale: PredictorScale) -> None:
        """Where a coefficient's default was widened, its slopes may vary as much more."""
        sizes = assigner.column_scales(self.coding, columns)
        ratios = np.array([scale.widenings.get(name, 1.0) for name in self.coding.names])
        # Effects are at predictors = 0, where slopes far from their data spread the levels out.
        moves = np.linalg.inv(sizes.centring) / sizes.spread
        usual, widened = (np.linalg.norm(moves * r, axis=1) * scale.change for r in (1.0, ratios))
        for name, usual_mean, mean in zip(self.scales, usual, widened, strict=True):
            if name in assigner.wider:
                mean = max(mean, 1 / assigner.wider[name].arguments[0])
            if mean > usual_mean:
                assigner.wider[name] = Prior("exponential", (1 / mean,))
            assigner.assign_scale(name, usual_mean)
            assigner.priors.unpooled_scales[name] = WIDTH * mean
        if self.correlations:
            prior = assigner.stated.find(Name(self.correlation)) or _DEFAULT_LKJ
            if not isinstance(prior, LKJ):
                raise PriorError(f"The prior for {self.correlation!r} must be lkj(eta).")
            assigner.priors.correlations[self.correlation] = prior

    def draw(self, draws: Draws, priors: Priors, rng: np.random.Generator) -> Draws:
        correlations, size, count = {}, len(self.effects), len(draws[self.scales[0]])
        if self.correlations:
            partials = partial_priors(size, priors.correlations[self.correlation].eta)
            shares = np.column_stack([prior.quantile(rng.random(count)) for prior in partials])
            correlations = self.name_correlations(correlation_factor(shares, size))
        return correlations | self.draw_effects({**draws, **correlations}, self.length, rng)

    def draw_effects(
        self, draws: Draws, levels: int, rng: np.random.Generator
    ) -> dict[Name, Floats]:
        """For so many new levels, given the scales and correlations."""
        cholesky = self.covariance_factor(draws)
        effects = cholesky @ rng.standard_normal((*cholesky.shape[:2], levels))
        return dict(zip(self.effects, effects.transpose(1, 0, 2), strict=True))

    def name_correlations(self, cholesky: Floats) -> dict[Name, Floats]:
        """The correlations, from draws of their matrix's Cholesky factor."""
        return {
            name: (cholesky[:, i] * cholesky[:, j]).sum(axis=1)
            for (i, j), name in self.correlations.items()
        }

    def correlation_matrix(self, draws: Draws) -> Floats:
        matrix = np.tile(np.eye(len(self.scales)), (len(draws[self.scales[0]]), 1, 1))
        for (i, j), name in self.correlations.items():
            matrix[:, i, j] = matrix[:, j, i] = draws[name] * (1 - 1e-12)  # never singular
        return matrix

    def covariance_factor(self, draws: Draws) -> Floats:
        """The Cholesky factor of a level's covariance: (draws, effects, effects)."""
        scales = np.column_stack([draws[name] for name in self.scales])
        return scales[:, :, None] * np.linalg.cholesky(self.correlation_matrix(draws))
