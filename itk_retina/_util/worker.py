"""A worker process: it reads pickled jobs from its standard input and answers on its standard output."""

import os
import pickle
import queue
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cloudpickle

from itk_retina._util.log import showing_log
from itk_retina.errors import InputError


@dataclass(frozen=True)
class Failure:
    """Stands for the value of a job that raised an error or whose worker died."""

    reason: str


def attempt(job: Callable[[Any], Any], item: Any) -> Any:
    """The job's value or its `Failure`, computed on one thread since every core has a worker."""
    import cv2

    cv2.setNumThreads(1)
    try:
        return job(item)
    except Exception as error:
        return _failure(error)


def _failure(error: Exception) -> Failure:
    text = " ".join(str(error).split())
    return Failure(text if isinstance(error, InputError) else f"stopped by {type(error).__name__}: {text}")


def serve(verbose: bool) -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a job prints must not mix with the answers
    orders: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(orders,), daemon=True).start()
    while True:
        try:
            with showing_log(verbose, f"worker {os.getpid()}: "):
                answer = cloudpickle.dumps(attempt(*pickle.loads(orders.get())))
        except Exception as error:
            answer = cloudpickle.dumps(_failure(error))
        pickle.dump(answer, answers)
        answers.flush()


def _listen(orders: "queue.SimpleQueue[bytes]") -> None:
    try:
        while True:
            orders.put(pickle.load(sys.stdin.buffer))
    finally:
        # The input ends when the parent does, however it died; no orphan may go on writing results.
        os._exit(0)
