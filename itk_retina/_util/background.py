"""Work that goes on beside the caller's own, where the two are too unlike for `side_by_side`."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import cv2


@contextmanager
def meanwhile(work: Callable[[], object]) -> Iterator[None]:
    """Do `work` during the block, or before it where OpenCV was told to use one thread.

    It has ended when the block is left, however that is. The block's own error comes before the work's.
    """
    if cv2.getNumThreads() < 2:
        work()
        yield
        return
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(work)
        yield
        running.result()
