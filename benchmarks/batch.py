"""How a batch scales with workers and with the size of its images.

    python benchmarks/batch.py [--pairs 1000] [--eyes 40] [--megapixels 60] [--table PAIRS.csv]

The pairs are the bundled photograph with simulated SLO images, or the rows of a table, over and over.
An eye is seven simulated fields of that photograph, the last of them added in a second run.
Memory is the resident size of the command and its workers together.
"""

import argparse
import itertools
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import psutil

from itk_retina import load, register, simulate
from itk_retina.batch.pairs import read_pairs
from itk_retina.images.image import Image
from itk_retina.io.images.write import write_image
from itk_retina.io.tables import write_table

SAMPLE_SECONDS = 0.05


def watched(*arguments: object) -> tuple[float, np.ndarray]:
    """Run a command; give its seconds, and its memory in MB as time went by."""
    began, samples = time.perf_counter(), []
    command = psutil.Popen(
        [sys.executable, "-m", "itk_retina", *map(str, arguments)], stdout=subprocess.DEVNULL
    )
    family = [command]
    while command.poll() is None:
        try:
            if len(samples) % 20 == 0:  # listing processes costs far more than measuring them
                family = [command, *command.children()]
            samples.append(sum(process.memory_info().rss for process in family) / 1e6)
        except psutil.NoSuchProcess:
            family = [command]
        time.sleep(SAMPLE_SECONDS)
    if command.returncode not in (0, 3):
        raise SystemExit(f"itk-retina {arguments[0]} failed")
    return time.perf_counter() - began, np.array(samples)


def simulated_pairs(folder: Path) -> list[tuple[Path, Path]]:
    paths = [folder / f"slo{seed}.png" for seed in range(8)]
    for seed, path in enumerate(paths):
        write_image(Image.from_array(simulate.simulate_slo(simulate.photograph(), seed=seed).pixels), path)
    return [(simulate.PHOTOGRAPH, path) for path in paths]


def cohort(folder: Path, pairs: list[tuple[Path, Path]], count: int) -> None:
    rows = [(f"p{number}", *pair) for number, pair in zip(range(count), itertools.cycle(pairs))]
    write_table(folder / "pairs.csv", ["id", "fixed", "moving"], rows)
    rates = []
    for workers in (1, 2):
        with tempfile.TemporaryDirectory(dir=folder) as output:
            command = "batch", folder / "pairs.csv", "-o", output, "--workers", workers
            seconds, memory = watched(*command)
            peaks = " ".join(f"{quarter.max():.0f}" for quarter in np.array_split(memory, 4))
            rates.append(count / seconds)
            print(f"{count} pairs, {workers} worker(s): {rates[-1]:.2f} pairs/s; peak MB by quarter: {peaks}")
            print(f"  resuming when all are done: {watched(*command)[0]:.1f} s")
    print(f"two workers run at {rates[1] / rates[0]:.2f} times one worker's rate (target: 1.7)")


def eyes(folder: Path, count: int) -> None:
    paths = [folder / f"field{seed}.png" for seed in range(len(simulate.FIELDS))]
    for seed, (path, centre) in enumerate(zip(paths, simulate.FIELDS, strict=True)):
        write_image(
            Image.from_array(simulate.simulate_field(simulate.photograph(), centre, seed=seed).pixels), path
        )
    rates = []
    for workers in (1, 2):
        with tempfile.TemporaryDirectory(dir=folder) as output:
            times = []
            for fields in (paths[:-1], paths, paths):
                write_table(folder / "eyes.csv", ["eye", "path"], itertools.product(range(count), fields))
                times.append(watched("batch", folder / "eyes.csv", "-o", output, "--workers", workers)[0])
            rates.append(count / times[0])
            print(f"{count} eyes, {workers} worker(s): {rates[-1]:.2f} eyes/s")
            print(f"  adding a field to each: {times[1]:.1f} s; resuming when all are done: {times[2]:.1f} s")
    print(f"two workers run at {rates[1] / rates[0]:.2f} times one worker's rate")


def training_pairs(pairs: list[tuple[Path, Path]]) -> None:
    ratios = []
    for fixed, moving in pairs:
        began = time.process_time()
        result = register(fixed, moving)
        registered = time.process_time()
        if result.status != "failed":
            result.pair(size=512)
            ratios.append((time.process_time() - registered) / (registered - began))
    print(f"pair(size=512) takes a median of {np.median(ratios):.1f} times the CPU time of register")


def large_pair(folder: Path, megapixels: float) -> None:
    """Both images are enlarged, and get noise so that they do not compress unlike real ones."""
    photograph = simulate.photograph()
    random, times = np.random.default_rng(0), []
    for size in (megapixels / 10, megapixels):
        side = round((size * 1e6) ** 0.5)
        for name, pixels in (("fixed", photograph), ("moving", simulate.simulate_slo(photograph).pixels)):
            enlarged = cv2.resize(pixels, (side, side), interpolation=cv2.INTER_CUBIC)
            noisy = cv2.add(enlarged, random.integers(0, 4, enlarged.shape, dtype=np.uint8))
            write_image(Image.from_array(noisy), folder / f"{name}.jpg")
        seconds, memory = watched(
            "register", folder / "fixed.jpg", folder / "moving.jpg", "-o", folder / "large", "--overwrite"
        )
        result = load(folder / "large")
        times.append(seconds)
        print(
            f"two {size:g}-megapixel images: {result.status}, {seconds:.1f} s with all files written "
            f"({result.seconds:.2f} s to register), {memory.max():.0f} MB"
        )
    print(f"ten times the pixels take {times[1] / times[0]:.1f} times as long (target: 10, under 1000 MB)")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--pairs", type=int, default=1000, help="0 skips the cohort")
    parser.add_argument("--eyes", type=int, default=40, help="0 skips the cohort of eyes")
    parser.add_argument("--megapixels", type=float, default=60, help="0 skips the large pair")
    parser.add_argument("--table", type=Path, help="a table of real pairs for the cohort")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        given = arguments.table and [(pair.fixed, pair.moving) for pair in read_pairs(arguments.table)]
        pairs = given or simulated_pairs(folder)
        training_pairs(pairs[:8])
        if arguments.pairs:
            cohort(folder, pairs, arguments.pairs)
        if arguments.eyes:
            eyes(folder, arguments.eyes)
        if arguments.megapixels:
            large_pair(folder, arguments.megapixels)


if __name__ == "__main__":
    main()
