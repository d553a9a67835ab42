"""Fit the constants of the retinal verdict and of its error bar.

    python benchmarks/calibration.py DATA [chance | votes | inflation]

DATA holds the folders angiography, patch, simulated_slo and fire, each with a pairs.csv, and eyes, whose
photographs are named EYE_K.jpg. In simulated_slo, every pair is of another eye and the truth is exact.
"""

import argparse
import itertools
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import cv2
import numpy as np
from scipy import stats

from itk_retina import read_image, register
from itk_retina._util.types import Array
from itk_retina.api import prepared
from itk_retina.io.points import read_landmarks
from itk_retina.io.tables import read_table
from itk_retina.stages.agreement.examine import CHANCE_NATS, HINT_NATS, REGION_NATS, SIZE, Agreement, examine
from itk_retina.stages.agreement.votes import VOTE_NATS, Vote
from itk_retina.stages.judge.errors import INFLATION
from itk_retina.stages.overlap import Overlap
from itk_retina.stages.pair import Pair
from itk_retina.transforms import Map

SETS = ("angiography", "patch", "simulated_slo", "fire")
# Wrong maps are off by this many pixels of the windows' grid: within their reach, and beyond it.
MISSES_PX = (4, 20)

Files = tuple[Path, Path]


def rows(folder: Path, *columns: str) -> list[tuple[Path, ...]]:
    return [tuple(map(row.file, columns)) for row in read_table(folder / "pairs.csv", columns).rows]


def two_eyes(data: Path) -> Iterator[Files]:
    simulated, others = (rows(data / name, "fixed", "moving") for name in ("simulated_slo", "angiography"))
    patches, eyes = rows(data / "patch", "moving"), sorted(data.glob("eyes/*_1.jpg"))
    for index, (photograph, slo) in enumerate(simulated):
        yield photograph, simulated[index - 1][0]
        yield photograph, simulated[index - 2][1]
        yield slo, simulated[index - 3][1]
        yield photograph, others[index % len(others)][1]
        yield eyes[index % len(eyes)], patches[index % len(patches)][0]
    yield from itertools.combinations(eyes, 2)


def significance(files: Files) -> float:
    fixed, moving = (read_image(path).pixels for path in files)
    # Few windows leave more to chance, so the smaller images are cut down further.
    cut = len(moving) // 4 * (len(moving) < 400)
    return register(fixed, moving[cut:, cut:]).verdict.figures.get("significance", 0)


def right_and_wrong(files: Files) -> list[Agreement]:
    """The agreement under the default map, and under that map shifted by each of the misses."""
    pair = Pair(*(prepared(path, None, "image", retinal=True) for path in files))
    found = register(*files).map
    overlap = Overlap.of(pair, found)
    assert overlap is not None
    shifts = np.outer([0, *MISSES_PX], [0.8, 0.6]) * overlap.shrink(SIZE)
    maps = (Map(np.array([[1, 0, x], [0, 1, y], [0, 0, 1]])).then(found) for x, y in shifts)
    return [examine(each) for each in (Overlap.of(pair, current) for current in maps) if each]


def misses_over_radii(files: tuple[Path, ...]) -> Array:
    result, (fixed, moving) = register(*files[:2]), read_landmarks(files[2])
    return np.linalg.norm(result.fixed_to_moving(fixed) - moving, axis=1) / result.error_px(fixed)


def chance(data: Path, pool: ProcessPoolExecutor) -> None:
    found = np.array(list(pool.map(significance, two_eyes(data))))
    # The best of many tries follows Gumbel's distribution.
    limit = stats.gumbel_r(*stats.gumbel_r.fit(found)).isf(1e-3)
    print(f"{len(found)} pairs of two eyes: median {np.median(found):.1f} nats, highest {found.max():.1f}")
    print(f"CHANCE_NATS, one pair in 1,000: {limit:.1f} (now {CHANCE_NATS})")


def votes(data: Path, pool: ProcessPoolExecutor) -> None:
    found = list(
        pool.map(right_and_wrong, (files for name in SETS for files in rows(data / name, "fixed", "moving")))
    )
    right, wrong = [each[0] for each in found], [seen for each in found for seen in each[1:]]
    rates = [
        np.bincount(np.concatenate([seen.votes for seen in some]), minlength=len(Vote))
        for some in (right, wrong)
    ]
    for vote, if_right, if_wrong in zip(Vote, *(each / each.sum() for each in rates), strict=True):
        nats = np.log(if_wrong / if_right)
        print(f"{vote.name}: {if_right:.1%} right, {if_wrong:.1%} wrong: {nats:.1f} (now {VOTE_NATS[vote]})")
    doubts, hints = np.array([(seen.doubt, max(seen.doubt, seen.band)) for seen in right]).T
    limit = stats.expon(scale=doubts[doubts > 0].mean()).isf(0.0005 / np.mean(doubts > 0))
    print(f"{len(right)} right maps: the worst region has {doubts.max():.1f} nats")
    print(f"REGION_NATS, one map in 2,000 by an exponential tail: {limit:.1f} (now {REGION_NATS})")
    print(f"HINT_NATS, one in ten: {np.quantile(hints, 0.9):.1f} (now {HINT_NATS})")


def inflation(data: Path, pool: ProcessPoolExecutor) -> None:
    ratios = pool.map(misses_over_radii, rows(data / "simulated_slo", "fixed", "moving", "landmarks"))
    # One map's errors go together, so the radius has to hold in 19 maps of 20, and not only on average.
    needed = INFLATION * np.quantile([np.quantile(each, 0.95) for each in ratios], 0.95)
    print(f"INFLATION: {needed:.2f} (now {INFLATION})")


def main() -> None:
    fits = {fit.__name__: fit for fit in (chance, votes, inflation)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("fit", nargs="?", choices=fits)
    arguments = parser.parse_args()
    with ProcessPoolExecutor(initializer=cv2.setNumThreads, initargs=(1,)) as pool:
        for name in [arguments.fit] if arguments.fit else fits:
            fits[name](arguments.data, pool)


if __name__ == "__main__":
    main()
