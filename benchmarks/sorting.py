"""How well and how fast `sort_eyes` groups images.

  python benchmarks/sorting.py sets DATA [SET ...]   # the evaluation images; see docs/benchmarks.md
  python benchmarks/sorting.py scaling 50 500        # drawn vessel trees, alone or --each so many of an eye

Times are CPU seconds, and multiples of the median matching `register` in the same run.
"""

import argparse
import csv
import hashlib
import random
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Hashable, Sequence
from math import comb
from pathlib import Path

import cv2
import numpy as np
from timing import timed

import itk_retina

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from sorting_cases import view_of

# The pairs that `register` finds to share an eye, beyond those that are listed together.
SHARED = {
    "angiography": [("32", "34"), ("32", "38"), ("84", "86"), ("88", "89"), ("91", "92"), ("91", "93")],
    "fire": [("P07", "P33")],
}
SETS = ("eyes", "eyes+angiography", "patch", "simulated_slo", "slo", "fire")


def truth_of(folder: Path) -> dict[Path, Hashable]:
    """Each image's eye: by its name, or by the pairs that are listed and the files that are repeated."""
    if not (folder / "pairs.csv").exists():
        return {path: (folder, path.name.split("_")[0]) for path in sorted(folder.glob("*.jpg"))}
    with (folder / "pairs.csv").open() as file:
        pairs = {row["id"]: [folder / row["fixed"], folder / row["moving"]] for row in csv.DictReader(file)}
    contents = {path: hashlib.sha256(path.read_bytes()).digest() for pair in pairs.values() for path in pair}
    eyes: dict[Path, Hashable] = dict(contents)
    shared = SHARED.get(next(iter(contents)).parent.name, [])
    for first, second in [*pairs.values(), *([pairs[a][0], pairs[b][0]] for a, b in shared)]:
        eyes = {path: eyes[first] if eye == eyes[second] else eye for path, eye in eyes.items()}
    return eyes


def score(name: str, truth: dict[Path, Hashable], matching: Sequence[Sequence[Path]]) -> None:
    """Sort shuffled copies under meaningless names, and count the pairs joined rightly and wrongly."""
    one = float(np.median([timed(itk_retina.register, *pair).cpu_s for pair in matching]))
    with tempfile.TemporaryDirectory() as folder:
        shuffled = random.Random(0).sample([*truth], len(truth))
        eyes = {
            Path(shutil.copy(path, f"{folder}/{n:05}{path.suffix}")): truth[path]
            for n, path in enumerate(shuffled)
        }
        groups, _, seconds = timed(itk_retina.sort_eyes, folder)
    right = sum(comb(n, 2) for group in groups for n in Counter(eyes[path] for path in group.paths).values())
    wrong = sum(comb(len(group.paths), 2) for group in groups) - right
    true = sum(comb(n, 2) for n in Counter(truth.values()).values())
    flagged = sum(len(group.flags) for group in groups)
    print(
        f"{name}: {len(truth)} images, {len(groups)} groups for {len(set(truth.values()))} eyes; "
        f"{right} of {true} pairs joined, {wrong} wrongly; "
        f"{flagged} flagged; {seconds:.1f} s, {seconds / one:.0f} registrations",
        flush=True,
    )


def sets(data: Path, names: Sequence[str]) -> None:
    for name in names or SETS:
        truth = {path: eye for part in name.split("+") for path, eye in truth_of(data / part).items()}
        first = [*dict.fromkeys(truth.values())][:7]
        score(name, truth, [[path for path in truth if truth[path] == eye][:2] for eye in first])


def scaling(counts: Sequence[int], each: int) -> None:
    with tempfile.TemporaryDirectory() as folder:

        def written(eye: int, view: int) -> Path:
            cv2.imwrite(path := f"{folder}/{eye}_{view}.png", view_of(eye, view, size=640))
            return Path(path)

        for count in counts:
            truth: dict[Path, Hashable] = {written(*divmod(n, each)): n // each for n in range(count)}
            score("drawn", truth, [[written(eye, 0), written(eye, 1)] for eye in range(5)])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["sets", "scaling"])
    parser.add_argument("words", nargs="+")
    parser.add_argument("--each", type=int, default=1)
    arguments = parser.parse_args()
    if arguments.what == "sets":
        sets(Path(arguments.words[0]), arguments.words[1:])
    else:
        scaling([*map(int, arguments.words)], arguments.each)
