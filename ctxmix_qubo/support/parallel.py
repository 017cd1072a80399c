"""Threads for work that releases the GIL, with results that do not depend on the core count."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

_blas_lock = threading.Lock()
_blas_limit = ExitStack()
_blas_users = 0
_thread_pools = cache(ThreadpoolController)

# glibc hands large freed blocks back to the kernel, and faulting them in again made a pass over
# the events ten times slower. Freeing one larger block raises the size that it keeps for reuse.
np.empty(30 << 20, dtype=np.uint8)


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread. Its own threads would fight ours and reorder its sums."""
    global _blas_users
    with _blas_lock:
        if not _blas_users:
            _blas_limit.enter_context(_thread_pools().limit(limits=1, user_api="blas"))
        _blas_users += 1
    try:
        yield
    finally:
        with _blas_lock:
            _blas_users -= 1
            if not _blas_users:
                _blas_limit.close()


def ordered_map(function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """`map` on all cores. An error or Ctrl-C cancels the items that have not started."""
    workers = min(len(items), core_count()) if len(items) > 1 else 1
    if workers == 1:
        yield from map(function, items)
        return
    with serial_blas(), ThreadPoolExecutor(workers) as pool:
        yield from pool.map(function, items)
