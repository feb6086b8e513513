"""The kinds of prediction, as draws."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from formulasurv.data.expressions import as_numbers
from formulasurv.data.frames import refuse_rows
from formulasurv.errors import DataError, unknown
from formulasurv.formula.syntax import columns_of
from formulasurv.helpers.arrays import Floats, chunks
from formulasurv.helpers.threads import map_pieces
from formulasurv.likelihood import Records, Support
from formulasurv.predict import means, simulate
from formulasurv.predict.batch import Batch
from formulasurv.predict.curves import AveragedCurves, Curves, score
from formulasurv.predict.grid import Grid
from formulasurv.predict.merging import merge_rows
from formulasurv.predict.mixture import Mixture, mixtures
from formulasurv.spec import Linear, Specification
from formulasurv.spec.outcome.response import read_trials, read_window

_CURVES = ("survival", "cdf", "hazard", "cumhaz", "rmst", "quantile")
_FEW_ROWS = 10
_MERGED_CELLS = 256
"""About how many cells a draw is left with, once its rows have been merged."""


@dataclass(frozen=True)
class Quantity:
    """A checked request for one kind of prediction."""

    spec: Specification
    kind: str
    at: Floats | None
    given: float | str
    """A time that was survived, or the column that holds one for each row."""

    @classmethod
    def of(cls, spec: Specification, kind: str, at: Any = None, given: Any = None) -> "Quantity":
        if kind not in (kinds := _kinds(spec)):
            raise ValueError(
                unknown(f"kind of {spec.distribution.family.name} prediction", kind, kinds)
            )
        if (at is None) == (kind in (*_CURVES, "count")):
            wanted = "probabilities" if kind == "quantile" else "times"
            raise ValueError(
                f"{kind!r} " + (f"needs {wanted} in at=." if at is None else "takes no at=.")
            )
        if at is not None:
            at = np.atleast_1d(np.asarray(at, dtype=float))
            valid = (at > 0) & (at < 1) if kind == "quantile" else (at >= 0) & (at < np.inf)
            if at.ndim > 1 or not at.size or not valid.all():
                wanted = (
                    "probabilities between 0 and 1" if kind == "quantile" else "finite times from 0"
                )
                raise ValueError(f"at= must be a list of {wanted}.")
        if given is not None:
            if not _has_curves(spec) or kind not in (*_CURVES, "mean", "response"):
                raise ValueError(f"given= conditions event times on survival; {kind!r} is not one.")
            if isinstance(given, str) and given:
                return cls(spec, kind, at, given)
            if not (isinstance(given, Real) and 0 <= float(given) < np.inf):
                raise ValueError(
                    "given= must be one finite time from 0, or the name of a column that has one "
                    "for each row."
                )
        return cls(spec, kind, at, float(given or 0.0))

    @property
    def points(self) -> Floats:
        """`at`, or one stand-in where the kind takes none."""
        return np.zeros(1) if self.at is None else self.at

    @property
    def is_count(self) -> bool:
        return self.kind == "response" and self.spec.distribution.family.support.discrete

    @property
    def of_individuals(self) -> bool:
        """Whether it describes an individual, and is not a count out of several."""
        if self.spec.distribution.family.support is Support.SUCCESSES:
            return self.kind not in ("mean", "response")
        return self.kind != "count"

    @property
    def _reads_response_terms(self) -> bool:
        is_time = self.spec.distribution.family.support is Support.TIME
        return self.kind == "count" or (self.kind in ("mean", "response") and not is_time)

    @property
    def columns(self) -> list[str]:
        """What new rows must hold besides the predictors."""
        if isinstance(self.given, str):
            return [self.given]
        left = self.spec.outcome.left
        nodes = [
            left.trials,
            left.failures,
            left.failures and left.value,
            left.window_lower,
            left.window_upper,
        ]
        return columns_of(*nodes) if self._reads_response_terms else []

    def given_times(self, frame: pd.DataFrame) -> Floats:
        """The time that each row is known to have survived."""
        if not isinstance(self.given, str):
            return np.full(len(frame), self.given)
        if frame[self.given].dtype.kind in "Mmb":
            raise DataError(
                f"given={self.given!r} must hold times as plain numbers, in the response's unit."
            )
        times = as_numbers(frame[self.given], self.given)
        problem = f"given={self.given!r} must hold finite times from 0"
        refuse_rows(~(times >= 0) | np.isinf(times), frame, problem, "", times)
        return times

    def draws(
        self, linear: Linear, rng: np.random.Generator, row_weight: Floats | None = None
    ) -> Floats:
        """As (draws, rows, at). With `row_weight`, the rows are averaged into one."""
        rows = self.records(linear.frame)
        if self.kind == "response":
            if row_weight is not None:
                raise ValueError("A single response cannot be standardised; ask for the 'mean'.")
            return simulate.simulate(self.spec.distribution, linear.sampled_values(rng), rows, rng)[
                ..., None
            ]
        if self.kind == "linear":
            values = linear.values()[0][..., None]
            return (
                values if row_weight is None else np.average(values, 1, row_weight, keepdims=True)
            )
        rows, is_simple = _simplified(linear, rows)
        shares = None if row_weight is None else row_weight / row_weight.sum()
        merges = is_simple and shares is not None and not isinstance(self.given, str)

        def under(draws: slice) -> Floats:
            if shares is not None and merges:
                batch, merged = merge_rows(linear.at_draws(draws), shares)
                return self._of_batch(batch, rows, merged, may_merge=True)
            return self._of_batch(Batch.of(linear.at_draws(draws)), rows, shares)

        parts = chunks(linear.count, _MERGED_CELLS if merges else len(linear))
        return np.concatenate(map_pieces(under, parts))

    def grid(self, linear: Linear) -> Grid | None:
        """A quicker way to each row's draws, where those are integrals."""
        is_area = self.kind == "rmst" or (self.kind == "mean" and bool(self.given))
        is_averaged = "average" in linear.modes.values() and self.kind not in ("response", "linear")
        if not (is_area or is_averaged):
            return None
        rows, is_simple = _simplified(linear, self.records(linear.frame))
        if not is_simple:
            return None
        return Grid.of(linear, len(self.points), lambda batch: self._of_batch(batch, rows))

    def _of_batch(
        self, batch: Batch, rows: Records, shares: Floats | None = None, may_merge: bool = False
    ) -> Floats:
        points, (draws, count) = self.points, batch.values[0].shape
        result = np.empty((draws, count if shares is None else 1, len(points)))
        # An average over many rows evens out the errors in their small probabilities.
        is_probability = self.kind in ("survival", "cdf") and (shares is None or count < _FEW_ROWS)
        for_tails = self.kind in ("hazard", "cumhaz") or is_probability or bool(self.given)
        # A row with a given time of its own is conditioned on it before the rows are averaged.
        is_by_row = isinstance(self.given, str)
        given = np.maximum(rows.window_lower, 0) if isinstance(self.given, str) else self.given
        for which, mixture in mixtures(batch, None if is_by_row else shares, may_merge, for_tails):
            each = Curves(mixture, given)
            curves = AveragedCurves(each, shares) if is_by_row and shares is not None else each
            for position, point in enumerate(points):
                result[which, :, position] = self._evaluate(mixture, curves, rows, point)[:, 0]
        return result

    def records(self, frame: pd.DataFrame) -> Records:
        """Each row's trials and window."""
        spec, nothing = self.spec, np.zeros(len(frame))
        if not self._reads_response_terms:
            given = self.given_times(frame)
            return Records.of(nothing, nothing, window_lower=np.where(given > 0, given, -np.inf))
        arguments = spec.outcome.left, spec.distribution.family, spec.evaluator, frame
        low, high = read_window(*arguments)
        return Records.of(
            nothing, nothing, window_lower=low, window_upper=high, trials=read_trials(*arguments)
        )

    @np.errstate(all="ignore")  # wide priors take curves to 0 and to infinity
    def _evaluate(
        self, mixture: Mixture, curves: Curves | AveragedCurves, rows: Records, point: float
    ) -> Floats:
        distribution = mixture.distribution
        if self.kind in _CURVES:
            return getattr(curves, self.kind)(point)
        if self.kind == "mean" and self.given:
            return curves.mean()
        if self.kind == "mean":
            return mixture.average(means.mean(distribution, mixture.linear, rows))
        if self.kind == "count":
            return mixture.average(rows.trials * _share_by(point, mixture, rows))
        natural, family = distribution.natural(mixture.linear), distribution.family
        if self.kind == "probability":
            return mixture.average(distribution.mean(*natural))
        if self.kind in family.derived:
            own = natural[: 1 + len(family.parameters)]
            return mixture.average(family.derived[self.kind](*own))
        return mixture.average(dict(zip(distribution.links, natural, strict=True))[self.kind])


