"""The fundus panel of a screenshot. The page is cut at straight seams, and sides without vessels go."""

import logging
import math

import cv2
import numpy as np

from itk_retina._util.types import Array, Mask
from itk_retina.features.ridges import ridges
from itk_retina.features.vessels import blur, gradient
from itk_retina.images.pyramid import Pyramid, octave

log = logging.getLogger(__name__)

SIZE = 400
# A seam is a step this many times as steep as any beside it, along this fraction of its length.
SHARP, SEAM_FRACTION = 2.0, 0.4
# Neither side of a cut is narrower than this fraction of the page.
MIN_SIDE = 0.1
# A side is dropped if its vessels are under this fraction as dense as the other side's.
SPARSE = 0.25
# Vessels along a diagonal cover at least this fraction of a fundus.
MIN_DENSITY = 0.002
# A vessel is this curved, in units of the local contrast.
CURVATURE = 0.2
MAX_CUTS = 4


def fundus_panel(image: Pyramid) -> Pyramid:
    """The image with the field of view of its fundus panel; as it is if it has no other panels."""
    shrink = octave(math.sqrt(math.prod(image.geometry.size)) / SIZE)
    level, painted = image.unpainted.level(shrink), image.level(shrink)
    low, high = np.zeros(2, int), np.array(level.size)
    for _ in range(MAX_CUTS):
        cut = _best_cut(*(each.pixels[low[1] : high[1], low[0] : high[0]] for each in (level, painted)))
        if cut is None:
            break
        axis, first, last = cut
        low[axis], high[axis] = low[axis] + first, low[axis] + last
    if (high - low == level.size).all():
        return image
    low, high = (
        np.round(corner * np.divide(image.geometry.size, level.size)).astype(int) for corner in (low, high)
    )
    log.info("the fundus panel runs from pixel %s to %s", low.tolist(), high.tolist())
    return image.within(low, high)


def _best_cut(page: Array, painted: Array) -> tuple[int, int, int] | None:
    """The axis (0 for x) and the range on it to keep, of the cut that leaves the densest vessels."""
    if min(page.shape) < 32:
        return None
    seams = [_seams(page), _seams(np.ascontiguousarray(page.T))]
    if not any(map(len, seams)):
        return None
    options: dict[tuple[int, int, int], float] = {}
    vessels = _diagonal_vessels(painted)
    for axis, places in enumerate(seams):
        # For dark and bright vessels along each diagonal, their pixels up to each column.
        total = np.pad(vessels.sum(axis=axis + 2).cumsum(axis=2), ((0, 0), (0, 0), (1, 0))) / page.shape[axis]
        length = total.shape[2] - 1
        for at in places:
            before, after = (
                each.mean(axis=1).max()
                for each in (total[..., at] / at, (total[..., -1] - total[..., at]) / (length - at))
            )
            if max(before, after) > max(MIN_DENSITY, min(before, after) / SPARSE):
                options[(axis, 0, at - 1) if before > after else (axis, at + 1, length)] = max(before, after)
    return max(options, key=options.__getitem__, default=None)


def _seams(page: Array) -> Array:
    """The columns with a sharp step down much of their length."""
    smooth = cv2.blur(page, (1, 5))
    steps = np.abs(cv2.Sobel(smooth, -1, 1, 0, ksize=1))
    beside = cv2.dilate(steps, np.array([[1, 1, 1, 0, 0, 0, 0, 0, 1, 1, 1]], np.uint8))
    sharp = (steps > SHARP * beside + 1e-3 * np.ptp(page[::4, ::4])).mean(axis=0) > SEAM_FRACTION
    margin = round(MIN_SIDE * len(sharp))
    return margin + np.flatnonzero(sharp[margin:-margin])


def _diagonal_vessels(page: Array) -> Mask:
    """Dark and bright ones along each diagonal. A B-scan's layers and shadows run along the axes."""
    detail = page - blur(page, 3)
    even = detail / (blur(np.abs(detail), 6) + 1e-3 * np.ptp(page) + 1e-30)
    x, y = gradient(blur(even, 1))
    diagonal, axial = blur(2 * x * y, 2), np.abs(blur(x * x - y * y, 2))
    return np.array(
        [[each & (diagonal > axial), each & (-diagonal > axial)] for each in ridges(even, 1.2, CURVATURE)]
    )
