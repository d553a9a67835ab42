import os
import signal
import socket
import subprocess
import sys
import time

import pytest

from itk_retina._util import workers
from itk_retina._util.worker import Failure
from itk_retina._util.workers import run_jobs
from itk_retina.errors import InputError


def unruly_job():
    """A local function, which cloudpickle sends whole as it does a script's."""

    def job(item):
        print("noise")
        if item == "refuse":
            raise InputError("a.png: is empty")
        if item == "die":
            os.kill(os.getpid(), signal.SIGKILL)
        return 12 // item

    return job


@pytest.mark.parametrize("count", [1, 3])
def test_an_error_or_a_death_costs_one_item(count):
    values = run_jobs(unruly_job(), [1, "die", 2, "refuse", 0, "die", 3, 4], workers=count)
    assert [value for value in values if not isinstance(value, Failure)] == [12, 6, 4, 3]
    assert "its worker died (signal 9)" in values[1].reason
    assert values[3] == Failure("a.png: is empty")
    assert "ZeroDivisionError" in values[4].reason


def test_workers_are_separate_have_one_thread_and_show_progress(capsys, monkeypatch):
    def threads(_):
        import cv2
        import SimpleITK as sitk

        counts = cv2.getNumThreads(), sitk.ProcessObject.GetGlobalDefaultNumberOfThreads()
        return os.getpid(), (*counts, os.environ["OPENBLAS_NUM_THREADS"])

    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "8")
    processes, counts = zip(*run_jobs(threads, range(6), workers=2, progress=True), strict=True)
    assert len(set(processes) - {os.getpid()}) == 2
    assert set(counts) == {(1, 1, "1")}
    assert "6/6" in capsys.readouterr().err


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_a_script_needs_no_main_guard_and_leaves_no_worker_behind(tmp_path, ending):
    (tmp_path / "script.py").write_text(
        "import signal, time\n"
        "from itk_retina._util.workers import run_jobs\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "run_jobs(lambda _: print('busy', flush=True) or time.sleep(600), [1, 2], workers=1)\n"
    )
    with subprocess.Popen([sys.executable, tmp_path / "script.py"], stderr=subprocess.PIPE) as script:
        assert script.stderr.readline() == b"busy\n"
        script.send_signal(ending)
        # The worker shares this pipe, so it ends only when both have.
        assert b"busy\n" not in script.communicate(timeout=30)[1]


def test_on_dask_a_worker_lost_midway_costs_nothing_and_a_deadly_item_only_itself(cluster, tmp_path):
    def job(item):
        if item == "always" or (item == 3 and not (tmp_path / "died").exists()):
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        time.sleep(0.05)
        return 12 // item

    assert run_jobs(job, [1, 2, 3, 4, 6, 0], scheduler=cluster)[:5] == [12, 6, 4, 3, 2]
    assert (tmp_path / "died").exists()
    deadly, fine = run_jobs(job, ["always", 2], scheduler=cluster)
    assert ("died" in deadly.reason, fine) == (True, 6)


def test_bad_choices_of_where_to_run_are_refused(monkeypatch):
    with pytest.raises(InputError, match="at least 1"):
        run_jobs(abs, [1], workers=0)
    with pytest.raises(InputError, match="not both"):
        run_jobs(abs, [1], workers=1, scheduler="anywhere")
    monkeypatch.setattr(workers, "_DASK_CONNECT_SECONDS", 0.3)
    with socket.socket() as deaf, pytest.raises(InputError, match="no Dask scheduler answers"):
        deaf.bind(("127.0.0.1", 0))
        run_jobs(abs, [1], scheduler=f"tcp://127.0.0.1:{deaf.getsockname()[1]}")
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=r"itk-retina\[dask\]"):
        run_jobs(abs, [1], scheduler="anywhere")
