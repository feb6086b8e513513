"""Loops over the first `count` entries of vectors."""

from formulasurv.native.jit import helper, reduction
from formulasurv.native.memory import Vector


@reduction
def total(values: Vector, count: int) -> float:
    result = 0.0
    for i in range(count):
        result += values[i]
    return result


@reduction
def dot(left: Vector, right: Vector, count: int) -> float:
    result = 0.0
    for i in range(count):
        result += left[i] * right[i]
    return result


@helper
def add_scaled(out: Vector, scale: float, values: Vector, count: int) -> None:
    for i in range(count):
        out[i] += scale * values[i]


@helper
def fill(out: Vector, value: float, count: int) -> None:
    for i in range(count):
        out[i] = value
