"""The speed, the error and the memory of `align` on a simulated video, against 50 frames a second and 0.5 px.

    python benchmarks/series.py [--frames 100 1000] [--kinds still drift saccades]

Frames of 512 px are cut from the bundled photograph, up to 100 px from the first and with a rotation, a zoom,
noise and flicker of their own. Under "drift" their rows move too; under "saccades" every tenth frame jumps.
They are read from a TIFF. The error is each frame's mean over its overlap, but for 13 rows around a jump.
"""

import argparse
import sys
import tempfile
import tracemalloc
from pathlib import Path

import numpy as np
import tifffile
from timing import timed

import itk_retina
from itk_retina.eye.series.stack import mean_of

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from series_cases import frame, gazes, worst_miss

SIZE = 512
KINDS = ("still", "drift", "saccades")


def row(kind: str, count: int, folder: Path, memory: bool) -> str:
    jumps = range(5, count, 10) if kind == "saccades" else ()
    truth, path = gazes(count, SIZE, drift=0.2 * (kind != "still"), saccades=jumps), folder / "clip.tif"
    pages = (frame(gaze, seed=seed) for seed, gaze in enumerate(truth))
    tifffile.imwrite(path, pages, shape=(count, SIZE, SIZE), dtype=np.uint8)
    itk_retina.register(f"{path}#1", f"{path}#2")
    pair = timed(itk_retina.register, f"{path}#1", f"{path}#2").cpu_s
    eye, clock, processor = timed(itk_retina.align, path)
    mean = timed(mean_of, eye).cpu_s
    cells = [kind, count, eye.statuses.count("ok"), f"{worst_miss(eye, truth):.2f}", f"{count / clock:.0f}"]
    cells += [f"{1000 * processor / count:.1f}", f"{processor / pair:.1f}", f"{1000 * mean / count:.1f}"]
    if memory:
        tracemalloc.start()
        mean_of(itk_retina.align(path))
        cells.append(f"{tracemalloc.get_traced_memory()[1] / 1e6:.0f}")
        tracemalloc.stop()
    return "| " + " | ".join(map(str, cells)) + " |"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--frames", type=int, nargs="+", default=[100, 1000])
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--memory", action="store_true", help="run again, for the peak that Python allocates")
    arguments = parser.parse_args()
    heads = [
        "Motion",
        "Frames",
        "ok",
        "Worst frame, px",
        "Frames a second",
        "CPU ms a frame",
        "Registrations",
    ]
    heads += ["Mean, CPU ms a frame", *["Peak MB"] * arguments.memory]
    print("| " + " | ".join(heads) + " |\n" + "| --- " * len(heads) + "|")
    for kind in arguments.kinds:
        for count in arguments.frames:
            with tempfile.TemporaryDirectory() as folder:
                print(row(kind, count, Path(folder), arguments.memory), flush=True)


if __name__ == "__main__":
    main()
