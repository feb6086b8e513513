"""The change of variables from what the sampler moves, z, to effects and coefficients, u.

Take one block of u: a sparse factor's effects, or the dense block. Given the blocks after it, let
the likelihood be about exp(r'u - u'Hu / 2), and let S be the Cholesky factor of the block's prior
covariance. Then z is about standard normal under

    K = chol(D + S'HS)^-1,   w = K S' r,   v = K'(w + z),   u = S v

and the log density gains log det K - v'Dv / 2. D is diagonal: 1 for a group effect, and 0 for a
coefficient, whose prior is already in H. docs/whitening.md has the derivation.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from formulasurv.helpers.arrays import Ints
from formulasurv.inference.compiled.layout import Layout
from formulasurv.inference.compiled.tape import Array, Tape


class _Block(NamedTuple):
    cholesky: Array  # S
    inverse_cholesky: Array  # K


class Whitening:
    """Records the map on a tape. H and r are named constants, which the pilot fit can change.

    `cross` holds, for each sparse factor, the entries of H between it and the later sparse factors.
    """

    def __init__(self, layout: Layout, cross: Sequence[Any]) -> None:
        self.layout, self.tape = layout, Tape()
        tape, size = self.tape, layout.unknowns - layout.dense_start
        self.z, self.u = tape.zeros(layout.dimension), tape.zeros(layout.dimension + 1)
        self.choleskys = tape.zeros(layout.cholesky_size)
        blocks, whitened = [], []
        for k, factor in enumerate(layout.sparse_factors):
            effects = len(factor.names)
            precision = self._named(f"precision{k}", effects, effects, factor.levels)
            blocks.append(self._factorise(layout.cholesky_places(factor), precision, effects))
            # The first column is r, and the others are its slopes in the dense block's values.
            linear_terms = self._named(f"linear_terms{k}", effects, 1 + size, factor.levels)
            whitened.append(self._whiten(blocks[k], linear_terms))
        self.first_cholesky = blocks[0].cholesky if blocks else self.choleskys
        """S for a level of the first sparse factor, which the shifts need."""

        dense, dense_z = (own.part(layout.dense_start, size, 1, 1) for own in (self.u, self.z))
        if layout.updates_schur or layout.dense_factors:
            self._map_dense_block(size, whitened[0] if layout.updates_schur else None)
        elif size:
            # No scale enters the dense block, so its mean and K' are constants.
            tape.add(dense, self._named("mean", size, 1, 1))
            tape.product(self._named("covariance_factor", size, size, 1), dense_z, dense)

        # Back-substitution: each factor is placed given all that follows it in u.
        for k, factor in reversed(list(enumerate(layout.sparse_factors))):
            w = tape.add(tape.zeros(len(factor.names), 1, factor.levels), whitened[k][:, :1])
            if size:
                tape.product(whitened[k][:, 1:], dense, w)
            if cross[k].nnz:
                slopes, change = self._named(f"cross{k}", cross[k].nnz), tape.zeros(*w.shape)
                tape.scatter(change, cross[k].row, self.u, cross[k].col, slopes)
                self._whiten(blocks[k], change, w)
            self._place(factor.start, len(factor.names), blocks[k], w)
        tape.finish()

    def _map_dense_block(self, size: int, whitened: Array | None) -> None:
        """Given the sparse factor's [w, W], H - W'W and r + W'w integrate its effects out."""
        tape, layout = self.tape, self.layout
        precision = tape.add(tape.zeros(size, size, 1), self._named("precision", size, size, 1))
        linear_term = tape.add(tape.zeros(size, 1, 1), self._named("linear_term", size, 1, 1))
        if whitened is not None:
            tape.product(whitened[:, 1:].T, whitened[:, 1:], precision, -1.0)
            tape.product(whitened[:, 1:].T, whitened[:, :1], linear_term)
        effects = layout.effects - layout.dense_start
        block = self._factorise(layout.dense_cholesky_places(), precision, effects)
        self._place(layout.dense_start, effects, block, self._whiten(block, linear_term))

    def _named(self, name: str, *shape: int) -> Array:
        return self.tape.constant(np.zeros(shape), name)

    def _factorise(self, places: Ints, precision: Array, effects: int) -> _Block:
        """`places` says where each entry of S is in `choleskys`. The group effects come first."""
        tape, used = self.tape, np.flatnonzero(places)
        cholesky, ones = tape.zeros(*places.shape, 1), tape.constant(np.ones(len(used)))
        tape.scatter(cholesky, used, self.choleskys, places.ravel()[used], ones)
        posterior = tape.product(cholesky.T, tape.product(precision, cholesky))
        prior = np.diag(np.arange(len(places)) < effects).astype(float)
        tape.add(posterior, tape.constant(prior[..., None]))
        return _Block(cholesky, tape.inverse_cholesky(posterior))

    def _whiten(self, block: _Block, linear_term: Array, out: Array | None = None) -> Array:
        """out += K S' r."""
        standardised = self.tape.product(block.cholesky.T, linear_term)
        return self.tape.product(block.inverse_cholesky, standardised, out)

    def _place(self, start: int, effects: int, block: _Block, w: Array) -> None:
        """Fill the block's part of u, and add the log prior of its group effects."""
        tape = self.tape
        v = tape.product(block.inverse_cholesky.T, tape.add(w, self.z.part(start, *w.shape)))
        tape.product(block.cholesky, v, self.u.part(start, *w.shape))
        if effects:
            tape.product(v[:effects, :].T, v[:effects, :], tape.log_density, -0.5)
