"""Accuracy and speed of `find_disc`.

    python benchmarks/disc.py FOLDER [--atrophy] [--sheet outlines.png]

Each photograph NAME.jpg or NAME.png with a mask NAME_disc.png beside it is scored whole and in harder forms.
Photographs without a mask are only counted by status. The sheet shows every outline, for judging by eye.
With --atrophy the forms are simulated crescents and rings of peripapillary atrophy, on a random side.
"""

import argparse
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from contact_sheet import thumbnail, write_sheet

from itk_retina._util.types import Array, Mask
from itk_retina.anatomy.disc.find import Disc, find_disc
from itk_retina.io.images.read import read_image

COLUMNS = 8
COLOURS = {"ok": (0, 255, 0), "uncertain": (0, 200, 255), "failed": (255, 255, 255)}
# An outline with a lower Dice is wrong; the worst on a colour photograph without atrophy has 0.93.
RIGHT_DICE = 0.9


@dataclass(frozen=True)
class Atrophy:
    """A circle round the disc whose channels are multiplied by `gain`. Lengths are in disc radii."""

    radius: float = 1.3
    shift: float = 0.3
    gain: tuple[float, float, float] = (1.35, 1.35, 1.35)
    sigma: float = 0.0

    def painted(self, pixels: Array, truth: Mask, angle: float) -> Array:
        rows, columns = truth.nonzero()
        unit = np.sqrt(len(rows) / np.pi)
        x, y = np.array([columns.mean(), rows.mean()]) + self.shift * unit * np.array(
            [np.cos(angle), np.sin(angle)]
        )
        zone = cv2.circle(
            np.zeros(truth.shape, np.float32), (round(x), round(y)), round(self.radius * unit), 1, -1
        )
        zone *= ~truth
        if self.sigma:
            zone = cv2.GaussianBlur(zone, (0, 0), self.sigma * unit)
        factor = 1 + zone[..., None] * (np.float32(self.gain) - 1)
        painted = pixels[..., :3] * factor if pixels.ndim == 3 else pixels * factor[..., 1]
        return painted.clip(0, np.iinfo(pixels.dtype).max).astype(pixels.dtype)


ATROPHIES = {
    "crescent": Atrophy(),
    "narrow": Atrophy(radius=1.15, shift=0.15),
    "wide": Atrophy(radius=1.5, shift=0.5),
    "faint": Atrophy(gain=(1.18, 1.18, 1.18)),
    "bright": Atrophy(gain=(1.6, 1.6, 1.6)),
    "pale": Atrophy(gain=(1.2, 1.45, 1.8), sigma=0.02),
    "dark": Atrophy(gain=(0.7, 0.7, 0.7), sigma=0.02),
    "soft": Atrophy(sigma=0.05),
    "ring": Atrophy(shift=0),
    "soft ring": Atrophy(shift=0, sigma=0.05),
}


def atrophied(pixels: Array, truth: Mask, random: np.random.Generator) -> Iterator[tuple[str, Array, Mask]]:
    for name, atrophy in ATROPHIES.items():
        yield name, atrophy.painted(pixels, truth, random.uniform(0, 2 * np.pi)), truth
    if pixels.ndim == 3:
        yield (
            "crescent, green only",
            Atrophy().painted(pixels[..., 1], truth, random.uniform(0, 2 * np.pi)),
            truth,
        )


def forms(pixels: Array, truth: Mask, random: np.random.Generator) -> Iterator[tuple[str, Array, Mask]]:
    yield "whole", pixels, truth
    rows, columns = truth.nonzero()
    low, high = np.array([rows.min(), columns.min()]), np.array([rows.max(), columns.max()]) + 1
    # Six tenths of each side, with the whole disc anywhere in it.
    size = np.maximum(0.6 * np.array(truth.shape), high - low).astype(int)
    first = random.integers(np.maximum(high - size, 0), np.minimum(low, truth.shape - size), endpoint=True)
    crop = tuple(map(slice, first, first + size))
    yield "off centre", pixels[crop], truth[crop]
    small = [
        cv2.resize(each, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
        for each in (pixels, truth.astype(np.float32))
    ]
    yield "quarter size", small[0], small[1] > 0.5
    if pixels.ndim == 3:
        yield "green only", pixels[..., 1], truth
    gap = (high[1] - low[1]) // 4
    beside = max(
        np.s_[:, : max(low[1] - gap, 0)], np.s_[:, high[1] + gap :], key=lambda part: truth[part].size
    )
    yield "no disc", pixels[beside], truth[beside]


def tile(pixels: Array, disc: Disc, name: str) -> Array:
    canvas, scale = thumbnail(pixels)
    cv2.polylines(canvas, [(disc.outline * scale).round().astype(np.int32)], True, COLOURS[disc.status])
    cv2.putText(canvas, f"{name} {disc.confidence:.2f}", (2, 12), 0, 0.4, COLOURS[disc.status])
    return canvas


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--glob", default="*.[jp][pn]g", help="the photographs (default: %(default)s)")
    parser.add_argument("--atrophy", action="store_true", help="score under simulated atrophy")
    parser.add_argument("--sheet", type=Path)
    arguments = parser.parse_args()
    random = np.random.default_rng(0)
    dice, seconds, statuses = defaultdict(list), defaultdict(list), defaultdict(Counter)
    hits, tiles, false_ok = [], [], Counter()
    for path in sorted(arguments.folder.glob(arguments.glob)):
        if path.stem.endswith("_disc"):
            continue
        pixels, marked = read_image(path).pixels, path.with_name(f"{path.stem}_disc.png")
        cases = [("unmarked", pixels, np.zeros(0, bool))]
        if marked.exists():
            truth = np.atleast_3d(read_image(marked).pixels)[..., 0] > 0
            cases = list((atrophied if arguments.atrophy else forms)(pixels, truth, random))
            x, y = np.round(find_disc(pixels, method="projection").centre).astype(int)
            hits.append(truth[y, x])
        for form, image, truth in cases:
            began = time.process_time()
            disc = find_disc(image)
            mask = disc.mask
            seconds[form].append(time.process_time() - began)
            statuses[form][disc.status] += 1
            if truth.any():
                dice[form].append(2 * (mask & truth).sum() / (mask.sum() + truth.sum()))
            if truth.size:
                false_ok[form] += disc.status == "ok" and (not truth.any() or dice[form][-1] < RIGHT_DICE)
            if arguments.sheet:
                tiles.append(tile(image, disc, path.stem))
    print(
        "| Form | Mean Dice | Least | ok | uncertain | failed | False ok | Median CPU s | Most |\n"
        + "| --- " * 9
        + "|"
    )
    for form, times in seconds.items():
        scores = f"{np.mean(dice[form]):.3f} | {min(dice[form]):.3f}" if dice[form] else " | "
        counts = " | ".join(str(statuses[form][status]) for status in COLOURS)
        wrong = false_ok.get(form, "")
        print(f"| {form} | {scores} | {counts} | {wrong} | {np.median(times):.2f} | {max(times):.2f} |")
    if hits:
        print(f"\nThe projection baseline's point lies on the disc in {sum(hits)} of {len(hits)}.")
    if tiles:
        write_sheet(tiles, COLUMNS, arguments.sheet)


if __name__ == "__main__":
    main()
