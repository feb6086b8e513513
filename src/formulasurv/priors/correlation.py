"""The LKJ prior, as independent partial correlations (Lewandowski, Kurowicka and Joe, 2009)."""

from typing import Any

import numpy as np

from formulasurv.helpers.arrays import Floats
from formulasurv.native.jit import helper
from formulasurv.priors.distributions import Prior


def partial_priors(size: int, eta: float) -> list[Prior]:
    """Priors for (1 + partial correlation) / 2, in the order of the lower triangle's rows."""
    shapes = [eta + (size - 2 - column) / 2 for row in range(size) for column in range(row)]
    return [Prior("beta", (shape, shape)) for shape in shapes]


def correlation_factor(shares: Floats, size: int) -> Floats:
    """The correlation matrix's lower factor for each draw of the partial correlations."""
    factor = np.zeros((size, size, len(shares)))
    fill_cholesky(shares.T, factor)
    return factor.transpose(2, 0, 1)


@helper
def fill_cholesky(shares: Any, factor: Any) -> None:
    """Fill the correlation matrix's lower factor. In NumPy, both arrays may end in a draw axis."""
    position = 0
    for row in range(len(factor)):
        remaining = 1.0
        for column in range(row):
            share = shares[position]
            factor[row, column] = (2.0 * share - 1.0) * remaining
            remaining = remaining * 2.0 * np.sqrt(share * (1.0 - share))
            position += 1
        factor[row, row] = remaining
