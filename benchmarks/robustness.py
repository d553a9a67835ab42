"""The default method on spoilt copies of real pairs, and on pairs that must never be "ok".

    python benchmarks/robustness.py DATA

DATA holds the folders angiography, patch and simulated_slo, each with a pairs.csv. In the last, every pair is
of another eye.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from itk_retina import read_image, register
from itk_retina._util.types import Array, Points
from itk_retina.io.points import read_landmarks
from itk_retina.io.tables import read_table


@dataclass(frozen=True)
class Case:
    fixed: Array
    moving: Array
    fixed_points: Points
    moving_points: Points
    tolerance: float


def cases(folder: Path) -> list[Case]:
    rows = read_table(folder / "pairs.csv", ["fixed", "moving", "landmarks", "tolerance_px"]).rows
    return [
        Case(
            read_image(row.file("fixed")).pixels,
            read_image(row.file("moving")).pixels,
            *read_landmarks(row.file("landmarks")),
            row.number("tolerance_px"),
        )
        for row in rows
    ]


def spoilt(case: Case, random: np.random.Generator) -> Iterator[tuple[str, Case]]:
    moving, points = case.moving, case.moving_points
    scale = np.linalg.norm(points.std(axis=0)) / np.linalg.norm(case.fixed_points.std(axis=0))
    yield "swapped", Case(moving, case.fixed, points, case.fixed_points, case.tolerance / scale)
    yield "inverted", replace(case, moving=255 - moving)
    half = cv2.resize(moving, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    yield "halved", replace(case, moving=half, moving_points=points / 2 - 0.25, tolerance=case.tolerance / 2)
    cut = np.array(moving.shape[1::-1]) // 4
    kept = (points > cut).all(axis=1)
    yield (
        "cropped",
        Case(
            case.fixed,
            moving[cut[1] :, cut[0] :],
            case.fixed_points[kept],
            points[kept] - cut,
            case.tolerance,
        ),
    )
    yield "blurred", replace(case, moving=cv2.GaussianBlur(moving, (0, 0), len(moving) / 150))
    noise = random.normal(0, moving.std() / 3, moving.shape)
    yield "noisy", replace(case, moving=np.clip(moving + noise, 0, 255).astype(np.uint8))


def unrelated(sets: dict[str, list[Case]]) -> Iterator[tuple[str, Array, Array]]:
    for index, case in enumerate(case for found in sets.values() for case in found):
        yield "mirrored", case.fixed, np.flip(case.moving, index % 2)
    eyes = sets["simulated_slo"]
    for index, case in enumerate(eyes):
        yield "two eyes, photographs from one camera", case.fixed, eyes[index - 1].fixed
        yield "two eyes, photograph and simulated SLO", case.fixed, eyes[index - 2].moving
        yield "two eyes, simulated SLO images", case.moving, eyes[index - 3].moving


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    sets = {name: cases(data / name) for name in ("angiography", "patch", "simulated_slo")}
    random, outcomes = np.random.default_rng(0), defaultdict(list)
    for original in (case for found in sets.values() for case in found):
        for name, case in spoilt(original, random):
            result = register(case.fixed, case.moving)
            error = np.linalg.norm(
                result.fixed_to_moving(case.fixed_points) - case.moving_points, axis=1
            ).mean()
            ok = result.status == "ok"
            outcomes[name].append((1, error <= case.tolerance, ok, ok and error > 2 * case.tolerance))
    print("| Change | Pairs | Solved | ok | False ok |\n| --- | ---: | ---: | ---: | ---: |")
    for name, rows in outcomes.items():
        print("|", " | ".join(map(str, [name, *np.sum(rows, axis=0)])), "|", flush=True)
    verdicts = defaultdict(list)
    for name, fixed, moving in unrelated(sets):
        verdicts[name].append(register(fixed, moving).verdict)
    print(
        "\n| Pairing | Pairs | ok | Uncertain | Highest significance |\n| --- | ---: | ---: | ---: | ---: |"
    )
    for name, found in verdicts.items():
        counts = (sum(verdict.status == status for verdict in found) for status in ("ok", "uncertain"))
        highest = max(verdict.figures.get("significance", 0) for verdict in found)
        print("|", " | ".join(map(str, [name, len(found), *counts, highest])), "|")


if __name__ == "__main__":
    main()
