"""Time every measure, and the fast ones beside their textbook forms.

    python benchmarks/metrics.py [DATA]

DATA is a folder with a pairs.csv, whose first pair gives the pixels; without it they are synthetic. Times
are the least CPU time of several runs, so set OMP_NUM_THREADS=1. The exit status is 1 if a target is missed.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from itk_retina import features, metrics, study_surface
from itk_retina._util.types import Array, Mask
from itk_retina.io.images.read import read_image
from itk_retina.io.tables import read_table
from itk_retina.metrics.histogram import DENSITIES
from itk_retina.metrics.structural import COMPANIONS

SIZES = (72, 288, 1024)
MAX_MS_AT_288 = 100
MAX_SURFACE_SECONDS = 2

SPECS = [
    *("fnmi", "fnmi:features=thesis_best", "rmi", "rmi:radius=5", "fmi", "nimi", "nmi", "ecc"),
    *(f"mi:density={density}" for density in DENSITIES),
    *(f"mi:bins={bins}" for bins in (256, "fd", "scott_skewness")),
    *(f"second_order_mi:companion={companion}" for companion in COMPANIONS),
    *("gmi", "gimi", "parzen", "ncc", "ssd", "cr", "weighted:metrics=mi+ncc+cr"),
]


def milliseconds(work: Callable[[], object], budget_s: float = 0.3) -> float:
    times: list[float] = []
    while len(times) < 3 or sum(times) < budget_s:
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return 1000 * min(times)


def textbook(a: Array, b: Array, sigmas: tuple[int, ...], radius: int, mask: Mask | None) -> float:
    """np.cov over the stacked neighbourhoods."""
    window = (2 * radius + 1,) * 2
    stack = [f for x in (a, b) for f in (x, *(ndimage.gaussian_gradient_magnitude(x, s) for s in sigmas))]
    rows = sliding_window_view(np.array(stack), window, axis=(1, 2)).transpose(0, 3, 4, 1, 2)
    rows = rows.reshape(len(stack) * window[0] ** 2, -1)
    if mask is not None:
        rows = rows[:, ndimage.binary_erosion(mask, np.ones(window))[radius:-radius, radius:-radius].ravel()]
    c, half = np.cov(rows), len(rows) // 2
    first, second, both = (np.linalg.slogdet(block)[1] for block in (c[:half, :half], c[half:, half:], c))
    return (first + second - both) / 2


def load_pair(folder: Path | None) -> list[Array]:
    if folder is None:
        noise = np.random.default_rng(0).normal(size=(3, 1024, 1024))
        scene = features.smooth(noise[0], 6) * 20
        return [128 + 30 * scene + 8 * noise[1], 128 + 50 * np.cos(scene + 1) + 8 * noise[2]]
    row = read_table(folder / "pairs.csv", ["fixed", "moving"]).rows[0]
    images = (read_image(row.file(column)).pixels.astype(np.float64) for column in ("fixed", "moving"))
    return [image[..., 1] if image.ndim == 3 else image for image in images]


def resized(pair: list[Array], width: int, height: int) -> list[Array]:
    return [cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA) for image in pair]


def every_measure(pair: list[Array]) -> bool:
    pairs = [resized(pair, size, size) for size in SIZES]
    print(f"{'one evaluation, ms':38}", *(f"{size:>7}^2" for size in SIZES), " with gradient at 288^2")
    cases = {spec: metrics.as_metric(spec) for spec in SPECS}
    cases["prior_mi"] = metrics.PriorMI(metrics.Prior.learn([pairs[1]]))
    slowest = 0.0
    for label, metric in cases.items():
        works: list[Callable[[], object]] = [partial(metric, a, b) for a, b in pairs]
        if metric.needs_points:
            grids = [np.dstack(np.indices(a.shape)[::-1]) + 0.3 for a, _ in pairs]
            works = [partial(metric.bind(a).value_at, b, at) for (a, b), at in zip(pairs, grids, strict=True)]
        if metric.has_gradient:
            works.append(partial(metric.value_and_gradient, *pairs[1]))
        times = [milliseconds(work, 0.05) for work in works]
        slowest = max(slowest, times[1], *times[len(SIZES) :])
        print(f"{label:38}", *(f"{ms:9.2f}" for ms in times))
    print(f"slowest at 288^2: {slowest:.0f} ms (target {MAX_MS_AT_288})\n")
    return slowest <= MAX_MS_AT_288


def faster(
    label: str, ours: Callable[[], object], theirs: Callable[[], object], target: float | None
) -> bool:
    # In turns, so that a change in the machine's load falls on both.
    fast, slow = np.min([(milliseconds(ours, 0.05), milliseconds(theirs, 0.05)) for _ in range(8)], axis=0)
    print(
        f"{label:38} {fast:7.2f} ms against {slow:7.2f}: {slow / fast:5.1f} times (target {target or 'none'})"
    )
    return slow / fast >= (target or 0)


def against_textbook(pair: list[Array]) -> bool:
    a, b = resized(pair, 288, 288)
    disc = np.hypot(*(np.indices(a.shape) - 143.5)) < 144
    met = []
    for metric, sigmas, target in ((metrics.FNMI(), (2, 4), 8), (metrics.RMI(5), (), 25)):
        for label, mask, goal in ((f"{metric}", None, target), (f"{metric}, round mask", disc, None)):
            theirs = partial(textbook, a, b, sigmas, metric.radius, mask)
            met.append(faster(label, partial(metric, a, b, mask), theirs, goal))
    for size in SIZES:
        a, b = resized(pair, size, size)
        counts = partial(np.histogram2d, a.ravel(), b.ravel(), [metrics.bin_count(x) for x in (a, b)])
        met.append(faster(f"mi at {size}^2, np.histogram2d", partial(metrics.MI(), a, b), counts, 5))
    return all(met)


def surface(pair: list[Array]) -> bool:
    large, other = resized(pair, 190, 150)
    turns = [cv2.getRotationMatrix2D((95, 75), angle, 1) for angle in np.linspace(-3, 3, 13)]
    smalls = [cv2.warpAffine(other, turn, (190, 150))[39:111, 59:131] for turn in turns]
    seconds = milliseconds(partial(metrics.translation_surfaces, "fnmi", large, smalls)) / 1000
    print(f"fnmi surface, 72^2 over 190 x 150, 13 rotations: {seconds:.2f} s (target {MAX_SURFACE_SECONDS})")
    # The same sizes from images four times as large, with the resampling and all the figures.
    photograph, other = resized(pair, 760, 600)
    corners = np.array([[0, 0], [287, 0], [0, 287]])
    truth = np.add(corners, (236, 156)), corners
    study = partial(study_surface, photograph, other[156:444, 236:524], landmarks=truth, field=False)
    whole = milliseconds(study) / 1000
    print(f"the same through study_surface: {whole:.2f} s (target {MAX_SURFACE_SECONDS})")
    return max(seconds, whole) < MAX_SURFACE_SECONDS


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", nargs="?", type=Path)
    pixels = load_pair(parser.parse_args().data)
    met = [check(pixels) for check in (every_measure, against_textbook, surface)]
    raise SystemExit(not all(met))
