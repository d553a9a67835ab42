"""Lines that a device drew on its export, such as an ETDRS grid. Left in, they would match each other."""

from functools import reduce

import cv2
import numpy as np

from itk_retina._util.types import Array

# Exports with lines on them are 8-bit and of a screen's size.
MAX_SIDE_PX = 2000
# A drawn line is narrower than this, and spans at least this fraction of the image.
WIDTH_PX = 7
MIN_LENGTH_FRACTION = 0.15
# It is near full brightness and this much brighter than its surroundings, or this much more colourful.
FULL, BRIGHTER, MORE_COLOURFUL = 240, 30, 70
# In a rougher image, such as an OCT angiogram, the vessels themselves look like that.
MAX_ROUGHNESS = 40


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
