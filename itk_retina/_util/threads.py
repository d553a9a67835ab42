"""How a registration uses the machine: two threads for two images, and one for linear algebra."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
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
_limit = ExitStack()
_running = 0
_controller = cache(ThreadpoolController)


def side_by_side(function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """Map over items on this thread and a helper; without it where OpenCV was told to use one thread.

    This thread takes every item that the helper has not begun, so a busy helper or core costs no wait, and
    calls may nest. The error of the earliest item that fails is raised, once none is running.
    """
    if cv2.getNumThreads() < 2 or len(items) < 2:
        return [function(item) for item in items]
    futures: list[Future[R]] = [Future()]
    try:
        futures += (_helper(os.getpid()).submit(function, item) for item in items[1:])
        for index, item in enumerate(items):
            if not futures[index].cancel():
                if futures[index].done() and futures[index].exception():
                    break
                continue
            own: Future[R] = Future()
            futures[index] = own
            try:
                own.set_result(function(item))
            except Exception as error:
                own.set_exception(error)
                break
        return [future.result() for future in futures]
    finally:
        wait([future for future in futures if not future.cancel()])


@cache
def _helper(process: int) -> ThreadPoolExecutor:
    """One for each process, since a fork has none of its parent's threads."""
    return ThreadPoolExecutor(1, "itk-retina")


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
