"""Accuracy and speed of `find_fovea`, `find_side` and the disc's centre.

    python benchmarks/fovea.py FOLDER [--forms whole mirrored cropped] [--sheet places.png]

FOLDER/centres.csv, with image, fovea_x, fovea_y, disc_x and disc_y, is the truth. Its odd rows, on which the
constants were chosen, and its even rows are scored apart. Without it the images are counted by status, and
each one's other forms are held to what is "ok" on the whole. The sheet shows the places, for judging by eye.
"""

import argparse
import csv
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from contact_sheet import thumbnail, write_sheet

from itk_retina._util.types import Array
from itk_retina.anatomy.fovea.find import Anatomy, find_anatomy
from itk_retina.io.images.read import read_image
from itk_retina.verdict import STATUSES

FORMS = ("whole", "mirrored", "cropped")
COLUMNS = 6
COLOURS = {"ok": (0, 255, 0), "uncertain": (255, 160, 0)}
# A place is wrong beyond a disc's radius, which is this part of the way from the disc to the fovea.
RADIUS = 0.19


def forms(pixels: Array, truth: Array, random: np.random.Generator) -> Iterator[tuple[Array, Array]]:
    """Each of `FORMS`, with the fovea and the disc as the rows of its truth."""
    height, width = pixels.shape[:2]
    yield pixels, truth
    yield pixels[:, ::-1], truth * [-1, 1] + [width - 1, 0]
    side = int(min(height, width) * random.uniform(0.4, 0.8))
    x, y = random.integers([width - side, height - side])
    yield pixels[y : y + side, x : x + side], truth - [x, y]


def tile(pixels: Array, found: Anatomy, name: str) -> Array:
    canvas, scale = thumbnail(pixels)
    for place, radius in ((found.fovea, 4), (found.disc, 8)):
        if place.centre:
            cv2.circle(canvas, [round(each * scale) for each in place.centre], radius, COLOURS[place.status])
    cv2.putText(
        canvas, f"{name} {found.side.eye}", (2, 12), 0, 0.4, COLOURS.get(found.side.status, (255, 0, 0))
    )
    return canvas


def row(name: str, cases: list[tuple[Anatomy, Array, float]]) -> str:
    """A truth that is not known is NaN, and makes nothing wrong."""
    founds, truths, seconds = zip(*cases, strict=True)
    foveas, discs = np.transpose(truths, (1, 0, 2))
    radii = RADIUS * np.hypot(*(foveas - discs).T)
    cells = [name, str(len(cases))]

    def counts(part: str, wrong: Array) -> str:
        statuses = np.array([getattr(each, part).status for each in founds])
        each = ", ".join(str((statuses == status).sum()) for status in STATUSES)
        return f"{each}; {wrong[statuses == 'ok'].sum()}"

    errors = {}
    for part, places in (("fovea", foveas), ("disc", discs)):
        centres = [getattr(each, part).centre or (np.inf, np.inf) for each in founds]
        errors[part] = np.hypot(*(centres - places).T)
        cells.append(counts(part, errors[part] > radii))
    rightwards = [1 if each.side.eye == "left" else -1 for each in founds]
    cells.append(counts("side", (foveas - discs)[:, 0] * rightwards < 0))
    spread = np.percentile(errors["fovea"], [50, 95, 100], method="inverted_cdf")
    cells += [", ".join(f"{each:.0f}" for each in spread), f"{np.median(seconds):.2f}, {max(seconds):.2f}"]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--glob", default="*.[jp][pn]g", help="the images (default: %(default)s)")
    parser.add_argument("--forms", nargs="+", choices=FORMS, default=FORMS)
    parser.add_argument("--sheet", type=Path)
    arguments = parser.parse_args()
    table, marked = arguments.folder / "centres.csv", {}
    for line in csv.DictReader(table.read_text().splitlines()) if table.exists() else ():
        marked[line["image"]] = [
            [float(line[f"{part}_{axis}"]) for axis in "xy"] for part in ("fovea", "disc")
        ]
    paths = [arguments.folder / name for name in marked] or sorted(arguments.folder.glob(arguments.glob))
    random, cases, tiles = np.random.default_rng(0), defaultdict(list), []
    for index, path in enumerate(path for path in paths if not path.stem.endswith("_disc")):
        pixels, truth = read_image(path).pixels, np.array(marked.get(path.name, np.full((2, 2), np.nan)))
        for form, (image, places) in zip(FORMS, forms(pixels, truth, random), strict=True):
            if form not in arguments.forms:
                continue
            began = time.process_time()
            found = find_anatomy(image)
            case = (found, places.copy(), time.process_time() - began)
            cases[form].append(case)
            if form != "whole":
                continue
            tiles.append(tile(image, found, path.stem))
            if marked:
                cases[f"whole, {'even' if index % 2 else 'odd'} rows"].append(case)
            elif found.fovea.status == found.disc.status == "ok":
                truth[:] = found.fovea.centre, found.disc.centre
    print('Counts are of "ok", "uncertain" and "failed"; then of "ok" but wrong.\n')
    print("| Form | Images | Fovea | Disc | Side | Fovea's error: median, 95%, most | CPU s: median, most |")
    print("| --- " * 7 + "|", *(row(name, cases[name]) for name in sorted(cases, reverse=True)), sep="\n")
    if arguments.sheet and tiles:
        write_sheet(tiles, COLUMNS, arguments.sheet)


if __name__ == "__main__":
    main()
