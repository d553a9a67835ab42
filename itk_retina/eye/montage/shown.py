"""The part of an image that may go into a montage: what a report would show of it, within its outline."""

import math

import cv2
import numpy as np

from itk_retina._util.types import Mask, Points
from itk_retina.eye.outline import Outline
from itk_retina.images.geometry import apply_matrix
from itk_retina.images.image import Image
from itk_retina.report.imaged_field import imaged_field
from itk_retina.report.lettering import lines_of_text
from itk_retina.report.pictures import Picture
from itk_retina.report.scene import WHOLE_PX
from itk_retina.transforms.lattice import whole_box

# The longer side at which margins and banners are sought.
MARGINS_PX = 256
# An outline has bays where bright vessels meet a dark rim: at most these fractions of it wide and deep.
BAY = (0.12, 0.03)


def shown_in(image: Image, outline: Outline) -> Outline:
    """Without margins, banners, side panels or lines of text, whatever mask the image was given."""
    picture = Picture.of(image).part(whole_box(outline.size), WHOLE_PX)
    small = picture.part(picture.box, MARGINS_PX)
    mask = Outline(outline.size, tuple(map(_without_bays, outline.rings or [outline.hull]))).mask()
    frame = Picture(np.ones(mask.shape, np.uint8), picture.box)
    text = [apply_matrix(picture.to_image, box) for box in lines_of_text(picture.pixels)]

    def imaged(matched: Points) -> Mask:
        polygon = imaged_field(small.pixels, small.from_image(matched), retinal=True)
        return frame.only(None if polygon is None else apply_matrix(small.to_image, polygon), text).pixels > 0

    field = imaged(np.empty((0, 2)))
    if 2 * np.count_nonzero(field & mask) < min(np.count_nonzero(field), np.count_nonzero(mask)):
        field = imaged(np.vstack(outline.rings))  # the mask has chosen another panel
    shown = Outline.of(field & mask, outline.size)
    return shown if shown.rings else Outline.of(mask, outline.size)


def _without_bays(ring: Points) -> Points:
    corners = np.sort(cv2.convexHull(ring.astype(np.float32), returnPoints=False).ravel())
    widest, deepest = np.multiply(BAY, np.ptp(ring, axis=0).max())
    kept = np.ones(len(ring), bool)
    for first, last in zip(corners, [*corners[1:], corners[0] + len(ring)], strict=True):
        x, y = (ring[last % len(ring)] - ring[first]).tolist()
        if last > first + 1 and (width := math.hypot(x, y)) < widest:
            bay = np.arange(first + 1, last) % len(ring)
            kept[bay] = np.abs((ring[bay] - ring[first]) @ [-y, x]).max() > deepest * width
    return ring[kept]
