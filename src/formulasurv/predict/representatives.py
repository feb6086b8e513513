"""A few individuals who stand for many in an average that is only to be drawn."""

import numpy as np
from scipy import sparse

from formulasurv.helpers.arrays import Floats, Ints, thin
from formulasurv.predict.individuals import Individuals

_PILOT_DRAWS = 10


def representatives(everyone: Individuals, weight: Floats, most: int) -> tuple[Individuals, Floats]:
    """One for each of some sets of individuals who are alike, and the sets' weights."""
    features = everyone.at_draws(thin(everyone.count, _PILOT_DRAWS)).features()
    sets = _alike(features, weight, most)
    members, sizes = np.concatenate(sets), list(map(len, sets))
    shares = sparse.csr_array(
        (weight[members], members, np.append(0, np.cumsum(sizes))), (len(sets), len(weight))
    )
    totals = shares.sum(axis=1)
    shares = sparse.diags_array(1 / totals) @ shares
    pairs = zip(sets, shares @ features, strict=True)
    central = [own[((features[own] - centre) ** 2).sum(axis=1).argmin()] for own, centre in pairs]
    return everyone.merged(np.array(central), shares), totals


def _alike(features: Floats, weight: Floats, most: int) -> list[Ints]:
    """Cut each set in two at the mean of the feature that varies most in it, again and again."""
    sets = [np.flatnonzero(weight > 0)]
    for _ in range(int(np.log2(most))):
        halves = []
        for own in sets:
            values = features[own, features[own].var(axis=0).argmax()]
            is_low = values < np.average(values, weights=weight[own])
            halves += [own[is_low], own[~is_low]]
        sets = [own for own in halves if len(own)]
    return sets
