"""The kinds of prediction, as draws."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from formulasurv.data.expressions import as_numbers
from formulasurv.data.frames import refuse_rows
from formulasurv.errors import DataError
from formulasurv.formula.syntax import columns_of
from formulasurv.helpers.arrays import Floats, chunks
from formulasurv.helpers.threads import map_pieces
from formulasurv.likelihood import LOCATION, Distribution, Records, Support
from formulasurv.likelihood.modifiers.cure import CURE
from formulasurv.predict import elementwise
from formulasurv.predict.available import CURVES, OF_STATES, check_kind, checked_along, has_curves
from formulasurv.predict.batch import Batch
from formulasurv.predict.curves import AveragedCurves, Curves
from formulasurv.predict.grid import Grid
from formulasurv.predict.merging import merge_rows
from formulasurv.predict.mixture import Mixture, mixtures, with_mean_shares
from formulasurv.predict.simulate import simulate
from formulasurv.spec import Linear, Specification
from formulasurv.spec.outcome.response import read_trials, read_window

OF_FIRST_EVENT = ("survival", "cdf", "rmst", "quantile")
_TAKE_GIVEN = (*CURVES, *OF_STATES, "incidence", "mean", "response")
_OF_RECURRENT = ("count", "hazard", "cumhaz", "rmst")
"""The first three count every event. The last is only quicker that way."""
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
    along: str | None = None
    """The predictor that an effective dose is a value of."""
    uncured: bool = False
    of_series: bool = False
    """Whether a mean or a response is a count of running totals, and not one individual's time."""

    @classmethod
    def of(
        cls,
        spec: Specification,
        kind: str,
        at: Any = None,
        given: Any = None,
        along: str | None = None,
        uncured: bool = False,
    ) -> Quantity:
        check_kind(spec, kind)
        has_series = spec.outcome.left.time is not None
        if kind == "effective_dose":
            along, at = checked_along(spec, along), 0.5 if at is None else at
            if has_series:  # the curve's end is the share who will have the event
                kind, along, uncured = "quantile", None, CURE in spec.distribution.modifiers
        elif along is not None:
            raise ValueError(f"{kind!r} takes no along=, which is for 'effective_dose'.")
        of_series = has_series and kind in ("mean", "response")
        if of_series and (given is not None or uncured):
            raise ValueError(
                f"On running totals {kind!r} is a count, which takes no given= or uncured=. For "
                "the mean time to the event, ask for 'mean_time'."
            )
        kind = "mean" if kind == "mean_time" else kind
        if uncured:
            _check_uncured(spec, kind)
        if kind in (*CURVES, *OF_STATES, "incidence", "count", "effective_dose"):
            at = _checked_points(kind, at)
        elif at is not None:
            raise ValueError(f"{kind!r} takes no at=.")
        if given is not None:
            counts_histories = kind == "count" and spec.outcome.histories is not None
            if not has_curves(spec) or not (kind in _TAKE_GIVEN or counts_histories):
                raise ValueError(f"given= conditions event times on survival; {kind!r} is not one.")
            if isinstance(given, str) and given:
                return cls(spec, kind, at, given, uncured=uncured)
            if not (isinstance(given, Real) and 0 <= float(given) < np.inf):
                raise ValueError(
                    "given= must be one finite time from 0, or the name of a column that has one "
                    "for each row."
                )
        return cls(spec, kind, at, float(given or 0.0), along, uncured, of_series)

    @property
    def points(self) -> Floats:
        """`at`, or one stand-in where the kind takes none."""
        return np.zeros(1) if self.at is None else self.at

    @property
    def entries(self) -> dict[str, list[Any]]:
        """The causes or the states, if there is a result for each: their labels, by that word."""
        histories = self.spec.outcome.histories
        if histories is None or not self.spec.has_causes:
            return {}
        if self.kind in OF_STATES:
            return {"state": list(histories.scheme.states)}
        if self.kind in ("incidence", "count"):
            return {"cause": histories.scheme.causes}
        if self.kind in OF_FIRST_EVENT:
            return {}
        return {"cause": [own.label for own in histories.scheme.transitions]}

    @property
    def entry_labels(self) -> list[dict[str, Any]]:
        """The same one by one, or a single empty one."""
        return [{word: label} for word, own in self.entries.items() for label in own] or [{}]

    @property
    def size(self) -> int:
        """How many results each row has."""
        return len(self.points) * len(self.entry_labels)

    @property
    def is_of_one_time(self) -> bool:
        """Whether one distribution of the time to an event gives it, for constant predictors."""
        histories = self.spec.outcome.histories
        recurs = histories is not None and histories.scheme.recurrent.any()
        return not (self.spec.has_causes or (recurs and self.kind in _OF_RECURRENT))

    @property
    def is_count(self) -> bool:
        return self.kind == "response" and (
            self.of_series or self.spec.distribution.family.support.discrete
        )

    @property
    def of_individuals(self) -> bool:
        """Whether it describes an individual, and is not a count out of several."""
        if self.spec.distribution.family.support is Support.SUCCESSES:
            return self.kind not in ("mean", "response")
        return self.kind != "count" and not self.of_series

    @property
    def _reads_response_terms(self) -> bool:
        """Whether it depends on the rows' trials() and trunc()."""
        is_time = self.spec.distribution.family.support is Support.TIME
        is_total = self.of_series or (self.kind == "count" and self.spec.outcome.histories is None)
        return is_total or (self.kind in ("mean", "response") and not is_time)

    @property
    def columns(self) -> list[str]:
        """What new rows must hold besides the predictors."""
        if isinstance(self.given, str):
            return [self.given]
        if not self._reads_response_terms:
            return []
        left = self.spec.outcome.left
        time = left.time if self.of_series else None
        return columns_of(*left.trials_nodes, left.window_lower, left.window_upper, time)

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
            distribution, values = self.spec.distribution, linear.sampled_values(rng)
            if self.uncured:
                distribution, values = distribution.inner, values[:-1]
            return simulate(distribution, values, rows, rng)[..., None]
        if self.kind == "linear":
            eta = linear.values()[0][..., None]
            is_dosed = self.spec.predictors[LOCATION].population.coding.is_dosed(linear.frame)
            eta[:, ~is_dosed] *= np.inf  # a control is at the end of the curve
            return eta if row_weight is None else np.average(eta, 1, row_weight, keepdims=True)
        rows, only_location_differs = _simplified(linear, rows)
        shares = None if row_weight is None else row_weight / row_weight.sum()
        merges = only_location_differs and shares is not None and not isinstance(self.given, str)

        def of_draws(draws: slice) -> Floats:
            if shares is not None and merges:
                batch, merged = merge_rows(linear.at_draws(draws), shares)
                return self.of_batch(batch, rows, merged, may_merge=True)
            return self.of_batch(Batch.of(linear.at_draws(draws)), rows, shares)

        parts = chunks(linear.count, _MERGED_CELLS if merges else len(linear))
        return np.concatenate(map_pieces(of_draws, parts))

    def grid(self, linear: Linear) -> Grid | None:
        """An interpolation grid for the rows' draws, if each would otherwise take an integral."""
        is_area = self.kind == "rmst" or (self.kind == "mean" and bool(self.given))
        is_averaged = "average" in linear.modes.values() and self.kind not in ("response", "linear")
        if not (is_area or is_averaged):
            return None
        rows, only_location_differs = _simplified(linear, self.records(linear.frame))
        if not only_location_differs:
            return None
        return Grid.of(linear, len(self.points), lambda batch: self.of_batch(batch, rows))

    def of_batch(
        self, batch: Batch, rows: Records, shares: Floats | None = None, may_merge: bool = False
    ) -> Floats:
        """As `draws`, for one batch. `may_merge` is as in `mixtures`."""
        if not (self._reads_response_terms and rows.truncated.any()):
            batch = with_mean_shares(batch)
        points, (draws, count) = self.points, batch.values[0].shape
        result = np.empty((draws, count if shares is None else 1, len(points)))
        # An average over many rows evens out the errors in their small probabilities.
        is_probability = self.kind in ("survival", "cdf") and (shares is None or count < _FEW_ROWS)
        for_tails = self.kind in ("hazard", "cumhaz") or is_probability or bool(self.given)
        # A row with a given time of its own is conditioned on it before the rows are averaged.
        is_by_row = isinstance(self.given, str)
        if is_by_row and self.uncured and shares is not None:
            raise ValueError("An average over the uncured takes one time in given=, not a column.")
        given = np.maximum(rows.window_lower, 0) if isinstance(self.given, str) else self.given
        for which, mixture in mixtures(batch, None if is_by_row else shares, may_merge, for_tails):
            mixture = mixture.uncured() if self.uncured else mixture
            each = Curves(mixture, given)
            curves = AveragedCurves(each, shares) if is_by_row and shares is not None else each
            for position, point in enumerate(points):
                result[which, :, position] = self._evaluate(mixture, curves, rows, point)[:, 0]
        return result

    def records(self, frame: pd.DataFrame) -> Records:
        """Each row's trials and truncation, in records whose responses are only stand-ins."""
        spec, zeros = self.spec, np.zeros(len(frame))
        if not self._reads_response_terms:
            given = self.given_times(frame)
            return Records.of(zeros, zeros, window_lower=np.where(given > 0, given, -np.inf))
        arguments = spec.outcome.left, spec.distribution.family, spec.evaluator, frame
        (low, high), trials = read_window(*arguments), read_trials(*arguments)
        return Records.of(zeros, zeros, window_lower=low, window_upper=high, trials=trials)

    @np.errstate(all="ignore")  # wide priors take curves to 0 and to infinity
    def _evaluate(
        self, mixture: Mixture, curves: Curves | AveragedCurves, rows: Records, point: float
    ) -> Floats:
        distribution = mixture.distribution
        if self.kind in CURVES:
            if distribution.family.support is Support.NON_NEGATIVE:  # at 0, the zeros have passed
                point = max(point, float(np.finfo(float).tiny))
            return getattr(curves, self.kind)(point)
        if self.kind == "mean" and self.given:
            return curves.mean()
        if self.kind == "mean":
            return mixture.average(elementwise.mean(distribution, mixture.linear, rows))
        if self.kind == "count":
            return mixture.average(rows.trials * _share_by(point, mixture, rows))
        return mixture.average(parameter_values(distribution, mixture.linear, self.kind))


