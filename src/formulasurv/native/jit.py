"""How functions are compiled, and called by address.

Only entry points are cached. They call one another by address, so that the log density is
compiled once for all families, and a family once for all formulas.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

from llvmlite import binding, ir
from numba import cfunc, types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.errors import TypingError
from numba.extending import intrinsic, register_jitable

from formulasurv.native.cache import cached_callback, is_ours

# NumPy's error model turns division by zero into inf, which leaves loops free to vectorise.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract"}}
_HELPER = _OPTIONS | {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
INLINE = _HELPER | {"forceinline": True}


def helper[F: Callable[..., Any]](function: F) -> F:
    """Make a function callable from compiled code. It cannot allocate."""
    return register_jitable(**_HELPER)(function)


def inline[F: Callable[..., Any]](function: F) -> F:
    """A helper that disappears into its caller, so that the caller's loop can vectorise."""
    return register_jitable(**INLINE)(function)


def reduction[F: Callable[..., Any]](function: F) -> F:
    """A helper whose sums may be taken in any order, which lets them vectorise."""
    return register_jitable(**_HELPER | {"fastmath": {"contract", "reassoc", "nsz"}})(function)


@cache
def entry_point(function: Callable[..., Any], signature: Any, label: str) -> Any:
    """The function as a C callback, from the disk cache if it is there."""
    # LLVM's options are global, so ours holds only while nothing else can compile.
    with global_compiler_lock:
        # Each step of an exp waits for the last, so a loop works on three vectors of rows at once.
        binding.set_option("", "-force-vector-interleave=3")
        try:
            if is_ours(function):
                return cached_callback(function, signature, _OPTIONS, label)
            return cfunc(signature, **_OPTIONS)(function)
        except TypingError as error:
            raise ValueError(
                f"The code of {label} cannot be compiled; the error above has the details. Check "
                "that each function has @inline and the right arguments and results, and that it "
                "uses `dual` functions on parameters, NumPy's on plain numbers, and no **."
            ) from error
        finally:
            binding.set_option("", "-force-vector-interleave=0")


@intrinsic
def call(typing_context: Any, address: Any, arguments: Any) -> Any:
    """Call an entry point that returns nothing. `arguments` must match its signature exactly."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        unpacked = [builder.extract_value(values[1], i) for i in range(len(arguments))]
        returned = context.get_value_type(types.void)
        function_type = ir.FunctionType(returned, [value.type for value in unpacked])
        builder.call(builder.inttoptr(values[0], function_type.as_pointer()), unpacked)
        return context.get_dummy_value()

    return types.void(types.int64, arguments), generate
