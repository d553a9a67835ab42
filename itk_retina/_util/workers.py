"""Run one job over many items, in processes or on Dask. An item that fails costs only itself."""

import importlib.util
import itertools
import logging
import os
import pickle
import queue
import subprocess
import sys
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing, suppress
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import cloudpickle
from tqdm import tqdm

from itk_retina._util.log import LOGGER
from itk_retina._util.worker import Failure, attempt
from itk_retina.errors import InputError

if TYPE_CHECKING:
    import distributed

# A Dask scheduler's address, or a client of one.
Scheduler: TypeAlias = "str | distributed.Client"
T = TypeVar("T")
R = TypeVar("R")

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
# Enough tasks in flight for a large cluster, and few enough that its scheduler stays light.
_DASK_WINDOW = 4096
_DASK_CONNECT_SECONDS = 10
_KILLED = Failure("every Dask worker that tried it died; give the workers more memory")


def run_jobs(
    job: Callable[[T], R],
    items: Sequence[T],
    *,
    workers: int | None = None,
    scheduler: "Scheduler | None" = None,
    progress: bool | None = None,
) -> list[R | Failure]:
    """``job(item)`` or a `Failure` for each item, in their order.

    Args:
        job: anything that cloudpickle can send, which includes a script's own functions.
        workers: how many processes, of one thread each; by default one a core.
        scheduler: the address of a Dask scheduler, or a `distributed.Client`, to run there instead.
        progress: whether to show a bar; by default, only on a terminal.
    """
    if scheduler is not None and workers is not None:
        raise InputError("give workers or a scheduler, not both: the cluster decides how many workers it has")
    if workers is not None and (not isinstance(workers, int) or workers < 1):
        raise InputError(f"workers: expected a whole number of at least 1, got {workers!r}")
    if scheduler is None:
        finished = _in_processes(job, items, min(workers or _cores(), max(len(items), 1)))
    else:
        finished = _on_dask(job, items, scheduler)
    with closing(finished):
        hidden = None if progress is None else not progress
        values = dict(tqdm(finished, total=len(items), unit="pair", disable=hidden, smoothing=0.05))
    return [values[index] for index in range(len(items))]


def _cores() -> int:
    """Those that this process may use, which under SLURM are fewer than the machine has."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class _Worker:
    """A fresh interpreter, replaced if it dies.

    Python's process pool would not do: one death breaks all its tasks, and it runs the user's script again.
    Nor would loky's, whose workers outlive a killed parent and go on writing results.
    """

    def __init__(self) -> None:
        self._process = self._start()
        self._stopped = False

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

    def run(self, order: bytes) -> Any:
        if self._process.poll() is not None and not self._stopped:
            self.close()
            self._process = self._start()
        try:
            pickle.dump(order, self._process.stdin)
            self._process.stdin.flush()
            answer = pickle.load(self._process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            self._process.kill()
            code = self._process.wait()
            ending = f"signal {-code}" if code < 0 else f"exit status {code}"
            return Failure(f"its worker died ({ending}); if memory ran out, run again with fewer workers")
        return pickle.loads(answer)

    def stop(self) -> None:
        self._stopped = True
        self._process.kill()

    def close(self) -> None:
        with suppress(OSError), self._process:  # closes the pipes, at which a live worker ends
            pass


def _in_processes(job: Callable[[T], Any], items: Sequence[T], count: int) -> Generator[tuple[int, Any]]:
    idle: queue.SimpleQueue[_Worker] = queue.SimpleQueue()

    def run(index: int) -> tuple[int, Any]:
        order = cloudpickle.dumps((job, items[index]))
        worker = idle.get()
        try:
            return index, worker.run(order)
        finally:
            idle.put(worker)

    with ExitStack() as stack:
        workers = [stack.enter_context(closing(_Worker())) for _ in range(count)]
        threads = stack.enter_context(ThreadPoolExecutor(count))
        for worker in workers:
            stack.callback(worker.stop)
            idle.put(worker)
        waiting, running = iter(range(len(items))), set[Future[tuple[int, Any]]]()
        while running := running | {
            threads.submit(run, i) for i in itertools.islice(waiting, count - len(running))
        }:
            done, running = wait(running, return_when=FIRST_COMPLETED)
            yield from (future.result() for future in done)


def _on_dask(job: Callable[[T], Any], items: Sequence[T], scheduler: Scheduler) -> Generator[tuple[int, Any]]:
    if importlib.util.find_spec("distributed") is None:
        raise InputError("a Dask scheduler needs an extra: pip install 'itk-retina[dask]'")
    import distributed

    with ExitStack() as stack:
        client: Any = scheduler
        if not isinstance(scheduler, distributed.Client):
            try:
                client = distributed.Client(scheduler, timeout=_DASK_CONNECT_SECONDS, set_as_default=False)
            except (OSError, ValueError) as error:
                raise InputError(
                    f"{scheduler}: no Dask scheduler answers there; give its address as tcp://host:port"
                ) from error
            stack.enter_context(client)
        suspects = []
        for index, value in _submitted(client, job, items, range(len(items)), _DASK_WINDOW):
            if value is _KILLED:
                suspects.append(index)
            else:
                yield index, value
        # Dask also blames the tasks that waited on a worker as it died, so each is tried again alone.
        yield from _submitted(client, job, items, suspects, 1)


def _submitted(
    client: Any, job: Callable[[T], Any], items: Sequence[T], indices: Sequence[int], window: int
) -> Generator[tuple[int, Any]]:
    import distributed

    waiting, running = iter(indices), {}
    finished = distributed.as_completed(loop=client.loop)

    def submit(count: int) -> None:
        for index in itertools.islice(waiting, count):
            # Sent as bytes, or Dask would take tuples and dataclasses apart in search of its own tasks.
            future = client.submit(_attempt_pickled, cloudpickle.dumps((job, items[index])), pure=False)
            running[future] = index
            finished.add(future)

    submit(window)
    for future in finished:
        try:
            value = future.result()
        except distributed.KilledWorker:
            value = _KILLED
        except Exception as error:
            if client.status != "running" or future.cancelled():
                raise InputError("the Dask scheduler was lost; run again to resume") from error
            value = Failure(f"a Dask worker could not run it ({error}); is itk-retina installed there?")
        yield running.pop(future), value
        submit(1)


def _attempt_pickled(order: bytes) -> Any:
    return attempt(*pickle.loads(order))
