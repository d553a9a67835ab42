"""An image without its surround and the outline against it: air, an aperture, or a treatment field's edge."""

import cv2
import numpy as np

from itk_retina._util.types import Array, Mask
from itk_retina.features.filters import masked_mean, smooth
from itk_retina.images.image import Image
from itk_retina.images.pyramid import Pyramid
from itk_retina.images.resample import resize, resize_mask

# Pixels across the level on which the surround is sought, in 2D and 3D, and how many an outline blurs.
SIZE = {2: 128, 3: 48}
OUTLINE_PX = {2: 4, 3: 2}
# A surround takes this fraction of the rim, and varies there by under this fraction of its step to the rest.
MIN_RIM_FRACTION = 0.3
MAX_VARIATION = 0.08
# The surround ends this far up that step.
EDGE_HEIGHT = 0.25
# The sigma of the background as a fraction of the width: above a bone's edge, below the body's shape.
BACKGROUND_FRACTION = 0.05


def without_surround(image: Pyramid) -> Pyramid:
    """The image with its mask cut down to the inside of its outline; as it is if it has no flat surround."""
    from scipy import ndimage

    n, size = image.geometry.ndim, np.array(image.geometry.size)
    lengths = size * image.geometry.spacing
    counts = np.clip(lengths * SIZE[n] / lengths.prod() ** (1 / n), np.minimum(size, 8), size)
    level = image.level((size / counts).tolist())
    pixels = smooth(level.pixels, [0.7] * n)
    like = _like_surround(pixels)
    if like is None:
        return image
    # A head is open where the volume cuts the neck, so hollows are closed plane by plane.
    solid = ~like
    for plane in [[0, 1]] if n == 2 else [[0, 1], [0, 2], [1, 2]]:
        within = ndimage.generate_binary_structure(2, 1).reshape([3 if a in plane else 1 for a in range(n)])
        solid = solid | ndimage.binary_fill_holes(~like, within)
    inside = level.mask & (ndimage.distance_transform_edt(solid) > OUTLINE_PX[n] if not solid.all() else True)
    if not inside.any():
        return image
    return Pyramid(image.image, resize_mask(inside, image.geometry.size), retinal=False)


def flattened(image: Pyramid) -> Pyramid:
    """The image less its local mean, which scatter and the beam's profile set more than anatomy does."""
    whole = image.level(1)
    coarse = image.level(max(image.extent * BACKGROUND_FRACTION / 3, 1))
    sigmas = (image.extent * BACKGROUND_FRACTION / np.diag(coarse.to_full)[-2::-1]).tolist()
    background = masked_mean(coarse.pixels, coarse.mask, sigmas)
    pixels = whole.pixels - resize(background, whole.size)
    return Pyramid(Image(pixels, image.geometry), whole.mask, retinal=False)


def _like_surround(pixels: Array) -> Mask | None:
    """The pixels at the level that lines the rim, if there is such a level."""
    low, high = np.percentile(pixels, [0.5, 99.5])
    if high <= low:
        return None
    grey = np.clip((pixels - low) * (255 / (high - low)), 0, 255).astype(np.uint8)
    split = cv2.threshold(grey.reshape(1, -1), 0, 255, cv2.THRESH_OTSU)[0]
    rim = np.concatenate([grey.take([0, -1], axis).ravel() for axis in range(grey.ndim)])
    bright = (rim > split).mean() > (grey > split).mean()
    own, rest = rim[(rim > split) == bright], grey[(grey > split) != bright]
    if not len(own) or not len(rest):
        return None
    surround = np.percentile(own, 75 if bright else 25)
    step = np.median(rest) - surround
    if (np.abs(own - surround) <= MAX_VARIATION * abs(step)).sum() < MIN_RIM_FRACTION * len(rim):
        return None
    return (grey - surround) / step < EDGE_HEIGHT
