"""What runs on a Dask worker. Each of its threads has a worker process, since a thread cannot be killed."""

import pickle
import threading

from itk_retina._util.worker import Death, Order
from itk_retina._util.worker_process import WorkerProcess

_lock = threading.Lock()
# By thread: the run that it served last, and its process.
_serving: dict[int, tuple[str, WorkerProcess]] = {}
# A cancelled task may start before the word reaches its worker.
_ended: set[str] = set()


def answer(run: str, order: Order, time_limit: float) -> bytes:
    """As `WorkerProcess.run`, for the run of this name."""
    thread = threading.get_ident()
    with _lock:
        if run in _ended:
            return pickle.dumps(Death("its run had ended"))
        process = _serving[thread][1] if thread in _serving else WorkerProcess()
        _serving[thread] = run, process
    return process.run(order, time_limit)


def end(run: str) -> None:
    """Stop what still runs for it, and free the memory of its idle processes."""
    with _lock:
        _ended.add(run)
        for thread in [thread for thread, (served, _) in _serving.items() if served == run]:
            _serving.pop(thread)[1].stop()
