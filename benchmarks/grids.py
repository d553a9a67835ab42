"""`etdrs` against eyepy, the blind spot against marked discs, and the time that both functions take.

    python benchmarks/grids.py [DATA]

DATA holds fovea/: photographs of 50 degrees, and centres.csv with image, fovea_x, fovea_y, disc_x and disc_y.
"""

import argparse
import csv
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import tifffile
from eyepy.core.grids import create_grid_regions, grid
from timing import least_cpu_s

import itk_retina
from itk_retina import simulate
from itk_retina._util.types import Array

# A Spectralis localiser.
SIDE, MM = 768, 0.0113
DISC_RADIUS_PX = 130
# eyepy's sectors, in our order.
ORDER = [0, 1, 4, 3, 2, 5, 8, 7, 6]


def thickness(side: int, random: np.random.Generator) -> Array:
    return cv2.resize(random.normal(300, 40, (14, 14)), (side, side), interpolation=cv2.INTER_CUBIC)


def eyepys(values: Array, centre: Array, side: str) -> Array:
    create_grid_regions.cache_clear()
    eye = "OS" if side == "left" else "OD"
    masks = grid(values.shape, (0.5, 1.5, 3), eye, (1, 4, 4), (0, 45, 45), tuple(centre), radii_scale=MM)
    return np.array([np.average(values, weights=mask) for mask in masks.values()])[ORDER]


def against_eyepy() -> None:
    random = np.random.default_rng(0)
    for side, shift in (("right", 0), ("left", 0), ("left", 1)):
        misses = []
        for _ in range(5):
            values, centre = thickness(SIDE, random), random.uniform(340, 430, 2)
            ours = itk_retina.etdrs(values, fovea=centre, side=side, spacing_mm=MM).means.values()
            misses.append(np.abs([*ours] / eyepys(values, np.add(centre, [shift, 0]), side) - 1).max())
        print(f"{side} eye, eyepy's centre {shift} px to the right: the means differ by {max(misses):.3%}")
    print(f"eyepy's masks and means: {least_cpu_s(partial(eyepys, values, centre, 'right'), 3):.2f} s")


def blind_spots(folder: Path, **scale: Any) -> None:
    """Of a 24-2's point at 15 degrees temporal and 3 below, with nothing given but the scale."""
    distances, statuses = [], []
    for row in csv.DictReader((folder / "centres.csv").read_text().splitlines()):
        try:
            placed = itk_retina.visual_field(folder / row["image"], "24-2", **scale)
        except itk_retina.InputError:
            statuses.append("refused")
            distances.append(np.inf)
            continue
        statuses.append(placed.status)
        distances.append(
            np.hypot(*placed.images[0].pixels[34] - [float(row[f"disc_{axis}"]) for axis in "xy"])
        )
    for status in sorted({*statuses}):
        radii = np.array(distances)[np.equal(statuses, status)] / DISC_RADIUS_PX
        print(
            f"{scale}, {status}: {(radii <= 1).sum()} of {len(radii)} within a disc's radius of its centre; "
            f"median {np.median(radii):.2f} radii, at most {radii.max():.2f}"
        )


def command(*words: object) -> None:
    done = subprocess.run(
        [sys.executable, "-m", "itk_retina", *map(str, words)], capture_output=True, check=False
    )
    assert done.returncode in (0, 3), done.stderr


def timings(folder: Path) -> None:
    random = np.random.default_rng(0)
    for side in (SIDE, 4000):
        image, values, out = (folder / f"{side}{end}" for end in (".jpg", ".tif", ""))
        cv2.imwrite(str(image), cv2.resize(simulate.photograph()[..., ::-1], (side, side)))
        tifffile.imwrite(values, thickness(side, random).astype(np.float32))
        result = itk_retina.register(image, simulate.simulate_slo(simulate.photograph()).pixels)
        result.save(out, report=False)
        many = random.uniform(-15, 15, (20_000, 2))
        for name, call in {
            "etdrs": partial(itk_retina.etdrs, result, values, field_angle=45),
            "etdrs, the images' own levels": partial(itk_retina.etdrs, result, field_angle=45),
            "24-2": partial(itk_retina.visual_field, result, "24-2", values, field_angle=45),
            "20,000 points": partial(
                itk_retina.visual_field, result, many, values, coordinates="field", field_angle=45
            ),
            "the command etdrs": partial(command, "etdrs", out, values, "--field-angle", 45),
            "the same, no figure": partial(command, "etdrs", out, values, "--field-angle", 45, "--no-figure"),
            "the command visual-field": partial(
                command, "visual-field", out, "24-2", values, "--field-angle", 45
            ),
        }.items():
            print(f"{side} px, {name}: {least_cpu_s(call, 3):.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?")
    data = parser.parse_args().data
    against_eyepy()
    with tempfile.TemporaryDirectory() as scratch:
        timings(Path(scratch))
    if data:
        blind_spots(data / "fovea", field_angle=50)
        blind_spots(data / "fovea", scale_by_disc=True)