def parameter_values(distribution: Distribution, linear: list[Floats], name: str) -> Floats:
    """Of one of the distribution's parameters, one that is derived from them, or "probability"."""
    natural, family = distribution.natural(linear), distribution.family
    if name == "probability":
        return distribution.mean(*natural)
    if name in family.derived:
        return family.derived[name](*natural[: 1 + len(family.parameters)])
    return dict(zip(distribution.links, natural, strict=True))[name]


def _check_uncured(spec: Specification, kind: str) -> None:
    if CURE not in spec.distribution.modifiers:
        raise ValueError(
            "uncured=True needs a model with a cured share. Add the formula 'cure ~ 1'."
        )
    if kind not in (*CURVES, "mean", "response"):
        raise ValueError(f"uncured=True is for event times and their curves; {kind!r} is not one.")


def _checked_points(kind: str, at: Any) -> Floats:
    is_quantile = kind in ("quantile", "effective_dose")
    if at is None:
        raise ValueError(f"{kind!r} needs {'probabilities' if is_quantile else 'times'} in at=.")
    at = np.atleast_1d(np.asarray(at, dtype=float))
    valid = (at > 0) & (at < 1) if is_quantile else (at >= 0) & (at < np.inf)
    if at.ndim > 1 or not at.size or not valid.all():
        wanted = "probabilities between 0 and 1" if is_quantile else "finite times from 0"
        raise ValueError(f"at= must be a list of {wanted}.")
    return at


def _simplified(linear: Linear, rows: Records) -> tuple[Records, bool]:
    """The records, cut to one if all are alike; and whether the rows differ only in location."""
    if any((v != v[0]).any() for v in (rows.trials, rows.window_lower, rows.window_upper)):
        return rows, False
    return rows[:1], Batch.of(linear.at_draws(slice(1))).differs_only_in_location


def _share_by(time: Floats | float, mixture: Mixture, rows: Records) -> Floats:
    """The share of a series that has had the event by `time`."""
    if not rows.truncated.any():
        return np.exp(mixture.log_probability(-np.inf, np.where(time > 0, time, 1))) * (time > 0)
    low, high = rows.window_lower, rows.window_upper
    started = time > np.maximum(low, 0)
    end = np.where(started, np.minimum(time, high), high)
    fields = {"lower": low, "upper": end, "window_lower": low, "window_upper": high}
    log_share = elementwise.log_probability(mixture.distribution, mixture.linear, **fields)
    return np.exp(log_share) * started
