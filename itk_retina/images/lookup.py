"""An image's values between its pixels, as exact as their type: what a warp that users keep is made of.

Pixels have a last axis for their channels, and coordinates are one image for each of x, y[, z].
"""

import cv2
import numpy as np

from itk_retina._util.types import Array

# What OpenCV interpolates exactly. It rounds the coordinates of other kinds, and lets a NaN spread.
_OPENCV_TYPES, _OPENCV_CHANNELS, _OPENCV_SIDE = (np.uint8, np.uint16), (1, 3, 4), 2**15 - 2


def nearest(pixels: Array, coordinates: Array) -> Array:
    """Halfway between two pixels it is the later one, as in ITK. The edge repeats."""
    index = np.zeros(coordinates.shape[1:], np.intp)
    for along, count in zip(coordinates[::-1], pixels.shape, strict=False):
        index *= count
        index += np.clip(along + 0.5, 0, count - 1).astype(np.intp)
    return pixels.reshape(-1, pixels.shape[-1]).take(index, axis=0)


def linear(pixels: Array, coordinates: Array, kind: np.dtype, steps: Array | None = None) -> Array:
    """Values for an image of this `kind`, and so rounded if it holds integers. The edge repeats to its end.

    Where the coordinates are affine, the columns of `steps` are their change along each axis.
    """
    *shape, channels = pixels.shape
    if (
        len(shape) == 2
        and kind in _OPENCV_TYPES
        and channels in _OPENCV_CHANNELS
        and max(shape) <= _OPENCV_SIDE
    ):
        x, y = coordinates.astype(np.float32, copy=False)
        values = np.atleast_3d(cv2.remap(pixels, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE))
    else:
        values = _by_itk(pixels.astype(np.result_type(kind, np.float32), copy=False), coordinates, steps)
    return np.rint(values) if kind.kind in "iu" and values.dtype.kind == "f" else values


def _by_itk(pixels: Array, coordinates: Array, steps: Array | None) -> Array:
    import SimpleITK as sitk

    n, *shape = coordinates.shape
    # One at a time, channels are several times faster than as vectors.
    channels = map(sitk.GetImageFromArray, np.moveaxis(pixels, -1, 0))
    if steps is None:
        displacements = np.empty((*shape, n))
        for axis, own in enumerate(np.indices(shape, sparse=True)[::-1]):
            np.subtract(coordinates[axis], own, out=displacements[..., axis], dtype=float)
        field, warper = sitk.GetImageFromArray(displacements, isVector=True), sitk.WarpImageFilter()
        warper.SetOutputParameteresFromImage(field)
        warped = [warper.Execute(each, field) for each in channels]
    else:
        affine = sitk.AffineTransform(steps.ravel().tolist(), coordinates.reshape(n, -1)[:, 0].tolist())
        warped = [sitk.Resample(each, shape[::-1], affine) for each in channels]
    return np.stack([*map(sitk.GetArrayViewFromImage, warped)], axis=-1)
