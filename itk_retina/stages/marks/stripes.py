"""Scan lines, motion stripes and other lines along the rows or columns. No vessel keeps to one for long."""

import logging

import cv2
import numpy as np

from itk_retina._util.types import Array, Mask
from itk_retina.features.vessels import quantile
from itk_retina.images.pyramid import Pyramid, octave

log = logging.getLogger(__name__)

SIZE = 400
# A stripe is brighter or darker than the rows beside it along this fraction of a run, whose length is a
# fraction of the field of view's width.
STEADY, RUN = 0.85, 0.3
# It is this many times as curved across itself as the typical pixel is.
CONTRAST = 3.0
# Noise keeps its sign along shorter runs by chance.
MIN_RUN_PX = 15
# A long run is judged by at least so many of its pixels.
RUN_SAMPLES = 3 * MIN_RUN_PX


def without_stripes(image: Pyramid) -> Pyramid:
    level = image.unpainted.level(octave(image.extent / SIZE))
    run = round(RUN * np.sqrt(np.count_nonzero(level.mask))) | 1
    if run < MIN_RUN_PX:
        return image
    stripes = _along(level.pixels, level.mask, run, 1) | _along(level.pixels, level.mask, run, 0)
    if not stripes.any():
        return image
    log.info("stripes cover %.1f%% of an image", 100 * stripes.mean())
    return image.painted_over(stripes)


def _along(pixels: Array, mask: Mask, run: int, axis: int) -> Mask:
    def box(along: int, across: int) -> Array:
        return np.ones((across, along) if axis else (along, across), np.uint8)

    size, step = mask.shape[::-1], max(run // RUN_SAMPLES, 1)
    taken = (slice(None),) * axis + (slice(step // 2, None, step),)
    pixels, mask, run = (
        np.ascontiguousarray(pixels[taken]),
        np.ascontiguousarray(mask[taken]),
        run // step | 1,
    )
    inside = cv2.erode(mask.view(np.uint8), box(1, 3))
    kernel = np.array([[-1, 2, -1]], np.float32)
    curvature = cv2.filter2D(pixels, -1, kernel.T if axis else kernel) * inside
    limit = CONTRAST * quantile(np.abs(curvature), mask, 0.5) + 1e-30
    votes = cv2.blur(
        np.clip(curvature, -limit, limit), box(run, 1).shape[::-1], borderType=cv2.BORDER_CONSTANT
    )
    found = np.abs(votes) > STEADY * limit
    if not found.any():
        return np.zeros(size[::-1], bool)
    # The run's whole length, and what lies between the two edges of a wide stripe.
    whole = cv2.dilate(found.view(np.uint8), box(run + run // 2, 1))
    whole = cv2.morphologyEx(whole, cv2.MORPH_CLOSE, box(1, 5))
    return cv2.resize(whole, size, interpolation=cv2.INTER_NEAREST_EXACT).view(np.bool_)
