"""The montage's time against a registration's, its seams, how it stretches each field, and its memory.

    python benchmarks/montage.py [FOLDER]

FOLDER holds sets of fields named EYE_FIELD.png, of which the first two overlap. By default, seven fields of
768 pixels are cut from the bundled photograph. Memory is measured on a grid of tiles, in a new process.
"""

import argparse
import itertools
import multiprocessing
import re
import statistics
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from timing import in_turns

import itk_retina
from itk_retina import simulate
from itk_retina.eye.eye import Eye
from itk_retina.eye.montage.compose import montage_of
from itk_retina.eye.montage.write import write_montage
from itk_retina.eye.outline import Outline, spread_over
from itk_retina.eye.parts import Placement
from itk_retina.images.geometry import scaling_matrix
from itk_retina.images.image import Image
from itk_retina.io.images.write import write_image
from itk_retina.io.source import Source
from itk_retina.transforms import Map
from itk_retina.verdict import Verdict

SIDE, REPEATS = 768, 3
# The tiles lie this far apart, in grids of so many a side.
PERIOD, GRIDS = 600, (2, 4, 8, 12)


def on_vessels(eye: Eye) -> float:
    """The fraction of the seams that lies on the strongest tenth of lines, where chance gives 0.1."""
    montage = montage_of(eye)
    green = np.atleast_3d(montage.pixels)[..., montage.pixels.ndim - 2].astype(np.float32)
    lines = np.abs(np.subtract(*(cv2.GaussianBlur(np.log(green + 5), (0, 0), sigma) for sigma in (1.5, 6))))
    inside = cv2.erode(np.uint8(montage.sources >= 0), np.ones((41, 41)), borderValue=0) > 0
    seams = inside & (cv2.morphologyEx(montage.sources, cv2.MORPH_GRADIENT, np.ones((2, 2))) > 0)
    return float(np.mean(lines[seams] > np.quantile(lines[inside], 0.9)))


def stretch(eye: Eye) -> list[float]:
    """Against the fields' own pixels: the least and most area of one, and the most uneven stretch."""
    placed = [eye.placements[index] for index in eye.placed]
    jacobians = [each.to_canvas.jacobian(spread_over(each.outline.hull, 24)) for each in placed]
    areas = [np.abs(np.linalg.det(each)).mean() for each in jacobians]
    return [min(areas), max(areas), np.linalg.cond(np.concatenate(jacobians)).max()]


def row(files: list[Path], folder: Path) -> list[float]:
    eye = itk_retina.align(files)
    works = [
        lambda: itk_retina.register(*files[:2]),
        # A copy of an eye has no plan yet.
        lambda: montage_of(replace(eye)),
        lambda: write_montage(replace(eye), folder / "montage.png", overwrite=True),
    ]
    pair, array, written = np.transpose(in_turns(*works, rounds=REPEATS))
    return [*array / pair, *written / pair, on_vessels(eye), *stretch(eye)]


def peak_megabytes(count: int, folder: Path) -> float:
    """Of this process, once it has written the montage of `count` x `count` tiles."""
    tile = np.tile(simulate.photograph()[400:, 400:][:PERIOD, :PERIOD], (2, 2, 1))[:SIDE, :SIDE]
    write_image(Image.from_array(tile), folder / "tile.png")
    source, size = Source.of(itk_retina.read_image(folder / "tile.png")).released(), (SIDE, SIDE)
    rest = Verdict("ok", 1.0, "", {}), Outline.of(np.ones(size, bool), size), Outline(size)
    maps = (Map(scaling_matrix((1, 1), PERIOD * np.array(place))) for place in np.ndindex(count, count))
    eye = Eye(tuple(Placement(source, each, *rest) for each in maps), 0, ())
    write_montage(eye, folder / "tiles.tif", overwrite=True)
    # Linux's own figure, since `getrusage` inherits the parent's.
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("fields", metavar="FOLDER", nargs="?", type=Path)
    parser.add_argument("--only", choices=("fields", "memory"))
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if arguments.only != "memory":
            if not arguments.fields:
                for index, field in enumerate(simulate.simulate_fields(simulate.photograph(), size=SIDE)):
                    write_image(Image.from_array(field.pixels), folder / f"0_{index}.png")
            files = sorted((arguments.fields or folder).glob("*_*.png"))
            print("Times are in registrations.")
            heads = "array", "CPU", "PNG", "CPU", "on vessels", "least area", "most area", "shape"
            print(f"{'eye':<8}" + "".join(f"{head:>11}" for head in heads))
            rows = []
            for eye, own in itertools.groupby(files, lambda path: path.stem.rpartition("_")[0]):
                rows.append(row(list(own), folder))
                print(f"{eye:<8}" + "".join(f"{each:11.3f}" for each in rows[-1]), flush=True)
            print(
                "median  " + "".join(f"{statistics.median(each):11.3f}" for each in zip(*rows, strict=True))
            )
        for count in GRIDS if arguments.only != "fields" else ():
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                peak = pool.submit(peak_megabytes, count, folder).result()
            print(f"{count**2:>4} tiles, {PERIOD * (count - 1) + SIDE} px a side: {peak:.0f} MB", flush=True)


if __name__ == "__main__":
    main()
