"""hsgp() terms: a Gaussian process as a basis of sines (Riutort-Mayol et al., 2023).

They have Bambi's spelling. Bambi 0.21 cannot build its own with PyMC 6.5, so it is given the
basis as an ordinary term, whose prior comes from PyMC's spectral densities.
"""

from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
from bambi.backend.utils import GP_KERNELS
from pymc.gp.hsgp_approx import calc_eigenvalues

from formulasurv.arrays import Floats
from formulasurv.description import Description, Draws
from formulasurv.engines.bambi.priors import add_variable
from formulasurv.errors import DataError, listing, unknown, warn
from formulasurv.formula.coding import MAX_COLUMNS, Name
from formulasurv.formula.frames import refuse_rows
from formulasurv.formula.levels import factorize, match_levels
from formulasurv.formula.syntax import columns_of

_USAGE = "hsgp() takes its variables, m=, one of c= and L=, and optionally by=, cov= and scale=."


class Smooth:
    def __init__(self, description: Description, name: str) -> None:
        self.description, self.name = description, name
        self.call = call = description.smooths[name][1]
        self.suffixes = {Name(f"{name}_{part}"): f"_{part}" for part in ("sigma", "ell")}
        self.suffixes[Name(f"{name}_weights")] = ""
        keywords = dict(call.keywords)
        self.by = keywords.pop("by", None)
        required = set(keywords) - {"cov", "scale"}
        if (
            not call.arguments
            or required not in ({"m", "c"}, {"m", "L"})
            or columns_of(*keywords.values())
        ):
            raise call.place.error(_USAGE)
        options = {
            key: description.evaluator.evaluate(node, description.frame)
            for key, node in keywords.items()
        }
        self.kernel = options.get("cov", "ExpQuad")
        if self.kernel not in GP_KERNELS:
            raise call.place.error(unknown("covariance", self.kernel, GP_KERNELS))
        self.levels = [None] if self.by is None else factorize(self._labels(description.frame))[1]

        x = self._inputs(description.frame)
        self.centre = x.mean(axis=0)
        # As in Bambi, the default prior on the length scale is for inputs that span 1.
        is_scaled = options.get("scale", Name(f"{name}_ell") not in description.priors.stated)
        self.unit = float(np.linalg.norm(np.ptp(x, axis=0))) if is_scaled else 1.0
        reach = np.abs(x - self.centre).max(axis=0)
        self.boundary = np.broadcast_to(
            options.get("L", np.multiply(options.get("c", 0), reach)), len(reach)
        )
        sizes = np.broadcast_to(options["m"], len(reach))
        if (
            not (self.boundary > reach).all()
            or sizes.min() < 2
            or sizes.prod() * len(self.levels) > MAX_COLUMNS
        ):
            raise call.place.error(
                f"hsgp() needs a boundary beyond its data, and 2 to {MAX_COLUMNS:,} terms."
            )
        self.frequencies = np.sqrt(
            calc_eigenvalues(self.boundary / self.unit, list(map(int, sizes)))
        )

    def basis(self, frame: pd.DataFrame) -> Floats:
        """(weights, rows)."""
        x = self._inputs(frame) - self.centre
        if (np.abs(x) > self.boundary).any():
            warn(f"Some rows lie beyond the boundary of {self.name}, where it means nothing.")
        basis = np.ones((len(self.frequencies), len(frame)))
        for values, boundary, frequencies in zip(
            x.T, self.boundary, self.frequencies.T, strict=True
        ):
            basis *= np.sin(np.outer(frequencies, values + boundary) / self.unit) / np.sqrt(
                boundary / self.unit
            )
        if self.by is None:
            return basis
        codes, unseen = match_levels(self._labels(frame), self.levels)
        if unseen:
            raise DataError(f"{self.name} was not fitted to {listing(unseen)}.")
        return np.vstack([basis * (codes == code) for code in range(len(self.levels))])

    def weights(self, label: str, dims: Any = None) -> Any:
        """Adds the term's variables to the PyMC model being built."""
        priors = self.description.priors.scalars
        parts = [
            add_variable(priors[Name(f"{self.name}_{p}")], f"{label}_{p}") for p in ("sigma", "ell")
        ]
        covariance = GP_KERNELS[self.kernel]["fn"](*parts, input_dim=len(self.centre))
        density = covariance.power_spectral_density(self.frequencies)
        # The floor keeps the root's slope finite where high frequencies have underflowed.
        spread = pm.math.concatenate([pm.math.sqrt(density + 1e-200)] * len(self.levels))
        raw = pm.Normal(f"{label}_raw", shape=len(self.frequencies) * len(self.levels))
        return pm.Deterministic(label, raw * spread, dims=dims)

    def prior_draws(self, count: int, rng: np.random.Generator) -> Draws:
        with pm.Model() as model:
            self.weights("term")
        drawn = pm.draw([model[f"term{suffix}"] for suffix in self.suffixes.values()], count, rng)
        return dict(zip(self.suffixes, drawn, strict=True))

    def _inputs(self, frame: pd.DataFrame) -> Floats:
        x = np.column_stack(
            [self.description.evaluator.numbers(node, frame) for node in self.call.arguments]
        )
        refuse_rows(
            ~np.isfinite(x).all(axis=1), frame, f"The variables of {self.name} must be finite", ""
        )
        return x

    def _labels(self, frame: pd.DataFrame) -> pd.Series:
        return pd.Series(self.description.evaluator.evaluate(self.by, frame))
