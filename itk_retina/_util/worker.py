"""A worker process: it reads pickled jobs from its standard input and answers on its standard output."""

import os
import pickle
import queue
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, BinaryIO

import cloudpickle

from itk_retina._util.log import showing_log
from itk_retina._util.memory import explained, reserve_blas

# A job and its item, each pickled.
Order = tuple[bytes, bytes]

_answers: BinaryIO | None = None


@dataclass(frozen=True)
class Failure:
    """Stands for the value of a job that raised an error, ran out of time or lost its worker."""

    reason: str


class Death(Failure):
    """The worker died, which need not be the item's fault."""


class Unloadable(Failure):
    """The worker could not unpickle the order, so no item will run."""


def restart_clock() -> None:
    """Within a job: what it has done so far does not count against its time limit."""
    _send(None)


def serve(verbose: bool) -> None:
    global _answers
    _answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a job prints must not mix with the answers
    orders: queue.SimpleQueue[Order] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(orders,), daemon=True).start()
    while True:
        with showing_log(verbose, f"worker {os.getpid()}: "):
            _send(_answer(orders.get()))


def _answer(order: Order) -> bytes:
    """The job's value or its `Failure`, computed on one thread since every core has a worker."""
    kind: type[Failure] = Unloadable
    try:
        import cv2

        cv2.setNumThreads(1)
        job: Callable[[Any], Any] = pickle.loads(order[0])
        item, kind = pickle.loads(order[1]), Failure
        reserve_blas()
        restart_clock()
        return cloudpickle.dumps(job(item))
    except Exception as error:
        reason = explained(error, "run again with fewer workers, or give each more")
        text = " ".join(str(error).split())
        return pickle.dumps(kind(reason or f"stopped by {type(error).__name__}: {text}"))


def _send(answer: bytes | None) -> None:
    if _answers:
        pickle.dump(answer, _answers)
        _answers.flush()


def _listen(orders: "queue.SimpleQueue[Order]") -> None:
    try:
        while True:
            orders.put(pickle.load(sys.stdin.buffer))
    finally:
        # The input ends when the parent does, however it died; no orphan may go on writing results.
        os._exit(0)
