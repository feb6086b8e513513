"""Machine code on disk: one file for each entry point, named for all that the code depends on.

numba's own cache watches only the function's source file, trusts whatever bytes it reads, and keeps
an index that two processes can cross. This module replaces it through numba's private classes, so
`pyproject.toml` admits only the versions of numba that it is known to work with.
"""

import hashlib
import inspect
import pickle
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
import platformdirs
import scipy
from numba.core import serialize
from numba.core.ccallback import CFunc
from numba.core.compiler import CompileResult

from formulasurv.native.sources import Sources

_SOURCES = Sources(Path(__file__).parents[1])
_LIBRARIES = (numba, llvmlite, np, scipy)  # the last two compute constants that the code holds
_CODE_SETTINGS = (
    "OPT",
    "BOUNDSCHECK",
    "DEBUGINFO_DEFAULT",
    "LOOP_VECTORIZE",
    "SLP_VECTORIZE",
    "USING_SVML",
)
_CHECKSUM_SIZE = hashlib.sha256().digest_size


def cached_callback(
    function: Callable[..., Any], signature: Any, options: dict[str, Any], label: str
) -> Any:
    """`numba.cfunc` of one of our functions. `label` names it if the user has to wait."""
    callback = CFunc(function, (signature.args, signature.return_type), {}, dict(options))
    callback._cache = _Cache(function, label)
    callback.compile()
    return callback


class _Cache:
    """What `CFunc` asks of a cache. A file holds a checksum, and then the pickled code."""

    def __init__(self, function: Callable[..., Any], label: str) -> None:
        self.function, self.label = function, label

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()  # sets up numba's allocator, which the code links to
        code = _read(self._name(signature, context)) if _SOURCES.are_unchanged() else None
        if code is None:
            _say_once(f"compiling {self.label} (first use only)")
            return None
        return CompileResult._rebuild(context, *pickle.loads(code))

    def save_overload(self, signature: Any, result: Any) -> None:
        # A dynamic global is an address in this process, which no other could use.
        if _SOURCES.are_unchanged() and not result.library.has_dynamic_globals:
            _write(self._name(signature, result.target_context), serialize.dumps(result._reduce()))

    def _name(self, signature: Any, context: Any) -> str:
        identity = (
            _SOURCES.digest,
            sys.implementation.cache_tag,
            [library.__version__ for library in _LIBRARIES],
            [getattr(numba.config, setting) for setting in _CODE_SETTINGS],
            context.codegen().magic_tuple(),  # the system, the CPU and its features
            _describe(self.function),
            str(signature),
        )
        return hashlib.sha256(repr(identity).encode()).hexdigest()[:32]


def _describe(value: Any) -> Any:
    """A function's place in the sources, and the values that it was made with.

    A closure's pickle would not do, since it varies with what the process did before.
    """
    if not inspect.isfunction(value):
        return pickle.dumps(value)
    place = value.__module__, value.__qualname__, value.__code__.co_firstlineno
    return place, [_describe(item) for item in _bound_values(value)]


def _bound_values(function: Any) -> list[Any]:
    cells = function.__closure__ or ()
    return [*(cell.cell_contents for cell in cells), *(function.__defaults__ or ())]


def is_ours(function: Callable[..., Any]) -> bool:
    """Whether it holds none of a user's code, whose edits the cache would not notice."""
    parts = filter(inspect.isfunction, _bound_values(function))
    return str(function.__module__).startswith("formulasurv.") and all(map(is_ours, parts))


def _folder() -> Path:
    """Raises `RuntimeError` for a user who has no home."""
    base = numba.config.CACHE_DIR or platformdirs.user_cache_dir("formulasurv")
    return Path(base, _SOURCES.digest[:16]).expanduser()


def _checksum(name: str, code: bytes) -> bytes:
    """It covers the name, so that a file cannot stand in for another."""
    return hashlib.sha256(name.encode() + code).digest()


def _read(name: str) -> bytes | None:
    try:
        content = (_folder() / name).read_bytes()
    except OSError, RuntimeError:
        return None
    checksum, code = content[:_CHECKSUM_SIZE], content[_CHECKSUM_SIZE:]
    return code if checksum == _checksum(name, code) else None


def _write(name: str, code: bytes) -> None:
    """It needs no lock: a file that is caught half written fails its checksum."""
    try:
        path = _folder() / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)  # in a shared folder, the damaged file may be another user's
        path.write_bytes(_checksum(name, code) + code)
    except OSError, RuntimeError:
        _say_once(
            "the compiled code cannot be saved, so each session will compile it again. "
            "Set NUMBA_CACHE_DIR to a folder that you can write to."
        )


@cache
def _say_once(message: str) -> None:
    print(f"formulasurv: {message}", file=sys.stderr)  # noqa: T201
