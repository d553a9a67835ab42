"""The spacing that a file states, as an image's geometry."""

import math
from dataclasses import replace

from itk_retina.images.geometry import Geometry
from itk_retina.images.image import Image


def with_spacing(image: Image, spacing: tuple[float, ...], calibrated: bool = True) -> Image:
    """Unless it is `calibrated`, in millimetres, only its ratio is kept. What is no length is ignored."""
    if len(spacing) != image.geometry.ndim or not all(0 < step < math.inf for step in spacing):
        return image
    unit = 1.0 if calibrated else min(spacing)
    geometry = Geometry.of_pixels(image.geometry.size, tuple(step / unit for step in spacing))
    return replace(image, geometry=replace(geometry, calibrated=calibrated))
