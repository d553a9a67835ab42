import subprocess
import sys

import cv2
import numpy as np
import pytest
import SimpleITK as sitk

from itk_retina._util.workers import run_jobs
from itk_retina.cli import exit_status
from itk_retina.errors import InputError


def misread():
    try:
        sitk.Image(*[100_000] * 3, sitk.sitkFloat64)
    except RuntimeError:
        raise InputError("a.nrrd: is damaged") from None


# Each asks for more than any machine can address.
GREEDY = [
    lambda: np.empty(2**60, np.uint8),
    lambda: cv2.resize(np.zeros((4, 4, 4)), (2**24, 2**24)),
    lambda: sitk.Image(*[100_000] * 3, sitk.sitkFloat64),
    misread,
]

NO_ROOM = """
import resource, sys, threading, cv2, numpy as np, SimpleITK as sitk
from itk_retina._util.memory import reserve_blas
from itk_retina.cli import exit_status
sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(2)
image, points = sitk.Image(64, 64, sitk.sitkFloat32), np.random.default_rng(0).random((300, 2), np.float32)
reserve_blas()
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
threading.stack_size(2**23)
resource.setrlimit(resource.RLIMIT_AS, (used + 2**20, -1))
cv2.fitEllipse(points)
print(*map(exit_status, [threading.Thread(target=int).start, lambda: sitk.Median(image)]))
"""


@pytest.mark.parametrize("greedy", GREEDY)
def test_a_command_ends_in_one_line(greedy, capsys):
    assert exit_status(greedy) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("itk-retina: memory ran out")


def test_no_room_for_a_thread_is_a_lack_of_memory_and_linear_algebra_needs_none(monkeypatch):
    monkeypatch.delenv("OPENBLAS_NUM_THREADS")
    done = subprocess.run(
        [sys.executable, "-c", NO_ROOM], capture_output=True, text=True, check=True, timeout=60
    )
    assert done.stdout == "2 2\n"
    assert [line[:26] for line in done.stderr.splitlines()] == ["itk-retina: memory ran out"] * 2


def test_a_worker_says_so_and_goes_on():
    *failures, last = run_jobs(lambda job: job(), [*GREEDY[:3], int], workers=1)
    assert [failure.reason[:14] for failure in failures] == ["memory ran out"] * 3 and last == 0


def test_other_errors_stay_what_they_are(capsys):
    def refuse():
        raise InputError("out of memory.png: is empty")

    assert exit_status(refuse) == 2 and "is empty" in capsys.readouterr().err
    with pytest.raises(cv2.error):
        exit_status(lambda: cv2.resize(np.zeros((4, 4)), (0, 0)))
