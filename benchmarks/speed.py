"""The default method beside its peers, in one run.

    python benchmarks/speed.py DATA [--pairs N]

DATA holds the folders angiography, fire, simulated_slo and wrong_eye, each with a pairs.csv. Both sides of a
comparison start from the files and take turns on each pair, after one run each to load their libraries. Times
are medians by the clock, on as many threads as each library chooses, so the machine should be idle.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import cv2

from itk_retina import register, simulate
from itk_retina.batch.pairs import PairRow, read_pairs
from itk_retina.evaluation.sift import Sift
from itk_retina.images.image import Image
from itk_retina.interop.elastix.package import itk_with_elastix, synchronise_clock
from itk_retina.io.images.write import write_image

PHOTOGRAPH_SIZE = (3008, 1960)
# Loading elastix takes the same time whatever the pair, and a long one.
COMMAND_RUNS = 5


def python(*arguments: object, **environment: str) -> float:
    """Run a fresh interpreter, and give its peak memory in MB."""
    command = [sys.executable, *map(str, arguments)]
    with subprocess.Popen(command, env=os.environ | environment, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 3):
        raise SystemExit(f"{' '.join(command)} failed")
    return usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def command(fixed: Path, moving: Path, **environment: str) -> float:
    """The whole `register` command, with its report."""
    with tempfile.TemporaryDirectory() as folder:
        return python("-m", "itk_retina", "register", fixed, moving, "-o", folder, **environment)


def bare_elastix(fixed: Path, moving: Path) -> None:
    """Its default rigid and affine maps, with none of the help that `evaluate` gives it."""
    itk = itk_with_elastix()
    maps = itk.ParameterObject.New()
    for name in ("rigid", "affine"):
        maps.AddParameterMap(maps.GetDefaultParameterMap(name))
    maps.SetParameter("WriteResultImage", "false")
    images = (itk.imread(path, itk.F) for path in (fixed, moving))
    elastix = itk.ElastixRegistrationMethod.New(*images, parameter_object=maps, log_to_console=False)
    synchronise_clock()
    elastix.Update()


def seconds(work: Callable[..., object], pair: PairRow) -> float:
    began = time.perf_counter()
    work(pair.fixed, pair.moving)
    return time.perf_counter() - began


def in_turns(pairs: Sequence[PairRow], *works: Callable[..., object]) -> list[float]:
    """The median time of each."""
    _, *rows = ([seconds(work, pair) for work in works] for pair in [pairs[0], *pairs])
    return [statistics.median(column) for column in zip(*rows, strict=True)]


def show(measure: str, ours: str, peer: str, outcome: str, target: str, met: bool) -> None:
    print(f"| {measure} | {ours} | {peer} | {outcome} | {target} | {'yes' if met else 'NO'} |", flush=True)


def show_ratio(measure: str, ours: float, peer: float, target: int) -> None:
    ratio = peer / ours
    show(
        measure,
        f"{ours:.3f} s",
        f"{peer:.3f} s",
        f"{ratio:.1f} times faster",
        f"{target} times",
        ratio >= target,
    )


def memory() -> None:
    width, height = PHOTOGRAPH_SIZE
    square = cv2.resize(simulate.photograph(), (height, height), interpolation=cv2.INTER_CUBIC)
    margin = (width - height) // 2
    photograph = cv2.copyMakeBorder(square, 0, 0, margin, margin, cv2.BORDER_CONSTANT)
    with tempfile.TemporaryDirectory() as folder:
        paths = Path(folder, "photograph.jpg"), Path(folder, "slo.png")
        for pixels, path in zip((photograph, simulate.simulate_slo(square).pixels), paths, strict=True):
            write_image(Image.from_array(pixels), path)
        peak = command(*paths)
    measure = f"the command's peak memory, {width} x {height} photograph"
    show(measure, f"{peak:.0f} MB", "", "", "under 1000 MB", peak < 1000)


def first_run(pair: PairRow) -> None:
    """With no compiled module at all, not even Python's own, which is worse than after any real install."""
    with tempfile.TemporaryDirectory() as caches:
        empty = dict.fromkeys(("PYTHONPYCACHEPREFIX", "MPLCONFIGDIR", "XDG_CACHE_HOME"), caches)
        first, *rest = (
            seconds(partial(command, PYTHONDONTWRITEBYTECODE="", **empty), pair) for _ in range(4)
        )
    later = statistics.median(rest)
    times = f"{first:.2f} s", f"{later:.2f} s", f"{first - later:.2f} s longer"
    show("the first run after installing, against later ones", *times, "at most 5 s", first - later <= 5)


def mismatch(wrong: Sequence[PairRow], right: Sequence[PairRow]) -> None:
    rows = [[seconds(register, pair) for pair in both] for both in zip(wrong, right, strict=False)]
    failing, matching = map(statistics.median, zip(*rows, strict=True))
    times = f"{failing:.3f} s", f"{matching:.3f} s", f"{failing / matching:.1f} times as long"
    show("wrong_eye, against angiography", *times, "at most 3 times", failing <= 3 * matching)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", metavar="DATA", type=Path)
    parser.add_argument("--pairs", type=int, metavar="N", help="only the first N of each set")
    arguments = parser.parse_args()
    angiography, fire, simulated, wrong = (
        read_pairs(arguments.data / name / "pairs.csv")[: arguments.pairs]
        for name in ("angiography", "fire", "simulated_slo", "wrong_eye")
    )
    print("| Measure | itk-retina | Peer | Outcome | Target | Met |\n| --- | ---: | ---: | --- | --- | --- |")
    # First, since a child's peak memory starts from its parent's.
    memory()
    first_run(simulated[0])
    times = in_turns(
        simulated[:COMMAND_RUNS],
        command,
        lambda *_: python("-c", "import itk; itk.ElastixRegistrationMethod"),
    )
    show_ratio("the command on simulated_slo, against loading elastix", *times, target=5)
    by_sift = partial(register, method=Sift())
    ours, elastix, sift = in_turns(angiography, register, bare_elastix, by_sift)
    show_ratio("angiography, against stock elastix", ours, elastix, target=15)
    show_ratio("angiography, against SIFT", ours, sift, target=6)
    ours, whole, sift = in_turns(fire, register, command, by_sift)
    show_ratio("fire, against SIFT", ours, sift, target=6)
    show_ratio("the command on fire, against SIFT's call", whole, sift, target=1)
    mismatch(wrong, angiography)


if __name__ == "__main__":
    main()
