"""Run one job over many items, in processes or on Dask. An item that fails costs only itself."""

import itertools
import numbers
import os
import pickle
import queue
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import cloudpickle
from tqdm import tqdm

from itk_retina._util.cluster import POLL_SECONDS, on_dask
from itk_retina._util.worker import Failure, Order, Unloadable
from itk_retina._util.worker_process import WorkerProcess
from itk_retina.errors import InputError

if TYPE_CHECKING:
    import distributed

# A Dask scheduler's address, or a client of one.
Scheduler: TypeAlias = "str | distributed.Client"
T = TypeVar("T")
R = TypeVar("R")

# A pair takes seconds, and the largest volume that can be read some minutes, so only a hang reaches this.
TIME_LIMIT_SECONDS = 3600


def run_jobs(
    job: Callable[[T], R],
    items: Sequence[T],
    *,
    workers: int | None = None,
    scheduler: "Scheduler | None" = None,
    progress: bool | None = None,
    time_limit: float | None = None,
    finished: Callable[[int, R | Failure], object] | None = None,
    unit: str = "pair",
) -> list[R | Failure]:
    """``job(item)`` or a `Failure` for each item, in their order. No job runs on once this returns or raises.

    Args:
        job: anything that cloudpickle can send, which includes a script's own functions.
        workers: how many processes, of one thread each; by default one a core.
        scheduler: the address of a Dask scheduler, or a `distributed.Client`, to run there instead.
        progress: whether to show a bar; by default, only on a terminal.
        time_limit: the seconds after which an item is stopped; by default `TIME_LIMIT_SECONDS`.
        finished: is called in the caller's thread with each item's index and value, as soon as it ends.
        unit: what the bar calls an item.

    Raises:
        InputError: for a fault that is no item's own: in these arguments, or of the cluster.
    """
    check_workers(workers, scheduler, time_limit)
    seconds = TIME_LIMIT_SECONDS if time_limit is None else float(time_limit)
    sent = _pickled(job)
    _pickled(items)

    def order(index: int) -> Order:
        return sent, _pickled(items[index])

    if scheduler is None:
        ends = _in_processes(order, len(items), min(workers or _cores(), len(items)), seconds)
    else:
        ends = on_dask(order, len(items), scheduler, seconds)
    values, hidden = {}, None if progress is None else not progress
    with closing(ends), tqdm(total=len(items), unit=unit, disable=hidden, smoothing=0.05) as bar:
        for index, value in ends:
            if isinstance(value, Unloadable):
                raise InputError(f"a worker cannot load the settings and the code they need: {value.reason}")
            values[index] = value
            if finished:
                finished(index, value)
            bar.update()
    return [values[index] for index in range(len(items))]


def check_workers(workers: object, scheduler: object, time_limit: object) -> None:
    """Refuse what `run_jobs` would, for a caller that must know before it writes anything."""
    if scheduler is not None and workers is not None:
        raise InputError("give workers or a scheduler, not both: the cluster decides how many workers it has")
    if workers is not None and (not isinstance(workers, int) or workers < 1):
        raise InputError(f"workers: expected a whole number of at least 1, got {workers!r}")
    if time_limit is not None and not (isinstance(time_limit, numbers.Real) and float(time_limit) > 0):
        raise InputError(f"time_limit: expected seconds above 0, or inf for no limit, got {time_limit!r}")


def _pickled(given: object) -> bytes:
    try:
        return cloudpickle.dumps(given)
    except MemoryError:
        raise
    except Exception as error:  # an object's own `__reduce__` may raise anything
        raise InputError(
            f"a setting cannot be sent to a worker ({' '.join(str(error).split())}); give it as text or as a "
            "file, and let a function make its ITK objects, locks and open files itself"
        ) from error


def _cores() -> int:
    """Those that this process may use, which under SLURM are fewer than the machine has."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _in_processes(
    order: Callable[[int], Order], total: int, count: int, time_limit: float
) -> Generator[tuple[int, Any]]:
    idle: queue.SimpleQueue[WorkerProcess] = queue.SimpleQueue()

    def run(index: int) -> tuple[int, Any]:
        worker = idle.get()
        try:
            return index, pickle.loads(worker.run(order(index), time_limit))
        finally:
            idle.put(worker)

    with ExitStack() as stack:
        threads = stack.enter_context(ThreadPoolExecutor(max(count, 1)))
        for _ in range(count):
            worker = WorkerProcess()
            stack.callback(worker.stop)
            idle.put(worker)
        waiting, running = iter(range(total)), set[Future[tuple[int, Any]]]()
        while running := running | {
            threads.submit(run, i) for i in itertools.islice(waiting, count - len(running))
        }:
            # A Ctrl-C that reaches another thread does not end a wait without a limit.
            done, running = wait(running, POLL_SECONDS, FIRST_COMPLETED)
            yield from (future.result() for future in done)
