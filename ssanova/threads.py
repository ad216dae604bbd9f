"""Spend the caller's BLAS threads on blocks of rows.

Threaded BLAS slows the many small products and factorisations of a fit, so a fit holds BLAS to one
thread and runs whole blocks side by side.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TypeVar

import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS, so that the controller finds it)
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


class _Limit:
    """The limit is process-wide, so the first fit in sets it and the last one out lifts it."""

    lock = threading.Lock()
    holders = 0
    workers = 1
    restore = ExitStack()


@contextmanager
def single_threaded_blas() -> Iterator[int]:
    """Hold BLAS to one thread, and yield how many it had."""
    with _Limit.lock:
        if _Limit.holders == 0:
            _Limit.workers = min((lib.num_threads for lib in _blas().lib_controllers), default=1)
            _Limit.restore.enter_context(_blas().limit(limits=1))
        _Limit.holders += 1
    try:
        yield _Limit.workers
    finally:
        with _Limit.lock:
            _Limit.holders -= 1
            if _Limit.holders == 0:
                _Limit.restore.close()


def map_in_threads(function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """Apply `function` to the items, in order, on as many threads as BLAS was allowed."""
    with single_threaded_blas() as workers:
        if workers == 1 or len(items) == 1:
            yield from map(function, items)
            return
        pool = ThreadPoolExecutor(workers)
        try:
            yield from pool.map(function, items)
        finally:
            pool.shutdown(cancel_futures=True)  # so that Ctrl-C waits for one block at most
