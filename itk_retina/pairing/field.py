"""Where an image shows retina, pixel by pixel."""

from dataclasses import replace

import cv2
import numpy as np

from itk_retina._util.types import Array, Mask
from itk_retina.images.pyramid import Pyramid
from itk_retina.images.resample import erode, resize_mask
from itk_retina.report.imaged_field import FIELD_PX
from itk_retina.report.pictures import Picture
from itk_retina.report.scene import Side
from itk_retina.stages.marks import retina_of

# The edge of a field or a banner is blurred over this many of the pixels on which it is sought.
RIM_PX = 2
# No retina keeps one colour exactly within this many of those pixels each way.
FLAT_PX = 3
# Flat patches over more of a field than this fraction are its own background, as in a vessel map.
MAX_LABELS = 0.1


def field_of(side: Side) -> Mask:
    """What a page would show of the image, and a registration would use, less any caption's ground.

    The first has no banner or text, and the second no rim, no bay of the surround, and no transparent or
    non-finite pixel. Both are sought as in a retinal image, which it may be under any method.
    """
    size = side.geometry.size
    shown = Picture(np.ones(size[::-1], np.uint8), side.box).only(replace(side, retinal=True).edge, side.text)
    field = erode(shown.pixels.view(np.bool_), round(RIM_PX * max(max(size) / FIELD_PX, 1)))
    used = retina_of(Pyramid(side.image), masked=False)
    if 2 * used.contains(side.matched).sum() < len(side.matched):  # the user's mask has chosen another panel
        used = Pyramid(side.image)
    field &= resize_mask(used.mask, size)
    return field & resize_mask(~_labels(side.uncut_whole.part(side.box, FIELD_PX).pixels, field), size)


def _labels(pixels: Array, field: Mask) -> Mask:
    """Patches of one colour that reach into the field from the frame's edge, as a caption's ground does."""
    ripple = np.atleast_3d(
        cv2.morphologyEx(pixels, cv2.MORPH_GRADIENT, np.ones((2 * FLAT_PX + 1,) * 2, np.uint8))
    )
    _, parts = cv2.connectedComponents(np.pad(~ripple.any(axis=2), 1, constant_values=True).view(np.uint8))
    labels = ~erode(parts[1:-1, 1:-1] != parts[0, 0], FLAT_PX + 1)
    inside = resize_mask(field, labels.shape[::-1])
    return labels & ((labels & inside).sum() <= MAX_LABELS * inside.sum())
