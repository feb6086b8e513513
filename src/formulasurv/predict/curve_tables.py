"""Fitted curves for some of the data's records: what the data's own curves estimate."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from formulasurv.helpers.arrays import Floats, Ints, thin
from formulasurv.inference import Posterior
from formulasurv.likelihood import Records
from formulasurv.likelihood.aalen_johansen import starting_shares
from formulasurv.predict.histories.kinds import KINDS
from formulasurv.predict.histories.mean_hazard import MeanHazard
from formulasurv.predict.individuals import Followed, individuals
from formulasurv.predict.intervals import interval
from formulasurv.predict.paths import Paths
from formulasurv.predict.pointwise import thin_draws
from formulasurv.predict.prediction import average_table, by_entry
from formulasurv.predict.quantities import Quantity
from formulasurv.predict.representatives import representatives
from formulasurv.predict.typical import named_factors
from formulasurv.spec import Draws, Linear, Specification
from formulasurv.spec.linear import check_groups

_POINTS = 60
_FEWEST_DRAWS, _MOST_DRAWS = 400, 4000
_MOST_AVERAGED_DRAWS = 1000
"""Fewer where groups are averaged, since each draw then takes an integral."""
_MOST_ROWS = 512
_MOST_SUBJECTS, _MOST_AVERAGED_SUBJECTS = 64, 16
_ROUGH_DRAWS, _ROUGH_SUBJECTS = 150, 2
"""A prior's steep hazards are slow to average, and its bands are too wide to need more."""
_CORRECTING_DRAWS = 2


def follows_risk_sets(spec: Specification) -> bool:
    """Whether subjects have no whole curves: predictors change, or a starting state is unknown."""
    if (histories := spec.outcome.histories) is None:
        return False
    enters_late = bool((histories.spells.start[histories.spells.is_first] > 0).any())
    return bool(histories.changing) or (spec.outcome.left.state is not None and enters_late)


def curve_times(records: Records, kind: str, start: float) -> Floats:
    bounds = np.append(records.lower, records.upper)
    shares = np.linspace(0, 1, _POINTS + 1) ** 1.5  # denser early on, where hazards change fastest
    if kind == "hazard":
        shares = shares[1:]  # it may be infinite at the very start
    return start + shares * (bounds[np.isfinite(bounds)].max() - start)


def enough_draws(posterior: Posterior) -> Draws:
    return thin_draws(posterior.draws, _MOST_AVERAGED_DRAWS)


def fitted_curves(
    posterior: Posterior,
    kind: str,
    records: Ints,
    by: Sequence[str],
    groups: str | None,
    prob: float,
) -> list[pd.DataFrame]:
    """For each cause or state, the average over these records' subjects.

    Under delayed entry it is conditional on survival to the first entry, as Kaplan-Meier is. Groups
    are by default as in `predict`: fitted for a factor that `by` names, and otherwise averaged.
    """
    check_groups(groups)
    spec, chosen = posterior.spec, posterior.spec.records[records]
    start = max(0.0, chosen.window_lower[chosen.weight > 0].min())
    given = start if start and (kind != "count" or spec.outcome.histories) else None
    quantity = Quantity.of(spec, kind, curve_times(chosen, kind, start), given)
    if follows_risk_sets(spec):
        draws = _of_mean_hazard(posterior, quantity, records, groups or "fitted")
    else:
        named = named_factors(spec, by)
        modes = {
            name: groups or ("fitted" if name in named else "average") for name in spec.factors
        }
        draws = _averaged(posterior, quantity, records, modes)
    return by_entry(average_table(quantity, interval(draws, prob)), quantity)


def _averaged(
    posterior: Posterior, quantity: Quantity, records: Ints, modes: dict[str, str]
) -> Floats:
    spec, rng = posterior.spec, np.random.default_rng(0)
    if histories := spec.outcome.histories:
        records = records[histories.spells[records].is_first]
    paths = Paths.of_rows(spec, spec.frame.iloc[spec.outcome.rows[records]])
    everyone = individuals(quantity, posterior.draws, paths, modes, rng, one_new_level=True)
    first, copies = everyone.distinct()
    is_averaged = "average" in modes.values()
    count = max(_FEWEST_DRAWS, (_MOST_AVERAGED_DRAWS if is_averaged else _MOST_DRAWS) // len(first))
    most = _MOST_ROWS
    if isinstance(everyone, Followed) and "fitted" not in modes.values():
        most = _MOST_AVERAGED_SUBJECTS if is_averaged else _MOST_SUBJECTS
        if is_averaged and posterior.is_prior:
            count, most = _ROUGH_DRAWS, _ROUGH_SUBJECTS
    everyone = everyone[first].at_draws(thin(posterior.count, count))
    weight = np.bincount(copies, spec.records.weight[records])
    if len(first) <= most:
        return everyone.average(weight, rng)
    sample, shares = representatives(everyone, weight, most)
    draws = sample.average(shares, rng)
    if most < _MOST_ROWS:
        # So small a sample is corrected by everyone, under its most typical draws.
        distances = np.abs(draws - np.median(draws, axis=0)).sum(axis=(1, 2))
        few = distances.argsort()[:_CORRECTING_DRAWS]
        draws += (everyone.at_draws(few).average(weight, rng) - draws[few]).mean(axis=0)
    return np.maximum(draws, 0)


def _of_mean_hazard(posterior: Posterior, quantity: Quantity, records: Ints, groups: str) -> Floats:
    spec, rng = posterior.spec, np.random.default_rng(0)
    assert spec.outcome.histories is not None
    if groups == "average" and spec.factors:
        raise ValueError(
            "This curve follows those at risk, who are not an average of the groups. Use "
            "groups='fitted' or 'typical', or pass newdata."
        )
    scheme, spells = spec.outcome.histories.scheme, spec.outcome.histories.spells
    kind = KINDS[quantity.kind](quantity, _with_midpoints(quantity.points))
    spells = spells[records].until() if kind.is_of_first_event else spells[records]
    spells, draws = spells[spells.weight > 0], thin_draws(posterior.draws, _FEWEST_DRAWS)
    linears = [Linear.of(p, draws, spec.frame, groups, rng, one_new_level=True) for p in spec.parts]
    with np.errstate(all="ignore"):
        values, _ = kind.of_cells(MeanHazard(scheme, spells, linears, kind.grid))
        averages = (
            values @ starting_shares(scheme, spells)[:, None] if values.shape[-1] > 1 else values
        )
        return kind.in_order_asked(kind.finish(averages, spells.start.min(keepdims=True)))


def _with_midpoints(times: Floats) -> Floats:
    return np.union1d(times, (times[:-1] + times[1:]) / 2)
