"""Accuracy and speed of `measure_lesions`, on a lesion painted into an image, which grows for five visits.

    python benchmarks/lesions.py [IMAGE ...] [--seed N] [--plain]

Each visit has a rotation, a magnification, a bend, lighting and noise of its own. Each image, by default the
bundled photograph, is tried with a dark and a bright lesion that grow by 1, 2 and 4 pixels a visit. The truth
is the polar integral of the painted margin. --plain also scores the first alignment, which sees the lesions.
"""

import argparse
import datetime as dt
import itertools
import time
from dataclasses import dataclass

import cv2
import numpy as np

import itk_retina
from itk_retina import simulate
from itk_retina._util.types import Array, Points
from itk_retina.eye.lesions.carrying import carried
from itk_retina.io.regions.polygons import of_mask

VISITS, WIDTH_PX, DAYS = 5, 768, 183
ANGLES = np.linspace(0, 2 * np.pi, 1440, endpoint=False)
DATES = [dt.date(2020, 1, 1) + dt.timedelta(DAYS * visit) for visit in range(VISITS)]


@dataclass(frozen=True)
class Series:
    """The true `areas` are in the pixels of the first visit."""

    images: list[Array]
    masks: list[Array]
    areas: Array


def motion(points: Points, random: np.random.Generator, ripple_px: float) -> Points:
    """From a visit's points, as fractions of its width about its middle, to the first visit's."""
    angle, shift, curve = (
        random.uniform(-0.1, 0.1),
        random.uniform(-0.04, 0.04, 2),
        random.normal(0, 0.01, (3, 2)),
    )
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    bend = np.column_stack([points**2, points.prod(axis=1)]) @ curve
    ripple = ripple_px / WIDTH_PX * np.sin(2 * np.pi * (points[:, ::-1] + random.uniform(size=2)))
    return random.uniform(0.88, 1.12) * points @ turn.T + shift + bend + ripple


def painted(
    image: Array, step_px: float, gain: float, ripple_px: float, random: np.random.Generator
) -> Series:
    shape = np.array(image.shape[1::-1])
    centre = random.uniform(0.44, 0.56, 2) * shape
    lobes = sum(
        random.uniform(0, 0.25) / k * np.cos(k * ANGLES + random.uniform(0, 6.3)) for k in range(2, 8)
    )
    margins = random.uniform(0.1, 0.2) * shape.min() * (1 + lobes) + step_px * np.arange(VISITS)[:, None]
    images, masks = [], []
    for visit, margin in enumerate(margins):
        size = np.round(shape * (random.choice([0.75, 1, 1.33]) if visit else 1)).astype(int)
        points = (np.indices(size[::-1])[::-1].reshape(2, -1).T + 0.5) / size - 0.5
        places = ((motion(points, random, ripple_px) if visit else points) + 0.5) * shape - 0.5
        x, y = (places - centre).T
        depth = np.interp(np.arctan2(y, x), ANGLES, margin, period=2 * np.pi) - np.hypot(x, y)
        depth = depth.reshape(*size[::-1], 1)
        view = cv2.remap(image, places.astype(np.float32).reshape(*size[::-1], 2), None, cv2.INTER_CUBIC)
        light = cv2.resize(random.uniform(0.7, 1.05, (3, 3)), size.tolist(), interpolation=cv2.INTER_CUBIC)
        lit = np.atleast_3d(view) * light[..., None] * (1 + (gain - 1) * (0.5 + 0.5 * np.tanh(depth / 1.5)))
        images.append(np.clip(lit + random.normal(0, 3, depth.shape) * (lit > 6), 0, 255).astype(np.uint8))
        masks.append(depth[..., 0] > 0)
    return Series(images, masks, np.pi * (margins**2).mean(axis=1))


def errors(regions: list, truth: Array) -> Array:
    """In percent: the worst area, the worst gain between visits, the gain over all, and the slope."""
    areas = np.array([each.area for each in regions])
    gains = np.array([after.difference(before).area for before, after in itertools.pairwise(regions)])
    whole = regions[-1].difference(regions[0]).area / (truth[-1] - truth[0])
    slope = np.polyfit(range(VISITS), areas, 1)[0] / np.polyfit(range(VISITS), truth, 1)[0]
    ratios = areas / truth, gains / np.diff(truth), np.array([whole]), np.array([slope])
    return 100 * np.array([(each - 1)[np.abs(each - 1).argmax()] for each in ratios])


def shares(measured: itk_retina.MeasuredLesions, truth: Array) -> list[float]:
    """Each error of an area, a gain and the slope, as a fraction of its stated uncertainty."""
    found = []
    for visit, area, gain in zip(measured.visits[1:], truth[1:], np.diff(truth), strict=True):
        found.append((visit.area - area, visit.uncertainty))
        found.append((visit.since_previous.gained - gain, visit.since_previous.uncertainty))
    slope = np.polyfit(np.arange(VISITS) * DAYS / 365.25, truth, 1)[0]
    found.append((measured.growth.per_year - slope, measured.growth.uncertainty))
    return [abs(error) / bound for error, bound in found if bound]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("images", nargs="*", default=[simulate.PHOTOGRAPH])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--steps", type=float, nargs="+", default=[1, 2, 4], help="pixels a visit")
    parser.add_argument("--ripple", type=float, default=1.5, help="its height, in pixels")
    parser.add_argument("--plain", action="store_true")
    arguments = parser.parse_args()
    random, scores, covered, times = np.random.default_rng(arguments.seed), [], [], []
    print("px, gain, status; errors in % of area, each gain, whole gain, slope; the slope's uncertainty in %")
    for path, step_px, gain in itertools.product(arguments.images, arguments.steps, (0.25, 1.8)):
        image = itk_retina.read_image(path).pixels
        image = cv2.resize(image, None, None, *[WIDTH_PX / image.shape[1]] * 2, cv2.INTER_AREA)
        series = painted(image, step_px, gain, arguments.ripple, random)
        eye, marks = itk_retina.align(series.images), [time.process_time()]
        itk_retina.register(*series.images[:2])
        marks.append(time.process_time())
        measured = itk_retina.measure_lesions(eye, series.masks, DATES)
        times.append(np.diff([*marks, time.process_time()]))
        if measured.status == "failed":
            print(f"{step_px:g} {gain:4} failed")
            continue
        found = [errors([each.region for each in measured.visits], series.areas)]
        if arguments.plain:
            regions = [carried(of_mask(mask), eye.between(i, 0).map) for i, mask in enumerate(series.masks)]
            found.append(errors(regions, series.areas))
        scores.append(found)
        covered += shares(measured, series.areas)
        bound = 100 * (measured.growth.uncertainty or np.nan) / measured.growth.per_year
        cells = ["".join(f"{value:7.2f}" for value in each) for each in found]
        print(
            f"{step_px:g} {gain:4} {measured.status:9}{cells[0]} {bound:6.1f}",
            *cells[1:],
            sep="   plain:",
            flush=True,
        )
    print("worst:", *np.abs(scores).max(axis=0).round(2))
    print(
        f"{np.sum(np.array(covered) <= 1)} of {len(covered)} errors lie within their uncertainty: "
        f"the median is {np.median(covered):.2f} of it, and the largest {max(covered):.2f}"
    )
    register_s, measure_s = np.median(times, axis=0)
    print(f"measure_lesions: {measure_s:.1f} s of CPU, or {measure_s / register_s:.1f} registrations")


if __name__ == "__main__":
    main()
