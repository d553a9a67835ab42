"""A picture's grid: upright and as its metadata scales it, and where ITK's readers put the same pixels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from itk_retina._util.types import Array
from itk_retina.images.geometry import Geometry, scaling_matrix
from itk_retina.images.image import Image
from itk_retina.images.scale import is_scale
from itk_retina.io.images.units import are_lengths

# The EXIF and TIFF orientations that exchange the axes, and then reverse x and y.
TRANSPOSED, _X_REVERSED, _Y_REVERSED = (5, 6, 7, 8), (2, 3, 6, 7), (3, 4, 7, 8)
# A ratio of sides that is nearer to 1 than this is rounding.
_SQUARE = 1e-3


@dataclass(frozen=True)
class StoredGrid:
    """What a header says of the pixels as they are stored. Every tuple runs x, y[, z].

    Attributes:
        orientation: EXIF's or TIFF's, from 1 to 8.
        resolution: a pixel's sides for printing, in any unit. Only their ratio can be true of the eye.
        steps_mm: a pixel's sides by a calibration.
        itk_steps, itk_orientation: the spacing that ITK gives the file, and the orientation that it applies.
    """

    orientation: Any = None
    resolution: Sequence[float] = (1.0, 1.0)
    steps_mm: Sequence[float] = ()
    itk_steps: Sequence[float] = (1.0, 1.0)
    itk_orientation: Any = None

    def placing(self, image: Image) -> Image:
        """An image that has been turned upright, with this grid."""
        size, n = image.geometry.size, image.geometry.ndim
        order = [1, 0, 2][:n] if self.orientation in TRANSPOSED else [0, 1, 2][:n]
        stored = [size[axis] for axis in order]
        steps, calibrated = self._steps(n)
        own = replace(image.geometry, spacing=tuple(steps[axis] for axis in order), calibrated=calibrated)
        frame = (
            scaling_matrix([*(self.itk_steps if are_lengths(self.itk_steps) else (1, 1)), 1][:n])
            @ np.linalg.inv(to_stored(self.itk_orientation, stored))
            @ to_stored(self.orientation, size)
        )
        if not np.array_equal(frame, own.pixels_to_physical):
            own = replace(own, itk_grid=Geometry.of_frame(frame, list(size)))
        return replace(image, geometry=own)

    def _steps(self, ndim: int) -> tuple[Sequence[float], bool]:
        """The spacing, and whether it is millimetres."""
        steps = self.steps_mm[:ndim]
        if len(steps) == ndim and are_lengths(steps) and is_scale(steps):
            return steps, True
        sides = steps[:2] if steps and are_lengths(steps[:2]) else self.resolution
        if are_lengths(sides) and is_scale(sides) and max(sides) > (1 + _SQUARE) * min(sides):
            return [*(side / min(sides) for side in sides), 1.0], False
        return (1.0,) * ndim, False


def upright(pixels: Array, orientation: Any) -> Array:
    """Turn pixels as viewers do for an EXIF or TIFF orientation from 1 to 8."""
    if orientation in TRANSPOSED:
        pixels = pixels.swapaxes(0, 1)
    if orientation in _X_REVERSED:
        pixels = pixels[:, ::-1]
    if orientation in _Y_REVERSED:
        pixels = pixels[::-1]
    return np.ascontiguousarray(pixels)


def to_stored(orientation: Any, size: Sequence[int]) -> Array:
    """The matrix from the pixels that `upright` gives, of this size, to those that it took."""
    flipped = np.array([orientation in _X_REVERSED, orientation in _Y_REVERSED, False][: len(size)])
    matrix = scaling_matrix(1 - 2 * flipped, flipped * np.subtract(size, 1))
    return matrix[[1, 0, *range(2, len(matrix))]] if orientation in TRANSPOSED else matrix
