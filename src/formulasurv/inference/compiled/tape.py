"""Reverse-mode differentiation of the whitening's linear algebra.

A `Tape` records operations as one table for `interpreter` to run, and their adjoints as another.
Arrays are (rows, columns, levels): a small matrix for each level of a factor. An array with one
level is broadcast over them all. The set of operations is closed, as test_tape.py checks.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from formulasurv.helpers.arrays import Floats, Ints
from formulasurv.inference.compiled import interpreter
from formulasurv.inference.compiled.interpreter import INDEXED_PRODUCT, INVERSE_CHOLESKY, PRODUCT

_SHORT_LOOP = 12
"""Shorter loops cost more to set up than to run, so their terms are listed by index."""
_VECTOR_SPEEDUP = 4


@dataclass(frozen=True)
class Array:
    """A place in the interpreter's memory, or among its constants."""

    start: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    is_constant: bool = False
    is_gradient: bool = False

    @property
    def T(self) -> Self:  # noqa: N802
        (rows, columns, levels), (down, across, along) = self.shape, self.strides
        return replace(self, shape=(columns, rows, levels), strides=(across, down, along))

    @property
    def grad(self) -> Self:
        """The gradient of the log density by this array."""
        return replace(self, is_gradient=True)

    def __getitem__(self, part: tuple[slice, slice]) -> Self:
        """Consecutive rows and columns, of every level."""
        rows, columns = range(self.shape[0])[part[0]], range(self.shape[1])[part[1]]
        start = self.start + rows.start * self.strides[0] + columns.start * self.strides[1]
        return replace(self, start=start, shape=(len(rows), len(columns), self.shape[2]))

    def part(self, start: int, *shape: int) -> Self:
        """Some of a contiguous array, in another shape."""
        return replace(self, start=self.start + start, shape=shape, strides=_strides(shape))


