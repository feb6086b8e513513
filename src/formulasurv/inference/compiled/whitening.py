"""The change of variables from what the sampler moves, z, to effects and coefficients, u.

A stage is a set of levels that are placed together, given all the later stages. With the
likelihood approximated by exp(r'u - u'Hu / 2), and S the Cholesky factor of a level's prior:

    K = chol(D + S'HS)^-1,   v = K'(K S' r + z),   u = S v,   log Jacobian = log det K

D is 1 for group effects; a coefficient's prior is already in H. docs/architecture.md gives the
reasons. H, r and the fixed border are named constants, so a pilot fit can change them.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from formulasurv.helpers.arrays import Ints
from formulasurv.inference.compiled.layout import Layout
from formulasurv.inference.compiled.tape import Array, Tape


class Whitening:
    """`links` holds, for each staged factor, the sparse slopes of its r in the later factors."""

    def __init__(self, layout: Layout, links: Sequence[Any]) -> None:
        self.layout, self.tape = layout, Tape()
        tape, size = self.tape, layout.unknowns - layout.border
        self.z, self.u = tape.zeros(layout.dimension), tape.zeros(layout.dimension + 1)
        self.factors = tape.zeros(layout.factors)
        stages = []
        for k, span in enumerate(layout.staged):
            effects = len(span.effects)
            hessian = self._slot(f"hessian{k}", effects, effects, span.levels)
            spread, root = self._factorise(layout.source(span), hessian, effects)
            # The first column is r, and the others are its slopes in the border's values.
            pulls = self._slot(f"pulls{k}", effects, 1 + size, span.levels)
            stages.append((spread, root, tape.product(root, tape.product(spread.T, pulls))))

        self.first_factor = stages[0][0] if stages else self.factors
        """S for the first stage."""

        border = self.u.part(layout.border, size, 1, 1)
        if layout.coupled or layout.small:
            hessian = tape.add(tape.zeros(size, size, 1), self._slot("hessian", size, size, 1))
            pull = tape.add(tape.zeros(size, 1, 1), self._slot("pull", size, 1, 1))
            if layout.coupled:
                # The Schur complement: the border is placed as if the stage were unknown.
                carried = stages[0][2]
                tape.product(carried[:, 1:].T, carried[:, 1:], hessian, -1.0)
                tape.product(carried[:, 1:].T, carried[:, :1], pull)
            effects = layout.effects - layout.border
            spread, root = self._factorise(layout.border_source(), hessian, effects)
            self._place(
                layout.border,
                effects,
                spread,
                root,
                tape.product(root, tape.product(spread.T, pull)),
            )
        elif size:
            tape.add(border, self._slot("centre", size, 1, 1))
            tape.product(
                self._slot("root", size, size, 1), self.z.part(layout.border, size, 1, 1), border
            )

        for k, (span, (spread, root, carried)) in reversed(
            list(enumerate(zip(layout.staged, stages, strict=True)))
        ):
            white = tape.add(tape.zeros(len(span.effects), 1, span.levels), carried[:, :1])
            if size:
                tape.product(carried[:, 1:], border, white)
            if links[k].nnz:
                slopes = self._slot(f"links{k}", links[k].nnz)
                pull = tape.scatter(
                    tape.zeros(*white.shape), links[k].row, self.u, links[k].col, slopes
                )
                tape.product(root, tape.product(spread.T, pull), white)
            self._place(span.start, len(span.effects), spread, root, white)
        tape.finish()

    def _slot(self, name: str, *shape: int) -> Array:
        return self.tape.constant(np.zeros(shape), name)

    def _factorise(self, source: Ints, hessian: Array, effects: int) -> tuple[Array, Array]:
        """S and K. `source` says where each entry of S is among the prior factors."""
        tape, used = self.tape, np.flatnonzero(source)
        spread = tape.zeros(*source.shape, 1)
        tape.scatter(
            spread, used, self.factors, source.ravel()[used], tape.constant(np.ones(len(used)))
        )
        precision = tape.product(spread.T, tape.product(hessian, spread))
        tape.add(
            precision, tape.constant(np.diag(np.arange(len(source)) < effects)[..., None] * 1.0)
        )
        return spread, tape.invert_root(precision)

    def _place(self, start: int, effects: int, spread: Array, root: Array, white: Array) -> None:
        """Fill a stage's part of u from K S' r, and add the log prior of its group effects."""
        tape = self.tape
        standard = tape.product(root.T, tape.add(white, self.z.part(start, *white.shape)))
        tape.product(spread, standard, self.u.part(start, *white.shape))
        if effects:
            tape.product(standard[:effects, :].T, standard[:effects, :], tape.value, -0.5)
