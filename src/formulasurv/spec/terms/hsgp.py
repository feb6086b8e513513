"""hsgp(), as Bambi spells it: a Gaussian process as a basis of sines (Riutort-Mayol et al., 2023).

Each weight's prior variance is the covariance function's spectral density at its sine's frequency.
"""

import math
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from formulasurv.data.categories import factorize
from formulasurv.data.frames import refuse_rows
from formulasurv.errors import unknown, warn
from formulasurv.formula.syntax import columns_of
from formulasurv.helpers.arrays import Floats
from formulasurv.priors.distributions import Prior
from formulasurv.spec.coding import MAX_COLUMNS
from formulasurv.spec.terms.smooth import Smooth
from formulasurv.spec.terms.term import Context

_USAGE = "hsgp() takes its variables, m=, one of c= and L=, and optionally by=, cov= and scale=."
_SMOOTHNESS = {"ExpQuad": math.inf, "Matern32": 1.5, "Matern52": 2.5}


class GaussianProcess(Smooth):
    function = "hsgp"
    shape_priors: ClassVar[Mapping[str, Prior]] = {"ell": Prior("inv_gamma", (3.0, 2.0))}

    def learn(self, context: Context) -> None:
        call, frame, keywords = self.call, context.frame, dict(self.call.keywords)
        self.by = keywords.pop("by", None)
        is_complete = set(keywords) - {"cov", "scale"} in ({"m", "c"}, {"m", "L"})
        if not call.arguments or not is_complete or columns_of(*keywords.values()):
            raise call.place.error(_USAGE)
        options = {key: self.evaluator.evaluate(node, frame) for key, node in keywords.items()}
        if not context.is_saved:
            self._check_options(options)
        if (covariance := str(options.get("cov", "ExpQuad"))) not in _SMOOTHNESS:
            raise call.place.error(unknown("covariance", covariance, _SMOOTHNESS))
        self.smoothness = _SMOOTHNESS[covariance]
        self.levels = [None] if self.by is None else factorize(self._labels(frame))[1]

        x = self._inputs(frame)
        self.centre = x.mean(axis=0)
        # As in Bambi, the default prior on the length scale is for inputs that span 1.
        is_scaled = options.get("scale", self.shapes[0] not in context.stated)
        self.unit = float(np.linalg.norm(np.ptp(x, axis=0))) if is_scaled else 1.0
        reach = np.abs(x - self.centre).max(axis=0)
        if not reach.all() and not context.is_saved:
            raise call.place.error("Each variable of hsgp() must vary.")
        boundary = options.get("L", np.multiply(options.get("c", 0), reach))
        self.boundary, sizes = (np.broadcast_to(v, len(reach)) for v in (boundary, options["m"]))
        is_too_wide = sizes.prod(dtype=float) * len(self.levels) > MAX_COLUMNS
        if not (self.boundary > reach).all() or sizes.min() < 2 or is_too_wide:
            raise call.place.error(
                f"hsgp() needs a boundary beyond its data, and 2 to {MAX_COLUMNS:,} terms."
            )
        # In PyMC's order, which is that of the weights in saved fits.
        grids = np.meshgrid(*(np.arange(1, int(size) + 1) for size in sizes))
        half_waves = np.reshape(grids, (len(sizes), -1))
        self.frequencies = half_waves.T * np.pi / (2 * self.boundary / self.unit)

    def columns(self, frame: pd.DataFrame) -> Floats:
        x = self._inputs(frame) - self.centre
        if (np.abs(x) > self.boundary).any():
            warn(f"Some rows lie beyond the boundary of {self.name}, where it means nothing.")
        basis = np.full((len(x), len(self.frequencies)), np.prod(self.boundary / self.unit) ** -0.5)
        for position, frequencies in zip((x + self.boundary).T, self.frequencies.T, strict=True):
            basis *= np.sin(np.outer(position, frequencies) / self.unit)
        return basis if self.by is None else self.by_level(basis, self._labels(frame), self.levels)

    def relative_sds(self, *shapes: Any) -> Any:
        """Roots of the spectral densities in Rasmussen and Williams (2006), section 4.2.1."""
        (ell,), nu, half = shapes, self.smoothness, len(self.centre) / 2
        squares = ell**2 * np.tile((self.frequencies**2).sum(axis=1), len(self.levels))
        if nu == math.inf:
            return (2 * math.pi * ell**2) ** (half / 2) * math.e ** (-squares / 4)
        constant = math.gamma(nu + half) / math.gamma(nu) * (2 * math.pi / nu) ** half
        return constant**0.5 * ell**half * (1 + squares / (2 * nu)) ** (-(nu + half) / 2)

    def _check_options(self, options: dict[str, Any]) -> None:
        for key in options.keys() & {"m", "c", "L"}:
            values = np.asarray(options[key])
            kinds = "i" if key == "m" else "if"
            is_valid = values.dtype.kind in kinds and np.isfinite(values).all()
            if not is_valid or values.size not in (1, len(self.call.arguments)):
                number = "whole number" if key == "m" else "finite number"
                raise self.call.place.error(f"{key}= takes a {number}, or one for each variable.")
        if options.get("scale", True) not in (True, False):
            raise self.call.place.error("scale= takes True or False.")
        if self.by is not None and not columns_of(self.by):
            raise self.by.place.error("by= takes a column's name, without quotes.")

    def _inputs(self, frame: pd.DataFrame) -> Floats:
        x = np.column_stack([self.evaluator.numbers(node, frame) for node in self.call.arguments])
        problem = f"The variables of {self.name} must be finite"
        refuse_rows(~np.isfinite(x).all(axis=1), frame, problem, "")
        return x

    def _labels(self, frame: pd.DataFrame) -> pd.Series:
        assert self.by is not None
        return pd.Series(self.evaluator.evaluate(self.by, frame))
