"""The parent's side of a worker process: start it, give it an order, and kill it when its time is up."""

import logging
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from itk_retina._util.log import LOGGER
from itk_retina._util.worker import Death, Failure, Order

# Libraries read these as they load, so a worker must be started with them.
_ONE_THREAD = dict.fromkeys(
    (
        "OMP_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
        "MKL_NUM_THREADS",
        "VECLIB_MAXIMUM_THREADS",
        "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS",
    ),
    "1",
)
# Starting up does not count against an item's time. It can take minutes on a cluster's shared disk.
_START_SECONDS = 600


class WorkerProcess:
    """A fresh interpreter, replaced if it dies. One thread may `run` it while another calls `stop`.

    Python's process pool would not do: one death breaks all its tasks, and it runs the user's script again.
    Nor would loky's, whose workers outlive a killed parent and go on writing results.
    """

    def __init__(self) -> None:
        self._process = self._start()
        self._lock = threading.Lock()
        self._stopped = self._expired = False

    @staticmethod
    def _start() -> Any:
        code = f"from itk_retina._util.worker import serve; serve({LOGGER.isEnabledFor(logging.INFO)})"
        return subprocess.Popen(
            [sys.executable, "-P", "-c", code],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | _ONE_THREAD | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            start_new_session=True,  # Ctrl-C is for the parent, which stops the workers
        )

    def run(self, order: Order, time_limit: float) -> bytes:
        """The pickled value of the order, or its `Failure`."""
        with self._lock:
            if self._process.poll() is not None and not self._stopped:
                self._close_pipes()
                self._process, self._expired = self._start(), False
        try:
            with self._killed_after(max(time_limit, _START_SECONDS)):
                pickle.dump(order, self._process.stdin)
                self._process.stdin.flush()
                answer = pickle.load(self._process.stdout)
            while answer is None:  # see `restart_clock`
                with self._killed_after(time_limit):
                    answer = pickle.load(self._process.stdout)
            return answer
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            self._kill()
            return pickle.dumps(self._failure(time_limit))

    def stop(self) -> None:
        """End the process for good, and return once it has gone."""
        with self._lock:
            self._stopped = True
            self._kill()
            self._close_pipes()

    def _failure(self, time_limit: float) -> Failure:
        if self._expired:
            return Failure(
                f"was stopped at the time limit of {time_limit:g} s; if it needs longer, "
                "raise that with --time-limit SECONDS (in Python, time_limit)"
            )
        code = self._process.returncode
        ending = f"signal {-code}" if code < 0 else f"exit status {code}"
        return Death(f"its worker died ({ending}); if memory ran out, run again with fewer workers")

    @contextmanager
    def _killed_after(self, seconds: float) -> Iterator[None]:
        def expire() -> None:
            self._expired = True
            self._kill()

        timer = threading.Timer(min(seconds, threading.TIMEOUT_MAX), expire)
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            timer.join()  # or one that fires just now could kill the next item

    def _kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def _close_pipes(self) -> None:
        with suppress(OSError), self._process:
            pass
