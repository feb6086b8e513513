"""Handing named tuples of arrays to compiled code as one address.

Arrays that arrive this way have no reference count, so threads that share them never contend.
"""

import math
from functools import cache
from typing import Annotated, Any, get_type_hints

import numpy as np
from numba import types
from numba.extending import intrinsic, lower_builtin, type_callable

from formulasurv.helpers.arrays import Floats, Ints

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
    """The value as 64-bit integers, in the order of numba's struct for its type."""
    if not isinstance(value, tuple | np.ndarray):
        return [int(value)]
    if isinstance(value, np.ndarray):
        has_type = value.dtype == kind.dtype.name and value.ndim == kind.ndim
        if not (has_type and value.flags.c_contiguous):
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


def view(array: Floats, start: int, shape: tuple[int, ...]) -> Floats:
    """Part of an array, from flat position `start`, in another shape.

    In compiled code it owns nothing, and may claim to run past the array's end.
    """
    return array.ravel()[start : start + math.prod(shape)].reshape(shape)


@type_callable(view)
def _type_of_view(typing_context: Any) -> Any:
    return lambda array, start, shape: types.Array(types.float64, len(shape), "C")


@lower_builtin(view, types.Array, types.Integer, types.BaseTuple)
def _compile_view(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    source = context.make_array(signature.args[0])(context, builder, values[0])
    data = builder.gep(source.data, [values[1]])
    sizes = [builder.extract_value(values[2], i) for i in range(signature.return_type.ndim)]
    strides = [context.get_constant(types.intp, 8)]
    for size in sizes[:0:-1]:
        strides.insert(0, builder.mul(strides[0], size))
    result = context.make_array(types.Array(types.float64, len(sizes), "C"))(context, builder)
    context.populate_array(
        result, data=data, shape=sizes, strides=strides, itemsize=strides[-1], meminfo=None
    )
    return result._getvalue()
