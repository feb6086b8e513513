"""Handing named tuples of arrays to compiled code as one address.

Arrays that arrive this way have no reference count, so threads that share them never contend.
"""

from functools import cache
from typing import Annotated, Any, get_type_hints

import numpy as np
from numba import types
from numba.extending import intrinsic

from formulasurv.arrays import Floats, Ints

Vector = Annotated[Floats, types.float64[::1]]
Matrix = Annotated[Floats, types.float64[:, ::1]]
Stack = Annotated[Floats, types.float64[:, :, ::1]]
Indices = Annotated[Ints, types.int64[::1]]
Table = Annotated[Ints, types.int64[:, ::1]]


@cache
def native_type(annotation: Any) -> Any:
    """numba's type for `int`, one of the array types above, or a named tuple of such."""
    if annotation is int:
        return types.int64
    if hasattr(annotation, "__metadata__"):
        return annotation.__metadata__[0]
    fields = get_type_hints(annotation, include_extras=True).values()
    return types.BaseTuple.from_types([native_type(field) for field in fields], annotation)


class Packed[T]:
    """A named tuple, laid out as numba holds it. Its arrays are shared, not copied."""

    def __init__(self, value: T) -> None:
        self.value = value
        tuple_class: type = type(value)
        self.words = np.array(_words(value, native_type(tuple_class)), dtype=np.int64)
        self.address: int = self.words.ctypes.data


def _words(value: Any, kind: Any) -> list[int]:
    if isinstance(kind, types.Integer):
        return [int(value)]
    if isinstance(kind, types.Array):
        if (value.dtype.name, value.ndim, value.flags.c_contiguous) != (
            kind.dtype.name,
            kind.ndim,
            True,
        ):
            raise TypeError(f"Expected {kind}, not {value.dtype} in shape {value.shape}.")
        # The order of numba's ArrayModel; the two zeros are its owner and its Python parent.
        return [0, 0, value.size, value.itemsize, value.ctypes.data, *value.shape, *value.strides]
    return [word for pair in zip(value, kind, strict=True) for word in _words(*pair)]


@intrinsic
def unpack(typing_context: Any, address: Any, tuple_class: Any) -> Any:
    """The named tuple at the address of a `Packed`."""
    kind = native_type(tuple_class.instance_class)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(builder.inttoptr(values[0], context.get_value_type(kind).as_pointer()))

    return kind(types.int64, tuple_class), generate


@intrinsic
def view(typing_context: Any, array: Any, start: Any, shape: Any) -> Any:
    """Part of an array, from flat position `start`, in another shape. It owns nothing."""
    kind = types.Array(types.float64, len(shape), "C")

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        source = context.make_array(array)(context, builder, values[0])
        sizes = [builder.extract_value(values[2], i) for i in range(kind.ndim)]
        return _borrow(context, builder, builder.gep(source.data, [values[1]]), sizes)

    return kind(array, types.int64, types.UniTuple(types.int64, kind.ndim)), generate


def _borrow(context: Any, builder: Any, data: Any, sizes: list[Any]) -> Any:
    strides = [context.get_constant(types.intp, 8)]
    for size in sizes[:0:-1]:
        strides.insert(0, builder.mul(strides[0], size))
    result = context.make_array(types.Array(types.float64, len(sizes), "C"))(context, builder)
    context.populate_array(
        result, data=data, shape=sizes, strides=strides, itemsize=strides[-1], meminfo=None
    )
    return result._getvalue()