def _simplified(linear: Linear, rows: Records) -> tuple[Records, bool]:
    """One record for all rows if they are alike; and whether they then differ only in location."""
    if any((v != v[0]).any() for v in (rows.trials, rows.window_lower, rows.window_upper)):
        return rows, False
    return rows[:1], Batch.of(linear.at_draws(slice(1))).differs_only_in_location


def _share_by(time: float, mixture: Mixture, rows: Records) -> Floats:
    """The share of a series that has had the event by `time`."""
    if not rows.truncated.any():
        return np.exp(score(mixture, -np.inf, time)) if time > 0 else np.zeros(mixture.shape)
    low, high = rows.window_lower, rows.window_upper
    started = time > np.maximum(low, 0)
    end = np.where(started, np.minimum(time, high), high)
    return np.exp(score(mixture, low, end, window_lower=low, window_upper=high)) * started


def _has_curves(spec: Specification) -> bool:
    family = spec.distribution.family
    return family.support is Support.TIME and family.kernel is not None


def _kinds(spec: Specification) -> list[str]:
    family, kinds = spec.distribution.family, ["mean", "response", "linear"]
    if _has_curves(spec):
        kinds += _CURVES
    kinds += spec.outcome.observation.predictions
    if family.support in (Support.SUCCESSES, Support.BINARY):
        kinds.append("probability")
    return [
        *kinds,
        *(parameter.name for parameter in spec.distribution.parameters),
        *family.derived,
    ]
