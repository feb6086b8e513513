"""Records linear algebra as a table for `machine` to run, and derives the table of its gradient.

Arrays are (rows, columns, levels): many small matrices at once. One level stands for all levels.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from formulasurv.helpers.arrays import Floats, Ints
from formulasurv.inference.compiled.machine import FIELDS, INVERT_ROOT, LISTED, PRODUCT, Program

_SHORT = 12


@dataclass(frozen=True)
class Array:
    """A place in the machine's memory, or among its constants."""

    start: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    is_constant: bool = False

    @property
    def T(self) -> Self:  # noqa: N802
        (rows, columns, levels), (down, across, along) = self.shape, self.strides
        return replace(self, shape=(columns, rows, levels), strides=(across, down, along))

    def __getitem__(self, part: tuple[slice, slice]) -> Self:
        ranges = [range(size)[own] for size, own in zip(self.shape, part, strict=False)]
        start = self.start + sum(
            own.start * stride for own, stride in zip(ranges, self.strides, strict=False)
        )
        return replace(self, start=start, shape=(*map(len, ranges), self.shape[2]))

    def part(self, start: int, *shape: int) -> Self:
        """Some of a contiguous array, in another shape."""
        return replace(self, start=self.start + start, shape=shape, strides=_strides(shape))


def _strides(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


class Tape:
    """Every operation adds to its output. Derivatives lie `size` places after their values."""

    def __init__(self) -> None:
        self.size = 0
        self._slots: dict[str, slice] = {}
        self._constants: list[Floats] = []
        self._indices: list[Ints] = [np.empty(0, dtype=np.int64)]
        self._forward: list[tuple[Any, ...]] = []
        self._adjoints: list[list[tuple[Any, ...]]] = []
        self._scales: dict[float, int] = {}
        self.one = self.constant(np.ones((1, 1, 1)))
        self.value = self.zeros(1, 1, 1)
        """What the operations add to the log density."""

    def zeros(self, *shape: int) -> Array:
        self.size += math.prod(shape)
        return Array(self.size - math.prod(shape), shape, _strides(shape))

    def constant(self, values: Floats, name: str | None = None) -> Array:
        """With a name, `program` can give it other values."""
        start = sum(map(len, self._constants))
        self._constants.append(values.ravel())
        if name is not None:
            self._slots[name] = slice(start, start + values.size)
        return Array(start, values.shape, _strides(values.shape), is_constant=True)

    def product(self, a: Array, b: Array, out: Array | None = None, scale: float = 1.0) -> Array:
        """out += scale a b. If `out` has one level, the levels are summed."""
        out = out or self.zeros(a.shape[0], b.shape[1], max(a.shape[2], b.shape[2]))
        return self.einsum(out, "ijl", a, "ikl", b, "kjl", scale)

    def add(self, out: Array, values: Array, scale: float = 1.0) -> Array:
        return self.einsum(out, "ijl", self.one, "ijl", values, "ijl", scale)

    def einsum(
        self, out: Array, axes: str, a: Array, a_axes: str, b: Array, b_axes: str, scale: float
    ) -> Array:
        self._forward.append((PRODUCT, scale, (out, axes), (a, a_axes), (b, b_axes)))
        pairs = [((a, a_axes), (b, b_axes)), ((b, b_axes), (a, a_axes))]
        self._adjoints.append(
            [
                (PRODUCT, scale, (_Bar(own), own_axes), (_Bar(out), axes), other)
                for (own, own_axes), other in pairs
                if not own.is_constant
            ]
        )
        return out

    def scatter(
        self, out: Array, targets: Any, source: Array, places: Any, weights: Array
    ) -> Array:
        """out[targets] += weights source[places], in flat positions."""
        entries = np.arange(len(targets))
        self._forward.append((LISTED, 1.0, (out, targets), (source, places), (weights, entries)))
        self._adjoints.append(
            [(LISTED, 1.0, (_Bar(source), places), (_Bar(out), targets), (weights, entries))]
        )
        return out

    def invert_root(self, matrix: Array) -> Array:
        """K = chol(matrix)^-1, whose log determinant is added to `value`. It spoils `matrix`."""
        root, first, second, third = (self.zeros(*matrix.shape) for _ in range(4))
        size = matrix.shape[0]
        identity = self.constant(np.eye(size)[..., None])
        lower_half = self.constant((np.tri(size) - np.eye(size) / 2)[..., None])
        self._forward.append((INVERT_ROOT, root, matrix))
        # matrix_bar = -K' (the lower half of root_bar K' + I) K, up to a transpose that is moot.
        steps = [
            (1.0, (first, "ijl"), (_Bar(root), "ikl"), (root, "jkl")),
            (1.0, (first, "ijl"), (identity, "ijl"), (self.one, "ijl")),
            (1.0, (second, "ijl"), (lower_half, "ijl"), (first, "ijl")),
            (1.0, (third, "ijl"), (second, "ikl"), (root, "kjl")),
            (-1.0, (_Bar(matrix), "ijl"), (root, "kil"), (third, "kjl")),
        ]
        self._adjoints.append([(PRODUCT, *step) for step in steps])
        return root

    def finish(self) -> None:
        backward = [operation for adjoint in self._adjoints[::-1] for operation in adjoint]
        tables = [
            np.array([self._row(*op) for op in ops], dtype=np.int64).reshape(-1, FIELDS)
            for ops in (self._forward, backward)
        ]
        self._program = Program(
            tables[0], tables[1], np.concatenate(self._constants), np.concatenate(self._indices)
        )

    def program(self, values: Mapping[str, Floats]) -> Program:
        """The finished tables, with these values for the named constants."""
        constants = self._program.constants.copy()
        for name, part in self._slots.items():
            constants[part] = values[name].ravel()
        return self._program._replace(constants=constants)

    def _start(self, array: "Array | _Bar") -> int:
        if isinstance(array, _Bar):
            return self.size + array.of.start
        return -1 - array.start if array.is_constant else array.start

    def _row(self, kind: int, *parts: Any) -> list[int]:
        if kind == INVERT_ROOT:
            root, matrix = parts
            starts = [
                field for array in (root, matrix, self.value) for field in (array.start, 0, 0, 0, 0)
            ]
            return [kind, 0, root.shape[0], 1, 1, root.shape[2], *starts]
        scale, *operands = parts
        if scale not in self._scales:
            self._scales[scale] = self.constant(np.array([scale])).start
        starts = [self._start(array) for array, _ in operands]
        if kind == LISTED:
            return self._listed(scale, starts, np.column_stack([places for _, places in operands]))
        lengths, strides = dict.fromkeys("ijkl", 1), []
        for operand, axes in operands:
            array = operand.of if isinstance(operand, _Bar) else operand
            strides.append(dict.fromkeys("ijkl", 0))
            for axis, length, stride in zip(axes, array.shape, array.strides, strict=True):
                if length != 1:
                    lengths[axis], strides[-1][axis] = length, stride
        if max(lengths.values()) < _SHORT and math.prod(lengths.values()) < _SHORT**3 / 2:
            # Loops this short cost more to set up than to run. Sums over k go outermost, so that
            # no term waits for the one before it.
            grid = np.indices([lengths[axis] for axis in "klij"]).reshape(4, -1)
            return self._listed(
                scale, starts, grid.T @ np.array([[s[axis] for s in strides] for axis in "klij"])
            )
        # The innermost loop is the longest one that can be vectorised.
        order = sorted(
            "ijkl",
            key=lambda axis: lengths[axis] * (4 if max(s[axis] for s in strides) == 1 else 1),
        )
        fields = [
            [start, *(own[axis] for axis in order)]
            for start, own in zip(starts, strides, strict=True)
        ]
        left, right = sorted(fields[1:], key=lambda own: own[-1])
        return [
            kind,
            self._scales[scale],
            *(lengths[axis] for axis in order),
            *fields[0],
            *left,
            *right,
        ]

    def _listed(self, scale: float, starts: list[int], places: Ints) -> list[int]:
        first = sum(map(len, self._indices))
        self._indices.append(places.ravel())
        return [
            LISTED,
            self._scales[scale],
            first,
            1,
            1,
            len(places),
            *(f for start in starts for f in (start, 0, 0, 0, 0)),
        ]


@dataclass(frozen=True)
class _Bar:
    """The derivative of the log density by an array."""

    of: Array
