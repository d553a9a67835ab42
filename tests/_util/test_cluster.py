import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from itk_retina._util import cluster as dask_side
from itk_retina._util.workers import run_jobs
from itk_retina.errors import InputError

WITHOUT_PACKAGE = "import sys; sys.modules['itk_retina'] = None; "


class BareCluster(ExitStack):
    """A scheduler on loopback that lacks the package, and workers that nothing replaces."""

    def __init__(self, folder):
        super().__init__()
        self.folder, file = folder, folder / "scheduler.json"
        self.scheduler = self.start(
            "scheduler", "--port", "0", "--scheduler-file", file, before=WITHOUT_PACKAGE
        )
        until(lambda: file.exists() and file.read_text().endswith("}"))
        self.address = json.loads(file.read_text())["address"]

    def start(self, *arguments, before=""):
        command = [sys.executable, "-c", before + "from dask.__main__ import main; main()", *arguments]
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        process = self.enter_context(
            subprocess.Popen(command + local, stderr=subprocess.DEVNULL, cwd=self.folder)
        )
        self.callback(process.kill)
        return process

    def worker(self, before=""):
        return self.start("worker", self.address, "--nthreads", "1", "--no-nanny", before=before)


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture
def bare(tmp_path, monkeypatch):
    monkeypatch.setattr(dask_side, "POLL_SECONDS", 0.1)
    with BareCluster(tmp_path) as started:
        yield started


def test_a_worker_lost_midway_costs_nothing_and_a_deadly_item_only_itself(cluster, tmp_path):
    def job(item):
        if item == 3 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getppid(), signal.SIGKILL)
            time.sleep(60)
        if item == "always":
            os.kill(os.getpid(), signal.SIGKILL)
        return 12 // item

    *values, deadly, wrong = run_jobs(job, [1, 2, 3, 4, 6, "always", 0], scheduler=cluster)
    assert values == [12, 6, 4, 3, 2] and (tmp_path / "died").exists()
    assert "died" in deadly.reason and "ZeroDivisionError" in wrong.reason


def test_an_item_is_stopped_at_the_time_limit(cluster):
    hung, fine = run_jobs(time.sleep, [600, 0], scheduler=cluster, time_limit=1)
    assert "time limit of 1 s" in hung.reason and fine is None


def test_an_interruption_stops_what_runs_and_cancels_what_waits(cluster, tmp_path):
    import distributed

    def job(item):
        (tmp_path / str(os.getpid())).touch()
        time.sleep(600 * bool(item))

    def interrupt(index, value):
        raise KeyboardInterrupt

    with distributed.Client(cluster, set_as_default=False) as client:
        with pytest.raises(KeyboardInterrupt):
            run_jobs(job, [0, 0, 0, *range(20)], scheduler=client, finished=interrupt)
        started = [path.name for path in tmp_path.iterdir()]
        assert started and not any(Path("/proc", pid).exists() for pid in started)
        until(lambda: not any(client.processing().values()))
        assert run_jobs(abs, [-1], scheduler=client) == [1]


def test_a_wait_for_workers_is_announced_and_ends(bare, monkeypatch, capsys):
    monkeypatch.setattr(dask_side, "NEXT_WORKER_SECONDS", 0.3)
    with monkeypatch.context() as impatient, pytest.raises(InputError, match="no worker yet, and none came"):
        impatient.setattr(dask_side, "FIRST_WORKER_SECONDS", 0.3)
        run_jobs(abs, [-1], scheduler=bare.address)
    assert capsys.readouterr().err.count("no worker yet; waiting up to") == 1

    late, done = bare.worker(), []

    def lose_worker(index, value):
        done.append(value)
        late.kill()

    with pytest.raises(InputError, match="no worker left, and none came"):
        run_jobs(
            lambda item: time.sleep(item) or "ran", [0.5] * 20, scheduler=bare.address, finished=lose_worker
        )
    assert set(done) == {"ran"}
    assert capsys.readouterr().err.count("no worker left; waiting up to") == 1


def test_a_worker_without_the_package_and_a_lost_scheduler_are_named(bare):
    unfit = bare.worker(WITHOUT_PACKAGE)
    with pytest.raises(InputError, match=r"Dask worker cannot run itk-retina \(ModuleNotFoundError"):
        run_jobs(abs, [-1, -2], scheduler=bare.address)
    unfit.kill()
    unfit.wait()
    (bare.folder / "pairs.csv").write_text("fixed,moving\na.png,b.png\n")
    command = [sys.executable, "-m", "itk_retina", "evaluate", "pairs.csv", "--scheduler", bare.address]
    waiting = bare.enter_context(
        subprocess.Popen(command, cwd=bare.folder, stderr=subprocess.PIPE, text=True)
    )
    bare.callback(waiting.kill)  # or a failure here would wait an hour for a worker
    assert "no worker yet" in waiting.stderr.readline()
    bare.scheduler.kill()
    (line,) = waiting.communicate(timeout=200)[1].splitlines()
    assert waiting.returncode == 2 and "scheduler was lost" in line


def test_no_scheduler_and_no_dask_are_refused(monkeypatch):
    monkeypatch.setattr(dask_side, "CONNECT_SECONDS", 0.3)
    with socket.socket() as deaf, pytest.raises(InputError, match="no Dask scheduler answers"):
        deaf.bind(("127.0.0.1", 0))
        run_jobs(abs, [1], scheduler=f"tcp://127.0.0.1:{deaf.getsockname()[1]}")
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=r"itk-retina\[dask\]"):
        run_jobs(abs, [1], scheduler="tcp://127.0.0.1:0")
