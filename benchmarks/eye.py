"""`align` on seven fields, with and without the montage, against one `register` of two of them.

    python benchmarks/eye.py [FOLDER]

FOLDER holds sets of fields named EYE_FIELD.png, of which the first two overlap. By default, seven fields of
768 pixels are cut from the bundled photograph.
"""

import argparse
import itertools
import tempfile
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from timing import in_turns

import itk_retina
from itk_retina import simulate

REPEATS = 3


def in_registrations(files: list[Path], output: Path) -> np.ndarray:
    """Medians by the clock, taking turns."""
    works = [
        partial(itk_retina.register, *files[:2]),
        lambda: itk_retina.align(files),
        lambda: itk_retina.align(files).montage(),
        lambda: itk_retina.align(files).save(output, overwrite=True),
    ]
    taken, _ = in_turns(*works, rounds=REPEATS)
    return np.array([taken[0], *taken[1:] / taken[0]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", nargs="?", type=Path)
    with tempfile.TemporaryDirectory() as name:
        folder = parser.parse_args().folder or Path(name)
        if folder == Path(name):
            for index, field in enumerate(simulate.simulate_fields(simulate.photograph(), size=768)):
                cv2.imwrite(str(folder / f"0_{index}.png"), field.pixels[..., ::-1])
        sets = itertools.groupby(sorted(folder.glob("*_*.png")), key=lambda path: path.name.split("_")[0])
        rows = [in_registrations([*files], Path(name, "eye")) for _, files in sets]
    line = "{}: register {:.2f} s; align {:.1f} times that, with the montage {:.1f}, with all files {:.1f}"
    for label, row in [*enumerate(rows), ("median", np.median(rows, axis=0))]:
        print(line.format(label, *row))


if __name__ == "__main__":
    main()
