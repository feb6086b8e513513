"""Shares the pieces of a large table between threads. NumPy and the kernels hold no GIL."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import cache
from threading import Lock

import numba
from threadpoolctl import ThreadpoolController

MOST_THREADS = 4
"""Each holds a piece in memory, and more would mostly wait for the GIL."""

_in_use = Lock()
_controller = cache(ThreadpoolController)


def map_pieces[T, R](function: Callable[[T], R], pieces: Iterable[T]) -> list[R]:
    """The results in order. `function` must not draw from a shared random generator.

    While one call has the threads, any other runs in its caller's, as those that it makes do.
    """
    pieces = list(pieces)
    if len(pieces) < 2 or not _in_use.acquire(blocking=False):
        return list(map(function, pieces))
    context, threads = copy_context(), min(MOST_THREADS, numba.config.NUMBA_NUM_THREADS)
    try:
        # Idle BLAS threads spin, and would take the cores. The context has NumPy's error state.
        with _controller().limit(limits=1, user_api="blas"), ThreadPoolExecutor(threads) as pool:
            return list(pool.map(lambda piece: context.copy().run(function, piece), pieces))
    finally:
        _in_use.release()
