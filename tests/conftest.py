import hashlib
import io
import json
import os
import signal
import subprocess
import sys
from contextlib import redirect_stdout

# BLAS's threads spin while they wait, on the other worker's core. It reads this as NumPy loads.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import exports
import pytest

import itk_retina
from itk_retina import simulate
from itk_retina.anatomy import sightings
from itk_retina.cli import main


@pytest.fixture(scope="session")
def photograph():
    return simulate.photograph()


@pytest.fixture(scope="session")
def slo(photograph):
    return simulate.simulate_slo(photograph)


@pytest.fixture(scope="session")
def demo_result(photograph, slo):
    return itk_retina.register(photograph, slo.pixels)


@pytest.fixture(scope="session")
def demo_run(tmp_path_factory):
    """The folder that `demo --json` wrote, which no test may change, and what it printed."""
    folder = tmp_path_factory.mktemp("demo")
    with redirect_stdout(io.StringIO()) as printed:
        assert main(["demo", "-o", folder, "--json"]) == 0
    return folder, json.loads(printed.getvalue())


@pytest.fixture(scope="session")
def demo(demo_run):
    return demo_run[0]


@pytest.fixture(scope="session", autouse=True)
def anatomy_found_once():
    """Every report looks for the fovea, and most tests save the same few images. The finder is pure."""
    find, found = sightings.find_anatomy, {}

    def remembered(image):
        key = hashlib.sha256(image.pixels.tobytes()).digest(), image.pixels.dtype, image.geometry
        if key not in found:
            found[key] = find(image)
        return found[key]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sightings, "find_anatomy", remembered)
        yield


CLUSTER = """
import sys, dask, distributed
dask.config.set({"distributed.scheduler.allowed-failures": 1})
options = dict(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0")
with distributed.LocalCluster(**options) as cluster:
    print(cluster.scheduler_address, flush=True)
    sys.stdin.read()
"""


@pytest.fixture(scope="module")
def cluster():
    """The address of a real Dask cluster of two workers on loopback, which replaces those that die."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", CLUSTER], text=True, **pipes) as process:
        yield process.stdout.readline().strip()
        process.communicate(timeout=60)


@pytest.fixture(scope="session")
def scene(photograph):
    return exports.retina(photograph)


@pytest.fixture
def ctrl_c():
    """SIGINT raises `KeyboardInterrupt`, also in a shell's background job, which inherits it ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.fixture
def dots_are_anatomy(monkeypatch):
    """The finder reads the dots of anatomy_cases.py."""
    from anatomy_cases import find_dots

    monkeypatch.setattr("itk_retina.anatomy.sightings.find_anatomy", find_dots)
