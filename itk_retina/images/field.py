"""The imaged field of a retinal image: all but its flat surround and whatever is written on that."""

import cv2
import numpy as np

from itk_retina.arrays import Array, Mask

# The surround stays within this share of the image's range of its own level, compression noise included.
SURROUND_TOLERANCE = 0.02
# A flat level is a surround only if it takes this share of the image's rim.
MIN_RIM_SHARE = 0.1
# A frame, such as a white page around a black square around the field, is peeled a layer at a time.
MAX_LAYERS = 3
# What is narrower than this share of the image, such as lettering or an orientation notch, is not field.
NARROW = 0.04
# A smaller remainder than this share means that the flat level was the image's own background.
MIN_FIELD_SHARE = 0.08


def find_field(thumbnail: Array) -> Mask:
    """Find the field in a float image of a few hundred pixels, with a last axis for its colours."""
    field = np.ones(thumbnail.shape[:2], np.uint8)
    if min(field.shape) < 16:
        return field.view(np.bool_)
    low, high = np.percentile(thumbnail[::3, ::3], [0.5, 99.5])
    tolerance = SURROUND_TOLERANCE * (high - low)
    for _ in range(MAX_LAYERS):
        inner = _peeled(thumbnail, field, tolerance)
        if inner is None:
            break
        field = inner
    # The aperture's edge is blurred, and often has a bright or dark fringe.
    return cv2.erode(field, np.ones((3, 3), np.uint8)).view(np.bool_)


def _peeled(thumbnail: Array, field: Array, tolerance: float) -> Array | None:
    """The field without the flat level that lines its rim, or None if there is no such level."""
    square = np.ones((3, 3), np.uint8)
    inside = cv2.erode(field, square, borderType=cv2.BORDER_CONSTANT, borderValue=0)
    rim = (inside > cv2.erode(inside, square, iterations=2)).nonzero()
    colours = thumbnail[rim]
    spread = cv2.morphologyEx(thumbnail, cv2.MORPH_GRADIENT, square).reshape(thumbnail.shape)[rim].max(axis=1)
    flat = colours[spread <= tolerance]
    if len(flat) < MIN_RIM_SHARE * len(colours):
        return None
    some = flat[:: len(flat) // 64 + 1]
    level = some[(np.abs(some[:, None] - some).max(axis=2) <= tolerance / 4).sum(axis=1).argmax()]
    if (np.abs(flat - level).max(axis=1) <= tolerance / 2).sum() < MIN_RIM_SHARE * len(colours):
        return None
    like = cv2.inRange(thumbnail, tuple(map(float, level - tolerance)), tuple(map(float, level + tolerance)))
    width = int(NARROW * min(field.shape)) | 1
    rest = cv2.morphologyEx(field & ~like, cv2.MORPH_CLOSE, square)
    rest = cv2.morphologyEx(rest, cv2.MORPH_OPEN, np.ones((width, width), np.uint8))
    outlines, _ = cv2.findContours(rest, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not outlines:
        return None
    inner = np.zeros_like(field)
    # Apertures are convex, so the hull restores dark retina that looked like the surround.
    cv2.fillConvexPoly(inner, cv2.convexHull(max(outlines, key=cv2.contourArea)), 1)
    inner &= field
    if inner.mean() < MIN_FIELD_SHARE or inner.sum() > 0.995 * field.sum():
        return None
    # A true surround ends in a step; flat retina, such as a dark periphery, fades into the rest.
    edge = (cv2.dilate(inner, square) > inner) & (field > 0)
    step = cv2.dilate(np.abs(thumbnail - level).max(axis=2), square, iterations=3)[edge]
    return inner if np.median(step) > 2.5 * tolerance else None