def _strides(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


class Tape:
    """Every operation adds to its output, which must be complete before another reads it.

    The values fill `size` places of memory, and each one's gradient lies `size` places further on.
    An operation is held as (kind, scale, C, A, B), with each array beside its axes or its indices.
    """

    def __init__(self) -> None:
        self.size = 0
        self._named: dict[str, slice] = {}
        self._constants: list[Floats] = []
        self._indices: list[Ints] = [np.empty(0, dtype=np.int64)]
        self._forward: list[tuple[Any, ...]] = []
        self._backward: list[tuple[Any, ...]] = []
        self._scales: dict[float, int] = {}
        self._one = self.constant(np.ones((1, 1, 1)))
        self.log_density = self.zeros(1, 1, 1)
        """What the operations add to it. Its gradient must be set to 1 for the backward pass."""

    def zeros(self, *shape: int) -> Array:
        self.size += math.prod(shape)
        return Array(self.size - math.prod(shape), shape, _strides(shape))

    def constant(self, values: Floats, name: str | None = None) -> Array:
        """With a name, `program` can give it other values."""
        start = sum(map(len, self._constants))
        self._constants.append(values.ravel())
        if name is not None:
            self._named[name] = slice(start, start + values.size)
        return Array(start, values.shape, _strides(values.shape), is_constant=True)

    def product(self, a: Array, b: Array, out: Array | None = None, scale: float = 1.0) -> Array:
        """out += scale a b, as matrices. If `out` has one level, the levels are summed."""
        out = out or self.zeros(a.shape[0], b.shape[1], max(a.shape[2], b.shape[2]))
        self._einsum(scale, (out, "ijl"), (a, "ikl"), (b, "kjl"))
        return out

    def add(self, out: Array, values: Array, scale: float = 1.0) -> Array:
        """out += scale values, with levels broadcast or summed likewise."""
        self._einsum(scale, (out, "ijl"), (self._one, "ijl"), (values, "ijl"))
        return out

    def scatter(self, out: Array, to: Ints, source: Array, at: Ints, weights: Array) -> Array:
        """out[to] += weights source[at], in flat positions. Only the weights are constant."""
        each = (weights, np.arange(len(to)))
        self._forward.append((INDEXED_PRODUCT, 1.0, (out, to), (source, at), each))
        self._backward.insert(0, (INDEXED_PRODUCT, 1.0, (source.grad, at), (out.grad, to), each))
        return out

    def inverse_cholesky(self, matrix: Array) -> Array:
        """K = chol(matrix)^-1, with log det K added to `log_density`. It overwrites `matrix`.

        The adjoint is grad(matrix) = -K' Phi(grad(K) K' + I) K, where Phi keeps the lower triangle
        and halves the diagonal. Only its symmetric part is right, which serves a symmetric matrix.
        """
        inverse, inner, lower, right = (self.zeros(*matrix.shape) for _ in range(4))
        size = matrix.shape[0]
        identity = self.constant(np.eye(size)[..., None])
        phi = self.constant((np.tri(size) - np.eye(size) / 2)[..., None])
        operands = [(array, "ijl") for array in (inverse, matrix, self.log_density)]
        self._forward.append((INVERSE_CHOLESKY, 1.0, *operands))
        self._backward[:0] = [
            (PRODUCT, 1.0, (inner, "ijl"), (inverse.grad, "ikl"), (inverse, "jkl")),
            (PRODUCT, 1.0, (inner, "ijl"), (identity, "ijl"), (self._one, "ijl")),
            (PRODUCT, 1.0, (lower, "ijl"), (phi, "ijl"), (inner, "ijl")),
            (PRODUCT, 1.0, (right, "ijl"), (lower, "ikl"), (inverse, "kjl")),
            (PRODUCT, -1.0, (matrix.grad, "ijl"), (inverse, "kil"), (right, "kjl")),
        ]
        return inverse

    def finish(self) -> None:
        """End the recording, and turn the operations into tables."""
        forward, backward = (
            np.array([self._row(*op) for op in ops], dtype=np.int64).reshape(-1, interpreter.FIELDS)
            for ops in (self._forward, self._backward)
        )
        constants, indices = np.concatenate(self._constants), np.concatenate(self._indices)
        self._program = interpreter.Program(forward, backward, constants, indices)

    def program(self, values: Mapping[str, Floats]) -> interpreter.Program:
        """The finished tables, with these values for the named constants."""
        constants = self._program.constants.copy()
        for name, part in self._named.items():
            constants[part] = values[name].ravel()
        return self._program._replace(constants=constants)

    def _einsum(self, scale: float, *operands: tuple[Array, str]) -> None:
        """C += scale A B, whose adjoint is grad(A) += scale grad(C) B, and likewise for B."""
        (out, out_axes), a, b = operands
        self._forward.append((PRODUCT, scale, *operands))
        self._backward[:0] = [
            (PRODUCT, scale, (own.grad, axes), (out.grad, out_axes), other)
            for (own, axes), other in [(a, b), (b, a)]
            if not own.is_constant
        ]

    def _start(self, array: Array) -> int:
        if array.is_gradient:
            return self.size + array.start
        return -1 - array.start if array.is_constant else array.start

    def _row(self, kind: int, scale: float, *operands: tuple[Array, Any]) -> list[int]:
        """An operation's fields, in the order that `interpreter` names them."""
        if scale not in self._scales:
            self._scales[scale] = self.constant(np.array([scale])).start
        starts = [self._start(array) for array, _ in operands]
        unstrided = [field for start in starts for field in (start, 0, 0, 0, 0)]

        def indexed(triples: Ints) -> list[int]:
            first = sum(map(len, self._indices))
            self._indices.append(triples.ravel())
            return [INDEXED_PRODUCT, self._scales[scale], first, 1, 1, len(triples), *unstrided]

        if kind == INDEXED_PRODUCT:
            return indexed(np.column_stack([indices for _, indices in operands]))
        lengths, strides = dict.fromkeys("ijkl", 1), {axis: [0, 0, 0] for axis in "ijkl"}
        for position, (array, axes) in enumerate(operands):
            for axis, length, stride in zip(axes, array.shape, array.strides, strict=True):
                if length != 1:
                    lengths[axis], strides[axis][position] = length, stride
        if kind == INVERSE_CHOLESKY:
            return [kind, self._scales[scale], lengths["i"], 1, 1, lengths["l"], *unstrided]
        if max(lengths.values()) < _SHORT_LOOP and math.prod(lengths.values()) < _SHORT_LOOP**3 / 2:
            # Sums over k go outermost, so that no term waits for the one before it.
            grid = np.indices([lengths[axis] for axis in "klij"]).reshape(4, -1)
            return indexed(grid.T @ np.array([strides[axis] for axis in "klij"]))
        # The innermost loop is the longest, with a preference for one that vectorises.
        speedup = {axis: _VECTOR_SPEEDUP if max(own) == 1 else 1 for axis, own in strides.items()}
        order = sorted("ijkl", key=lambda axis: lengths[axis] * speedup[axis])
        out, *inputs = zip(starts, *(strides[axis] for axis in order), strict=True)
        a, b = sorted(inputs, key=lambda fields: fields[-1])  # A has the smaller innermost stride
        return [kind, self._scales[scale], *(lengths[axis] for axis in order), *out, *a, *b]
