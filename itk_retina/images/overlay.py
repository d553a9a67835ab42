"""Lines that a device drew on its export, such as an ETDRS grid. Left in, they would match each other."""

from functools import reduce

import cv2
import numpy as np

from itk_retina._util.types import Array, Mask
from itk_retina.images.resample import resize, resize_mask

# Exports with lines on them are 8-bit and of a screen's size.
MAX_SIDE_PX = 2000
# A drawn line is narrower than this, and spans at least this fraction of the image.
WIDTH_PX = 7
MIN_LENGTH_FRACTION = 0.15
# It is near full brightness and this much brighter than its surroundings, or this much more colourful.
FULL, BRIGHTER, MORE_COLOURFUL = 240, 30, 70
# In a rougher image, such as an OCT angiogram, the vessels themselves look like that.
MAX_ROUGHNESS = 40
# A level fills a gap alone where this fraction of its pixel is known.
ENOUGH = 0.25


def without_lines(pixels: Array) -> Array:
    """A grey or colour image with its drawn lines painted over from their sides; else the same array."""
    if pixels.dtype != np.uint8 or max(pixels.shape) > MAX_SIDE_PX or pixels.shape[2:] not in ((), (3,)):
        return pixels
    channels, square = cv2.split(pixels), np.ones((WIDTH_PX, WIDTH_PX), np.uint8)
    brightest, darkest = reduce(cv2.max, channels), reduce(cv2.min, channels)
    above = cv2.morphologyEx(brightest, cv2.MORPH_TOPHAT, square)
    marks = (brightest >= FULL) & (above > BRIGHTER)
    if len(channels) == 3:
        marks |= cv2.morphologyEx(brightest - darkest, cv2.MORPH_TOPHAT, square) > MORE_COLOURFUL
    shortest = MIN_LENGTH_FRACTION * min(marks.shape)
    # A vessel segmentation, whose background is blank, is all lines.
    if np.count_nonzero(marks) < shortest or not 0 < np.percentile(above[::5, ::5], 70) < MAX_ROUGHNESS:
        return pixels
    # Widened, they take in their soft edges and join up across gaps.
    wide = cv2.dilate(marks.view(np.uint8), np.ones((3, 3), np.uint8))
    _, parts, boxes, _ = cv2.connectedComponentsWithStats(wide)
    long = boxes[:, [cv2.CC_STAT_WIDTH, cv2.CC_STAT_HEIGHT]].max(axis=1) >= shortest
    long[0] = False
    return cv2.inpaint(pixels, long[parts].view(np.uint8), 2, cv2.INPAINT_NS) if long.any() else pixels


def filled(pixels: Array, holes: Mask, inside: Mask) -> Array:
    """A grey image with its holes filled smoothly from the pixels `inside`. Either mask may be coarser."""
    size, whole = holes.shape[::-1], pixels.shape[::-1]
    known = (resize_mask(inside, size) & ~holes).astype(np.float32)
    fill = _push_pull(resize(pixels, size).astype(np.float32) * known, known)
    fill = np.rint(fill).astype(np.uint8) if pixels.dtype == np.uint8 else fill
    where = resize(holes.view(np.uint8) * np.uint8(255), whole) > 127
    return cv2.copyTo(resize(fill, whole), where.view(np.uint8), pixels.copy())


def _push_pull(weighted: Array, weight: Array) -> Array:
    """Gortler's scattered interpolation: each gap takes the finest level of a pyramid that has data there."""
    if max(weight.shape) <= 2:
        return np.full_like(weight, weighted.sum() / (weight.sum() + 1e-12))
    coarse = cv2.pyrUp(_push_pull(cv2.pyrDown(weighted), cv2.pyrDown(weight)), dstsize=weight.shape[::-1])
    lacking = np.maximum(ENOUGH - weight, 0)
    return (weighted + lacking * coarse) / (weight + lacking)
