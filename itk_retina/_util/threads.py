"""How a registration uses the machine: two threads for two images, and one for linear algebra."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TypeVar

import cv2
import numpy as np
from threadpoolctl import ThreadpoolController

T = TypeVar("T")
R = TypeVar("R")

# Just under the largest block whose release makes glibc keep smaller ones for reuse.
REUSED_BYTES = 31 * 2**20

_lock = threading.Lock()
_paired = threading.local()
_limit = ExitStack()
_running = 0
_controller = cache(ThreadpoolController)


def side_by_side(function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """Map over items on two threads; on one within such a thread, or where OpenCV was told to use one."""
    if cv2.getNumThreads() < 2 or len(items) < 2 or vars(_paired):
        return [function(item) for item in items]
    with ThreadPoolExecutor(2, initializer=setattr, initargs=(_paired, "busy", True)) as pool:
        return list(pool.map(function, items))


@contextmanager
def small_arrays() -> Iterator[None]:
    """Suit the process to many operations on small arrays, until the last such block ends.

    BLAS's threads spin while they wait, which on a busy machine costs many times the work itself. And
    without reuse, each temporary array would be paged in afresh, for a third of the time.
    """
    global _running
    np.empty(REUSED_BYTES, np.uint8)
    with _lock:
        if not _running:
            _limit.enter_context(_controller().limit(limits=1, user_api="blas"))
        _running += 1
    try:
        yield
    finally:
        with _lock:
            _running -= 1
            if not _running:
                _limit.close()
