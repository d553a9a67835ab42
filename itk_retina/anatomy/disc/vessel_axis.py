"""The axis along which the large vessels leave the disc. In every eye it runs from superior to inferior."""

import numpy as np

from itk_retina._util.types import Points
from itk_retina.anatomy.disc.measure import area_and_centre
from itk_retina.anatomy.disc.photograph import Photograph
from itk_retina.images.image import Image

RADIUS_PX = 24
# In disc radii: from the margin to where the arcades bend towards the macula.
RING = (1.0, 2.2)
# With less of the ring in view, the image's edge sets the axis.
MIN_IN_VIEW = 0.7
# The length of the mean of the doubled angles, below which the vessels leave in all directions alike.
MIN_RESULTANT = 0.25


def vessel_axis(image: Image, outline: Points) -> Points | None:
    """A step along it, either way, in pixels; None if the image does not show one round this outline."""
    area, centre = area_and_centre(outline)
    if not image.geometry.contains(outline).all():
        return None
    photograph = Photograph(image)
    patch = photograph.patch(np.sqrt(area / np.pi), RADIUS_PX, centre, RING[1] + 1)
    y, x = np.indices(patch.mask.shape)
    offsets = (x + 1j * y - patch.from_full(centre) @ [1, 1j]) / RADIUS_PX
    ring = patch.mask & (np.abs(offsets) > RING[0]) & (np.abs(offsets) < RING[1])
    if ring.sum() < MIN_IN_VIEW * np.pi * (RING[1] ** 2 - RING[0] ** 2) * RADIUS_PX**2:
        return None
    weights = np.abs(patch.vessels[ring]) ** 2
    resultant = weights @ np.exp(2j * np.angle(offsets[ring]))
    if not abs(resultant) > MIN_RESULTANT * weights.sum():
        return None
    angle = np.angle(resultant) / 2
    return photograph.stretch * [np.cos(angle), np.sin(angle)]
