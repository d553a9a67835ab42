"""Aligned frames on one grid, and their average."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import DTypeLike

from itk_retina._util.types import Array, Mask
from itk_retina.images.resample import resizing_matrix
from itk_retina.transforms import Transform
from itk_retina.transforms.lattice import whole_box
from itk_retina.transforms.table import over_pixels

# A map is evaluated this many pixels apart. Row motion changes quickly down a frame, and slowly along it.
STEPS_PX = (16, 2)
# Where a pixel that has no source is said to come from.
NOWHERE_PX = -1e4


def coordinates_of(transform: Transform, size: Sequence[int], steps: Sequence[int] = STEPS_PX) -> Array:
    """As `Transform.on_grid`, at a fraction of the cost for a scan whose rows run along x."""
    if transform.is_linear:
        return transform.on_grid(size)
    # One more node on every side, since a resized image is level beyond its outer ones.
    counts = -(-np.array(size) // steps) + 2
    to_full = resizing_matrix(counts.tolist(), (counts * steps).tolist())
    to_full[:2, 2] -= steps
    table = transform.tabulated(whole_box(size) + 2 * np.outer([-1, 1], steps), 2 * max(steps))
    scale, origin = np.diag(to_full)[:2, None].astype(np.float32), to_full[:2, 2:].astype(np.float32)
    coarse = over_pixels(lambda nodes: table(nodes * scale + origin), np.zeros(2), counts.tolist())
    crop = np.s_[steps[1] : steps[1] + size[1], steps[0] : steps[0] + size[0]]
    return np.array(
        [cv2.resize(each, (counts * steps).tolist())[crop] for each in np.nan_to_num(coarse, nan=NOWHERE_PX)]
    )


def resampled(pixels: Array, shown: Mask, transform: Transform, size: Sequence[int]) -> tuple[Array, Mask]:
    """On a grid that `transform` maps to theirs: the pixels as floats, and which of them are `shown`."""
    at = coordinates_of(transform, size)
    values = cv2.remap(pixels.astype(np.float32), *at, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    inside = cv2.remap(shown.view(np.uint8), *at, cv2.INTER_NEAREST).view(np.bool_)
    if pixels.dtype.kind == "f":
        inside &= np.isfinite(np.atleast_3d(values)).all(axis=2)
    return values, inside


class Average:
    """A running mean, of each pixel over the frames that show it. Where none does, it is the `background`."""

    def __init__(self, background: Array) -> None:
        self._background = background
        self._sums, self._counts = np.zeros(background.shape), np.zeros(background.shape[:2], np.int32)

    def add(self, values: Array, shown: Mask) -> None:
        cv2.accumulate(values, self._sums, shown.view(np.uint8))
        self._counts += shown

    def mean(self, kind: DTypeLike) -> Array:
        counts = self._counts.reshape(self._counts.shape + (1,) * (self._sums.ndim - 2))
        return as_type(np.where(counts > 0, self._sums / np.maximum(counts, 1), self._background), kind)


def as_type(values: Array, kind: DTypeLike) -> Array:
    """Rounded, unless it is a type of floats."""
    return (values if np.dtype(kind).kind == "f" else np.rint(values)).astype(kind)
