"""A pair's picture on the batch's index page: two square panels of the overlap, fixed and moving."""

from pathlib import Path

import cv2
import numpy as np

from itk_retina.arrays import Array, Points
from itk_retina.images.image import Image
from itk_retina.images.write import write_image
from itk_retina.result import Registration
from itk_retina.transforms.maps import lattice, spread

PREVIEW = "preview.jpg"
# Large enough to judge single vessels by.
PANEL_PX = 640
# The map is evaluated at this many points a side, and interpolated in between.
_NODES = 41
# The share of pixels, in percent, shown as black and as white, so that both modalities have full contrast.
_CLIPPED = 0.5


def write_preview(result: Registration, path: Path) -> None:
    if result.map.ndim == 3:
        middle = result.fixed.geometry.shape[0] // 2
        size = result.fixed.geometry.size[:2]
        nodes = _square_around(spread(size, 2))
        panels = [_panel(pixels[middle], nodes) for pixels in (result.fixed.image.pixels, result.warp())]
    else:
        points = spread(result.fixed.geometry.size, _NODES)
        mapped = result.fixed_to_moving(points)
        shared = points[((mapped >= 0) & (mapped < result.moving.geometry.size)).all(axis=1)]
        nodes = _square_around(shared if len(shared) > _NODES // 4 else points)
        panels = [
            _panel(result.fixed.image.pixels, nodes),
            _panel(result.moving.image.pixels, result.fixed_to_moving(nodes)),
        ]
    write_image(Image.from_array(np.hstack(panels)), path)


def _square_around(points: Points) -> Points:
    centre, reach = (points.min(axis=0) + points.max(axis=0)) / 2, 0.55 * np.ptp(points, axis=0).max()
    return lattice([np.linspace(middle - reach, middle + reach, _NODES) for middle in centre])


def _panel(pixels: Array, nodes: Points) -> Array:
    """The green or only channel, sampled over the lattice of `nodes`."""
    grey = pixels if pixels.ndim == 2 else pixels[..., int(pixels.shape[2] > 2)]
    grey = np.ascontiguousarray(grey) if grey.dtype == np.uint8 else _finite_floats(grey)
    grid: Array = np.nan_to_num(nodes, nan=-1).reshape(_NODES, _NODES, 2).astype(np.float32)
    while np.linalg.norm(grid[0, -1] - grid[0, 0]) > 2 * PANEL_PX and min(grey.shape) > 2:
        grey, grid = cv2.pyrDown(grey), grid / 2
    step = (_NODES - 1) / (PANEL_PX - 1)
    weights = np.maximum(1 - np.abs(step * np.arange(PANEL_PX)[:, None] - np.arange(_NODES)), 0).astype(
        np.float32
    )
    x, y = (weights @ grid[..., axis] @ weights.T for axis in range(2))
    sampled = cv2.remap(grey, x, y, cv2.INTER_LINEAR, borderValue=float(grey.min()))
    values = sampled[::4, ::4].astype(np.float64)
    # The surround would otherwise take up much of the range.
    lit = values[values > values.min() + 0.05 * np.ptp(values)]
    low, high = np.percentile(lit, [_CLIPPED, 100 - _CLIPPED]) if lit.size else (0.0, 0.0)
    gain = 255 / (high - low) if high > low else 0.0
    return cv2.addWeighted(sampled, gain, sampled, 0, -gain * low, dtype=cv2.CV_8U)


def _finite_floats(grey: Array) -> Array:
    with np.errstate(over="ignore"):
        floats = grey.astype(np.float32)
    finite = np.isfinite(floats)
    return np.where(finite, floats, floats[finite].min() if finite.any() else 0)
