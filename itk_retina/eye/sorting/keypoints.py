"""An image's keypoints: where vessels branch, cross or bend, each described by the orientation around it.

The orientation ignores the sign of contrast, so a photograph and an angiogram have like descriptors.
"""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from itk_retina._util.types import Array
from itk_retina.features.filters import magnitude
from itk_retina.features.vessels import blur, detail, orientation
from itk_retina.images.geometry import apply_matrix
from itk_retina.images.pyramid import Pyramid
from itk_retina.images.resample import erode, resize, resize_mask, resizing_matrix
from itk_retina.stages.locate.search import MIN_WIDTH_FRACTION

# Pixels across the field of view, level by level. One image may show a fifth of another's width.
SIZES = 256 / 2 ** (np.arange(8) / 3)
# The orientation is taken this many times finer than a level, on which thin vessels vanish.
OVERSAMPLING = 2
# A keypoint is the strongest corner within a square this wide, and this far inside the field of view.
SPACING_PX, INSIDE_PX = 9, 6
CORNER_SIGMA_PX = 2.5
# A descriptor samples rings of so many cells, one cell apart. Each cell pools the orientation around it.
RINGS, CELL_PX, CELL_SIGMA_PX = (1, 6, 12, 18, 24), 5.5, 2.5
# The outer rings count for less, since a wrong scale or rotation moves them furthest.
FALL_OFF_CELLS = 3.2
# Descriptors are of unit length, and stored in 8 bits as multiples of this.
QUANTUM = 1 / 256

_CELLS = np.concatenate([ring * np.exp(2j * np.pi * np.arange(n) / n) for ring, n in enumerate(RINGS)])


@dataclass(frozen=True, eq=False)
class Keypoints:
    """`places` are x + iy in the image's pixels, and `sizes` the width of a pixel of each one's level."""

    places: Array
    sizes: Array
    descriptors: Array

    @classmethod
    def of(cls, image: Pyramid) -> Self:
        extent = max(image.extent, MIN_WIDTH_FRACTION * np.ptp(image.bounds, axis=0).max())
        levels = [_on_level(image, extent / size) for size in SIZES]
        return cls(*map(np.concatenate, zip(*levels, strict=True)))

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, some: slice) -> Self:
        """The finest come first."""
        return type(self)(self.places[some], self.sizes[some], self.descriptors[some])

    def vectors(self, angle: float = 0.0) -> Array:
        """The descriptors as they would be with the image rotated by an angle in radians, from x to y."""
        vectors = self.descriptors * np.float32(QUANTUM)
        if not angle:
            return vectors
        rings = np.split(vectors.view(np.complex64), np.cumsum(RINGS)[:-1], axis=1)
        turned = [
            np.fft.ifft(np.fft.fft(ring) * np.exp(1j * angle * (2 - np.fft.fftfreq(n, 1 / n))))
            for ring, n in zip(rings, RINGS, strict=True)
        ]
        return np.hstack(turned).astype(np.complex64).view(np.float32)


def _on_level(image: Pyramid, shrink: float) -> tuple[Array, Array, Array]:
    fine = image.level(shrink / OVERSAMPLING, image.bounds)
    size = [max(length // OVERSAMPLING, 1) for length in fine.size]
    field = resize(orientation(detail(fine.pixels, fine.mask), fine.mask), size)
    # Where directions differ, the mean of their lengths exceeds the length of their mean.
    corner = blur(_length(field), CORNER_SIGMA_PX) - _length(blur(field, CORNER_SIGMA_PX))
    peaks = (corner > 0) & (corner == cv2.dilate(corner, np.ones((SPACING_PX, SPACING_PX), np.uint8)))
    points = np.argwhere(peaks & erode(resize_mask(fine.mask, size), INSIDE_PX, border=False))[:, ::-1]
    # A flat or periodic image has a peak at every pixel.
    points = points[: corner.size // (SPACING_PX // 2 + 1) ** 2]
    cells = np.zeros((0, 2 * len(_CELLS)), np.float32)
    if len(points):
        at = ((points @ [1, 1j])[:, None] + CELL_PX * _CELLS).astype(np.complex64)
        cells = cv2.remap(blur(field, CELL_SIGMA_PX), at.real.copy(), at.imag.copy(), cv2.INTER_LINEAR)
        cells = (cells * np.exp(-0.5 * np.abs(_CELLS[:, None] / FALL_OFF_CELLS) ** 2)).reshape(len(at), -1)
        cells /= np.linalg.norm(cells, axis=1, keepdims=True) + 1e-12
    places = apply_matrix(fine.to_full @ resizing_matrix(size, fine.size), points.astype(float)) @ [1, 1j]
    descriptors = np.clip(np.rint(cells / QUANTUM), -127, 127).astype(np.int8)
    return places.astype(np.complex64), np.full(len(points), shrink, np.float32), descriptors


def _length(field: Array) -> Array:
    return magnitude(cv2.split(field))
