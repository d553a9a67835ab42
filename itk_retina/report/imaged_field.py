"""The imaged field, which is all that a picture may show: devices burn names into the rest of a frame.

A registration's mask may lose a rim and, if in doubt, keeps the whole frame. This must do neither.
"""

import cv2
import numpy as np

from itk_retina._util.types import Array, Mask, Points
from itk_retina.images.image import Image
from itk_retina.images.pyramid import THUMBNAIL_PX, Pyramid
from itk_retina.images.resample import erode, resize
from itk_retina.stages.marks import retina_of

# The longer side at which the field is sought.
FIELD_PX = 512
# A margin has a colour that lines this fraction of the frame's edge, give or take these grey levels.
MIN_EDGE_FRACTION, FLAT = 0.1, 2
# This fraction of a margin has that very colour. A smooth retina passes evenly through the levels.
EXACT = 0.6
# A banner's ground keeps within this many grey levels, through compression. It ends along this fraction of a
# straight line.
GROUND, SEAM = 10, 0.75
# What juts out of a retina, and is narrower than this fraction of it, is text, a label or a notch.
NARROW = 0.2
# Other anatomy may have several parts, and thin ones. Each spans this fraction of the frame both ways.
MIN_PART = 0.12
# A retina fills this fraction of its convex hull, text at its rim included. Vessels on black fill less.
SOLID = 0.8
# Their faint branches fall into pieces, which lie within twice this of each other.
GAP_PX = 2
# With less than this fraction of the frame left, the flat colour is the picture's own, as in a vessel map.
MIN_FIELD = 0.08


def imaged_field(pixels: Array, matched: Points, *, retinal: bool) -> Points | None:
    """A convex polygon in an 8-bit picture of at most `FIELD_PX` a side, or None if it is all of it.

    `matched` are the places at which the registration found the images to agree.
    """
    registered = _registered(pixels, retinal=retinal)
    x, y = np.clip(matched, 0, np.subtract(pixels.shape[1::-1], 1)).astype(int).T
    if 2 * registered[y, x].sum() < len(matched):  # the user's mask has chosen another panel
        registered[:] = True
    content = registered & ~_margin(pixels) & ~_banners(pixels)
    field = _large_parts(content)
    is_solid = field.any() and field.sum() >= SOLID * cv2.contourArea(_hull(field))
    if not is_solid:
        field = content & _large_parts(~erode(~content, GAP_PX))
    if field.mean() < MIN_FIELD:
        field, is_solid = registered, True
    if field.all():
        return None
    hull = _hull(_trunk(field) if retinal and is_solid else field)
    # Through the outer corners of the outermost pixels.
    corners = hull + np.array([[-0.5, -0.5], [0.5, -0.5], [0.5, 0.5], [-0.5, 0.5]], np.float32)
    return cv2.convexHull(corners.reshape(-1, 2).astype(np.float32)).reshape(-1, 2)


def _hull(mask: Mask) -> Array:
    outlines, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return cv2.convexHull(np.concatenate(outlines))


def _registered(pixels: Array, *, retinal: bool) -> Mask:
    """What `register` takes for the image when it is given no mask, with the rim that it leaves off."""
    mask = retina_of(Pyramid(Image.from_array(pixels), retinal=retinal), masked=False).mask
    mask = resize(mask.view(np.uint8) * np.uint8(255), pixels.shape[1::-1]) > 127
    rim = round(2 * max(max(mask.shape) / THUMBNAIL_PX, 1)) if retinal else 0
    return ~erode(~mask, rim) if mask.any() else ~mask


def _margin(pixels: Array) -> Mask:
    """The flat colours of the frame's edge, as far as they reach from there."""
    colours = np.atleast_3d(pixels)
    edge = np.concatenate([colours[0], colours[-1], colours[:, 0], colours[:, -1]])
    found, counts = np.unique(edge, axis=0, return_counts=True)
    margin = np.zeros(pixels.shape[:2], bool)
    for colour in found[counts >= MIN_EDGE_FRACTION * len(edge)].astype(float):
        exact, near = (cv2.inRange(pixels, colour - within, colour + within) for within in (0, FLAT))
        _, parts = cv2.connectedComponents(np.pad(near, 1, constant_values=255))
        flat = parts[1:-1, 1:-1] == parts[0, 0]
        if np.count_nonzero(exact[flat]) >= EXACT * np.count_nonzero(flat):
            margin |= flat
    return margin


def _banners(pixels: Array) -> Mask:
    """Strips of one colour along whole sides of the frame, up to a seam at which the colour changes."""
    banners = np.zeros(pixels.shape[:2], bool)
    for turns in range(4):
        rows = np.rot90(np.atleast_3d(pixels), turns)[:, ::8].astype(np.int16)
        rows = rows[: len(rows) // 3 + 1]
        like = (np.abs(rows - np.median(rows[:2], axis=(0, 1))).max(axis=2) <= GROUND).mean(axis=1)
        # The seam is blurred over up to three rows, and rows of text are still mostly ground.
        seams = np.flatnonzero((like[:-4] >= SEAM) & (like[4:] <= 1 - SEAM))
        if len(seams) and np.median(like[: seams[-1] + 1]) >= SEAM and like[: seams[-1] + 1].min() > 1 - SEAM:
            np.rot90(banners, turns)[: seams[-1] + 2] = True
    return banners


def _large_parts(content: Mask) -> Mask:
    _, parts, boxes, _ = cv2.connectedComponentsWithStats(content.view(np.uint8))
    spans = boxes[:, [cv2.CC_STAT_HEIGHT, cv2.CC_STAT_WIDTH]]
    return content & (spans >= MIN_PART * np.array(content.shape)).all(axis=1)[parts]


def _trunk(field: Mask) -> Mask:
    """Its openings by a disc and by a square, which keep a round field's rim and a square's corners."""
    padded = np.pad(field, 1).view(np.uint8)
    depth = cv2.distanceTransform(padded, cv2.DIST_L2, 5)
    radius = int(NARROW * depth.max())
    by_disc = cv2.distanceTransform((depth <= radius).view(np.uint8), cv2.DIST_L2, 5) <= radius + 1
    return field & (by_disc[1:-1, 1:-1] | ~erode(~erode(field, radius, border=True), radius))
