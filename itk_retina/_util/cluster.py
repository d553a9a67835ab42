"""Orders on a Dask cluster, whose own faults end the run and are blamed on no item."""

import importlib.util
import itertools
import logging
import pickle
import queue
import sys
import time
import uuid
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from tqdm import tqdm

from itk_retina._util import cluster_task
from itk_retina._util.worker import Death, Order
from itk_retina.errors import InputError

# Enough tasks in flight for a large cluster, and few enough that its scheduler stays light.
WINDOW = 4096
CONNECT_SECONDS = 10
# How long a busy scheduler may take to answer, and how often it is asked for its workers while nothing ends.
ANSWER_SECONDS, POLL_SECONDS = 60, 3
# The first workers may stand in a batch system's queue. Lost ones come back sooner, or not at all.
FIRST_WORKER_SECONDS, NEXT_WORKER_SECONDS = 3600, 600

_LOST = "the Dask scheduler was lost; start it and run again"


def on_dask(
    order: Callable[[int], Order], total: int, scheduler: Any, time_limit: float
) -> Generator[tuple[int, Any]]:
    """The index and the value of each of `total` orders, as it ends."""
    with _connected(scheduler) as client:
        run, suspects = _Run(client, order, time_limit), []
        try:
            for index, value in run.values(range(total), WINDOW):
                if isinstance(value, Death):
                    suspects.append(index)
                else:
                    yield index, value
            # Dask also blames the tasks that waited on a worker as it died, so each is tried again alone.
            yield from run.values(suspects, 1)
        finally:
            run.end()


@contextmanager
def _connected(scheduler: Any) -> Iterator[Any]:
    if importlib.util.find_spec("distributed") is None:
        raise InputError("a Dask scheduler needs an extra: pip install 'itk-retina[dask]'")
    import distributed

    if isinstance(scheduler, distributed.Client):
        yield scheduler
        return
    with ExitStack() as stack:
        # Dask would log pages of tracebacks for each fault that is told here in a line.
        for log in map(logging.getLogger, ("distributed", "distributed.client")):
            stack.callback(log.setLevel, log.level)
            log.setLevel(logging.CRITICAL + 1)
        try:
            client = distributed.Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            raise InputError(
                f"{scheduler}: no Dask scheduler answers there; give its address as tcp://host:port"
            ) from error
        try:
            yield client
        finally:
            with suppress(OSError):
                client.close()


class _Call:
    """Unpickling it makes the call. So a task is `pickle.loads` of bytes, which any scheduler can take."""

    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        self._call = function, arguments

    def __reduce__(self) -> tuple[Any, ...]:
        return self._call


class _Run:
    """The tasks of one `on_dask`."""

    def __init__(self, client: Any, order: Callable[[int], Order], time_limit: float) -> None:
        self._client, self._order, self._time_limit = client, order, time_limit
        self._name = f"itk-retina-{uuid.uuid4().hex}"
        self._running: dict[Any, int] = {}
        self._done: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._had_workers = False
        self._deadline: float | None = None

    def values(self, indices: Sequence[int], window: int) -> Iterator[tuple[int, Any]]:
        waiting = iter(indices)
        while True:
            for index in itertools.islice(waiting, window - len(self._running)):
                self._submit(index)
            if not self._running:
                return
            try:
                future = self._done.get(timeout=POLL_SECONDS)
                value = self._value(future)
            except queue.Empty:
                self._watch_workers()
            except TimeoutError:  # its worker was lost before the value was fetched, so it will run again
                future.add_done_callback(self._done.put)
                self._watch_workers()
            else:
                self._had_workers, self._deadline = True, None
                yield self._running.pop(future), value

    def end(self) -> None:
        """Cancel the tasks that wait and stop those that run, as far as the cluster still listens."""
        client, call = self._client, pickle.dumps(_Call(cluster_task.end, self._name))
        if client.status == "running":
            with suppress(Exception):
                client.sync(client.cancel, [*self._running], callback_timeout=CONNECT_SECONDS)
                client.sync(
                    client.run, pickle.loads, call, on_error="ignore", callback_timeout=CONNECT_SECONDS
                )

    def _submit(self, index: int) -> None:
        call = pickle.dumps(_Call(cluster_task.answer, self._name, self._order(index), self._time_limit))
        try:
            future = self._client.submit(pickle.loads, call, key=f"itk-retina-{uuid.uuid4().hex}")
        except Exception as error:
            raise InputError(_LOST) from error
        self._running[future] = index
        future.add_done_callback(self._done.put)

    def _value(self, future: Any) -> Any:
        import distributed

        try:
            return pickle.loads(future.result(timeout=CONNECT_SECONDS))
        except distributed.KilledWorker:
            return Death("every Dask worker that tried it died; give the workers more memory")
        except TimeoutError:
            raise
        except Exception as error:
            if self._client.status != "running":
                raise InputError(_LOST) from error
            if future.cancelled():
                raise InputError("the Dask scheduler was lost or restarted; run again") from error
            cause = " ".join(f"{type(error).__name__}: {error}".split())
            raise InputError(
                f"a Dask worker cannot run itk-retina ({cause}); install this version of it, and the same "
                "Python and Dask, wherever the workers run"
            ) from error

    def _watch_workers(self) -> None:
        """Say when a wait for workers begins, and end it when it has lasted too long."""
        try:
            present = self._client.sync(self._client.nthreads, callback_timeout=ANSWER_SECONDS)
        except Exception as error:
            raise InputError(_LOST) from error
        if present:
            self._had_workers, self._deadline = True, None
            return
        state = f"the Dask cluster has no worker {'left' if self._had_workers else 'yet'}"
        seconds = NEXT_WORKER_SECONDS if self._had_workers else FIRST_WORKER_SECONDS
        minutes = f"{seconds / 60:.2g} minutes"
        if self._deadline is None:
            self._deadline = time.monotonic() + seconds
            tqdm.write(f"itk-retina: {state}; waiting up to {minutes} for one (Ctrl-C stops)", sys.stderr)
        elif time.monotonic() > self._deadline:
            raise InputError(f"{state}, and none came in {minutes}; start workers and run again")
