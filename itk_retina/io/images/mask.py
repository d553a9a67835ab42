"""A user's mask, on the pixels of the image that it belongs to."""

from dataclasses import replace

import numpy as np

from itk_retina._util.types import Array, Mask
from itk_retina.errors import InputError
from itk_retina.images.geometry import Geometry
from itk_retina.images.image import Image, ImageLike
from itk_retina.images.lying_on import lying_on
from itk_retina.io.images.read import as_image
from itk_retina.io.images.write import LOSSY_SUFFIXES
from itk_retina.transforms import Map
from itk_retina.transforms.warp import warp


def as_mask(given: ImageLike, grid: Geometry, side: str) -> Mask:
    """Where on `grid` the mask is non-zero. `side` is "fixed" or "moving"."""
    return mask_on(given, grid, f"{side}_mask", f"the {side} image")


def mask_on(given: ImageLike, grid: Geometry, called: str, other: str, *, may_be_empty: bool = False) -> Mask:
    """As `as_mask`. In messages a mask that has no file is `called` so, and its image is the `other`."""
    image = as_image(given, called, use="mask")
    called = str(image.source or called)
    advice = "give a mask of that size, or one with its own place in that image's space"
    image, matrix = lying_on(image, grid, called, other, advice)
    mask = non_zero(image)
    if not mask.any():
        if may_be_empty:
            return np.zeros(grid.shape, bool)
        raise InputError(f"{called}: is zero everywhere; it must be non-zero where pixels count")
    if image.geometry.size != grid.size or not np.array_equal(matrix, np.eye(grid.ndim + 1)):
        mask = warp(replace(image, pixels=mask), Map(matrix), grid, labels=True).pixels
    if not mask.any():
        raise InputError(
            f"{called}: marks nothing on {other}; give it that image's origin, spacing and direction"
        )
    return mask


def non_zero(image: Image) -> Mask:
    values = image.pixels.reshape(*image.geometry.shape, -1)
    if _has_alpha(image, values[..., -1]):  # painted on a transparent layer, or opaque throughout
        values = values[..., :-1] if values[..., -1].all() else values[..., -1:]
    # A mask saved as JPEG has faint ripples outside.
    if image.source is not None and image.source.suffix.lower() in LOSSY_SUFFIXES:
        return np.asarray((values > values.max() / 2).any(axis=-1))
    return np.asarray(((values > 0) | (values < 0)).any(axis=-1))


def _has_alpha(image: Image, last: Array) -> bool:
    """Outside a picture's file the channels may be layers of labels, which are small whole numbers."""
    if image.channels not in (2, 4) or image.segmentation:
        return False
    from_picture = image.geometry.picture and image.source is not None
    return from_picture or last.dtype.kind == "f" or bool(last.max() >= 255)
