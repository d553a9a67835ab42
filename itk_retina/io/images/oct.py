"""An OCT scan seen from the front: where its B-scans lie, and its en-face projection (thesis 8.2)."""

from dataclasses import replace

import cv2
import numpy as np

from itk_retina._util.types import Array, Points
from itk_retina.images.geometry import Geometry, apply_matrix
from itk_retina.images.image import Image
from itk_retina.io.images.request import Request

# Fewer B-scans than this show no vessels from the front.
MIN_BSCANS = 5
# A raster's lines stray from a regular grid by less than this fraction of its width; a star's by far more.
_RASTER_TOLERANCE = 0.02
# The fraction of pixels, in percent, that a projection may lose to black and to white: blinks and glints.
_CLIPPED = 0.1


def straight_line(start: Points, end: Points, ascans: int) -> Points:
    """The middles of the A-scans that fill a line from `start` to `end`."""
    return start + np.outer((np.arange(ascans) + 0.5) / ascans, end - start)


def circle_line(start: Points, centre: Points, ascans: int) -> Points:
    """The A-scans of a circle that runs temporal, superior, nasal, inferior: over the top in either eye."""
    radius = complex(*(start - centre))
    rotated = radius * np.exp(
        1j * np.linspace(0, np.copysign(2 * np.pi, -radius.real), ascans, endpoint=False)
    )
    return centre + np.column_stack([rotated.real, rotated.imag])


def en_face(means: Array, lines: Array, request: Request, unit_mm: float | None) -> Image:
    """An upright 8-bit picture with square pixels, as fine as the A-scans lie.

    `means` is the mean of each A-scan, as (B-scans, A-scans), and `lines` where each lies, x to the right
    and y down, in units of `unit_mm` if that is known. What was not scanned is black.
    """
    rows, columns = np.indices(means.shape)
    indices: Array = np.column_stack([columns.ravel(), rows.ravel(), np.ones(means.size)])
    positions = lines.reshape(-1, 2)
    to_position = np.linalg.lstsq(indices, positions)[0].T
    step = float(np.linalg.norm(to_position[:, 0]))
    stray = np.abs(indices @ to_position.T - positions).max()
    flat = abs(np.linalg.det(to_position[:, :2])) <= 1e-3 * step**2
    if len(means) < MIN_BSCANS or flat or stray > _RASTER_TOLERANCE * step * means.shape[1]:
        raise request.error(
            f"an en-face projection needs a raster of at least {MIN_BSCANS} parallel B-scans; "
            "use the scan's localiser image"
        )
    to_pixels = np.vstack([to_position / step, [0, 0, 1]])
    to_pixels[:2, 2] -= apply_matrix(to_pixels, indices[:, :2]).min(axis=0)
    pixels = apply_matrix(to_pixels, indices[:, :2])
    size = tuple(int(count) + 1 for count in pixels.max(axis=0).round())
    request.check_size(size)
    scanned = np.isfinite(means)
    low, high = np.percentile(means[scanned], [_CLIPPED, 100 - _CLIPPED])
    grey = np.where(scanned, np.interp(means, [low, high], [1, 255]), 0).astype(np.float32)
    warped = cv2.warpAffine(
        grey, to_pixels[:2], size, flags=cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
    )
    warped *= cv2.warpAffine(np.ones_like(grey), to_pixels[:2], size, flags=cv2.INTER_NEAREST)
    geometry = Geometry.of_pixels(size, (step * unit_mm,) * 2 if unit_mm else None)
    return Image(warped.round().astype(np.uint8), geometry, bscan_lines=pixels.reshape(lines.shape))


def with_spacing(image: Image, spacing_mm: tuple[float, ...]) -> Image:
    """The image with the spacing that its metadata states, unless that is no length."""
    if len(spacing_mm) != image.geometry.ndim or not all(0 < step < np.inf for step in spacing_mm):
        return image
    return replace(image, geometry=Geometry.of_pixels(image.geometry.size, spacing_mm))
