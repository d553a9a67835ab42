"""Fast resampling of working copies, in 2D by OpenCV and in 3D by SciPy."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from itk_retina._util.types import Array, Mask
from itk_retina.images.geometry import scaling_matrix

_LONGEST_ROW = 2**15 - 2
# Past this factor a Gaussian takes as long as an average by area.
_MAX_BLURRED = 7


def resize(pixels: Array, size: Sequence[int]) -> Array:
    """Resize to x, y[, z] pixels over the same extent: by area when shrinking, else linearly."""
    if len(size) == 2:
        shrinking = size[0] <= pixels.shape[1] and size[1] <= pixels.shape[0]
        if not shrinking and (size[0] < pixels.shape[1] or size[1] < pixels.shape[0]):
            pixels = resize(pixels, np.minimum(size, pixels.shape[1::-1]).tolist())
        return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR)
    planes = np.stack([resize(plane, size[:2]) for plane in pixels])
    columns = resize(planes.reshape(len(planes), -1), (size[0] * size[1], size[2]))
    return columns.reshape(tuple(size)[::-1])


def reduced(pixels: Array, size: Sequence[int]) -> Array:
    """Nearly as `resize`, and several times as fast where that averages over fractions of pixels in 2D.

    A Gaussian then makes up the variance that linear interpolation lacks for such an average.
    """
    factors = [have / wanted for have, wanted in zip(pixels.shape[1::-1], size, strict=False)]
    if len(size) > 2 or max(factors) > _MAX_BLURRED or all(each.is_integer() for each in factors):
        return resize(pixels, size)
    sigmas = [math.sqrt(max(each**2 - 1, 0) / 12) for each in factors]
    widths = [2 * int(3 * sigma) + 1 for sigma in sigmas]
    if max(widths) > 1:
        pixels = cv2.GaussianBlur(pixels, widths, sigmaX=sigmas[0], sigmaY=sigmas[1])
    return cv2.resize(pixels, size, interpolation=cv2.INTER_LINEAR)


def resize_mask(mask: Mask, size: Sequence[int]) -> Mask:
    """Resize a mask, keeping the pixels that lie almost wholly inside it."""
    return reduced(mask.view(np.uint8) * np.uint8(255), size) > 230


def resizing_matrix(size: Sequence[int], original: Sequence[int]) -> Array:
    """The matrix from the pixels of a resized image to those of its original."""
    factors = np.divide(original, size)
    return scaling_matrix(factors, (factors - 1) / 2)


def sample(pixels: Array, coordinates: Array | Sequence[Array]) -> Array:
    """Interpolate linearly at `coordinates`, one float32 array for each of x, y[, z]. The edge repeats."""
    if len(coordinates) == 2:
        return _remapped(pixels, coordinates[0], coordinates[1], cv2.INTER_LINEAR, cv2.BORDER_REPLICATE)
    from scipy.ndimage import map_coordinates

    return map_coordinates(pixels, coordinates[::-1], order=1, mode="nearest")


def sample_mask(mask: Mask, coordinates: Array) -> Mask:
    """Which of the `coordinates` fall on a pixel of the mask."""
    if len(coordinates) == 2:
        x, y = coordinates
        return _remapped(mask.view(np.uint8), x, y, cv2.INTER_NEAREST, cv2.BORDER_CONSTANT).view(np.bool_)
    from scipy.ndimage import map_coordinates

    return map_coordinates(mask.view(np.uint8), coordinates[::-1], order=0, mode="grid-constant").view(
        np.bool_
    )


def _remapped(pixels: Array, x: Array, y: Array, interpolation: int, border: int) -> Array:
    """Also at vectors of coordinates, which OpenCV takes only as rows of a limited length."""
    if x.ndim > 1:
        return cv2.remap(pixels, x, y, interpolation, borderMode=border)
    rows = [slice(start, start + _LONGEST_ROW) for start in range(0, len(x), _LONGEST_ROW)]
    return np.concatenate(
        [_remapped(pixels, x[None, row], y[None, row], interpolation, border)[0] for row in rows]
    )


def erode(mask: Mask, radius: int, *, border: bool = False) -> Mask:
    """Shrink a 2D mask by a square of this radius; from the image's edge too if `border`."""
    kernel = np.ones((2 * radius + 1,) * 2, np.uint8)
    eroded = cv2.erode(
        mask.view(np.uint8), kernel, borderType=cv2.BORDER_CONSTANT, borderValue=int(not border)
    )
    return eroded.view(np.bool_)
