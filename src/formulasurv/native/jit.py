"""How functions are compiled, cached on disk, and called by address.

Only entry points are cached. They call one another by address, so that the log density is
compiled once for all families, and a family once for all formulas.
"""

import hashlib
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import numba
import platformdirs
from llvmlite import binding, ir
from numba import types
from numba.core import event
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import intrinsic, register_jitable

# NumPy's error model turns division by zero into inf, which leaves loops free to vectorise.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract"}}
_HELPER = _OPTIONS | {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
INLINE = _HELPER | {"forceinline": True}

_COMPILED_SOURCES = ("native", "families", "priors", "engines/compiled")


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
    with _our_settings(), event.install_listener("numba:compile", _Announcer(label)):
        return numba.cfunc(signature, cache=True, **_OPTIONS)(function)


@contextmanager
def _our_settings() -> Iterator[None]:
    """Both are global, so they hold only while nothing else can compile."""
    with global_compiler_lock:
        users_folder = numba.config.CACHE_DIR
        numba.config.CACHE_DIR = str(_cache_folder(users_folder))
        # Each step of an exp waits for the last, so a loop works on three vectors of rows at once.
        binding.set_option("", "-force-vector-interleave=3")
        try:
            yield
        finally:
            binding.set_option("", "-force-vector-interleave=0")
            numba.config.CACHE_DIR = users_folder


@cache
def _cache_folder(users_folder: str) -> Path:
    # numba watches only an entry point's own file, so the folder is named for all the sources.
    digest = hashlib.sha256()
    for folder in _COMPILED_SOURCES:
        for source in sorted((Path(__file__).parents[1] / folder).glob("*.py")):
            digest.update(source.read_bytes())
    return Path(users_folder or platformdirs.user_cache_dir("formulasurv"), digest.hexdigest()[:16])


class _Announcer(event.Listener):
    """Explains the wait, once for each label, when numba really does compile."""

    announced: set[str] = set()  # noqa: RUF012

    def __init__(self, label: str) -> None:
        self.label = label

    def on_start(self, event: object) -> None:
        if self.label not in self.announced:
            self.announced.add(self.label)
            sys.stderr.write(f"formulasurv: compiling {self.label} (first use only)\n")

    def on_end(self, event: object) -> None:
        pass


@intrinsic
def call(typing_context: Any, address: Any, arguments: Any) -> Any:
    """Call an entry point that returns nothing. `arguments` must match its signature exactly."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        unpacked = [builder.extract_value(values[1], i) for i in range(len(arguments))]
        function_type = ir.FunctionType(
            context.get_value_type(types.void), [v.type for v in unpacked]
        )
        builder.call(builder.inttoptr(values[0], function_type.as_pointer()), unpacked)
        return context.get_dummy_value()

    return types.void(types.int64, arguments), generate
